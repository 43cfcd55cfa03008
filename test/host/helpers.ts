import { spawnSync } from 'node:child_process';
import { openDevice } from 'gpu-offload';
import { onTestFinished } from 'vitest';

export const ONE = { grid: 1, block: 1 };

const isInstalled = (program) => spawnSync(program, ['--version']).status === 0;
const CLANG = ['clang++', 'clang++-15'].find(isInstalled);

/** Values for CXX. One that is undefined is not installed. */
export const COMPILERS = [
  { label: 'g++', cxx: ['g++'].find(isInstalled) },
  { label: 'clang++', cxx: CLANG },
  { label: 'portable fibers', cxx: 'c++ -DGPU_OFFLOAD_PORTABLE_FIBERS' },
];

export async function openHost(options = {}) {
  const gpu = await openDevice('host', options);
  onTestFinished(() => gpu.close());
  return gpu;
}
