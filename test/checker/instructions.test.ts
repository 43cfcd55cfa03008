// Accesses that a processor makes and a GPU's instructions cannot.

import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { COMPILERS } from '../host/helpers.js';
import { openChecked, reportOf } from './helpers.js';

const SHARED = '__shared__ __align__(16) float s[40]; for (float& each : s) each = 0;';
const toShared = (pointer) => `"r"(unsigned(__cvta_generic_to_shared(${pointer})))`;
const LOCAL = /used an atomic on a local variable/;
const misaligned = (bytes) => new RegExp(`misaligned access at byte 4 of .* a multiple of ${bytes}`);

/** Each is a line of the source. It is right if `n` is 0, and wrong if it is 1. */
const KERNELS = [
  ['addInteger', 'int own[2] = {}; *y = atomicAdd(n ? own + n : (int*)y + 1, 1);', LOCAL],
  ['addFloat', 'float own[2] = {}; __syncthreads(); *y = atomicAdd(n ? own + n : y + 1, 1.f);', LOCAL],
  ['exchange', 'int own = 0; *y = atomicExch(n ? &own : (int*)y + 1, 1);', LOCAL],
  [
    'load',
    'float v[4]; asm volatile("ld.global.v4.f32 {%0,%1,%2,%3}, [%4];" : "=f"(v[0]), "=f"(v[1]), "=f"(v[2]), "=f"(v[3]) : "l"(y + n)); *y = v[3];',
    misaligned(16),
  ],
  ['store', 'asm volatile("st.global.v2.f32 [%0], {%1,%1};" :: "l"(y + n), "f"(1.f));', misaligned(8)],
  [
    'copyFrom',
    `${SHARED} asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" :: ${toShared('s')}, "l"(y + n)); *y = *s;`,
    misaligned(16),
  ],
  [
    'copyTo',
    `${SHARED} asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" :: ${toShared('s + n')}, "l"(y)); *y = *s;`,
    misaligned(8),
  ],
  [
    'loadMatrix',
    `__shared__ __align__(16) float s[64]; s[threadIdx.x] = s[threadIdx.x + 32] = 0; __syncwarp(); unsigned v; asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(v) : ${toShared('s + (threadIdx.x < 8 ? 4 * threadIdx.x + n : 1)')}); y[threadIdx.x] = v;`,
    misaligned(16),
    32,
  ],
].map(([name, body, says, block = 1], index) => ({ name, body, says, block, line: index + 1 }));

const SOURCE = KERNELS.map(({ name, body }) => `__global__ void ${name}(float* y, int n) { ${body} }`).join(
  '\n',
);

for (const { label, cxx } of COMPILERS.slice(0, 2)) {
  describe.skipIf(!cxx)(`with ${label}`, () => {
    beforeAll(() => void vi.stubEnv('CXX', cxx));
    afterAll(() => void vi.unstubAllEnvs());

    it.each(KERNELS)('reports $name only where a GPU faults', async ({ name, says, block, line }) => {
      const gpu = await openChecked();
      const kernel = (await gpu.compile(SOURCE)).kernel(name);
      const run = (n) => reportOf(kernel.run({ grid: 1, block }, gpu.alloc('f32', 32), n));
      expect(await run(0)).toBeUndefined();
      const report = await run(1);
      expect(report).toMatch(says);
      expect(report).toContain(`source.cu:${line},`);
    });
  });
}
