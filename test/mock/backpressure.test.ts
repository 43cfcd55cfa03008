import { arrays } from 'gpu-offload/array';
import { describe, expect, it } from 'vitest';
import { Device } from '../../lib/api/device.js';
import { MOST_QUEUED_CALLS } from '../../lib/runtime/queue/scheduler.js';
import { mockDevice } from '../support/mock.js';
import { failureOf, KiB, MiB, many, turns } from '../support/values.js';

const ONE = { threads: 1 };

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
