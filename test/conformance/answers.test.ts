import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { COMPILERS } from '../host/helpers.js';
import { differencesIn } from '../support/answers.js';
import { describeSource } from '../support/compilers.js';
import { backend, isMock, target } from '../support/target.js';

const range = (length, at) => Array.from({ length }, (_, index) => at(index));

describe.skipIf(isMock || backend === 'opencl')('the answers that a GPU gave', () => {
  // The large tables are of the headers' own code, and compile much faster on `host` when not optimised.
  const quickly = backend === 'host' ? ['-g'] : [];

  it.each([
    ['functions', { flags: quickly }],
    ['groups', { flags: quickly, header: 'groups.cuh' }],
    ['fast', { flags: ['--use_fast_math'] }],
  ])('hold for %s', { timeout: 120_000 }, async (name, options) => {
    expect(await differencesIn(await target().open(), name, options)).toEqual([]);
  });

  for (const { label, cxx } of backend === 'host' ? COMPILERS.slice(0, 2) : [{ label: 'NVRTC', cxx: '' }]) {
    it.skipIf(cxx === undefined)(`hold for operators, with ${label}`, { timeout: 120_000 }, async () => {
      vi.stubEnv('CXX', cxx);
      onTestFinished(() => void vi.unstubAllEnvs());
      expect(await differencesIn(await target().open(), 'operators')).toEqual([]);
    });
  }
});

describeSource('a kernel', new URL('../fixtures/kernels/builtins.cu', import.meta.url), (run) => {
  it('tells the kinds of memory apart', async () => {
    const [global, shared, constant, local] = [1, 2, 4, 8];
    const kinds = [constant, global, shared, shared, local, global, 7];
    expect(await run('spaces', { grid: 1, block: 2, sharedBytes: 4 }, new Int32Array(14))).toEqual([
      ...kinds,
      ...kinds,
    ]);
  });

  it('gets 0 from a lane that has ended', async () => {
    const sums = await run('shuffleFromEnded', { grid: 1, block: 32 }, new Int32Array(20));
    expect(sums).toEqual(range(20, (lane) => (lane < 12 ? lane + 108 : 0)));
  });

  it('copies with a group, and reduces in tiles of several warps', async () => {
    const values = Int32Array.from(range(600, (index) => index));
    const sums = await run('stagedSums', { grid: 2, block: 256 }, values, new Int32Array(8));
    expect(sums).toEqual(range(8, (tile) => 64 * (300 * (tile >> 2) + 64 * (tile % 4)) + 2016));
  });

  it('flushes subnormal numbers in atomic sums, but not in shared memory', async () => {
    const tiny = Math.fround(1e-40);
    expect(await run('tinySums', { grid: 1, block: 1 }, Float32Array.of(tiny, 0))).toEqual([0, 2 * tiny]);
  });

  it('shifts every bit out with a count of 32', async () => {
    const words = await run('masks', { grid: 1, block: 33 }, 0x80000001, new Uint32Array(99));
    const rotated = (by) => ((0x80000001 << by) | (0x80000001 >>> -by)) >>> 0;
    expect(words).toEqual(range(33, (by) => [2 ** by - 1, rotated(by), Number(by % 31 === 0)]).flat());
    const masks = await run('lanesUpTo', { grid: 1, block: 32 }, new Uint32Array(32));
    expect(masks).toEqual(range(32, (lane) => 2 ** (lane + 1) - 1));
  });

  it('does so with several shifts in one expression, and leaves smaller counts alone', async () => {
    const [high, low] = [0xdeadbeefn, 0x87654321n];
    const words = await run(
      'funnels',
      { grid: 1, block: 33 },
      Number(high),
      Number(low),
      new Uint32Array(99),
    );
    const expected = range(33, (by) => BigInt(by)).flatMap((by) => [
      (high << by) | (low >> (32n - by)),
      (high << ((by + 36n) & 31n)) | ((by + 1n) << by),
      high >> 4n,
    ]);
    expect(words).toEqual(expected.map((word) => Number(BigInt.asUintN(32, word))));
  });

  it('uses shared and local arrays as vectors', async () => {
    expect(await run('asVectors', { grid: 1, block: 1 }, 0, Float32Array.of(1, 2, 3, 4))).toEqual([
      8, 6, 4, 2,
    ]);
  });

  it("gets the number of printf's arguments", async () => {
    expect(await run('printCounts', { grid: 1, block: 1 }, new Int32Array(2))).toEqual([0, 2]);
  });
});
