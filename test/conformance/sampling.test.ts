import { expect, it } from 'vitest';
import { recorded } from '../support/answers.js';
import { backend, target } from '../support/target.js';
import { defineTextureKernels, TEXTURE_SOURCE } from '../support/textures.js';
import { noise } from '../support/values.js';

const POINTS = 96;
const ODD = [NaN, Infinity, -Infinity, 0, -0, 1e-40, -1e-40, 3e38, -1e-10, 1, -1, 2e-38, 1e9, 3, 0.5, 0.25];

const fractions = (length, seed) =>
  Float32Array.from(new Uint32Array(noise(4 * length, seed).buffer), (word) => word / 2 ** 32);
const spread = (length) =>
  fractions(length, 1).map((x, index) => (2 * x - 1) * 2 ** (((index * 7) % 24) - 12));
const integers = (Type) => (length) =>
  new Type(noise(length * Type.BYTES_PER_ELEMENT, 2).buffer, 0, length).fill(
    2 ** (8 * Type.BYTES_PER_ELEMENT - 1),
    3,
    4,
  );

const CONTENTS = [
  [spread, {}],
  [spread, { dtype: 'f16' }],
  [(length) => fractions(length, 3).map((x) => ODD[Math.floor(16 * x)]), {}],
  ...[Uint8Array, Int8Array, Uint16Array, Int16Array].map((Type) => [
    integers(Type),
    { normalizedValues: true },
  ]),
];

/** Points all over small textures, and a little outside. */
const MIXES = CONTENTS.flatMap(([make, options]) =>
  [[9], [7, 5], [5, 4, 3]].flatMap((size) =>
    ['clamp', 'border'].map((address) => ({
      source: make(size.reduce((a, b) => a * b)),
      options: { ...options, size, address, filter: 'linear' },
      points: fractions(POINTS * size.length, 4).map((x, index) => x * (size[index % size.length] + 1) - 0.5),
    })),
  ),
);

/** Normalized coordinates just past the edges of texels, and those that are far away or no number. */
const EDGES = [7, 1000, 10007, 100003].flatMap((width) =>
  ['clamp', 'wrap', 'mirror', 'border'].flatMap((address) =>
    ['point', 'linear'].map((filter) => ({
      source: Float32Array.from({ length: width }, (_, index) => index % 251),
      options: { size: [width], address, filter, normalizedCoordinates: true },
      points: fractions(POINTS, 5).map(
        (x, index) => ODD[index] ?? Math.floor(x * width) / width + (index % 8) * 2 ** -24,
      ),
    })),
  ),
);

/** The longest axis sets the precision of all. */
const NARROW = {
  source: Float32Array.from({ length: 7 * 10007 }, (_, index) => index % 7),
  options: { size: [7, 10007], normalizedCoordinates: true },
  points: Float32Array.from(
    { length: 2 * POINTS },
    (_, index) => Math.floor(index / 32) / 7 + (index % 32) * 2 ** -25,
  ),
};

it.skipIf(backend === 'opencl')('a texture is sampled to the bit as a GPU sampled it', async () => {
  const { mock, open } = target();
  if (mock) defineTextureKernels(mock);
  const gpu = await open();
  const module = await gpu.compile(TEXTURE_SOURCE);
  const cases = [...MIXES, ...EDGES, NARROW];
  const samples = new Float32Array(cases.length * POINTS);
  const rowOf = (all, index) => all.subarray(index * POINTS, (index + 1) * POINTS);
  for (const [index, { source, options, points }] of cases.entries()) {
    using texture = await gpu.texture(source, options);
    const kernel = module.kernel(`sample${options.size.length}`);
    await kernel.run({ grid: 1, block: POINTS }, texture, points, rowOf(samples, index));
  }
  const expected = new Float32Array(recorded('sampling', samples));
  for (const [index, { source, options }] of cases.entries()) {
    const label = `${source.constructor.name} ${JSON.stringify(options)}`;
    expect([...rowOf(samples, index)], label).toEqual([...rowOf(expected, index)]);
  }
});
