// Strided copies, copies between opens, and the ways into a stream for other code.

import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import { openDevice } from 'gpu-offload';
import { describe, expect, it } from 'vitest';
import { isMock, setUp, target } from '../support/target.js';
import { expectError, expectSameBytes, iota, MiB, noise } from '../support/values.js';

function copyRectInJavaScript({ from, to, size: [width, height = 1, depth = 1] }) {
  const source = from.data.slice();
  const indexIn = ({ width: pitch, height: rows = 0, origin: [x, y = 0, z = 0] }, row, layer) =>
    ((z + layer) * rows + y + row) * pitch + x;
  for (let layer = 0; layer < depth; layer++) {
    for (let row = 0; row < height; row++) {
      const start = indexIn(from, row, layer);
      to.data.set(source.subarray(start, start + width), indexIn(to, row, layer));
    }
  }
}

describe('copyRect', () => {
  const SHAPES = [
    ['a rectangle', [5, 3], { width: 9, origin: [2, 1] }, { width: 7, origin: [1, 4] }, 100],
    [
      'a box',
      [3, 2, 4],
      { width: 5, height: 4, origin: [1, 2, 1] },
      { width: 4, height: 3, origin: [0, 1, 2] },
      120,
    ],
    ['a column', [1, 3000], { width: 3, origin: [2] }, { width: 2, origin: [1] }, 9000],
    ['long rows', [700_001, 3], { width: 700_003, origin: [2] }, { width: 700_002, origin: [0] }, 2_100_009],
  ];
  const DIRECTIONS = ['array', 'buffer'].flatMap((from) => ['array', 'buffer'].map((to) => [from, to]));

  it.each(DIRECTIONS)('copies from %s to %s, and nothing beside', async (fromKind, toKind) => {
    const gpu = await target().open();
    const place = (kind, array) => (kind === 'array' ? array.slice() : gpu.upload(array));
    for (const [, size, from, to, length] of SHAPES) {
      const [source, expected] = [iota(length), new Int32Array(length).fill(-1)];
      const data = await place(toKind, expected);
      await gpu.copyRect({
        from: { ...from, data: await place(fromKind, source) },
        to: { ...to, data },
        size,
      });
      copyRectInJavaScript({ from: { ...from, data: source }, to: { ...to, data: expected }, size });
      expectSameBytes(toKind === 'array' ? data : await data.read(), expected);
    }
  });

  it('moves a part within one buffer, in stream order', async () => {
    const { gpu, delay } = await setUp();
    const [buffer, expected] = [gpu.alloc('i32', 36), iota(36)];
    const shift = (data) => ({
      from: { data, width: 6, origin: [0] },
      to: { data, width: 6, origin: [1, 1] },
      size: [4, 4],
    });
    delay(5);
    buffer.write(iota(36));
    gpu.copyRect(shift(buffer), { stream: gpu.stream() });
    copyRectInJavaScript(shift(expected));
    expect(await buffer.read()).toEqual(expected);
  });

  it('moves any part within one buffer', async () => {
    const gpu = await target().open();
    const span = fc
      .integer({ min: 1, max: 8 })
      .chain((size) => fc.tuple(fc.constant(size), fc.nat(8 - size), fc.nat(8 - size)));
    const property = fc.asyncProperty(span, span, async ([width, fromX, toX], [height, fromY, toY]) => {
      const move = (data) => ({
        from: { data, width: 8, origin: [fromX, fromY] },
        to: { data, width: 8, origin: [toX, toY] },
        size: [width, height],
      });
      const expected = iota(64);
      using buffer = await gpu.upload(expected);
      await gpu.copyRect(move(buffer));
      copyRectInJavaScript(move(expected));
      expect(await buffer.read()).toEqual(expected);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it('follows a direct copy into a pinned array', async () => {
    const { gpu, delay } = await setUp();
    const [{ array }, source, data] = [
      await gpu.allocPinned('i32', 4),
      await gpu.upload(iota(4)),
      gpu.alloc('i32', 4),
    ];
    delay(20);
    source.read({ into: array });
    await gpu.copyRect({ from: { data: array, width: 2 }, to: { data, width: 2 }, size: [2, 2] });
    expect(await data.read()).toEqual(iota(4));
  });

  it('checks its bounds', async () => {
    const gpu = await target().open();
    const to = { data: gpu.alloc('i32', 100), width: 10, height: 5 };
    const copy = (from, size) => gpu.copyRect({ from: { data: iota(20), width: 5, ...from }, to, size });
    await expectError(copy({}, [6]), RangeError, /from\.width must be at least 6, but got 5/);
    await expectError(
      copy({ origin: [1, 2] }, [4, 3]),
      RangeError,
      /length of from\.data.*at least 25, but got 20/,
    );
    await expectError(copy({ height: 2 }, [1, 3]), RangeError, /from\.height must be at least 3/);
    await expectError(copy({}, [1, 1, 2]), TypeError, /from\.height must be an integer/);
    await expectError(copy({ origin: [-1] }, 1), RangeError, /from\.origin\[0\]/);
    await expectError(copy({ data: new Float32Array(20) }, 1), TypeError, /source's type, f32/);
    await expectError(copy({ pitch: 5 }, 1), TypeError, /no option "pitch"/);
    await copy({}, [5, 0, 1]);
    expect(await to.data.read()).toEqual(new Int32Array(100));
  });
});

describe('copyTo another device', () => {
  async function expectOrderedCopy({ gpu, delay }, other) {
    const size = 70 * MiB + 1;
    const [source, there, back] = [gpu.alloc('u8', size), other.alloc('u8', size), gpu.alloc('u8', size)];
    const data = noise(size);
    delay(10);
    source.write(data);
    source.copyTo(there, { stream: gpu.stream() });
    source.fill(0);
    there.copyTo(back);
    there.dispose();
    other.alloc('u8', size);
    expectSameBytes(await back.read(), data);
  }

  it('is ordered on both sides, between two opens', async () => {
    const device = await setUp();
    await expectOrderedCopy(device, await device.open());
  });

  it.skipIf(isMock)('is ordered on both sides, with the host device', async () => {
    await using host = await openDevice('host');
    await expectOrderedCopy(await setUp(), host);
  });
});

describe('a callback', () => {
  it('runs after earlier work, and holds later work until it settles', async () => {
    const { gpu, delay } = await setUp();
    const [stream, buffer, seen] = [gpu.stream(), gpu.alloc('i32', 2), new Int32Array(2)];
    delay(5, stream);
    buffer.fill(4, { stream });
    buffer.read({ into: seen, stream });
    const called = stream.callback(async () => {
      await setTimeout(5);
      return [...seen];
    });
    buffer.write(Int32Array.of(5, 9), { stream });
    buffer.read({ into: seen, stream });
    expect(await called).toEqual([4, 4]);
    await stream.synchronize();
    expect([...seen]).toEqual([5, 9]);
  });

  it('that throws fails only itself, or the next synchronize', async () => {
    const gpu = await target().open();
    const [stream, error] = [gpu.stream(), new Error('mine')];
    await expect(stream.callback(() => Promise.reject(error))).rejects.toBe(error);
    stream.callback(() => Promise.reject(error));
    expect((await gpu.alloc('u8', 1, { stream }).read({ stream }))[0]).toBe(0);
    await expect(stream.synchronize()).rejects.toBe(error);
    await expectError(stream.callback(), TypeError, /a function/);
  });
});

it('raw handles name distinct streams and the place of a view', async () => {
  const gpu = await target().open();
  const buffer = gpu.alloc('f32', 8);
  expect(buffer.handle.memory).toBeGreaterThan(0n);
  expect(buffer.subarray(3).handle).toEqual({ memory: buffer.handle.memory, offset: 12 });
  expect(new Set([0n, await gpu.stream().handle(), await gpu.stream().handle()]).size).toBe(3);
  expect(gpu.handles).toEqual({ context: expect.any(BigInt), device: expect.any(BigInt) });
});
