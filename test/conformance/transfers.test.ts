import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import { target } from '../support/target.js';
import { detach, expectError, expectSameBytes, iota, KiB, MiB, noise } from '../support/values.js';

const TYPES = [
  ['i8', Int8Array],
  ['u8', Uint8Array],
  ['i16', Int16Array],
  ['u16', Uint16Array],
  ['i32', Int32Array],
  ['u32', Uint32Array],
  ['i64', BigInt64Array],
  ['u64', BigUint64Array],
  ['f32', Float32Array],
  ['f64', Float64Array],
];

describe('copies', () => {
  it('round-trip every element type', async () => {
    const gpu = await target().open();
    for (const [dtype, Type] of TYPES) {
      const array = new Type(noise(64).buffer);
      using buffer = await gpu.upload(array);
      expect(buffer).toMatchObject({ dtype, length: array.length, byteLength: 64 });
      const result = await buffer.read();
      expect(result).toBeInstanceOf(Type);
      expectSameBytes(result, array);
    }
  });

  it('take Buffers, clamped and shared arrays, other realms, and half bits', async () => {
    const gpu = await target().open();
    const shared = new Uint8Array(new SharedArrayBuffer(3)).fill(9);
    const foreign = runInNewContext('new Uint8Array([4, 5])');
    for (const array of [Buffer.from('pooled'), new Uint8ClampedArray([1, 2]), shared, foreign]) {
      using buffer = await gpu.upload(array);
      expect(buffer.dtype).toBe('u8');
      expectSameBytes(await buffer.read(), array);
    }
    for (const dtype of ['f16', 'bf16']) {
      using buffer = gpu.alloc(dtype, 2);
      await buffer.write(new Uint16Array([0x3c00, 0xc000]));
      expect(await buffer.read()).toEqual(new Uint16Array([0x3c00, 0xc000]));
    }
  });

  it('move every size around the slots, at odd offsets, and nothing beside them', async () => {
    const gpu = await target().open();
    for (const size of [0, 1, 64 * KiB, 64 * KiB + 1, MiB + 1, 2 * MiB + 1, 16 * MiB + 1, 100 * MiB + 3]) {
      const source = noise(size + 3, size).subarray(3);
      using buffer = gpu.alloc('u8', size + 2);
      await buffer.subarray(1, size + 1).write(source);
      const padded = new Uint8Array(size + 7).fill(0xaa);
      const into = padded.subarray(3, size + 5);
      expect((await buffer.read({ into })) === into).toBe(true);
      expectSameBytes(padded.subarray(4, size + 4), source);
      expect([...padded.subarray(2, 4), ...padded.subarray(size + 4, size + 6)]).toEqual([0xaa, 0, 0, 0xaa]);
    }
    expect(gpu.memory().staging).toBeLessThanOrEqual(96 * MiB);
  });

  it('take turns at a few staging buffers when many are under way', async () => {
    const gpu = await target().open();
    const bytes = noise(6 * MiB + 32);
    const sources = Array.from({ length: 32 }, (_, start) => bytes.subarray(start, start + 6 * MiB));
    const buffers = await Promise.all(sources.map((source) => gpu.upload(source)));
    const results = await Promise.all(buffers.map((buffer) => buffer.read({ stream: gpu.stream() })));
    for (const [index, result] of results.entries()) expectSameBytes(result, sources[index]);
    expect(gpu.memory().staging).toBeLessThanOrEqual(96 * MiB);
  });

  it('fill a large new array', async () => {
    const gpu = await target().open();
    const source = noise(40 * MiB + 5);
    expectSameBytes(await (await gpu.upload(source)).read(), source);
  });

  it('go by the true extent of an array that misreports it', async () => {
    const gpu = await target().open();
    const array = Object.defineProperties(iota(3), {
      byteOffset: { value: '4096' },
      byteLength: { value: 2 ** 30 },
    });
    expect([...(await (await gpu.upload(array)).read())]).toEqual([0, 1, 2]);
  });

  it('keep program order when nothing is awaited, through the same array too', async () => {
    const gpu = await target().open();
    for (const size of [100, 5 * MiB]) {
      const [a, b, between] = [gpu.alloc('u8', size), gpu.alloc('u8', size), new Uint8Array(size)];
      a.write(noise(size, 1));
      const first = a.read();
      a.write(noise(size, 2));
      a.read({ into: between });
      b.write(between);
      a.fill(3);
      expectSameBytes(await b.read(), noise(size, 2));
      expectSameBytes(await first, noise(size, 1));
    }
  });

  it('run side by side', async () => {
    const gpu = await target().open();
    const sizes = Array.from({ length: 24 }, (_, index) => 1 + index ** 5);
    await Promise.all(
      sizes.map(async (size) => {
        using stream = gpu.stream();
        using buffer = await gpu.upload(noise(size, size), { stream });
        expectSameBytes(await buffer.read({ stream }), noise(size, size));
      }),
    );
  });

  it('refuse the wrong array, and leave the device usable', async () => {
    const gpu = await target().open();
    const buffer = gpu.alloc('f32', 4);
    const neighbours = new Float32Array(8).fill(1);
    await expectError(buffer.read({ into: neighbours.subarray(0, 2) }), RangeError, /length, 4, but has 2/);
    await expectError(buffer.write(new Float32Array(5)), RangeError, /length, 4, but has 5/);
    await expectError(buffer.write(new Float64Array(4)), TypeError, /a Float32Array, but got a Float64Array/);
    await expectError(buffer.write([1, 2, 3, 4]), TypeError, /an array of length 4/);
    await expectError(buffer.write(detach(new Float32Array(4))), TypeError, /detached/);
    await expectError(buffer.read(new Float32Array(4)), TypeError, /options of read\(\)/);
    await expectError(buffer.read({ to: neighbours }), TypeError, /no option "to"/);
    await expectError(buffer.read(gpu.stream()), TypeError, /written \{ stream \}/);
    await expectError(buffer.read({ signal: {} }), TypeError, /AbortSignal/);
    await expectError(gpu.upload(new ArrayBuffer(4)), TypeError, /typed array, but got an ArrayBuffer/);
    await expectError(gpu.upload(detach(iota(4))), TypeError, /detached/);
    expect(neighbours).toEqual(new Float32Array(8).fill(1));
    expect(await buffer.read()).toEqual(new Float32Array(4));
  });
});

