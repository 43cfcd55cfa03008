// Blocks of Python, CUDA C++, C and JSON. Those that are no programs are compiled.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openDevice } from 'gpu-offload';
import { expect } from 'vitest';
import { hasPython, openHere, PYTHON } from '../sharing/parties.js';
import { root } from './blocks.js';
import { printedBy } from './process.js';
import { runCommands } from './shell.js';

async function newToken() {
  const gpu = await openHere();
  const buffer = await gpu.upload(Float32Array.of(1, 2, 3), { shareable: true });
  return { buffer, TOKEN: JSON.stringify(await buffer.share({ writable: true })) };
}

/** One with no import gets the names in scope.py. */
export async function runPython({ code, name }, { folder, skip }) {
  skip(!hasPython('numpy'), 'it needs a Python with NumPy');
  const file = `${name}.py`;
  writeFileSync(join(folder, file), /^import /m.test(code) ? code : `from scope import *\n${code}`);
  const shared = code.includes('TOKEN') ? await newToken() : undefined;
  const env = { PYTHONPATH: join(root, 'python'), TOKEN: shared?.TOKEN, OPENBLAS_NUM_THREADS: '1' };
  const printed = await printedBy(PYTHON, ['-B', file], folder, env);
  shared?.buffer.dispose();
  return printed;
}

export async function runCuda({ code, name }, place) {
  await using cpu = await openDevice('host');
  expect((await cpu.compile(code)).kernelNames).not.toEqual([]);
  writeFileSync(join(place.folder, `${name}.cu`), code);
  return runCommands(`npx gpu-offload build ${name}.cu --arch sm_80`, place);
}

/** The page's later commands find it under the name in its first line. */
export function runC({ code, name, fileName = `${name}.c` }, { folder }) {
  writeFileSync(join(folder, fileName), code);
  return printedBy('cc', ['-fsyntax-only', '-fopenmp', '-Wall', '-Werror', fileName], folder);
}

/** The manual's only JSON is for `--generated`. */
export function runSpecs({ code, name }, place) {
  writeFileSync(join(place.folder, `${name}.json`), JSON.stringify(JSON.parse(code)));
  return runCommands(`npx gpu-offload build --generated ${name}.json --arch sm_80`, place);
}
