import { output } from 'gpu-offload';
import { describe, expect, it } from 'vitest';
import { backend, setUp, target } from '../support/target.js';
import { collectUntil, expectError, expectSameBytes, iota, KiB, MiB, noise } from '../support/values.js';

describe('the pool', () => {
  it('zero-fills alloc, even in a reused block', async () => {
    const gpu = await target().open();
    {
      using dirty = gpu.allocUnsafe('u32', 1000);
      dirty.fill(0xffffffff);
    }
    using clean = gpu.alloc('u32', 990);
    expect(gpu.memory().cached).toBe(0);
    expect(await clean.read()).toEqual(new Uint32Array(990));
  });

  it('counts what is in use and cached, and trims', async () => {
    const gpu = await target().open();
    const [a, b] = [gpu.alloc('u8', MiB), gpu.alloc('u8', 2 * MiB)];
    await a.read();
    b.dispose();
    b.dispose();
    expect(gpu.memory()).toMatchObject({ inUse: MiB, cached: 2 * MiB, peak: 3 * MiB, staging: 4 * MiB });
    await gpu.trim();
    const memory = gpu.memory();
    expect(memory).toMatchObject({ inUse: MiB, cached: 0, peak: 3 * MiB, staging: 0 });
    expect(memory.free).toBeLessThan(memory.total);
    expect(await a.subarray(0, 2).read()).toEqual(new Uint8Array(2));
  });

  it('reclaims cached blocks before it reports the limit', async () => {
    const gpu = await target().open({ memoryLimit: 10_000_000 });
    for (const size of [6 * MiB, MiB, 9 * MiB, 9_999_872]) gpu.allocUnsafe('u8', size).dispose();
    using held = gpu.alloc('u8', 6 * MiB);
    await expectError(
      () => gpu.alloc('u8', 6 * MiB),
      'OUT_OF_MEMORY',
      /6 MiB.*in use.*memoryLimit is 9.54 MiB/,
    );
    await expectError(gpu.upload(new Uint8Array(6 * MiB)), 'OUT_OF_MEMORY', /memoryLimit/);
    expect((await held.subarray(0, 1).read())[0]).toBe(0);
  });

  it('refuses more than the device has', async () => {
    const gpu = await target().open();
    await expectError(() => gpu.allocUnsafe('f64', 2 ** 50), 'OUT_OF_MEMORY', /free of/);
    expect((await gpu.alloc('u8', 1).read())[0]).toBe(0);
  });

  it('orders a block that it must reuse while another stream has it', async () => {
    const { gpu, delay } = await setUp({ memoryLimit: 64 * KiB });
    const stream = gpu.stream();
    const first = gpu.alloc('i32', 16 * KiB, { stream });
    delay(20, stream);
    first.fill(1, { stream });
    const ones = first.subarray(0, 2).read({ stream });
    first.dispose();
    const second = gpu.allocUnsafe('i32', 16 * KiB);
    second.fill(2);
    expect([...(await ones), ...(await second.subarray(0, 2).read())]).toEqual([1, 1, 2, 2]);
  });

  it('gives alloc the memory of an unawaited run, when there is no other', async () => {
    const { gpu, module } = await setUp({ memoryLimit: 1.5 * MiB });
    const values = new Int32Array(256 * KiB);
    for (let round = 1; round <= 6; round++) {
      const run = module.kernel('add').run({ threads: values.length }, values.length, 1, values);
      gpu.alloc('i32', values.length).dispose();
      await run;
      await gpu.synchronize();
      expect(values.at(-1)).toBe(round);
    }
  });

  it.each([
    [128 * KiB, 1],
    [128 * KiB, 16],
    [MiB, 1],
    [MiB, 16],
  ])(
    'gives alloc the memory of an unawaited run on %i bytes, in a pool of %i such blocks',
    async (bytes, count) => {
      const { gpu, module } = await setUp({ memoryLimit: count * bytes });
      const values = new Int32Array(bytes / 4);
      const add = () => module.kernel('add').run({ threads: values.length }, values.length, 1, values);
      await add();
      for (let round = 2; round <= 6; round++) {
        const run = add();
        const buffers = Array.from({ length: count }, () => gpu.allocUnsafe('i32', values.length));
        for (const buffer of buffers) buffer.fill(-1);
        await run;
        expectSameBytes(values, new Int32Array(values.length).fill(round));
        expectSameBytes(await buffers.at(-1).read(), new Int32Array(values.length).fill(-1));
        for (const buffer of buffers) buffer.dispose();
        await gpu.synchronize();
        expect(gpu.memory().inUse).toBe(0);
      }
    },
  );

  it('makes run and upload wait for memory under load', async () => {
    const { gpu, module } = await setUp({ memoryLimit: MiB });
    const [sum, add] = [module.kernel('sum'), module.kernel('add')];
    const request = async (id) => {
      const n = 20_000 + 997 * id;
      const values = new Int32Array(n).fill(id);
      if (id % 3 === 0) {
        using buffer = await gpu.upload(values);
        add.launch({ threads: n }, n, id, buffer);
        return (await buffer.read())[n - 1];
      }
      const result = new Int32Array(n);
      await sum.run({ threads: n }, n, values, values, output(result));
      return result[n - 1];
    };
    const ids = [...iota(60)];
    expect(await Promise.all(ids.map(request))).toEqual(ids.map((id) => 2 * id));
    const { inUse, cached, peak } = gpu.memory();
    expect(inUse).toBe(0);
    expect(Math.max(cached, peak)).toBeLessThanOrEqual(MiB);
  });

  it('lets requests that hold memory go on to take more, on a cold pool and a warm one', async () => {
    const { gpu, module } = await setUp({ memoryLimit: MiB });
    const [sum, n] = [module.kernel('sum'), 32 * KiB];
    const request = async (id) => {
      const [values, result] = [new Int32Array(n).fill(id), new Int32Array(n)];
      if (id % 4 === 0) {
        await using _mapping = await gpu.map({ to: [values] });
        await sum.run({ threads: n }, n, values, values, output(result));
      } else {
        using buffer = await gpu.upload(values);
        gpu.capture(() => buffer.fill(0)).dispose();
        await sum.run({ threads: n }, n, buffer, buffer, output(result));
      }
      return result[n - 1];
    };
    const ids = [...iota(150)];
    for (let round = 0; round < 2; round++) {
      expect(await Promise.all(ids.map(request))).toEqual(ids.map((id) => 2 * id));
    }
  });

  it('takes back buffers that were collected without dispose', async () => {
    const gpu = await target().open();
    const view = (() => {
      gpu.alloc('u8', MiB);
      return gpu.alloc('u8', 2 * MiB).subarray(5, 6);
    })();
    await collectUntil(() => gpu.memory().inUse === 2 * MiB);
    expect([...(await view.read())]).toEqual([0]);
  });

  it.each([
    ['float', 1, TypeError, /dtype must be one of i8.*"float"/],
    ['f32', -1, RangeError, /length.*-1/],
    ['f32', 1.5, RangeError, /length.*1\.5/],
    ['f32', Number.NaN, RangeError, /length.*NaN/],
    ['f32', '4', TypeError, /length.*"4"/],
  ])('refuses to allocate %s of length %s', async (dtype, length, kind, message) => {
    const gpu = await target().open();
    for (const method of ['alloc', 'allocUnsafe', 'allocPinned', 'allocManaged']) {
      await expectError(() => gpu[method](dtype, length), kind, message);
    }
  });
});

