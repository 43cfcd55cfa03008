import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { Device } from '../../lib/api/device.js';
import { Machine } from '../../lib/api/machine.js';
import { CudaPlatform } from '../../lib/backends/cuda/platform.js';
import { MOST_QUEUED_CALLS } from '../../lib/runtime/queue/scheduler.js';
import { MockAddon } from '../../lib/testing/mock-addon.js';
import { defineKernels, SOURCE } from './kernels.js';

// The mock compiler's output must not meet the real one's.
const cacheDir = mkdtempSync(join(process.env.GPU_OFFLOAD_CACHE_DIR, 'mock-'));

/** A machine of mock devices. When the test ends they are closed, and any leak or misuse fails it. */
export function mockMachine(options = {}) {
  const mock = new MockAddon(options);
  defineKernels(mock);
  const machine = new Machine({ cuda: new CudaPlatform(mock) });
  const opened = [];
  const finish = async () => {
    mock.clearFaults();
    for (const device of opened.splice(0)) await device.close();
    expect(mock.state.misuses).toEqual([]);
    expect(mock.state.leaks()).toEqual([]);
  };
  onTestFinished(finish);
  return {
    mock,
    machine,
    finish,
    list: () => machine.list(),
    async open(selector = 'cuda', openOptions = {}) {
      const device = await machine.open(selector, { cacheDir, ...openOptions });
      opened.push(device);
      return device;
    },
  };
}

/** An open mock device with the suite's kernels compiled. `pause` stops it until its result is called. */
export async function mockDevice(openOptions = {}, options = {}) {
  const machine = mockMachine(options);
  const gpu = await machine.open('cuda', openOptions);
  const module = await gpu.compile(SOURCE);
  const { engine } = machine.mock.state.devices[0];
  const pause = () => {
    const resume = engine.pause();
    onTestFinished(resume);
    return resume;
  };
  const count = (call) => machine.mock.calls.filter((name) => name === call).length;
  return { ...machine, gpu, module, engine, pause, count };
}

/** Makes the call while the queues cannot move, and have room for so many more. */
export function withRoom(gpu, room, call) {
  const { backend, scheduler } = Device.sessionOf(gpu).runtime;
  const busyDriver = vi.spyOn(backend, 'accepting', 'get').mockReturnValue(false);
  const others = MOST_QUEUED_CALLS - room - scheduler.queuedCalls;
  scheduler.queuedCalls += others;
  try {
    return call();
  } finally {
    scheduler.queuedCalls -= others;
    busyDriver.mockRestore();
    for (const queue of scheduler.queues) queue.wake();
  }
}

/** Gives a function that lists how many kernels each launch call has had since it was last called. */
export function watchLaunches({ cuda, state }) {
  const sizes = [];
  const watch = (calls, name, sizeOf) => {
    const call = calls[name];
    calls[name] = (...args) => {
      const status = call(...args);
      if (!status) sizes.push(sizeOf(...args));
      return status;
    };
  };
  watch(cuda, 'cuGraphLaunch', (_context, graph) => state.objects.get(graph).value.length);
  for (const name of ['cuLaunchKernel', 'launchAgain']) watch(cuda.launcher, name, () => 1);
  return () => sizes.splice(0);
}
