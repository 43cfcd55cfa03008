// What the library asks of the driver, and when. The mock reports any call that would have blocked.

import { output } from 'gpu-offload';
import { describe, expect, it } from 'vitest';
import { loadAddon } from '../../lib/addon/load.js';
import { SOURCE } from '../support/kernels.js';
import { mockDevice, mockMachine } from '../support/mock.js';
import { hasNvrtc } from '../support/nvrtc.js';
import { collectUntil, expectError, iota, KiB, MiB, turns } from '../support/values.js';

const ONE = { threads: 1 };

describe('a stream', () => {
  it('gives work straight to the driver, and queues it once the driver has enough', async () => {
    const { gpu, module, mock, pause, count } = await mockDevice();
    const nothing = module.kernel('nothing');
    // So each launch is one entry in the driver's queue.
    mock.updatesGraphs = false;
    const resume = pause();
    nothing.launch(ONE);
    expect(count('cuLaunchKernel')).toBe(1);
    for (let i = 1; i < 5000; i++) nothing.launch(ONE);
    await turns(5);
    expect(count('cuLaunchKernel')).toBeLessThan(600);
    resume();
    await gpu.synchronize();
    expect(count('cuLaunchKernel')).toBe(5000);
  });

  it('is not starved by another that is full, or stuck with copies behind a kernel', async () => {
    const { gpu, module, mock } = await mockDevice();
    let release = () => {};
    const latch = new Promise((resolve) => (release = resolve));
    mock.define('delay', ['i32'], () => latch);
    const large = gpu.allocUnsafe('u8', 40 * MiB);
    for (let i = 0; i < 4; i++) {
      const stream = gpu.stream();
      module.kernel('delay').launch({ ...ONE, stream }, 0);
      large.read({ stream });
      for (let j = 0; j < 600; j++) module.kernel('nothing').launch({ ...ONE, stream });
    }
    await gpu.allocUnsafe('u8', 20 * MiB).read();
    await turns(1);
    expect(gpu.memory().staging).toBeLessThanOrEqual(48 * MiB);
    release();
  }, 5000);

  it('holds work back while a background call has the lock', async () => {
    const { gpu, module, mock, pause } = await mockDevice();
    const [add, total] = [module.kernel('add'), gpu.alloc('i32', 1)];
    const resume = pause();
    const compiled = gpu.compile(SOURCE);
    await expect.poll(() => mock.state.devices[0].lockedBy).toBe('cuModuleLoadDataEx');
    add.launch(ONE, 1, 5, total);
    const pending = Promise.all([compiled, gpu.stream().record().synchronize(), gpu.synchronize()]);
    await turns(3);
    resume();
    await pending;
    expect((await total.read())[0]).toBe(5);
  });

  it('still ends a wait that began under the lock, if it is disposed meanwhile', async () => {
    const { gpu, module, engine, mock } = await mockDevice();
    const stream = gpu.stream();
    module.kernel('nothing').launch({ threads: 1, stream });
    await stream.synchronize();
    module.kernel('nothing').launch({ threads: 1, stream });
    await engine.until(() => engine.isIdle);
    await turns(3);
    const pinning = gpu.allocPinned('u8', 1);
    for (let tick = 0; tick < 20; tick++) await undefined;
    expect(mock.state.devices[0].lockedBy).toBe('cuMemHostAlloc');
    const waiting = stream.synchronize();
    expect(stream.done).toBe(true);
    stream.dispose();
    await Promise.all([pinning, waiting]);
  });

  it('waits on another only for a conflict, and readers overlap', async () => {
    const { gpu, module, pause, count } = await mockDevice();
    const shared = await gpu.upload(iota(1));
    const streams = [gpu.stream(), gpu.stream()];
    const results = streams.map((stream) => gpu.alloc('i32', 1, { stream }));
    const resume = pause();
    const events = count('cuEventRecord');
    for (const index of [0, 1, 0, 1]) {
      module.kernel('sum').launch({ ...ONE, stream: streams[index] }, 1, shared, shared, results[index]);
    }
    expect([count('cuStreamWaitEvent'), count('cuEventRecord') - events]).toEqual([0, 0]);
    shared.fill(1);
    shared.fill(2);
    expect([count('cuStreamWaitEvent'), count('cuEventRecord') - events]).toEqual([2, 2]);
    expect(streams[0].done).toBe(false);
    resume();
  });

  it('gives way to the event loop during a chain of waits that end at once', async () => {
    const { gpu, module, mock } = await mockDevice();
    const { cuEventQuery } = mock.cuda;
    mock.cuda.cuEventQuery = (context, event) =>
      mock.cuda.cuEventSynchronize(context, event) || cuEventQuery(context, event);
    let hasTurned = false;
    for (let wait = 0; wait < 20_000 && !hasTurned; wait++) {
      if (wait === 100) setTimeout(() => (hasTurned = true));
      module.kernel('nothing').launch({ threads: 1 });
      await gpu.synchronize();
    }
    expect(hasTurned).toBe(true);
  });

  it('makes no calls while idle, or during a long wait', async () => {
    const { gpu, module, mock, pause } = await mockDevice();
    const isSilent = async () => {
      const before = mock.calls.length;
      await turns(50);
      return mock.calls.length === before;
    };
    const resume = pause();
    module.kernel('nothing').launch(ONE);
    const waiting = gpu.synchronize();
    await expect.poll(isSilent).toBe(true);
    resume();
    await waiting;
    await expect.poll(isSilent).toBe(true);
  });
});

