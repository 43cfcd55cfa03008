import { describe, expect, it } from 'vitest';
import { isMock, target } from '../support/target.js';

const SUM = { combine: 'a + b', identity: '0' };
const DOT = { ...SUM, in: { x: 'f32', y: 'f32' }, type: 'f32', map: 'x * y' } as const;

describe.skipIf(isMock)('reduction, which the mock cannot run', () => {
  it('counts every element once, with its index', async () => {
    const gpu = await target().open({ memoryLimit: 2 ** 22 });
    const sum = await gpu.reduction({
      ...SUM,
      scalars: { a: 'i64' },
      in: { x: 'i32' },
      type: 'i64',
      map: 'a * x * (i + 1)',
    });
    for (const n of [0, 1, 255, 4096, 16_384, 16_385, 34_000_001]) {
      expect(await sum.run({ a: 2, x: new Int32Array(n).fill(-1) })).toBe(-BigInt(n) * BigInt(n + 1));
    }
  });

  it('gives the same bits whatever the alignment, the chunks and the place of the data', async () => {
    const x = new Float32Array(300_007).map((_, i) => Math.sin(i) * 100);
    const y = x.map((value, i) => value + Math.cos(i));
    const gpu = await target().open();
    const dot = await gpu.reduction(DOT);
    const first = await dot.run({ x, y });
    expect(first / x.reduce((total, value, i) => total + value * y[i], 0)).toBeCloseTo(1, 5);
    using room = gpu.alloc('f32', x.length + 4);
    using dy = await gpu.upload(y);
    for (const start of [0, 1, 2]) {
      const view = room.subarray(start, start + x.length);
      void view.write(x);
      expect(await Promise.all([dot.run({ x: view, y: dy }), dot.run({ x: view, y })])).toEqual([
        first,
        first,
      ]);
    }
    for (const memoryLimit of [2 ** 20, 160 * 1024]) {
      const small = await target().open({ memoryLimit });
      expect(await (await small.reduction(DOT)).run({ x, y })).toBe(first);
    }
  });

  it('gives each of many concurrent calls on buffers its own total, and keeps no memory', async () => {
    const gpu = await target().open();
    const sum = await gpu.reduction({ ...SUM, in: { x: 'i32' }, type: 'i64' });
    const x = gpu.allocUnsafe('i32', 100_000);
    x.fill(-3);
    const lengths = Array.from({ length: 300 }, (_, call) => 1 + call * 333);
    const { inUse } = gpu.memory();
    for (let round = 0; round < 2; round++) {
      const totals = await Promise.all(lengths.map((length) => sum.run({ x: x.subarray(0, length) })));
      expect(totals).toEqual(lengths.map((length) => BigInt(-3 * length)));
    }
    expect(gpu.memory().inUse).toBe(inUse);
  });

  it('equals only itself, and cannot be cloned', async () => {
    const gpu = await target().open();
    const dot = await gpu.reduction(DOT);
    expect(dot).not.toEqual(await gpu.reduction(DOT));
    expect(() => structuredClone(dot)).toThrow('This Reduction cannot go');
  });

  it('gives the identity for empty input, and combines halves in float', async () => {
    const gpu = await target().open();
    const most = await gpu.reduction({
      in: { x: 'f16' },
      type: 'f16',
      combine: 'fmax(a, b)',
      identity: '-INFINITY',
    });
    expect(await most.run({ x: gpu.alloc('f16', 0) })).toBe(-Infinity);
    expect(await most.run({ x: Uint16Array.of(0xc000, 0xbe00, 0xc400) })).toBe(-1.5);
  });

  it('rejects when aborted, or when not even one segment fits', async () => {
    const gpu = await target().open({ memoryLimit: 4096 });
    const dot = await gpu.reduction(DOT);
    const x = new Float32Array(100_000).fill(2);
    await expect(dot.run({ x, y: x }, { signal: AbortSignal.abort('enough') })).rejects.toBe('enough');
    await expect(dot.run({ x, y: x })).rejects.toMatchObject({ code: 'OUT_OF_MEMORY' });
    expect(await dot.run({ x: x.subarray(0, 3), y: x.subarray(0, 3) })).toBe(12);
  });

  it('reports a compile error in the expression that has it', async () => {
    const gpu = await target().open();
    await expect(gpu.reduction({ ...DOT, combine: 'a + missing' })).rejects.toMatchObject({
      code: 'COMPILE_FAILED',
      log: expect.stringMatching(/combine[:(]1\b.*missing/),
    });
  });
});
