import { setTimeout } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { imagesOf } from '../support/ahead.js';
import { hasCudaHeaders } from '../support/nvrtc.js';
import { backend, target } from '../support/target.js';
import { defineTextureKernels, TEXTURE_SOURCE } from '../support/textures.js';
import { collectUntil, expectError, expectSameBytes, iota, KiB, MiB, noise } from '../support/values.js';

const ONE = { grid: 1, block: 1 };
const floats = (...values) => Float32Array.from(values);

async function setUp(options = {}) {
  const { mock, open } = target();
  if (mock) defineTextureKernels(mock);
  const gpu = await open(options);
  const module = await gpu.compile(TEXTURE_SOURCE);
  /** What the kernel reads at each point, from a texture that is made of the rest. */
  const sample = async (name, points, source, textureOptions) => {
    using texture = await gpu.texture(source, textureOptions);
    const at = (name === 'fetch' ? Int32Array : Float32Array).from(points.flat());
    const out = new (name === 'integers' ? Int32Array : Float32Array)(points.length * texture.channels);
    await module.kernel(name).run({ grid: 1, block: points.length }, texture, at, out);
    return [...out];
  };
  const image = () => gpu.texture(iota(6, Float32Array), { size: [3, 2] });
  const step = (from, to, stream = undefined, milliseconds = 0) =>
    module.kernel('step').launch({ grid: 1, block: [3, 2], stream }, from, to, milliseconds);
  return { open, gpu, module, sample, image, step };
}

const raised = (amount) => iota(6, Float32Array).map((value) => value + amount);

it.runIf(backend === 'opencl')('OpenCL refuses textures', async () => {
  const gpu = await target().open();
  await expectError(gpu.texture(floats(1)), 'UNSUPPORTED', /has no textures/);
});

