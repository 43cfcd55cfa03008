// Installs and builds whatever is missing or stale. It runs before any dependency exists, so it is
// plain JavaScript. Name steps as arguments to run only those.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const tsc = [process.execPath, 'node_modules/typescript/bin/tsc'];
const cmakeJs = [process.execPath, 'node_modules/cmake-js/bin/cmake-js'];

const STEPS = [
  {
    name: 'dependencies',
    inputs: ['package-lock.json'],
    stamp: 'node_modules/.stamp',
    command: ['npm', 'ci', '--include=dev'],
  },
  {
    name: 'addon',
    inputs: ['native', 'CMakeLists.txt'],
    stamp: 'build/native/.stamp',
    command: [...cmakeJs, 'build', '--out', 'build/native', '--log-level', 'warn'],
    needs: 'CMake and a C++17 compiler',
  },
  {
    name: 'library',
    inputs: ['lib', 'tsconfig.json'],
    stamp: 'build/.library',
    output: 'dist',
    command: tsc,
  },
  {
    name: 'programs',
    inputs: ['bench', 'examples', 'tsconfig.programs.json'],
    stamp: 'build/.programs',
    command: [...tsc, '-p', 'tsconfig.programs.json'],
  },
];

/** @param {string} path */
function lastChange(path) {
  const stats = statSync(path);
  if (!stats.isDirectory()) return stats.mtimeMs;
  return readdirSync(path).reduce(
    (last, name) => Math.max(last, lastChange(join(path, name))),
    stats.mtimeMs,
  );
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const wanted = process.argv.slice(2);
for (const { name, inputs, stamp, output, command, needs } of STEPS) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  const built = existsSync(stamp) && existsSync(output ?? stamp);
  if (built && inputs.every((input) => lastChange(input) <= lastChange(stamp))) continue;

  console.error(`Preparing the ${name}...`);
  rmSync(stamp, { force: true });
  if (output) rmSync(output, { recursive: true, force: true });
  const [program = '', ...args] = command;
  const result = spawnSync(program, args, { stdio: ['ignore', 2, 2] });
  if (result.status !== 0) {
    const reason = result.error?.message ?? (needs ? `it needs ${needs}` : 'see above');
    console.error(`Could not prepare the ${name}: ${reason}.`);
    process.exit(1);
  }
  mkdirSync(dirname(stamp), { recursive: true });
  writeFileSync(stamp, '');
}