describe('fill and copyTo', () => {
  it.each([
    ['i8', -3, new Int8Array([-3])],
    ['u16', 0xbeef, new Uint16Array([0xbeef])],
    ['f16', -1.5, new Uint16Array([0xbe00])],
    ['bf16', 3, new Uint16Array([0x4040])],
    ['u32', 0xfedcba98, new Uint32Array([0xfedcba98])],
    ['f32', 0.1, new Float32Array([0.1])],
    ['i64', -1, new BigInt64Array([-1n])],
    ['u64', 2n ** 63n + 1n, new BigUint64Array([2n ** 63n + 1n])],
    ['f64', Math.PI, new Float64Array([Math.PI])],
  ])('fills %s with %s', async (dtype, value, element) => {
    const gpu = await target().open();
    const length = 3_000_001;
    const buffer = gpu.alloc(dtype, length);
    buffer.subarray(1, -1).fill(value);
    expectSameBytes(await buffer.read(), new element.constructor(length).fill(element[0], 1, -1));
  });

  it('copies between parts, and refuses a mismatch or an overlap', async () => {
    const gpu = await target().open();
    const buffer = await gpu.upload(iota(6));
    buffer.subarray(0, 3).copyTo(buffer.subarray(3));
    await expectError(() => buffer.subarray(0, 3).copyTo(buffer.subarray(2, 5)), RangeError, /overlaps/);
    await expectError(() => buffer.copyTo(gpu.alloc('i32', 5)), RangeError, /length, 6, but has 5/);
    await expectError(
      () => buffer.copyTo(gpu.alloc('f32', 6)),
      TypeError,
      /buffer of i32, but got one of f32/,
    );
    await expectError(() => buffer.copyTo(iota(6)), TypeError, /DeviceBuffer/);
    await expectError(() => buffer.fill(2 ** 31), RangeError, /2147483647/);
    expect([...(await buffer.read())]).toEqual([0, 1, 2, 0, 1, 2]);
  });
});

describe('views', () => {
  it('share bytes, and check their bounds and alignment', async () => {
    const gpu = await target().open();
    const buffer = await gpu.upload(new Uint8Array([1, 0, 0, 0, 2, 1, 0, 0, 9]));
    expect([...(await buffer.subarray(0, -1).view('u32').subarray(1).read())]).toEqual([258]);
    await expectError(() => buffer.view('u32'), RangeError, /multiples of 4 bytes.*9 bytes/);
    await expectError(() => buffer.subarray(1).view('u32'), RangeError, /offset 1/);
    await expectError(() => buffer.subarray(0, 10), RangeError, /end must be an integer from -9 to 9/);
    await expectError(() => buffer.subarray(4, 3), RangeError, /no earlier than start/);
  });

  it('end with their parent, but not the other way round', async () => {
    const gpu = await target().open();
    const parent = await gpu.upload(iota(4));
    const [first, second] = [parent.subarray(0, 2), parent.subarray(2)];
    first.dispose();
    await expectError(first.read(), 'DISPOSED');
    expect([...(await second.read())]).toEqual([2, 3]);
    parent.dispose();
    await expectError(second.read(), 'DISPOSED', /buffer has been disposed/);
  });
});