describe.skipIf(backend === 'opencl')('a texture', () => {
  describe('is sampled', () => {
    const row = floats(10, 20, 40, 80);

    it('at the texel that a point lies in, along each axis', async () => {
      const { sample } = await setUp();
      expect(await sample('sample1', [0, 0.99, 1, 3.5], row)).toEqual([10, 10, 20, 80]);
      expect(
        await sample(
          'sample2',
          [
            [2.5, 0.5],
            [0, 1],
          ],
          iota(6, Float32Array),
          { size: [3, 2] },
        ),
      ).toEqual([2, 3]);
      const points = [
        [1, 0, 0],
        [0, 2, 0],
        [1.9, 2.9, 3.9],
      ];
      expect(await sample('sample3', points, iota(24, Float32Array), { size: [2, 3, 4] })).toEqual([
        1, 4, 23,
      ]);
    });

    it('between the centres of texels, with weights of 8 bits', async () => {
      const { sample } = await setUp();
      const filter = 'linear';
      expect(await sample('sample1', [0, 0.5, 1, 2.25, 4], row, { filter })).toEqual([10, 10, 15, 35, 80]);
      expect(await sample('sample1', [0.8, 0.9], floats(0, 256), { filter })).toEqual([77, 102]);
      expect(
        await sample(
          'sample2',
          [
            [1, 1],
            [0.75, 1.5],
          ],
          row,
          { size: [2, 2], filter },
        ),
      ).toEqual([37.5, 50]);
      expect(
        await sample('sample3', [[1, 1, 1]], iota(8, Float32Array), { size: [2, 2, 2], filter }),
      ).toEqual([3.5]);
    });

    it("with a GPU's rounding of each corner's weight, and of the result", async () => {
      const { sample } = await setUp();
      const filter = 'linear';
      const weightsAt = async (...points) => {
        const axes = points[0].length;
        const at = points.map((point) => point.map((steps) => 0.5 + steps / 256));
        const byCorner = [];
        for (let corner = 0; corner < 2 ** axes; corner++) {
          const source = new Float32Array(2 ** axes).fill(256, corner, corner + 1);
          byCorner.push(await sample(`sample${axes}`, at, source, { size: new Array(axes).fill(2), filter }));
        }
        return points.map((_, index) => byCorner.map((weights) => weights[index]).join(' '));
      };
      expect(await weightsAt([37, 91], [16, 8], [16, 24], [3, 128])).toEqual([
        '141 24 78 13',
        '233 15 7 1',
        '218 14 22 2',
        '127 1 126 2',
      ]);
      expect(
        await weightsAt(
          [37, 91, 19],
          [1, 1, 72],
          [255, 3, 125],
          [129, 127, 178],
          [200, 77, 231],
          [16, 8, 28],
          [16, 24, 81],
          [3, 128, 134],
        ),
      ).toEqual([
        '131 22 72 12 10 2 6 1',
        '182 1 1 0 72 0 0 0',
        '1 128 0 2 0 124 0 1',
        '20 20 19 19 44 45 44 45',
        '3 14 2 6 36 126 15 54',
        '207 14 7 0 25 2 1 0',
        '149 10 15 1 69 5 7 0',
        '61 0 60 1 66 1 66 1',
      ]);
      const between = (source, options) =>
        sample('sample1', [0.5 + 37 / 256], source, { filter, ...options });
      expect(await between(Uint8Array.of(3, 200), { normalizedValues: true })).toEqual([
        Math.fround(8088 / 65535),
      ]);
      expect(await between(Int8Array.of(-100, 77), { normalizedValues: true })).toEqual([
        Math.fround(-19200 / 32767),
      ]);
      expect(await between(floats(1, 1 + 513 / 1024), { dtype: 'f16' })).toEqual([1 + 74 / 1024]);
    });

    it.each([
      ['clamp', [10, 10, 80, 80], 10],
      ['border', [0, 0, 0, 0], 5],
      ['wrap', [40, 80, 10, 20], 45],
      ['mirror', [20, 10, 80, 40], 10],
    ])('outside by the mode %s', async (address, outside, atEdge) => {
      const { sample } = await setUp();
      const options = { address, normalizedCoordinates: true };
      expect(await sample('sample1', [-0.375, -0.125, 1.125, 1.375], row, options)).toEqual(outside);
      expect(await sample('sample1', [0, 0.5], row, { ...options, filter: 'linear' })).toEqual([atEdge, 30]);
    });

    it('with a mode for each axis', async () => {
      const { sample } = await setUp();
      const options = { size: [2, 2], address: ['clamp', 'border'] };
      expect(
        await sample(
          'sample2',
          [
            [-1, 1],
            [5, 0],
            [1, -1],
            [1, 2],
          ],
          row,
          options,
        ),
      ).toEqual([40, 20, 0, 0]);
    });

    it('as floats from halves and normalized integers, and otherwise as integers', async () => {
      const { sample } = await setUp();
      const texel = { size: [1, 1], channels: 4 };
      const colours = (source, options) => sample('colours', [[0, 0]], source, { ...texel, ...options });
      const normalized = (source) => colours(source, { normalizedValues: true });
      expect(await normalized(Uint8Array.of(0, 51, 128, 255))).toEqual([...floats(0, 0.2, 128 / 255, 1)]);
      expect(await normalized(Int8Array.of(-128, -127, 0, 127))).toEqual([-1, -1, 0, 1]);
      expect(await normalized(Uint16Array.of(0, 65535, 0, 65535))).toEqual([0, 1, 0, 1]);
      expect(await normalized(Int16Array.of(-32768, -32767, 0, 32767))).toEqual([-1, -1, 0, 1]);
      expect(await colours(floats(0.5, -2, 1000.1, Infinity), { dtype: 'f16' })).toEqual([
        0.5,
        -2,
        1000,
        Infinity,
      ]);
      for (const pair of [
        Int8Array.of(-128, 5),
        Uint16Array.of(65535, 5),
        Int32Array.of(-(2 ** 31), 2 ** 31 - 1),
      ])
        expect(await sample('integers', [[0, 0]], pair, { size: [1, 1], channels: 2 })).toEqual([...pair]);
    });

    it.each([5, 100_000, 300_000])('by index in a row of %i, with zeros outside', async (length) => {
      const { sample } = await setUp();
      const values = iota(length, Float32Array).map((i) => i + 1);
      expect(await sample('fetch', [0, 3, length - 1, length, -1], values)).toEqual([1, 4, length, 0, 0]);
    });
  });

  it.each([
    [Uint8Array, [7], 1],
    [Uint32Array, [131_072], 4],
    [Int16Array, [200_001], 2],
    [Uint8Array, [1001, 777], 4],
    [Uint16Array, [1, 9], 1],
    [Int32Array, [37, 41, 301], 2],
  ])('of %o and size %j keeps what arrays and buffers write', async (Type, size, channels) => {
    const gpu = await target().open();
    const length = size.reduce((a, b) => a * b, channels);
    const [first, second, third] = [1, 2, 3].map(
      (seed) => new Type(noise((length + 1) * Type.BYTES_PER_ELEMENT, seed).buffer, 0, length + 1),
    );
    using texture = await gpu.texture(first.subarray(1), { size, channels });
    expect([texture.size, texture.channels]).toEqual([size, channels]);
    expectSameBytes(await texture.read(), first.subarray(1));
    void texture.write(second.subarray(1));
    using pinned = await gpu.allocPinned(texture.dtype, length);
    expectSameBytes(await texture.read({ into: pinned.array }), second.subarray(1));
    const buffer = await gpu.upload(third);
    void texture.write(buffer.subarray(1));
    expectSameBytes(await texture.read(), third.subarray(1));
    expectSameBytes(
      await (await gpu.texture(buffer.subarray(0, length), { size, channels })).read(),
      third.subarray(0, length),
    );
  });

  it('that is one row is the same to tex1Dfetch and tex1D, whatever wrote it', async () => {
    const { gpu, module } = await setUp();
    const row = await gpu.texture(floats(1, 2));
    const last = async () => {
      const out = floats(0, 0);
      await module.kernel('fetch').run(ONE, row, Int32Array.of(1), out);
      await module.kernel('sample1').run(ONE, row, floats(1), out.subarray(1));
      return [...out];
    };
    expect(await last()).toEqual([2, 2]);
    void row.write(floats(3, 4));
    expect(await last()).toEqual([4, 4]);
    void row.write(await gpu.upload(floats(5, 6)));
    expect(await last()).toEqual([6, 6]);

    await expectError(
      module.kernel('twice1').run(ONE, row),
      TypeError,
      /both a surface and read with tex1Dfetch/,
    );
    await expectError(module.kernel('either').run(ONE, row, null), TypeError, /both tex1Dfetch and tex1D/);
    const filtered = await gpu.texture(floats(1), { filter: 'linear' });
    await expectError(module.kernel('fetch').run(ONE, filtered, null, null), TypeError, /neither the filter/);
  });

  it('that is one row serves only the function that `fetch` names', async () => {
    const { gpu, module, sample } = await setUp();
    expect(await sample('fetch', [1], floats(1, 2), { fetch: true })).toEqual([2]);
    expect(await sample('sample1', [1], floats(1, 2), { fetch: false })).toEqual([2]);
    await expectError(sample('fetch', [1], floats(1), { fetch: false }), TypeError, /with fetch: false/);
    await expectError(sample('sample1', [1], floats(1), { fetch: true }), TypeError, /with fetch: true/);
    const fetched = await gpu.texture(floats(1), { fetch: true });
    await expectError(module.kernel('twice1').run(ONE, fetched), TypeError, /a surface.*fetch: true/);
  });

  it.skipIf(backend !== 'cuda' || !hasCudaHeaders)(
    'that is one row is not guessed at for a bare cubin',
    async () => {
      const { mock, open } = target();
      if (mock) defineTextureKernels(mock);
      const gpu = await open();
      const module = await gpu.load((await imagesOf(gpu, TEXTURE_SOURCE)).cubin);
      for (const [kernel, at, fetch] of [
        [module.kernel('fetch', ['texture', 'const i32*', 'f32*']), Int32Array.of(1), true],
        [module.kernel('sample1', ['texture', 'const f32*', 'f32*']), floats(1), false],
      ]) {
        const out = floats(0);
        const either = await gpu.texture(floats(1, 2));
        await expectError(kernel.run(ONE, either, at, out), TypeError, /does not show .* fetch: true/);
        await kernel.run(ONE, await gpu.texture(floats(1, 2), { fetch }), at, out);
        expect(out[0]).toBe(2);
      }
    },
  );

  it('takes its source as it is at the call', async () => {
    const gpu = await target().open();
    const [array, buffer] = [floats(1, 2), gpu.alloc('f32', 2)];
    buffer.fill(7, { stream: gpu.stream() });
    const making = [gpu.texture(array), gpu.texture(buffer)];
    array.fill(0);
    buffer.fill(0, { stream: gpu.stream() });
    buffer.dispose();
    expect(await Promise.all(making.map(async (made) => [...(await (await made).read())]))).toEqual([
      [1, 2],
      [7, 7],
    ]);
  });

  it('is read and written as a surface of one or three axes', async () => {
    const { gpu, module } = await setUp();
    for (const size of [[24], [4, 3, 2]]) {
      using surface = await gpu.texture(iota(24), { size });
      module.kernel(`twice${size.length}`).launch({ grid: 1, block: size }, surface);
      expect(await surface.read()).toEqual(iota(24).map((i) => 2 * i));
    }
  });

  it('is ordered across streams, as a texture and as a surface, and outlasts its disposal', async () => {
    const { gpu, image, step } = await setUp();
    const [a, b, c] = [await image(), await image(), await image()];
    step(a, b, gpu.stream(), 20);
    void a.write(raised(100), { stream: gpu.stream() });
    step(b, c, gpu.stream(), 10);
    step(a, b, gpu.stream());
    a.dispose();
    const reads = [b, c].map((texture) => texture.read({ stream: gpu.stream() }));
    expect(await Promise.all(reads)).toEqual([raised(101), raised(2)]);
  });

  it('works in a repeated sequence, and in a graph that keeps it alive', async () => {
    const { gpu, module, image } = await setUp();
    const [a, b, c] = [await image(), await image(), await image()];
    const kernel = module.kernel('step');
    const pass = (from, to) => kernel.launch({ grid: 1, block: [3, 2] }, from, to, 0);
    const round = (other) => {
      for (let i = 0; i < 2; i++) {
        pass(a, other);
        pass(other, a);
      }
    };
    for (let i = 0; i < 60; i++) round(i % 7 ? b : c);
    using graph = gpu.capture(() => round(b));
    b.dispose();
    for (let i = 1; i <= 3; i++) {
      graph.launch();
      expect(await a.read()).toEqual(raised(240 + 4 * i));
      await setTimeout(5);
    }
    expect(await c.read()).toEqual(raised(4 * 57 - 1));
    expect(() => gpu.capture(() => void image())).toThrow(/during capture/);
  });

  it('counts against memoryLimit, waits for memory, and is collected', async () => {
    const gpu = await target().open({ memoryLimit: MiB });
    const make = (bytes) => gpu.texture(new Uint8Array(bytes), { size: [KiB, bytes / KiB] });
    const whole = await make(MiB);
    expect(gpu.memory()).toMatchObject({ inUse: MiB, cached: 0 });
    await expectError(() => gpu.alloc('u8', 1), 'OUT_OF_MEMORY');
    await expectError(make(2 * MiB), 'OUT_OF_MEMORY', /memoryLimit/);
    const waiting = make(MiB / 4).then((texture) => texture.size);
    whole.dispose();
    expect(await waiting).toEqual([KiB, 256]);
    await collectUntil(() => gpu.memory().inUse === 0);
    const requests = Array.from({ length: 12 }, async () => {
      using texture = await make(MiB / 4);
      expect(gpu.memory().inUse + gpu.memory().cached).toBeLessThanOrEqual(MiB);
      return (await texture.read()).length;
    });
    expect(await Promise.all(requests)).toEqual(new Array(12).fill(MiB / 4));
  });

  it.runIf(backend === 'cuda').each([
    [{ size: [1, 4096] }, 256 * KiB],
    [{ size: [1, 1, 512] }, 256 * KiB],
    [{ size: [200, 200] }, 64 * KiB],
    [{ size: [16 * KiB], fetch: true }, 16 * KiB],
    [{ size: [16 * KiB], fetch: false }, 128 * KiB],
    [{ size: [16 * KiB] }, 144 * KiB],
  ])('with %j counts its padding and its copies', async (options, bytes) => {
    const texels = noise(options.size.reduce((a, b) => a * b));
    const [gpu, small] = [await target().open(), await target().open({ memoryLimit: bytes / 2 })];
    using texture = await gpu.texture(texels, options);
    const counted = gpu.memory().inUse;
    using _same = gpu.alloc('u8', bytes);
    expect(gpu.memory().inUse).toBe(2 * counted);
    expectSameBytes(await texture.read(), texels);
    await expectError(small.texture(texels, options), 'OUT_OF_MEMORY', /memoryLimit/);
  });

  it('leaves nothing behind when its call is aborted', async () => {
    const gpu = await target().open();
    for (let turns = 0; turns < 12; turns++) {
      const controller = new AbortController();
      const making = gpu.texture(iota(KiB), { signal: controller.signal }).then(
        (texture) => texture.dispose(),
        ({ name }) => expect(name).toBe('AbortError'),
      );
      for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
      controller.abort();
      await making;
    }
    await expect.poll(() => gpu.memory().inUse).toBe(0);
  });

  it.each([
    [[1, 2], {}, TypeError, /a typed array or a buffer/],
    [new Float64Array(2), {}, TypeError, /cannot hold f64/],
    [floats(), {}, RangeError, /must have 1 elements.*but has 0/],
    [floats(1, 2, 3), { channels: 3 }, RangeError, /pad each texel to 4/],
    [floats(1, 2, 3), { channels: 2 }, RangeError, /must have 4 elements, for 2 texels of 2 channels/],
    [floats(1, 2, 3), { size: [2, 2] }, RangeError, /must have 4 elements, for 2 x 2 texels, but has 3/],
    [floats(1), { size: [1, 0] }, RangeError, /size\[1\]/],
    [floats(1), { size: [1, 1, 1, 1] }, TypeError, /size must be/],
    [floats(1), { size: [1, 2 ** 20] }, RangeError, /2D texture must be at most \[\d+, \d+\]/],
    [floats(1), { size: [1, 1, 2 ** 20] }, RangeError, /3D texture must be at most/],
    [floats(1), { size: 2 ** 32 }, RangeError, /1D texture must be at most/],
    [floats(1), { size: 2 ** 20, filter: 'linear' }, RangeError, /with the filter 'linear'/],
    [floats(1), { size: [1, 1], fetch: true }, TypeError, /fetch is for one row/],
    [floats(1), { fetch: 1 }, TypeError, /fetch must be/],
    [floats(1), { filter: 'cubic' }, TypeError, /filter must be one of "point", "linear"/],
    [floats(1), { address: 'wrap' }, TypeError, /'wrap' needs normalizedCoordinates/],
    [floats(1), { address: ['clamp', 'clamp'] }, RangeError, /a mode for each/],
    [floats(1), { normalizedValues: true }, TypeError, /8 and 16 bits/],
    [floats(1), { normalizedCoordinates: 1 }, TypeError, /normalizedCoordinates/],
    [floats(1), { width: 1 }, TypeError, /width/],
    [new Uint8Array(1), { filter: 'linear' }, TypeError, /Set normalizedValues/],
    [new Int32Array(1), { filter: 'linear' }, TypeError, /Convert it to f32/],
  ])('of %o with %j is refused', async (source, options, kind, message) => {
    await expectError((await target().open()).texture(source, options), kind, message);
  });

  it('is passed only where it fits', async () => {
    const { open, gpu, module, image } = await setUp();
    const [texture, out] = [await image(), gpu.alloc('f32', 2)];
    const launch =
      (name, ...args) =>
      () =>
        module.kernel(name).launch(ONE, ...args);
    expect(module.kernel('unused').parameters.map(({ type }) => type)).toEqual(['texture', 'u64', 'f32*']);
    for (const wrong of [out, 1, 1n, null, floats(1)])
      await expectError(
        launch('unused', wrong, 0, out),
        TypeError,
        /Argument 1 \(texture\) of unused must be a texture/,
      );
    await expectError(launch('unused', texture, texture, out), TypeError, /Argument 2 .*Texture/);
    await expectError(
      launch('unused', texture, 0, texture),
      TypeError,
      /Argument 3 .*must be a buffer.*Texture/,
    );
    await expectError(
      launch('unused', await (await open()).texture(floats(1)), 0, out),
      TypeError,
      /another device/,
    );

    await expectError(launch('sample3', texture, out, out), TypeError, /tex3D, and its size is \[3, 2\]/);
    await expectError(launch('twice1', texture), TypeError, /surf1D, and its size is \[3, 2\]/);
    await expectError(launch('integers', texture, out, null), TypeError, /reads integers/);
    const bytes = await gpu.texture(new Uint8Array(300_000));
    await expectError(
      launch('fetch', bytes, null, out),
      TypeError,
      /reads floats .* gives u8. Set normalizedValues/,
    );
    await expectError(launch('sample1', bytes, out, out), TypeError, /only tex1Dfetch reads more than/);
    await expectError(launch('twice1', bytes), RangeError, /a surface, whose size must be at most/);

    await expectError(texture.write(floats(1)), RangeError, /must have 6 elements/);
    await expectError(texture.write(out), RangeError, /must have 6 elements/);
    await expectError(texture.write(iota(6)), TypeError, /Float32Array/);
    await expectError(texture.read({ into: floats(1) }), RangeError, /must have 6 elements/);
    const unused = module.kernel('unused');
    unused.launch(ONE, texture, 0, out);
    texture.dispose();
    await expectError(() => unused.launch(ONE, texture, 0, out), 'DISPOSED', /Argument 1/);
    await expectError(texture.read(), 'DISPOSED', /The texture/);
  });
});
