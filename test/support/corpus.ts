// How to run each kernel of fixtures/kernels/corpus.cu, and what it must give.
// A case's last argument is its result. Float results may differ by TOLERANCE of the largest value.

import { noise } from './values.js';

export const CORPUS = new URL('../fixtures/kernels/corpus.cu', import.meta.url);
export const TEMPLATES = ['product<float, 16>', 'product<int, 8>'];
export const TOLERANCE = { Float32Array: 1e-5, Float64Array: 1e-13 };

const make = (Type, length, value) => Type.from({ length }, (_, index) => value(index));
const words = (length, seed = 1) => new Int32Array(noise(4 * length, seed).buffer);
const small = (length, seed = 1) => words(length, seed).map((word) => word >> 22);
const reals = (length, seed = 1, Type = Float32Array) =>
  Type.from(words(length, seed), (word) => word / 2 ** 31);
const total = (length, term) => make(Array, length, term).reduce((sum, value) => sum + value, 0);
const part = (array, index, size) => array.slice(index - (index % size), index - (index % size) + size);

function matrixProduct(name, tile, a, b) {
  const n = Math.sqrt(a.length);
  const cell = (i) => total(n, (k) => a[i - (i % n) + k] * b[k * n + (i % n)]);
  const config = { threads: [n, n], block: [tile, tile] };
  return { name, config, args: [n, a, b], expected: make(a.constructor, n * n, cell) };
}

/** Rounds to half precision, ties to even. */
function toHalf(value) {
  const step = 2 ** (Math.max(-14, Math.floor(Math.log2(Math.abs(value)))) - 10);
  const nearest = Math.round(value / step);
  return (nearest - value / step === 0.5 && nearest % 2 ? nearest - 1 : nearest) * step;
}

