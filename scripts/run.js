import { spawnSync } from 'node:child_process';

/**
 * Runs a program to its end, and ends this process with `failure` and the reason if it fails. Everything is
 * printed on stderr, since `npm pack --json` owns stdout.
 * @param {string[]} command @param {string} failure
 */
export function runOrExit([program = '', ...args], failure) {
  const { status, error } = spawnSync(program, args, { stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  console.error(`${failure}: ${error?.message ?? 'see above'}.`);
  process.exit(1);
}
