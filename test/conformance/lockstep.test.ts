import { expect, it } from 'vitest';
import { COMPILERS } from '../host/helpers.js';
import { describeSource } from '../support/compilers.js';
import { backend } from '../support/target.js';

const fixture = (name) => new URL(`../fixtures/kernels/${name}`, import.meta.url);
const range = (length, value = (i) => i) => Array.from({ length }, (_, i) => value(i));
const sum = (values) => values.reduce((a, b) => a + b, 0);
const maskOf = (holds) => sum(range(32, (lane) => (holds(lane) ? 2 ** lane : 0)));
const WARP = { grid: 1, block: 32 };

describeSource(
  'the lanes of a warp',
  fixture('lockstep.cu'),
  (run) => {
    it('finish a sum in volatile memory', async () => {
      const sums = await run(
        'lastWarp',
        { grid: 9, block: 128 },
        Float32Array.from(range(9 * 128)),
        new Float64Array(9),
      );
      expect(sums).toEqual(range(9, (block) => sum(range(128, (t) => 128 * block + t))));
    });

    it('scan under conditions', async () => {
      const values = range(96, (t) => (t * 7) % 11);
      const scanned = await run('scan', { grid: 1, block: [8, 12] }, Int32Array.from(values));
      expect(scanned).toEqual(range(96, (t) => sum(values.slice(t & ~31, t + 1))));
    });

    it('see what a later lane has written under a condition', async () => {
      expect(await run('broadcastLast', WARP, new Int32Array(32))).toEqual(range(32, () => 31 + 61 + 121));
    });

    it('all read before any goes on to write', async () => {
      expect(await run('rotate', WARP, Int32Array.from(range(32)))).toEqual(range(32, (t) => (t + 31) % 32));
    });

    it('coalesce by their callers and by the turns of a loop', async () => {
      const slots = new Int32Array(96);
      expect(await run('partition', { grid: 1, block: 96 }, slots, new Int32Array(6))).toEqual([
        32, 64, 24, 24, 24, 24,
      ]);
      expect([...slots.filter((_, t) => t % 3 === 0).sort()]).toEqual(range(32));
      expect([...slots.filter((_, t) => t % 3 !== 0).sort()]).toEqual(range(64));
    });

    it('part and reconverge', async () => {
      const turns = Int32Array.from(range(32, (t) => t % 4));
      const expected = range(32, (t) => [
        t < 8 ? t ^ 1 : 0,
        maskOf(() => true),
        t % 2 ? maskOf((lane) => lane % 2) : 0,
        t % 4 ? maskOf((lane) => lane % 4 >= t % 4) : 0,
        maskOf(() => true),
        t < 20 ? maskOf((lane) => lane < 20) : 0,
      ]);
      expect(await run('masks', WARP, turns, new Uint32Array(192))).toEqual(expected.flat());
    });

    it.each([2, 64])('wait on a flag that the last of %i threads sets', async (block) => {
      expect(await run('volatileFlag', { grid: 1, block }, new Int32Array(1))).toEqual([42]);
    });

    // A GPU's compiler lets lanes leave a loop one by one if a volatile read can end it.
    it.skipIf(backend === 'cuda')('join again after loops that only look like waits', async () => {
      const masks = await run('rejoin', WARP, new Int32Array(2), new Uint32Array(64));
      expect(masks).toEqual(range(64, (t) => 2 ** 32 - 1 - (t < 32 ? 30 * t : 0)));
    });

    it('wait in two loops for a third lane', async () => {
      expect(await run('twoWaiters', { grid: 1, block: 3 }, new Int32Array(2))).toEqual([3, 4]);
    });

    it('wait for their tickets', async () => {
      expect(await run('volatileTickets', { grid: 1, block: 70 }, new Int32Array(70))).toEqual(
        range(70).reverse(),
      );
    });

    it('wait for later blocks', async () => {
      expect(await run('volatileBlocks', { grid: 40, block: 1 }, new Int32Array(40))).toEqual(
        range(40, (b) => 40 - b),
      );
    });
  },
  COMPILERS,
);

describeSource('threads that wait', fixture('waits.cu'), (run) => {
  it('take a lock', async () => {
    expect(await run('lock', { grid: 4, block: 96 }, new Int32Array(2))).toEqual([0, 384]);
  });

  it('poll with atomics, fences and sleeps', async () => {
    expect(await run('flags', { grid: 1, block: 160 }, new Int32Array(6))).toEqual([5, 4, 3, 2, 1, 0]);
  });

  it('meet at a barrier of their own for the grid', async () => {
    const arrays = [new Uint32Array(1), new Int32Array(80), new Int32Array(80)];
    expect(await run('mirrorBlocks', { grid: 80, block: 64 }, ...arrays)).toEqual(range(80).reverse());
  });

  it('follow earlier blocks', async () => {
    expect(await run('chain', { grid: 5000, block: 1 }, new Int32Array(5000))).toEqual(
      range(5000, (b) => b + 1),
    );
  });
});
