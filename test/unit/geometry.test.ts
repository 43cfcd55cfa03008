import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { BLOCK, GRID, LaunchPacket } from '../../lib/base/launch-packet.js';
import { LaunchGeometry } from '../../lib/runtime/launch/geometry.js';

const limits = { maxBlock: [1024, 1024, 64], maxGrid: [2 ** 31 - 1, 65535, 65535], warpSize: 32 };

function choose(threads, preferredBlockSize = 1024, facts = {}, traits = {}) {
  const layout = { name: 'k', parameters: [], ...facts };
  const attributes = {
    preferredBlockSize,
    maxThreadsPerBlock: preferredBlockSize,
    maxDynamicSharedBytes: 0,
    staticSharedBytes: 0,
    registers: 80,
    ...traits,
  };
  const packet = new LaunchPacket(layout);
  const geometry = new LaunchGeometry(
    { layout, attributes },
    { limits, info: { multiprocessors: 132 } },
    packet,
  );
  geometry.set(threads, undefined, undefined, 0);
  return {
    grid: [...packet.header.subarray(GRID, GRID + 3)],
    block: [...packet.header.subarray(BLOCK, BLOCK + 3)],
  };
}

describe('a chosen block', () => {
  it.each([
    [1, [32, 1, 1]],
    [70, [128, 1, 1]],
    [100, [128, 1, 1]],
    [4096, [128, 1, 1]],
    [100_000, [512, 1, 1]],
    [10_000_000, [1024, 1, 1]],
    [
      [1920, 1080],
      [32, 32, 1],
    ],
    [
      [1_000_000, 2],
      [512, 2, 1],
    ],
    [
      [3, 1_000_000],
      [3, 341, 1],
    ],
  ])('for %j threads is %j', (threads, block) => {
    expect(choose(threads).block).toEqual(block);
  });

  it('is a power of two in one dimension, whatever the occupancy', () => {
    const threads = fc.oneof(fc.integer({ min: 1, max: 300 }), fc.integer({ min: 1, max: 1e7 }));
    const property = fc.property(threads, fc.integer({ min: 1, max: 1024 }), (count, preferred) => {
      expect(Math.log2(choose(count, preferred).block[0]) % 1).toBe(0);
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
    expect([768, 640, 896, 576].map((size) => choose(1e7, size).block[0])).toEqual([256, 128, 128, 128]);
  });

  it('is the launch bound of a kernel that is written for one size', () => {
    expect(choose(1e7, 192, { fixedBlockAxes: [true, false, false] }).block).toEqual([192, 1, 1]);
    expect(choose(1e7, 192, {}, { registers: 32 }).block).toEqual([192, 1, 1]);
  });

  it.each([
    [384, 96],
    [1536, 96],
    [1028, 128],
    [3072, 128],
  ])('for 96 threads with %i bytes of shared memory is %i', (staticSharedBytes, size) => {
    expect(choose(96, 1024, {}, { staticSharedBytes }).block).toEqual([size, 1, 1]);
  });

  it('keeps the preferred size in two dimensions', () => {
    expect(choose([4096, 4096], 640).block).toEqual([32, 20, 1]);
  });

  it('covers any extent with no spare block, within every limit', () => {
    const size = fc.oneof(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 60_000 }));
    const property = fc.property(
      fc.tuple(size, size, size),
      fc.integer({ min: 1, max: 1024 }),
      (threads, most) => {
        const { grid, block } = choose(threads, most);
        expect(block[0] * block[1] * block[2]).toBeLessThanOrEqual(most);
        expect(block[2]).toBeLessThanOrEqual(64);
        expect(grid).toEqual(threads.map((wanted, axis) => Math.ceil(wanted / block[axis])));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});

it('takes a new grid beside the same block, and still refuses a bad one', () => {
  const layout = { name: 'k', parameters: [] };
  const packet = new LaunchPacket(layout);
  const attributes = { maxThreadsPerBlock: 1024, maxDynamicSharedBytes: 0 };
  const geometry = new LaunchGeometry({ layout, attributes }, { limits }, packet);
  const set = (grid) => {
    geometry.set(undefined, grid, 32, 0);
    return [...packet.header.subarray(GRID, GRID + 3), geometry.threadCount];
  };
  expect([[2, 3], 4, 5, 0, 5].map(set)).toEqual([
    [2, 3, 1, 192],
    [4, 1, 1, 128],
    [5, 1, 1, 160],
    [0, 1, 1, 0],
    [5, 1, 1, 160],
  ]);
  for (const bad of [-1, 1.5, 2 ** 31, '5', undefined]) expect(() => set(bad)).toThrow(/grid/);
  expect(set(5)).toEqual([5, 1, 1, 160]);
});
