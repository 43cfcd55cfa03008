import { describe, expect, it } from 'vitest';
import { backend, setUp } from '../support/target.js';
import { expectError, expectSameBytes, iota, MiB } from '../support/values.js';

describe('a graph', () => {
  it('does nothing until it is launched, and then repeats its kernels, fills and copies', async () => {
    const { gpu, module } = await setUp();
    const [total, copy, wide] = [gpu.alloc('i32', 4), gpu.alloc('i32', 4), gpu.alloc('i64', 3)];
    const [add, bytes] = [module.kernel('add'), gpu.alloc('u8', 4)];
    using graph = gpu.capture(() => {
      for (let amount = 1; amount <= 100; amount++) add.launch({ threads: 4 }, 4, amount, total);
      add.launch({ threads: 0 }, 4, 1, total);
      module.kernel('nothing').launch({ threads: 1, stream: gpu.stream() });
      total.subarray(3).fill(-7);
      total.copyTo(copy);
      wide.subarray(1).fill(2n ** 40n + 1n);
      bytes.subarray(0, 1).fill(9);
      bytes.view('u16').subarray(1).fill(0x0102);
    });
    expect(await total.read()).toEqual(new Int32Array(4));
    for (let round = 1; round <= 3; round++) {
      graph.launch();
      expect([...(await copy.read())]).toEqual([5050 * round, 5050 * round, 5050 * round, -7]);
    }
    expect([...(await wide.read()), ...(await bytes.read())]).toEqual([
      0n,
      2n ** 40n + 1n,
      2n ** 40n + 1n,
      9,
      0,
      2,
      1,
    ]);
  });

  it.each([300, 40_000, 400_000])('lets each kernel see all %i writes of the one before', async (n) => {
    const { gpu, module } = await setUp();
    const sum = module.kernel('sum');
    // Each step reads what other blocks have just written, and overwrites what they have just read.
    const sweep = (add, pair) => {
      for (let step = 0; step < 20; step++) {
        const [from, to] = step % 2 === 0 ? pair : pair.toReversed();
        add(from.subarray(0, n), from.subarray(n / 2, n + n / 2), to.subarray(step * 7, step * 7 + n));
      }
    };
    const arrays = [iota(2 * n), iota(2 * n)];
    const buffers = [await gpu.upload(arrays[0]), await gpu.upload(arrays[1])];
    using graph = gpu.capture(() => sweep((...args) => sum.launch({ threads: n }, n, ...args), buffers));
    // This waits until the backend's own graph is built.
    await gpu.allocPinned('u8', 1);
    for (let launch = 0; launch < 3; launch++) {
      graph.launch();
      sweep((x, y, z) => z.set(x.map((value, i) => value + y[i])), arrays);
    }
    expectSameBytes(await buffers[0].read(), arrays[0]);
  });

  it('is ordered with other work, on any stream, however often it is launched', async () => {
    const { gpu, module, delay } = await setUp();
    const [input, total] = [gpu.alloc('i32', MiB), gpu.alloc('i32', 1)];
    const graph = gpu.capture(() => module.kernel('sum').launch({ threads: 1 }, 1, input, total, total));
    const streams = [gpu.stream(), gpu.stream()];
    delay(10);
    input.write(new Int32Array(MiB).fill(2));
    for (let i = 0; i < 1500; i++) graph.launch({ stream: streams[(i >> 8) & 1] });
    input.fill(0);
    graph.dispose();
    expect((await total.read())[0]).toBe(3000);
    await expectError(() => graph.launch(), 'DISPOSED', /graph/);
  });

  it('keeps its buffers and module, and zeroes its temporaries each time', async () => {
    const { gpu, module } = await setUp();
    const [input, result] = [await gpu.upload(iota(2)), gpu.alloc('i32', 2)];
    const graph = gpu.capture(() => {
      using temporary = gpu.alloc('i32', 2);
      module.kernel('add').launch({ threads: 2 }, 2, 10, temporary);
      module.kernel('sum').launch({ threads: 2 }, 2, input, temporary, result);
    });
    input.dispose();
    module.dispose();
    await gpu.trim();
    for (let i = 0; i < 2; i++) {
      using other = gpu.alloc('i32', 2);
      other.fill(-1);
      graph.launch();
    }
    expect([...(await result.read())]).toEqual([10, 11]);
    graph.dispose();
    result.dispose();
    await gpu.trim();
    expect(gpu.memory()).toMatchObject({ inUse: 0, cached: 0 });
  });

  it.skipIf(backend === 'opencl')('takes large shared memory, globals and managed buffers', async () => {
    const { gpu, module } = await setUp();
    const [managed, counter] = [await gpu.allocManaged('i32', 20_000), gpu.alloc('i32', 1)];
    managed.array.set(iota(20_000));
    const graph = gpu.capture(() => {
      module.kernel('reverse').launch({ grid: 1, block: 64, sharedBytes: 80_000 }, 20_000, managed);
      managed.subarray(0, 1).copyTo(module.global('counter', 'i32'));
      module.global('counter', 'i32').copyTo(counter);
    });
    managed.dispose();
    module.dispose();
    await gpu.trim();
    graph.launch();
    expect((await counter.read())[0]).toBe(19_999);
  });

  it('refuses what cannot be recorded, and leaves the device usable', async () => {
    const { gpu, module, open } = await setUp();
    const [buffer, foreign, empty] = [
      gpu.alloc('i32', 1),
      (await open()).alloc('i32', 1),
      gpu.capture(() => {}),
    ];
    const quietly = (promise) => void promise.catch(() => {});
    for (const record of [
      () => quietly(buffer.read()),
      () => quietly(buffer.write(iota(1))),
      () => quietly(gpu.upload(iota(1))),
      () => quietly(gpu.synchronize()),
      () => quietly(module.kernel('nothing').run({ threads: 1 })),
      () => gpu.stream().record(),
      () => gpu.capture(() => {}),
      () => empty.launch(),
      () => buffer.copyTo(foreign),
      () => foreign.copyTo(buffer),
    ]) {
      const attempt = () => {
        gpu.alloc('i32', 1).dispose();
        record();
      };
      await expectError(() => gpu.capture(attempt), TypeError, /during capture\(\)/);
    }
    const fillLater = async () => buffer.fill(await 1);
    for (const record of [fillLater, () => Promise.resolve(buffer.fill(1))])
      await expectError(() => gpu.capture(record), TypeError, /must not be async/);
    await expectError(() => gpu.capture(() => buffer.fill(0.5)), RangeError);
    await expectError(() => gpu.capture(), TypeError, /a function/);
    empty.launch();
    expect([(await buffer.read())[0], gpu.memory().inUse]).toEqual([0, 256]);
  });

  it('recovers from a spoilt input, though its temporary cannot be reached', async () => {
    const { gpu } = await setUp();
    const [input, result] = [gpu.alloc('i32', MiB), gpu.alloc('i32', MiB)];
    using graph = gpu.capture(() => {
      using temporary = gpu.alloc('i32', MiB);
      input.copyTo(temporary);
      temporary.copyTo(result);
    });
    const lost = new Int32Array(MiB);
    const writing = input.write(lost);
    structuredClone(lost.buffer, { transfer: [lost.buffer] });
    graph.launch();
    await expect(writing).rejects.toThrow(/detached/);
    await expect(result.read()).rejects.toThrow(/detached/);
    await gpu.synchronize().catch(() => {});
    input.fill(2);
    graph.launch();
    expect((await result.read())[0]).toBe(2);
  });

  it('throws a refused call once, without an unhandled rejection', async () => {
    const { gpu } = await setUp();
    const buffer = gpu.alloc('i32', 1);
    for (const call of [() => buffer.write(iota(1)), () => buffer.read(), () => gpu.synchronize()])
      expect(() => gpu.capture(() => void call())).toThrow(/during capture/);
    await gpu.synchronize();
  });
});
