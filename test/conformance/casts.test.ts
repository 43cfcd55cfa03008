import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { COMPILERS } from '../host/helpers.js';
import { describeSource } from '../support/compilers.js';

const SOURCE = readFileSync(new URL('../fixtures/kernels/casts.cu', import.meta.url), 'utf8');
const SIZES = [
  0.9,
  5,
  127.9,
  200,
  300,
  40000,
  70000,
  2 ** 31 - 0.5,
  2 ** 31,
  3e9,
  2 ** 32,
  5e9,
  2 ** 63,
  1e19,
  2e19,
  Infinity,
];
const VALUES = [NaN, ...SIZES.flatMap((size) => [size, -size])];
const TYPES = [8, 16, 32, 64].flatMap((bits) => [true, false].map((isSigned) => ({ bits, isSigned })));
const CONFIG = { grid: 1, block: VALUES.length };

/** PTX's `cvt.rzi` to 32 or 64 bits, of which a narrower type keeps the low ones. */
function cast(value, { bits, isSigned }, isDouble) {
  const wide = BigInt(Math.max(bits, 32));
  const least = isSigned ? -(1n << (wide - 1n)) : 0n;
  const most = least + (1n << wide) - 1n;
  const ofNaN = isDouble || bits === 64 ? 1n << (wide - 1n) : 0n;
  const whole = Number.isNaN(value)
    ? ofNaN
    : value <= least
      ? least
      : value >= most
        ? most
        : BigInt(Math.trunc(value));
  return BigInt.asIntN(64, isSigned ? BigInt.asIntN(bits, whole) : BigInt.asUintN(bits, whole));
}

function tests(run) {
  it.each([['fromFloat'], ['fromDouble'], ['apart', 8], ['rounded']])(
    'saturates in %s',
    async (name, ...turns) => {
      const isDouble = name === 'fromDouble';
      const results = await run(
        name,
        CONFIG,
        ...turns,
        Float64Array.from(VALUES),
        new BigInt64Array(8 * VALUES.length),
      );
      const expected = VALUES.map((x) =>
        TYPES.map((type) => cast(isDouble ? x : Math.fround(x), type, isDouble)),
      );
      expect(results).toEqual(expected.flat());
    },
  );

  it('saturates in each of several that one expression has', async () => {
    const x = Float64Array.of(3e9, 5e9, -2e19, 2e19, NaN, 7.5);
    const [int, unsigned, long] = TYPES.slice(4).map(
      (type) => (value) => cast(Math.fround(value), type, false),
    );
    const expected = [...x].flatMap((a, at) => {
      const b = x[at ^ 1];
      return [int(a) * 3n + int(b), unsigned(a) - int(b), int(a) ^ long(b) ^ int(a + a)];
    });
    expect(await run('together', { grid: 1, block: 6 }, x, new BigInt64Array(18))).toEqual(expected);
  });

  it('saturates a literal', async () => {
    const results = await run('ofLiterals', { grid: 1, block: 1 }, new BigInt64Array(3));
    expect(results.map(Number)).toEqual([2 ** 31 - 1, -(2 ** 31), 2 ** 32 - 1]);
  });

  it('is not left out between other conversions', async () => {
    const x = Float64Array.of(3e9, -3e9, 1e30, -1e30);
    const expected = [...x].map((value) => {
      const [int, long] = [31, 63].map((bits) => Math.sign(value) * Math.min(Math.abs(value), 2 ** bits));
      return [int, long, long];
    });
    expect(await run('andBack', { grid: 1, block: 4 }, x, new Float64Array(12))).toEqual(expected.flat());
  });
}

// Before AVX-512, x86-64 has no conversions to unsigned types.
const OLDER = { label: 'g++ and no AVX-512', cxx: process.arch === 'x64' ? 'g++ -mno-avx512f' : undefined };
describeSource('a cast of a float to an integer', SOURCE, tests, [...COMPILERS.slice(0, 2), OLDER]);
describeSource('such a cast of constants', `#define QUALIFIER const\n${SOURCE}`, tests, [COMPILERS[0]]);
describeSource(
  'such a cast in lockstep',
  `#define QUALIFIER const\n${SOURCE}\n__global__ void mask(unsigned* y) { *y = __activemask(); }`,
  tests,
  [COMPILERS[1], OLDER],
);
