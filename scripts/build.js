// Installs and builds whatever is missing or stale. It runs before any dependency exists, so it is
// plain JavaScript. Name steps as arguments to run only those.
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { runOrExit } from './run.js';

const tsc = [process.execPath, 'node_modules/typescript/bin/tsc'];
const cmakeJs = [process.execPath, 'node_modules/cmake-js/bin/cmake-js'];

const STEPS = [
  {
    name: 'dependencies',
    inputs: ['package-lock.json'],
    stamp: 'node_modules/.stamp',
    // With scripts, npm would run `prepare`, which runs this. The last two undo what an outer npm passes down.
    commands: [['npm', 'ci', '--include=dev', '--ignore-scripts', '--no-dry-run', '--no-global']],
  },
  {
    name: 'addon',
    inputs: ['native', 'CMakeLists.txt'],
    stamp: 'build/native/.stamp',
    needs: 'CMake, make and a C++17 compiler',
    commands: [[...cmakeJs, 'build', '--out', 'build/native', '--log-level', 'warn']],
  },
  {
    name: 'library',
    inputs: ['lib', 'package.json', 'tsconfig.json', 'scripts/join-modules.js'],
    stamp: 'build/.library',
    output: 'dist',
    commands: [tsc, [process.execPath, 'scripts/join-modules.js']],
  },
  {
    name: 'programs',
    inputs: ['bench', 'examples', 'tsconfig.programs.json'],
    stamp: 'build/.programs',
    commands: [[...tsc, '-p', 'tsconfig.programs.json']],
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
for (const { name, inputs, stamp, output, commands, needs } of STEPS) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  const built = existsSync(stamp) && existsSync(output ?? stamp);
  if (built && inputs.every((input) => lastChange(input) <= lastChange(stamp))) continue;

  console.error(`Preparing the ${name}...`);
  rmSync(stamp, { force: true });
  if (output) rmSync(output, { recursive: true, force: true });
  for (const command of commands)
    runOrExit(command, `Could not prepare the ${name}${needs ? `, which needs ${needs}` : ''}`);
  mkdirSync(dirname(stamp), { recursive: true });
  writeFileSync(stamp, '');
}
