import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { SOURCE } from './kernels.js';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** A module that starts with the built package's exports, and the suite's kernels as `SOURCE`, in scope. */
export const withLibrary = (body) => `
  import { listDevices, openDevice, output } from ${JSON.stringify(new URL('../../dist/joined/index.js', import.meta.url))};
  const SOURCE = ${JSON.stringify(SOURCE)};
  ${body}`;

export const asModuleUrl = (source) => `data:text/javascript,${encodeURIComponent(source)}`;

// At process.exit(), Node joins V8's compiler threads, and hangs if one is waiting for a garbage collection. Node 24
// turned on the background compilers that do that, and Node 26 still has them.
const hangsAtExit = Number.parseInt(process.versions.node, 10) >= 24;
const COMPILE_IN_FOREGROUND = hangsAtExit
  ? ['--no-concurrent-sparkplug', '--no-concurrent-recompilation']
  : [];

/** Runs Node to its end. A process that hangs is killed, which shows as `signal`. */
export function runNode(args, env = {}) {
  const options = {
    cwd: root,
    env: { ...process.env, NO_COLOR: '1', FORCE_COLOR: undefined, ...env },
    timeout: 55_000,
  };
  return new Promise((resolve) => {
    const child = execFile(
      process.execPath,
      [...COMPILE_IN_FOREGROUND, ...args],
      { ...options, killSignal: 'SIGKILL' },
      (_, stdout, stderr) =>
        resolve({
          code: child.exitCode,
          signal: child.signalCode,
          stdout: stdout.trim(),
          stderr: stderr.trim(),
        }),
    );
  });
}

export const runScript = (body, env = {}) =>
  runNode(['--expose-gc', '--input-type=module', '-e', withLibrary(body)], env);

const TOOLS = JSON.stringify(new URL('../process/programs/tools.js', import.meta.url));

/** Runs a script that has the exports of test/process/programs/tools.js in scope. */
export const runWork = (body, env = {}) =>
  runNode(
    [
      '--expose-gc',
      '--input-type=module',
      '-e',
      `Object.assign(globalThis, await import(${TOOLS})); ${body}`,
    ],
    env,
  );

const LIFETIME = fileURLToPath(new URL('../process/programs/lifetime.js', import.meta.url));

export const runLifetime = (args, env) => runNode([LIFETIME, ...args.map(String)], env);

export const cleanly = (stdout) => ({ code: 0, signal: null, stdout, stderr: '' });