export function cases() {
  const [ints, smalls, floats] = [words(2048), small(2048), reals(3200)];
  const [bytes, cube] = [noise(50_001), reals(18 ** 3, 2, Float64Array)];
  const bodies = reals(4 * 256).map((value, i) => (i % 4 === 3 ? Math.abs(value) : value));
  const shorts = Int16Array.from(ints);
  const starts = make(Int32Array, 61, (row) => (row * (row + 1)) / 2);
  const columns = ints.map((word) => (word >>> 8) % floats.length);
  const linear = { threads: 2048, block: 256 };

  const isInside = (i) =>
    [i, i / 18, i / 324].every((place) => Math.floor(place) % 18 > 0 && Math.floor(place) % 18 < 17);
  const pull = (body, axis) =>
    total(256, (other) => {
      const apart = [0, 1, 2].map((k) => bodies[4 * other + k] - bodies[4 * body + k]);
      return (apart[axis] * bodies[4 * other + 3]) / (total(3, (k) => apart[k] ** 2) + 0.1) ** 1.5;
    });
  const bitFacts = (i) => {
    const value = ints[i] >>> Math.min(31, i % 33);
    const backwards = [...value.toString(2).padStart(32, '0')].reverse().join('');
    const high = Number((BigInt(value) * 0x9e3779b9n) >> 32n);
    return [
      backwards.replaceAll('0', '').length,
      Math.clz32(value),
      backwards.indexOf('1') + 1,
      Number.parseInt(backwards, 2),
      high,
    ];
  };
  // With BigInt.asUintN here, Node 20's optimising compiler aborts the process.
  const hash = (i) =>
    [0, 1, 2].reduce(
      (state) => ((state ^ (state >> 29n)) * 0xbf58476d1ce4e5b9n) % 2n ** 64n,
      (2n ** 63n + 5n + BigInt(i) * 0x9e3779b97f4a7c15n) % 2n ** 64n,
    );
  const { sin, cos, tanh, log1p, abs, atan2, cbrt, floor, exp } = Math;

  return [
    {
      name: 'scan',
      config: { ...linear, sharedBytes: 1024 },
      args: [smalls],
      expected: smalls.map((_, i) => total((i % 256) + 1, (back) => smalls[i - back])),
    },
    {
      name: 'histogram',
      config: { grid: 7, block: 256 },
      args: [bytes.length, bytes],
      expected: make(Uint32Array, 256, (bin) => bytes.filter((byte) => byte === bin).length),
    },
    {
      name: 'transpose',
      config: { threads: [50, 37], block: [16, 16] },
      args: [50, 37, ints],
      expected: make(Int32Array, 50 * 37, (i) => ints[(i % 37) * 50 + floor(i / 37)]),
    },
    matrixProduct('product<float, 16>', 16, reals(48 * 48, 3), reals(48 * 48, 4)),
    matrixProduct('product<int, 8>', 8, small(24 * 24, 3), small(24 * 24, 4)),
    {
      name: 'warpSum',
      config: linear,
      args: [2001, ints],
      expected: BigUint64Array.of(BigInt(total(2001, (i) => ints[i]))),
    },
    {
      name: 'bitonic',
      config: { grid: 4, block: 512 },
      args: [],
      initial: ints,
      expected: Int32Array.from([0, 512, 1024, 1536].flatMap((start) => [...part(ints, start, 512).sort()])),
    },
    {
      name: 'stencil',
      config: { threads: [18, 18, 18], block: [8, 4, 2] },
      args: [18, cube],
      expected: cube.map((value, i) =>
        isInside(i) ? total(3, (k) => cube[i - 18 ** k] + cube[i + 18 ** k]) - 6 * value : 0,
      ),
    },
    {
      name: 'gravity',
      config: { grid: 4, block: 64 },
      args: [256, bodies],
      expected: bodies.map((_, i) => (i % 4 === 3 ? 0 : pull(i >> 2, i % 4))),
    },
    {
      name: 'compact',
      config: linear,
      args: [ints],
      expected: ints.map((_, i) => part(ints, i, 32).filter((value) => value & 1)[i % 32] ?? 0),
    },
    {
      name: 'softmax',
      config: { grid: 8, block: 128 },
      args: [floats],
      expected: floats.map((value, i) => exp(value) / total(100, (k) => exp(floats[i - (i % 100) + k]))),
    },
    {
      name: 'convolve',
      config: linear,
      args: [2048, shorts],
      expected: make(Int32Array, 2044, (i) => total(5, (tap) => [1, -4, 6, -4, 1][tap] * shorts[i + tap])),
    },
    {
      name: 'bits',
      config: linear,
      args: [Uint32Array.from(ints)],
      expected: Uint32Array.from(make(Array, 2048, bitFacts).flat()),
    },
    { name: 'hash', config: linear, args: [2n ** 63n + 5n], expected: make(BigUint64Array, 2048, hash) },
    {
      name: 'halves',
      config: linear,
      args: [floats],
      expected: make(Float32Array, 2048, (i) => toHalf(toHalf(toHalf(floats[i]) / 2) + 0.25)),
    },
    {
      name: 'tileMinimum',
      config: linear,
      args: [ints],
      expected: make(Int32Array, 256, (i) => Math.min(...part(ints, 8 * i, 8))),
    },
    {
      name: 'extremes',
      config: linear,
      args: [ints],
      expected: Int32Array.of(
        Math.min(...ints),
        Math.max(...ints),
        ints.reduce((a, b) => a ^ b),
        total(2048, (i) => ints[i] & 3),
      ),
    },
    {
      name: 'aggregated',
      config: linear,
      args: [ints],
      expected: make(Int32Array, 5, (bin) =>
        total(2048, (i) => (bin < 4 ? (ints[i] & 3) === bin : ints[i] < 0)),
      ),
    },
    {
      name: 'sparseProduct',
      config: { threads: 60 },
      args: [60, starts, columns, floats],
      expected: make(Float32Array, 60, (row) => total(row + 1, (k) => floats[columns[starts[row] + k]] / 2)),
    },
    {
      name: 'functions',
      config: linear,
      args: [floats],
      expected: floats
        .slice(0, 2048)
        .map(
          (x) => sin(x) * cos(x) + tanh(x) + log1p(abs(x)) + 2 ** x + atan2(x, 0.5) + cbrt(x) + floor(4 * x),
        ),
    },
  ];
}
