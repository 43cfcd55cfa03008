// Builds the native addon into build/native, where the loader looks first. It is for an installed package,
// which has no cmake-js, and for builds with options of their own.
// Arguments are another folder, then options for CMake.
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { runOrExit } from './run.js';

const FAILURE = 'Could not build the addon, which needs CMake, make and a C++17 compiler';

const root = fileURLToPath(new URL('..', import.meta.url));
const [folder = join(root, 'build/native'), ...options] = process.argv.slice(2);
const output = `-DCMAKE_LIBRARY_OUTPUT_DIRECTORY=${resolve(folder, 'Release')}`;
const jobs = process.env.CMAKE_BUILD_PARALLEL_LEVEL || String(Math.min(availableParallelism(), 16));

runOrExit(['cmake', '-S', root, '-B', folder, '-DCMAKE_BUILD_TYPE=Release', output, ...options], FAILURE);
runOrExit(['cmake', '--build', folder, '--parallel', jobs], FAILURE);
