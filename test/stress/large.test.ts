// These take most of a GPU's memory, so they run only when asked for, and with nothing else on the card.

import { describe, expect, it } from 'vitest';
import { backend, isMock, setUp } from '../support/target.js';
import { expectError, expectSameBytes, GiB, iota, MiB, noise } from '../support/values.js';

describe.skipIf(isMock || backend !== 'cuda' || !process.env.GPU_OFFLOAD_TEST_WHOLE_GPU)(
  'a whole GPU',
  () => {
    it('round-trips 6 GiB in one call each way, and works on it past 4 GiB and 2^32 elements', async () => {
      const { gpu } = await setUp();
      const words = new Uint32Array(1.5 * GiB);
      for (let i = 0; i < words.length; i++) words[i] = i;
      using buffer = await gpu.upload(words);
      const bytes = buffer.view('u8');
      const flip = await gpu.elementwise({ in: { x: 'u8' }, out: { x: 'u8' }, body: 'x ^= i >> 32' });
      flip.launch({ x: bytes });
      const patch = noise(100 * MiB + 3);
      const patched = bytes.subarray(5 * GiB + 1, 5 * GiB + 1 + patch.length);
      const saved = await patched.read();
      patched.write(patch);
      expectSameBytes(await patched.read(), patch);
      patched.write(saved);

      words.fill(0);
      await buffer.read({ into: words });
      let wrong = 0;
      for (let i = 0; i < words.length; i++) if (words[i] !== (i < GiB ? i : i ^ 0x01010101)) wrong++;
      expect(wrong).toBe(0);
      const count = await gpu.reduction({
        in: { x: 'u8' },
        type: 'u64',
        map: 'i >> 32',
        combine: 'a + b',
        identity: '0',
      });
      expect(await count.run({ x: bytes })).toBe(BigInt(2 * GiB));
    }, 180_000);

    it.each([[[1, 65_536]], [[1, 1, 4096]], [[65, 65, 65]], [[1100, 1100]], [[65_536, 2]], [[131_072]]])(
      'counts about what the driver takes for textures of size %j',
      async (size) => {
        const { gpu } = await setUp();
        const texels = new Float32Array(size.reduce((a, b) => a * b));
        const { free } = gpu.memory();
        const textures = [];
        while (gpu.memory().inUse < GiB) textures.push(await gpu.texture(texels, { size }));
        await gpu.trim();
        const ratio = (free - gpu.memory().free) / gpu.memory().inUse;
        // The driver also rounds to its pages, as it does for buffers.
        expect(ratio).toBeLessThan(1.5);
        expect(ratio).toBeGreaterThan(0.4);
        for (const texture of textures) texture.dispose();
      },
      60_000,
    );

    it('reports being full with statistics, and then goes on', async () => {
      const { gpu, module } = await setUp();
      const kept = await gpu.upload(iota(4));
      const held = [];
      for (const size of [GiB, 16 * MiB, MiB]) {
        const fill = () => {
          for (;;) held.push(gpu.allocUnsafe('u8', size));
        };
        const statistics = /Cannot allocate .*GiB in use, .* cached; the device has .* free of .*GiB/;
        console.log((await expectError(fill, 'OUT_OF_MEMORY', statistics)).message);
      }
      expect(gpu.memory().free).toBeLessThan(16 * MiB);
      const [add, values] = [module.kernel('add'), iota(16 * MiB)];
      await expectError(gpu.upload(values), 'OUT_OF_MEMORY', /in use/);
      await expectError(add.run({ threads: 1 }, 1, 1, values), 'OUT_OF_MEMORY', /in use/);
      add.launch({ threads: 4, stream: gpu.stream() }, 4, 1, kept);
      expect([...(await kept.read())]).toEqual([1, 2, 3, 4]);

      held[0].dispose();
      await add.run({ threads: values.length }, values.length, 1, values);
      expect([values[0], values.at(-1), gpu.lost]).toEqual([1, values.length, undefined]);
    });
  },
);
