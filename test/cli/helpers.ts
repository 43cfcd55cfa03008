import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { runNode } from '../support/child.js';

export const fixturePath = (name) => fileURLToPath(new URL(`../fixtures/bundles/${name}`, import.meta.url));

export const VERSION_1 = readFileSync(fixturePath('version-1.bundle'));

/** What the fixture was built from, less its architecture and its name. */
export const FIXTURE_INPUTS = [
  ...[fixturePath('kernels.cu'), '--generated', fixturePath('generated.json')],
  ...['-DOFFSET=100', '--kernel', 'ns::scale<float>'],
];

export const command = (args, env = {}) => runNode(['dist/joined/command.cjs', ...args], env);

/** The exit code, and what `--json` printed. */
export async function commandJson(args, env = {}) {
  const { code, stdout, stderr } = await command([...args, '--json'], env);
  if (stderr) throw new Error(`--json wrote to standard error: ${stderr}`);
  return { exit: code, ...JSON.parse(stdout) };
}
