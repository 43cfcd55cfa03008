import { arrays } from 'gpu-offload/array';
import { describe, expect, it, vi } from 'vitest';
import { Device } from '../../lib/api/device.js';
import { NOT_READY } from '../../lib/backends/cuda/status.js';
import { command } from '../../lib/runtime/commands/command.js';
import { MOST_QUEUED_CALLS } from '../../lib/runtime/queue/scheduler.js';
import { mockDevice } from '../support/mock.js';
import { failureOf, KiB, MiB, turns } from '../support/values.js';

const ONE = { threads: 1 };
const many = (length, start) => Promise.all(Array.from({ length }, (_, index) => start(index)));

describe('with more requests than memory', () => {
  it('thousands that share a buffer wait without a stream each', async () => {
    const { gpu, module, count } = await mockDevice({ memoryLimit: 2 * MiB });
    const [sum, weights, values] = [module.kernel('sum'), gpu.alloc('i32', 1), new Int32Array(20 * KiB)];
    weights.fill(5);
    const results = await many(2000, async (id) => {
      const result = Int32Array.of(id);
      await sum.run(ONE, 1, weights, values, result);
      return result[0];
    });
    expect(new Set(results)).toEqual(new Set([5]));
    expect(count('cuStreamCreate')).toBeLessThan(400);
  });

  it('those that hold a buffer can finish with a run that does not use it', async () => {
    const { gpu, module } = await mockDevice({ memoryLimit: 16 * MiB });
    const [add, large] = [module.kernel('add'), new Int32Array(2.5 * MiB)];
    const held = await many(20, () => gpu.upload(new Int32Array(100 * KiB)));
    const waiting = many(40, () => module.kernel('sum').run(ONE, 1, large, large, new Int32Array(1)));
    const finished = await many(20, async (index) => {
      using _buffer = held[index];
      const values = Int32Array.of(index);
      await add.run(ONE, 1, 1, values);
      return values[0] - index;
    });
    expect([...new Set(finished), (await waiting).length]).toEqual([1, 40]);
  });

  it('those that hold a buffer can finish while others wait on a call that waits for it', async () => {
    const { gpu, module } = await mockDevice({ memoryLimit: 16 * MiB });
    const [add, sum] = [module.kernel('add'), module.kernel('sum')];
    const [held, out, large] = [
      gpu.alloc('i32', 2 * MiB),
      gpu.alloc('i32', 1),
      new Int32Array(2.5 * MiB).fill(2),
    ];
    const copies = Array.from({ length: 40 }, () => gpu.alloc('i32', 1));
    await gpu.synchronize();
    const waiting = [sum.run({ ...ONE, stream: gpu.stream() }, 1, large, large, out)];
    for (const copy of copies) waiting.push(sum.run(ONE, 1, out, out, copy));
    await add.run(ONE, 1, 1, held);
    held.dispose();
    await Promise.all(waiting);
    expect([...(await copies[39].read())]).toEqual([8]);
  });

  it('those that can take turns are not refused along with one that cannot fit', async () => {
    const { gpu } = await mockDevice({ memoryLimit: 16 * MiB });
    using _held = gpu.alloc('u8', 7 * MiB);
    const refused = failureOf(gpu.upload(new Uint8Array(12 * MiB)));
    const lengths = await many(20, async () => {
      using buffer = await gpu.upload(new Uint8Array(5 * MiB));
      return (await buffer.read()).length;
    });
    expect([(await refused).code, ...new Set(lengths)]).toEqual(['OUT_OF_MEMORY', 5 * MiB]);
  });

  it('those that waited together in vain are refused together', async () => {
    const { gpu, module } = await mockDevice({ memoryLimit: MiB });
    using _held = gpu.alloc('u8', 960 * KiB);
    const values = new Int32Array(32 * KiB);
    const errors = await many(1000, () => failureOf(module.kernel('sum').run(ONE, 1, values, values, null)));
    expect(new Set(errors.map(({ code }) => code))).toEqual(new Set(['OUT_OF_MEMORY']));
  });
});

