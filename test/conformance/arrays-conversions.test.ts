import { expect, it } from 'vitest';
import { setUpArrays } from '../support/arrays.js';
import { detach, expectError, expectSameBytes, iota, MiB } from '../support/values.js';

it.each([
  [1.5, 'f64', []],
  [true, 'bool', []],
  [[], 'f64', [0]],
  [[[], []], 'f64', [2, 0]],
  [
    [
      [1, -0],
      [NaN, 4],
    ],
    'f64',
    [2, 2],
  ],
  [[-(2n ** 63n), 1n], 'i64', [2]],
  [[[true], [false]], 'bool', [2, 1]],
])('gives back the nested data %o', async (data, dtype, shape) => {
  const { np } = await setUpArrays();
  const x = np.asarray(data);
  expect([x.dtype, x.shape, x.ndim]).toEqual([dtype, shape, shape.length]);
  expect(await x.toArray()).toEqual(data);
});

it('converts values to the dtype, and refuses those beyond an integer type', async () => {
  const { np } = await setUpArrays();
  const read = (data, dtype) => np.asarray(data, { dtype }).read();
  expect(await read([1.9, -1.9, true, 3n], 'i8')).toEqual(Int8Array.of(1, -1, 1, 3));
  expect(await read([0, 0.5, NaN], 'bool')).toEqual(Uint8Array.of(0, 1, 1));
  expect(await np.ones(1).logicalAnd(NaN).item()).toBe(true);
  expect(await read([1, 2], 'c64')).toEqual(Float32Array.of(1, 0, 2, 0));
  expect(await read(Uint8ClampedArray.of(1, 255), 'f32')).toEqual(Float32Array.of(1, 255));
  expect(await read(Float32Array.of(0.1), 'bf16')).toEqual(Float32Array.of(0.10009765625));
  for (const value of [128, NaN, -129n]) expect(() => read([value], 'i8')).toThrow(/from -128 to 127/);
  expect(() => np.asarray(2n ** 63n)).toThrow(RangeError);
});

it('rounds a number to f16 once', async () => {
  const { np } = await setUpArrays();
  const given = [
    1 + 2 ** -11,
    1 + 2 ** -11 + 2 ** -40,
    65519.99,
    65520,
    1e300,
    2 ** -25,
    -1.1 * 2 ** -25,
    -1e-300,
  ];
  const rounded = [1, 1 + 2 ** -10, 65504, Infinity, Infinity, 0, -(2 ** -24), -0];
  expect(await np.asarray(given, { dtype: 'f16' }).toArray()).toEqual(rounded);
  for (const [index, value] of given.entries())
    expect(await np.asarray(value, { dtype: 'f16' }).item()).toBe(rounded[index]);
});

it('gives a complex number as a pair', async () => {
  const { np } = await setUpArrays();
  const z = np.complex(np.asarray([1, 2], { dtype: 'f32' }), -1);
  expect(await z.toArray()).toEqual([
    [1, -1],
    [2, -1],
  ]);
  expect(await z.at(1).item()).toEqual([2, -1]);
});

it('shares nothing with what it was given, or with what it gives', async () => {
  const { np } = await setUpArrays();
  const [data, shape] = [iota(MiB), [2, MiB / 2]];
  const x = np.asarray(data, { shape });
  data.fill(0);
  shape[0] = 7;
  (await x.read()).fill(0);
  x.toBuffer().fill(0);
  expect(() => x.shape.reverse()).toThrow(TypeError);
  expect(x.shape).toEqual([2, MiB / 2]);
  expectSameBytes(await x.read(), iota(MiB));
});

