import { type Device, type Module, openDevice } from 'gpu-offload';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { COMPILERS, ONE } from './helpers.js';

const range = (length, value = (i) => i) => Array.from({ length }, (_, i) => value(i));

for (const { label, cxx } of COMPILERS) {
  describe.skipIf(!cxx)(`CUDA C++ with ${label}`, () => {
    let gpu: Device;
    let module: Module;
    beforeAll(async () => {
      vi.stubEnv('CXX', cxx);
      gpu = await openDevice('host');
      const kernels = ['roundTrip<__half>', 'roundTrip<__nv_bfloat16>'];
      module = await gpu.compile(new URL('language.cu', import.meta.url), { kernels });
    });
    afterAll(() => {
      vi.unstubAllEnvs();
      return gpu.close();
    });
    const run = async (name, config, ...args) => {
      await module.kernel(name).run(config, ...args);
      return [...args.at(-1)];
    };

    it.each([[[5, 3, 7]], [[32, 32, 1]], [[1, 1, 1]]])(
      'runs a 3D grid of blocks of %j with barriers',
      async (block) => {
        const size = block[0] * block[1] * block[2];
        const out = await run('mirror', { grid: [3, 4, 5], block }, new Uint32Array(60 * size));
        expect(out).toEqual(range(60 * size, (i) => i - (i % size) + size - 1 - (i % size)));
        expect(module.kernel('mirror').attributes.staticSharedBytes).toBe(4096);
      },
    );

    it('does not wait for threads that have ended, and aliases dynamic shared arrays', async () => {
      expect(await run('leaveEarly', { grid: 1, block: 64, sharedBytes: 256 }, new Int32Array(4))).toEqual([
        30, 0, 62, 1,
      ]);
    });

    it('shuffles, votes and reduces in warps and tiles', async () => {
      const expected = range(64, (thread) => {
        const lane = thread % 32;
        return [
          lane % 8 < 5 ? lane + 3 : lane,
          lane < 2 ? lane : lane - 2,
          lane ^ 5,
          0x49249249,
          lane < 10 ? 7 : 451,
          0xf << (lane & ~3),
          lane % 2 ? 0xaaaaaaaa | 0 : 0,
          (8 * (lane & ~7) + 28) * 100 + (lane % 8) * 10 + (thread >> 3),
        ];
      });
      expect(await run('warp', { grid: 1, block: 64 }, new Int32Array(512))).toEqual(expected.flat());
    });

    it('takes alignas before or after __shared__', async () => {
      const out = await run('alignments', { ...ONE, sharedBytes: 16 }, new Int32Array(5));
      expect(out).toEqual([0, 256, 128, 128, 64]);
    });

    it('keeps atomics whole across blocks', async () => {
      const [whole, real, narrow] = [new Uint32Array(4), new Float32Array(1), new Uint16Array(1)];
      await run('atomics', { grid: 400, block: 256 }, whole, real, narrow);
      expect([...whole, ...real, ...narrow]).toEqual([102_400, 102_399, 0, 204_800, 51_200, 0x6400]);
    });

    it('has the math and bit intrinsics', async () => {
      const expected = [
        2 ** 31,
        32,
        0x07050301,
        15,
        2,
        2 ** 31 - 1,
        16777218,
        2,
        0,
        0.75,
        -3,
        0.25,
        4,
        0.5,
        2,
        1,
        7,
      ];
      const out = await run('intrinsics', ONE, 0.5, new Float64Array(expected.length));
      expect(out).toEqual(expected.map((value) => expect.closeTo(value, 6)));
    });

    it('rounds half precision to nearest even', async () => {
      for (const [type, finiteCount] of [
        ['__half', 0x7c00],
        ['__nv_bfloat16', 0x7f80],
      ]) {
        expect(await run(`roundTrip<${type}>`, { threads: 0x8000 }, finiteCount, new Int32Array(1))).toEqual([
          0,
        ]);
      }
      expect(await run('halves', ONE, new Float32Array(6))).toEqual([
        3.25,
        -3.75,
        Infinity,
        65504,
        2 ** -24,
        1.5,
      ]);
    });

    it('runs every thread of the block whose index passes 2^31', async () => {
      // A module of its own, since the others are in lockstep and so not optimised.
      const alone = await gpu.compile(`__global__ void k(unsigned* out) {
        if (blockIdx.x == gridDim.x - 1) out[threadIdx.x] = blockIdx.x * blockDim.x + threadIdx.x;
      }`);
      const out = new Uint32Array(1000);
      await alone.kernel('k').run({ grid: 2_147_484, block: 1000 }, out);
      expect([...out]).toEqual(range(1000, (i) => 2_147_483_000 + i));
    });
  });
}