describe('when no more staging memory can be pinned', () => {
  function refusePinning(mock) {
    for (let call = 0; call < 1000; call++) mock.failNext('cuMemHostAlloc', 'CUDA_ERROR_OUT_OF_MEMORY');
  }

  it('small runs leave a slot for the copy that they wait for', async () => {
    const { gpu, module, mock } = await mockDevice();
    const [sum, stream, input] = [module.kernel('sum'), gpu.stream(), await gpu.upload(Int32Array.of(0))];
    // With memory at hand, the runs take their slots at once.
    for (const buffer of Array.from({ length: 100 }, () => gpu.alloc('i32', 1))) buffer.dispose();
    await gpu.synchronize();
    const { staging } = gpu.memory();
    refusePinning(mock);
    stream.callback(() => turns(5));
    input.write(Int32Array.of(3), { stream });
    const results = await many(40, async () => {
      const result = new Int32Array(1);
      await sum.run(ONE, 1, input, input, result);
      return result[0];
    });
    expect(new Set(results)).toEqual(new Set([6]));
    expect(gpu.memory().staging).toBe(staging);
  });

  it('a copy waits for a slot without asking the driver again and again', async () => {
    const { gpu, mock, count, pause } = await mockDevice();
    const buffer = await gpu.upload(Int32Array.of(0));
    const before = count('cuMemHostAlloc');
    refusePinning(mock);
    const resume = pause();
    const written = many(40, (value) => buffer.write(Int32Array.of(value)));
    await turns(100);
    expect(count('cuMemHostAlloc')).toBe(before + 1);
    resume();
    await written;
    expect([...(await buffer.read())]).toEqual([39]);
  });
});

it('copies that outrun the bus take turns at the staging buffers', async () => {
  const { gpu, mock } = await mockDevice();
  const source = new Uint8Array(64 * MiB);
  await many(4, () => gpu.upload(source));
  await gpu.synchronize();
  // The bus ends one slice at a time, the oldest first.
  const [streams, pending] = [[], []];
  const { cuMemcpyHtoDAsync, cuEventRecord, cuEventQuery } = mock.cuda;
  Object.assign(mock.cuda, {
    cuMemcpyHtoDAsync: (...args) => streams.push(args.at(-1)) && cuMemcpyHtoDAsync(...args),
    cuEventRecord: (...args) => pending.push(args[1]) && cuEventRecord(...args),
    cuEventQuery: (...args) => (pending.includes(args[1]) ? NOT_READY : cuEventQuery(...args)),
  });
  const copied = many(6, () => gpu.allocUnsafe('u8', source.length).write(source, { stream: gpu.stream() }));
  while (streams.length < 44) {
    await turns(50);
    pending.shift();
  }
  Object.assign(mock.cuda, { cuEventQuery });
  await copied;
  expect(new Set(streams.slice(20, 44)).size).toBe(6);
  await gpu.close();
});