describe('the pools', () => {
  it('reuse blocks, streams and events', async () => {
    const { gpu, module, count } = await mockDevice();
    const request = async (n) => {
      using stream = gpu.stream();
      using buffer = await gpu.upload(iota(n), { stream });
      await module.kernel('sum').run({ threads: n }, n, buffer, iota(n), output(iota(n)));
    };
    for (let n = 1000; n < 1024; n++) await request(n);
    expect(count('cuMemAlloc')).toBe(2);
    expect(count('cuStreamCreate')).toBe(9);
    expect(count('cuEventCreate')).toBeLessThan(6);
  });

  it('give idle blocks back when the driver runs out, and retry', async () => {
    const { gpu } = await mockDevice({}, { devices: [{ totalMemory: 8 * MiB }] });
    gpu.allocUnsafe('u8', 5 * MiB).dispose();
    gpu.allocUnsafe('u8', 6 * MiB).dispose();
    using buffer = await gpu.upload(new Uint8Array(7 * MiB));
    expect(gpu.memory()).toMatchObject({ inUse: buffer.byteLength, cached: 0, free: MiB });
  });

  it('let a run overtake an upload that is waiting for it to end', async () => {
    const { gpu, module } = await mockDevice({ memoryLimit: 3.5 * MiB });
    const request = async (value) => {
      using input = await gpu.upload(new Int32Array(MiB / 4).fill(value));
      const result = new Int32Array(32 * KiB);
      await module.kernel('sum').run(ONE, 1, input, input, output(result));
      return result[0] / 2;
    };
    expect(await Promise.all([...iota(8)].map(request))).toEqual([...iota(8)]);
  });

  it.each([1, 2, 3, 4, 5])(
    'keep an upload waiting while the holder makes progress (seed %i)',
    async (seed) => {
      const { gpu, module } = await mockDevice({ memoryLimit: MiB }, { seed });
      const add = module.kernel('add');
      const request = async () => {
        using data = await gpu.upload(new Int32Array(MiB / 4));
        for (let step = 0; step < 300; step++) {
          add.launch(ONE, 1, 1, data);
          await data.subarray(0, 1).read();
        }
        return (await data.read())[0];
      };
      expect(await Promise.all([request(), request()])).toEqual([300, 300]);
    },
  );

  it('do not grow without end for temporaries on a busy stream', async () => {
    const { gpu, module, count } = await mockDevice();
    const [add, stream] = [module.kernel('add'), gpu.stream()];
    for (let i = 0; i < 2000; i++) {
      using temporary = gpu.allocUnsafe('i32', 64);
      add.launch({ ...ONE, stream }, 1, 1, temporary);
    }
    expect(count('cuMemAlloc')).toBe(16);
  });

  it('refuse an upload that cannot fit inside a callback, and serve one that a callback follows', async () => {
    const { gpu } = await mockDevice({ memoryLimit: 4 * MiB });
    const [held, stream, array] = [gpu.alloc('u8', 3 * MiB), gpu.stream(), new Uint8Array(2 * MiB)];
    await expectError(
      stream.callback(() => gpu.upload(array)),
      'OUT_OF_MEMORY',
    );
    const uploaded = gpu.upload(array, { stream });
    stream.callback(() => held.dispose());
    expect((await uploaded).length).toBe(2 * MiB);
  });

  it('do not let a run take the memory of a map that it stands behind', async () => {
    const { gpu, module } = await mockDevice({ memoryLimit: 4 * MiB });
    const [held, stream] = [gpu.alloc('u8', 2 * MiB), gpu.stream()];
    module.kernel('delay').launch(ONE, 50);
    const mapped = gpu
      .map({ to: [new Uint8Array(3.5 * MiB)] }, { stream })
      .then((mapping) => mapping.dispose());
    const values = new Int32Array(MiB / 4);
    const ran = module.kernel('add').run({ ...ONE, stream }, 1, 1, values);
    await turns(20);
    held.dispose();
    await Promise.all([mapped, ran]);
    expect(values[0]).toBe(1);
  });

  it('let a waiting request be aborted', async () => {
    const { gpu, pause } = await mockDevice({ memoryLimit: 4 * KiB });
    const resume = pause();
    gpu.alloc('u8', 4 * KiB, { stream: gpu.stream() }).dispose();
    const controller = new AbortController();
    const [first, second] = [gpu.upload(iota(KiB), { signal: controller.signal }), gpu.upload(iota(KiB))];
    await turns(5);
    controller.abort();
    await expect(first).rejects.toBe(controller.signal.reason);
    resume();
    expect(await (await second).read()).toEqual(iota(KiB));
  });

  it('keep a pinned array from an abort until the device is done with it', async () => {
    const { gpu, pause } = await mockDevice();
    const [pinned, controller] = [await gpu.allocPinned('u8', 9), new AbortController()];
    const resume = pause();
    const outcome = gpu
      .alloc('u8', 9)
      .read({ into: pinned.array, signal: controller.signal })
      .catch(() => 'rejected');
    controller.abort();
    expect(await Promise.race([outcome, turns(10)])).toBeUndefined();
    resume();
    expect(await outcome).toBe('rejected');
  });

  it('close a device that was forgotten, but not while a child is held', async () => {
    const { machine, mock } = mockMachine();
    const held = { buffer: await machine.open('cuda').then((gpu) => gpu.upload(iota(2))) };
    const witness = new WeakRef({});
    await collectUntil(() => witness.deref() === undefined);
    await held.buffer.read().then((values) => expect(values).toEqual(iota(2)));
    held.buffer = undefined;
    await collectUntil(() => mock.state.leaks().length === 0);
  });
});

