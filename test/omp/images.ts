// The images that scripts/omp-images.js builds, on the device that GPU_OFFLOAD_DEVICE names or on the mock.

import { existsSync } from 'node:fs';
import { openDevice } from 'gpu-offload';
import { onTestFinished } from 'vitest';
import { mockMachine } from '../support/mock.js';

const selector = process.env.GPU_OFFLOAD_DEVICE?.trim();
const BUILT_IN_CI = ['clang-15', 'gcc-12'];

export const isMock = !selector;

/** Skips the test if the image has not been built, unless CI should have built it. */
export function imageFile({ skip }, compiler, name) {
  const url = new URL(`../../build/omp-images/${compiler}/${name}`, import.meta.url);
  if (existsSync(url)) return url;
  const reason = `${compiler}/${name} is missing; run node scripts/omp-images.js ${compiler}`;
  if (process.env.CI === 'true' && BUILT_IN_CI.includes(compiler)) throw new Error(reason);
  return skip(reason);
}

/** `mock` is undefined on a real device. */
export async function openTarget({ skip }) {
  if (isMock) {
    const { mock, open } = mockMachine();
    return { mock, gpu: await open() };
  }
  const gpu = await openDevice(selector);
  onTestFinished(() => gpu.close());
  if (gpu.info.backend !== 'cuda') skip('regions need a CUDA device');
  return { gpu };
}