describe('a caller that outruns the device', () => {
  /** The device works only while the caller waits for it. */
  async function slowDevice() {
    const device = await mockDevice();
    device.mock.support.sleep = () => {
      device.engine.drainNow();
      return true;
    };
    return { ...device, scheduler: Device.sessionOf(device.gpu).runtime.scheduler };
  }

  it('keeps the queue short once it has had to wait, and has all the room again after it yields', async () => {
    const { gpu, module, scheduler } = await slowDevice();
    const [add, total] = [module.kernel('add'), gpu.alloc('i32', 1)];
    const mostQueuedBy = (launches) => {
      let most = 0;
      for (let i = 0; i < launches; i++) {
        add.launch(ONE, 1, 1, total);
        most = Math.max(most, scheduler.queuedCalls);
      }
      return most;
    };
    expect(mostQueuedBy(150_000)).toBe(MOST_QUEUED_CALLS);
    expect(mostQueuedBy(25_000)).toBe(2000);
    await gpu.synchronize();
    expect(mostQueuedBy(25_000)).toBeGreaterThan(2000);
    expect((await total.read())[0]).toBe(200_000);
  });

  it('is not refused below the limit when the queue cannot move', async () => {
    const { gpu, module, scheduler } = await slowDevice();
    const [add, total, stream] = [module.kernel('add'), gpu.alloc('i32', 1), gpu.stream()];
    stream.callback(() => {});
    scheduler.highWater = 2000;
    for (let i = 0; i < 5000; i++) add.launch({ ...ONE, stream }, 1, 1, total);
    expect(scheduler.highWater).toBe(MOST_QUEUED_CALLS);
    expect((await total.read())[0]).toBe(5000);
  });

  it('gets all of a launch queued or none, when its struct has yet to be written', async () => {
    const { gpu, module, scheduler } = await slowDevice();
    const [affine, map, values] = [module.kernel('affine'), new Int32Array(2), gpu.alloc('f32', 1)];
    const source = await gpu.upload(Int32Array.of(0x3f800000, 7));
    const stream = gpu.stream();
    stream.callback(() => {});
    source.read({ into: map, stream });
    while (scheduler.queuedCalls < MOST_QUEUED_CALLS - 1) source.fill(0, { stream });
    affine.launch({ ...ONE, stream }, map, 1, values);
    const { queuedCalls } = scheduler;
    expect(() => affine.launch({ ...ONE, stream }, map, 1, values)).toThrow('all the queued work');
    expect(scheduler.queuedCalls).toBe(queuedCalls);
    await gpu.synchronize();
    expect((await values.read())[0]).toBe(7);
  });

  it.each([1, 2, 3, 4])('does not lose an array to an update with %i calls of room', async (room) => {
    const { gpu, scheduler } = await slowDevice();
    const np = arrays(gpu);
    let old = await np.upload(new Float32Array(MiB));
    const one = await np.upload(Float32Array.of(1));
    // So that its kernels are compiled, and its memory is at hand.
    for (let round = 0; round < 3; round++) {
      old = old.with(['0:1'], one.add(0));
      np.eval(old);
      await gpu.synchronize();
    }
    for (const buffer of Array.from({ length: 8 }, () => gpu.allocUnsafe('f32', 1))) buffer.dispose();
    const { backend, defaultQueue } = Device.sessionOf(gpu).runtime;
    const busyDriver = vi.spyOn(backend, 'accepting', 'get').mockReturnValue(false);
    while (scheduler.queuedCalls < MOST_QUEUED_CALLS - room)
      defaultQueue.enqueue(command({ kind: 'nothing' }));
    const updated = old.with(['0:1'], one.add(1));
    const evaluated = Promise.allSettled([(async () => np.eval(updated))()]);
    busyDriver.mockRestore();
    for (const queue of scheduler.queues) queue.wake();
    await evaluated;
    await gpu.synchronize();
    expect([(await old.read())[0], (await updated.read())[0]]).toEqual([1, 2]);
  });

  it('keeps its arguments while earlier launches of the same array kernel go out', async () => {
    const { gpu, scheduler, count } = await slowDevice();
    const np = arrays(gpu);
    const x = await np.upload(Float32Array.of(1, 2, 3, 4));
    const sums = [];
    const evaluate = () => {
      sums.push(x.add(sums.length).cumulativeSum().mul(sums.length));
      np.eval(sums.at(-1));
    };
    // These are queued before their kernels are compiled, and so get their packets as they go out.
    while (sums.length < 3000) evaluate();
    while (count('cuLaunchKernel') < 10) await turns(1);
    expect(scheduler.queuedCalls).toBeGreaterThan(1000);
    // The mark is reached between the kernels of the next evaluation.
    scheduler.highWater = scheduler.queuedCalls + 1;
    const launched = count('cuLaunchKernel');
    evaluate();
    evaluate();
    expect(count('cuLaunchKernel')).toBeGreaterThan(launched + 10);
    expect([...(await sums[3000].read())]).toEqual([3001, 6003, 9006, 12_010].map((sum) => sum * 3000));
  });
});
