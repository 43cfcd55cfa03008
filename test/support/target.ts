// The conformance suite runs on the device that GPU_OFFLOAD_DEVICE names, and otherwise on the mock.

import { listDevices, openDevice } from 'gpu-offload';
import { onTestFinished } from 'vitest';
import { SOURCE } from './kernels.js';
import { mockMachine } from './mock.js';

const selector = process.env.GPU_OFFLOAD_DEVICE?.trim();

export const isMock = !selector;

/** `open` and `list` for one test. What it opens is closed when the test ends. */
export function target() {
  if (isMock) {
    const machine = mockMachine();
    return { list: machine.list, open: (options = {}) => machine.open('cuda', options) };
  }
  return {
    list: listDevices,
    async open(options = {}) {
      const device = await openDevice(selector, options);
      onTestFinished(() => device.close());
      return device;
    },
  };
}

export async function setUp(options = {}) {
  const machine = target();
  const gpu = await machine.open(options);
  const module = await gpu.compile(SOURCE);
  const delay = (milliseconds, stream = undefined) =>
    module.kernel('delay').launch({ threads: 1, block: 1, stream }, milliseconds);
  return { ...machine, gpu, module, delay };
}
