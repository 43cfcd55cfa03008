import { describe, expect, it } from 'vitest';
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