it('keeps the memory of a buffer that it takes over before that has any', async () => {
  const { gpu, np } = await setUpArrays({ memoryLimit: 3 * MiB });
  const x = await np.upload(new Uint8Array(MiB).fill(5));
  const hogs = [gpu.alloc('u8', MiB), gpu.alloc('u8', MiB)];
  const taken = np.asarray(x.toBuffer(), { transfer: true });
  for (const hog of hogs) hog.dispose();
  await taken.read();
  gpu.alloc('u8', MiB).fill(9);
  await gpu.synchronize();
  expectSameBytes(await taken.read(), new Uint8Array(MiB).fill(5));
});

it('copies a buffer, or takes it over', async () => {
  const { gpu, np } = await setUpArrays();
  const buffer = await gpu.upload(iota(4));
  const copy = np.asarray(buffer, { shape: [2, -1] });
  buffer.fill(7);
  expect(() => np.asarray(buffer, { shape: [3], transfer: true })).toThrow(RangeError);
  const taken = np.asarray(buffer, { dtype: 'f32', transfer: true });
  await expectError(buffer.read(), 'DISPOSED');
  expect(await copy.toArray()).toEqual([
    [0, 1],
    [2, 3],
  ]);
  expect(await taken.read()).toEqual(Float32Array.of(7, 7, 7, 7));
});

it('uploads, and rejects for misuse or an abort', async () => {
  const { np } = await setUpArrays();
  const x = await np.upload(iota(4), { dtype: 'f32', shape: [2, 2] });
  expect([x.dtype, await x.toArray()]).toEqual([
    'f32',
    [
      [0, 1],
      [2, 3],
    ],
  ]);
  await expectError(np.upload([1]), TypeError, /a typed array/);
  await expectError(np.upload(detach(iota(4))), TypeError, /detached/);
  await expectError(np.upload(iota(4), { shape: 5 }), RangeError);
  await expect(np.upload(iota(4), { signal: AbortSignal.abort() })).rejects.toMatchObject({
    name: 'AbortError',
  });
});

it('rejects a read that cannot be given', async () => {
  const { np } = await setUpArrays();
  await expectError(np.zeros(2).item(), RangeError, /one element, but its shape is \[2\]/);
  await expectError(np.zeros([2 ** 40, 0]).toArray(), RangeError, /use read\(\)/);
  await expectError(np.zeros([2 ** 24, 1]).toArray(), RangeError, /inner arrays/);
  await expectError(np.zeros(2).toArray({ into: [] }), TypeError, /toArray\(\) has no option/);
});

it('repeats elements, and takes options for an index or an axis', async () => {
  const { np } = await setUpArrays();
  const x = np.asarray(
    [
      [1, 2],
      [3, 4],
    ],
    { dtype: 'i32' },
  );
  expect(await x.repeat(2).toArray()).toEqual([1, 1, 2, 2, 3, 3, 4, 4]);
  expect(await x.repeat(2, { axis: 0 }).toArray()).toEqual([
    [1, 2],
    [1, 2],
    [3, 4],
    [3, 4],
  ]);
  expect(x.repeat(0, { axis: -1 }).shape).toEqual([2, 0]);
  expect(await x.at({ step: -1 }, 1n).toArray()).toEqual([4, 2]);
  expect(x.expandDims({ axis: [0, -1] }).squeeze({ axis: 0 }).shape).toEqual([2, 2, 1]);
});

it('updates under a mask that is among other indexes', async () => {
  const { np } = await setUpArrays();
  const x = np.arange(6, { dtype: 'i32' }).reshape([2, 3]);
  const mask = np.asarray([true, false, true]);
  const column = np.asarray([[10], [20]], { dtype: 'i32' });
  expect(await x.with(x.greater(3), -1).toArray()).toEqual([
    [0, 1, 2],
    [3, -1, -1],
  ]);
  expect(await x.with([1, mask], 9).toArray()).toEqual([
    [0, 1, 2],
    [9, 4, 9],
  ]);
  expect(await x.with(['::-1', mask], column, { combine: 'add' }).toArray()).toEqual([
    [20, 1, 22],
    [13, 4, 15],
  ]);
});
