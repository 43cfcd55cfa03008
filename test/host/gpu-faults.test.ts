// What loses a GPU loses the host device, though the processor would let it pass.

import { afterEach, describe, expect, it, vi } from 'vitest';
import { expectError } from '../support/values.js';
import { COMPILERS, ONE, openHost } from './helpers.js';

const SOURCE = `__global__ void staged(int at, float* y) {
  extern __shared__ float values[];
  values[at] = 1;
  __syncthreads();
  *y = values[at];
}
__global__ void wide(int at, float* y) { const float4 four = *(float4*)(y + at); *y = four.x + four.w + 1; }
`;

afterEach(() => vi.unstubAllEnvs());

for (const { label, cxx } of COMPILERS.slice(0, 2)) {
  describe.skipIf(!cxx)(`under ${label}`, () => {
    it.each([
      [
        'staged',
        0,
        0,
        /wrote past the end of its dynamic shared memory.*sharedBytes, in block \[0, 0, 0\]\./,
      ],
      ['staged', 100, 32, /wrote past the end of its dynamic shared memory/],
      ['wide', 0, 1, /misaligned for its type, in (?:source.cu:7, )?block/],
    ])('%s, with %i shared bytes, faults at element %i', async (name, sharedBytes, at, message) => {
      vi.stubEnv('CXX', cxx);
      const kernel = (await (await openHost()).compile(SOURCE)).kernel(name);
      const y = new Float32Array(64);
      await kernel.run({ ...ONE, sharedBytes: 1024 }, 32, y);
      expect(y[0]).toBe(1);
      await expectError(kernel.run({ ...ONE, sharedBytes }, at, y), 'DEVICE_LOST', message);
    });
  });
}