describe('pinned memory', () => {
  it('starts as zeros and copies without staging', async () => {
    const gpu = await target().open();
    using pinned = await gpu.allocPinned('u8', 3 * MiB);
    expectSameBytes(pinned.array, new Uint8Array(3 * MiB));
    pinned.array.set(noise(MiB), 7);
    using buffer = await gpu.upload(pinned.array.subarray(7, 7 + MiB));
    await buffer.read({ into: pinned.array.subarray(2 * MiB) });
    expectSameBytes(pinned.array.subarray(2 * MiB), noise(MiB));
    expect(gpu.memory().staging).toBe(0);
  });

  it('is detached on disposal, which is safe during a copy', async () => {
    const { gpu, delay } = await setUp();
    const pinned = await gpu.allocPinned('i32', 1000);
    pinned.array.set(iota(1000));
    const buffer = gpu.alloc('i32', 1000);
    delay(10);
    const written = buffer.write(pinned.array);
    pinned.dispose();
    pinned.dispose();
    expect(pinned.array.length).toBe(0);
    await written;
    expect(await buffer.read()).toEqual(iota(1000));
    await expectError(buffer.write(pinned.array), TypeError, /detached/);
  });

  it('outlives its handle', async () => {
    const gpu = await target().open();
    const [array, handle] = await gpu
      .allocPinned('i32', 4)
      .then((pinned) => [pinned.array, new WeakRef(pinned)]);
    await collectUntil(() => handle.deref() === undefined);
    array.fill(3);
    expect([...(await (await gpu.upload(array)).read())]).toEqual([3, 3, 3, 3]);
  });

  it('comes and goes while device memory does', async () => {
    const gpu = await target().open();
    async function roundTrip(seed) {
      const bytes = noise(1000 * seed, seed);
      using buffer = await gpu.upload(bytes);
      using pinned = await gpu.allocPinned('u8', MiB);
      using copy = gpu.allocUnsafe('u8', bytes.length);
      buffer.copyTo(copy);
      expectSameBytes(await copy.read({ into: pinned.array.subarray(0, bytes.length) }), bytes);
    }
    for (let round = 0; round < 20; round++) {
      await Promise.all([1, 2, 3, 4, 5, 6].map(roundTrip));
      await gpu.trim();
    }
  });

  it('works as an argument of run', async () => {
    const { gpu, module } = await setUp();
    using pinned = await gpu.allocPinned('i32', 9);
    await module.kernel('add').run({ threads: 4 }, 4, 2, pinned.array.subarray(1, 5));
    expect([...pinned.array]).toEqual([0, 2, 2, 2, 2, 0, 0, 0, 0]);
  });
});

describe.skipIf(backend === 'opencl')('managed memory', () => {
  it('is both a buffer and an array', async () => {
    const { gpu, module } = await setUp();
    const managed = await gpu.allocManaged('i32', 4);
    managed.array[1] = 10;
    module.kernel('add').launch({ threads: 4 }, 4, 1, managed);
    const copy = gpu.upload(managed.array);
    await gpu.synchronize();
    expect([...managed.array]).toEqual([1, 11, 1, 1]);
    expect([...(await (await copy).read())]).toEqual([1, 11, 1, 1]);
    managed.dispose();
    expect(managed.array.length).toBe(0);
    await expectError(managed.read(), 'DISPOSED');
  });
});
