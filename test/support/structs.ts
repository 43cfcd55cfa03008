// What `set` in test/fixtures/structs/kinds.cu stores.

export const KINDS = new URL('../fixtures/structs/kinds.cu', import.meta.url);
export const INSTANCES = ['last<short>', 'variadic<Own, Own>'];

export const ALL = {
  id: -5n,
  tag: 120,
  after: -3,
  inner: [
    { v: [0, 1.5, -2], ok: false },
    { v: [1, 1.5, -2], ok: true },
  ],
  mode: 200,
  sign: -1,
  flags: 2 ** 31 + 1,
  h: 0.5,
  h2: [1, -2],
  bf: 3,
  pair: { items: [0.1, 1e300] },
  grid: [
    [0, 1, 2],
    [10, 11, 12],
  ],
  bits: { s: -2, a: 5, b: -16, c: true, m: 200, big: 2n ** 39n + 1n },
  packed: { c: 1, d: 2.5, low: 99, across: 2 ** 29 + 7 },
  either: Uint8Array.of(1, 2, 3, 4),
  first: 1,
  second: 65535,
  nothing: {},
  secret: { hidden: 42 },
  shape: [1, 2, 3],
  colour: [1, 2, 3, 255],
  none: null,
  count: 2n ** 60n,
};

export const ENUMS = new URL('../fixtures/structs/enums.cu', import.meta.url);

/** A `Signs` of test/fixtures/structs/enums.cu that has every bit set, as g++ and clang++ read it. */
export const HOST_SIGNS = {
  hidden: -1,
  narrow: -1,
  byte: -1,
  word: 2 ** 32 - 1,
  wide: 2n ** 64n - 1n,
  first: -1,
  second: 65535,
  unnamed: -1,
  box: { inner: [[-1]] },
  other: { inner: [[65535]] },
  scoped: -1,
  fixed: -1,
  plain: 3,
  negative: -1,
  part: -1,
};

/** NVIDIA's compilers give a bit-field a sign only if an enumerator is negative. */
export const NVIDIA_SIGNS = { ...HOST_SIGNS, scoped: 7, fixed: 7, part: 31 };
