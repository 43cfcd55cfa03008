import { spawnSync } from 'node:child_process';
import { openDevice } from 'gpu-offload';
import { onTestFinished } from 'vitest';

export const ONE = { grid: 1, block: 1 };

const isInstalled = (program) => spawnSync(program, ['--version']).status === 0;
const CLANG = ['clang++', 'clang++-15'].find(isInstalled);

/** A cross compiler in CXX, as under emulation, is the only one that can serve. */
const CROSS = process.env.CXX?.endsWith('-linux-gnu-g++') ? process.env.CXX : undefined;

/** Values for CXX. One that is undefined is not installed. */
export const COMPILERS = [
  { label: 'g++', cxx: CROSS ?? ['g++'].find(isInstalled) },
  { label: 'clang++', cxx: CROSS ? undefined : CLANG },
  { label: 'portable fibers', cxx: CROSS ? undefined : 'c++ -DGPU_OFFLOAD_PORTABLE_FIBERS' },
];

export async function openHost(options = {}) {
  const gpu = await openDevice('host', options);
  onTestFinished(() => gpu.close());
  return gpu;
}