describe('a small run', () => {
  const callsOf = async ({ mock }, run) => {
    await run();
    mock.calls.length = 0;
    await run();
    return mock.calls.filter((call) => /Mem|Launch/.test(call));
  };

  it('makes one copy each way', async () => {
    const device = await mockDevice();
    const run = () => device.module.kernel('sum').run({ threads: 9 }, 9, iota(9), iota(9), output(iota(9)));
    expect(await callsOf(device, run)).toEqual(['cuMemcpyHtoDAsync', 'cuLaunchKernel', 'cuLaunchKernel']);
  });

  it.skipIf(!hasNvrtc)('makes none if the kernel barely touches memory', async () => {
    const { open, mock } = mockMachine({ nvrtc: loadAddon().nvrtc });
    const module = await (await open()).compile(SOURCE);
    const values = iota(3);
    const add = (threads) => () => module.kernel('add').run({ threads }, 3, 1, values);
    expect(await callsOf({ mock }, add(3))).toEqual(['cuLaunchKernel']);
    expect(await callsOf({ mock }, add(1e6))).toContain('cuMemcpyHtoDAsync');
    const loop = () => module.kernel('reverse').run({ threads: 3, sharedBytes: 12 }, 3, values);
    expect(await callsOf({ mock }, loop)).toContain('cuMemcpyHtoDAsync');
    expect([...values]).toEqual([4, 5, 6]);
  });

  it.each([128 * KiB, MiB])(
    'on %i bytes gives up its block to alloc on a full device, behind its work',
    async (bytes) => {
      const { gpu, module, mock } = await mockDevice();
      const values = new Int32Array(bytes / 4);
      const add = () => module.kernel('add').run({ threads: values.length }, values.length, 1, values);
      for (let round = 0; round < 3; round++) await add().then(() => gpu.synchronize());
      mock.state.devices[0].isExhausted = true;
      for (let round = 4; round <= 20; round++) {
        using stream = gpu.stream();
        const run = add();
        expect(gpu.memory().inUse).toBe(bytes);
        using buffer = gpu.allocUnsafe('i32', values.length, { stream });
        buffer.fill(-1, { stream });
        await run;
        expect(new Set(values)).toEqual(new Set([round]));
        expect(new Set(await buffer.read())).toEqual(new Set([-1]));
        expect(gpu.memory()).toMatchObject({ inUse: bytes, cached: 0 });
      }
    },
  );

  it('rejects if its array is detached before the result arrives', async () => {
    const { module } = await mockDevice();
    const add = module.kernel('add');
    await add.run(ONE, 1, 1, iota(1));
    const values = iota(1);
    const running = add.run(ONE, 1, 1, values);
    structuredClone(values.buffer, { transfer: [values.buffer] });
    await expectError(running, TypeError, /\(values\) of add was detached/);
  });
});
