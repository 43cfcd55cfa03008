// Numbers arrive as they were given, in defines and in scalars, or the call throws.

import { runInNewContext } from 'node:vm';
import { describe, expect, it } from 'vitest';
import { loadAddon } from '../../lib/addon/load.js';
import { compileRequest } from '../../lib/api/sources.js';
import { CudaCompiler } from '../../lib/backends/cuda/compiler.js';
import { device, folderWith } from '../compile/helpers.js';
import { hasNvrtc } from '../support/nvrtc.js';
import { backend, isMock, setUp, target } from '../support/target.js';
import { expectError } from '../support/values.js';

const ONE = { grid: 1, block: 1 };

const INTS = [0, 16, -5, -5n, 2 ** 31 - 1, -(2 ** 31), -(2n ** 31n)];
const LONGS = [
  ...[2 ** 31, -(2 ** 31) - 1, 2 ** 32, 2 ** 53 + 2, 2 ** 60, -(2 ** 60), 2 ** 63 - 1024, -(2 ** 63)],
  ...[2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n), 2n ** 63n, 2n ** 64n - 1n],
];
const DOUBLES = [
  ...[
    -0,
    0.1,
    -1.5,
    1 / 3,
    1e-7,
    2 ** 52 - 0.5,
    2 ** 63,
    -(2 ** 63) - 2048,
    2 ** 64,
    1e20,
    -1e20,
    1e21,
    1e39,
  ],
  ...[Number.MAX_VALUE, 2 ** -1022, 2 ** -1022 - Number.MIN_VALUE, Number.MIN_VALUE, -Number.MIN_VALUE],
];

const bitsOf = (double) => new BigUint64Array(Float64Array.of(double).buffer)[0];

/** Expressions of `N`, each with the 64 bits that it should come to. */
const integerChecks = (size) => (value) => [
  ['u64', 'N', BigInt.asUintN(64, BigInt(value))],
  ['u64', 'sizeof(N)', BigInt(size)],
  ['f64', 'N', bitsOf(Number(value))],
  ['u64', '-1-N', BigInt.asUintN(64, -1n - BigInt(value))],
];
const doubleChecks = (value) => [
  ['f64', 'N', bitsOf(value)],
  ['f64', '-N', bitsOf(-value)],
  ['f64', '1-N', bitsOf(1 - value)],
];

const VALUES = [...INTS, ...LONGS, ...DOUBLES];
const DEFINES = Object.fromEntries(VALUES.map((value, index) => [`N${index}`, value]));
const CHECKS = [
  ...INTS.map(integerChecks(4)),
  ...LONGS.map(integerChecks(8)),
  ...DOUBLES.map(doubleChecks),
].flatMap((checks, index) =>
  checks.map(([type, expression, bits]) => ({
    type: type === 'u64' ? 'unsigned long' : 'double',
    code: expression.replace('N', `N${index}`),
    title: `${type} ${expression} of ${typeof VALUES[index]} ${VALUES[index]}`,
    bits,
  })),
);

function expectChecked(results) {
  const titled = (bitsAt) => CHECKS.map(({ title }, index) => `${title}: ${bitsAt(index)?.toString(16)}`);
  expect(titled((index) => results[index])).toEqual(titled((index) => CHECKS[index].bits));
}

const kernel = (body) =>
  backend === 'opencl'
    ? `kernel void get(global ulong* y) {\n${body}\n}`
    : `__global__ void get(unsigned long* y) {\n${body}\n}`;

/** Each place that takes only a plain integer. It sets `y[0]` to 16. */
const USES_OF_TILE = `
  #define PASTE_TOKENS(a, b) a##b
  #define PASTE(a, b) PASTE_TOKENS(a, b)
  #if TILE != 16 || LEAST >= 0 || MOST != 0xffffffffffffffff
  #error wrong
  #endif
  ${backend === 'opencl' ? '#define SIZE TILE' : 'template <int N> struct Size { enum { value = N }; };\n#define SIZE Size<TILE>::value'}
  ${kernel(`
    int tile16[SIZE];
    #pragma unroll TILE
    for (int i = 0; i < PASTE(TILE, u); i++) PASTE(tile, TILE)[i] = i + 1;
    y[0] = tile16[15] + (int)(PASTE(HALF, f) + 0.5f);`)}`;
const TILE_DEFINES = { TILE: 16, HALF: -0.5, LEAST: -(2n ** 63n), MOST: 2n ** 64n - 1n };

describe('defines', () => {
  async function resultsOf(source, defines, length) {
    const module = await (await target().open()).compile(source, { defines });
    const y = new BigUint64Array(length);
    await module.kernel('get').run(ONE, y);
    return y;
  }

  it.skipIf(isMock)('have their exact values', async () => {
    const stores = CHECKS.map(
      ({ type, code }, index) =>
        `{ union { ${type} value; unsigned long bits; } both = {(${type})(${code})}; y[${index}] = both.bits; }`,
    );
    expectChecked(await resultsOf(kernel(stores.join('\n')), DEFINES, CHECKS.length));
  });

  it.skipIf(isMock)('serve in conditions, sizes, pragmas, templates and pasted tokens', async () => {
    expect([...(await resultsOf(USES_OF_TILE, TILE_DEFINES, 1))]).toEqual([16n]);
  });

  it.each([2n ** 64n, -(2n ** 63n) - 1n, 10n ** 400n])(
    'refuse a bigint that no type holds (%#)',
    async (N) => {
      const gpu = await target().open();
      await expectError(gpu.compile(kernel(''), { defines: { N } }), RangeError, /defines\.N .*64 bits/);
    },
  );

  describe.runIf(isMock && hasNvrtc)('in the PTX of the real NVRTC', () => {
    async function ptxOf(source, defines) {
      const request = await compileRequest(source, { defines, flags: ['-arch=compute_80'] });
      const { image } = await new CudaCompiler(loadAddon().nvrtc, folderWith()).compile(request, device(80));
      return Buffer.from(image.bytes).toString();
    }

    it('have their exact values', async () => {
      const variables = CHECKS.map(({ type, code }, index) => `__device__ ${type} v${index} = ${code};`);
      const ptx = await ptxOf(variables.join('\n'), DEFINES);
      // A variable that starts as zero has no initializer.
      const initializers = CHECKS.map(
        (_, index) => new RegExp(` v${index}(?: = (\\S+))?;`).exec(ptx)[1] ?? '0',
      );
      expectChecked(initializers.map((text) => BigInt.asUintN(64, BigInt(text.replace(/^0d/, '0x')))));
    });

    it('serve in conditions, sizes, pragmas, templates and pasted tokens', async () => {
      expect(await ptxOf(USES_OF_TILE, TILE_DEFINES)).toMatch(/mov\.\w64\s+%rd\d+, 16;/);
    });
  });
});

describe('a finite scalar that overflows its type is a RangeError', () => {
  it('in run, and in a launch that repeats the last one', async () => {
    const { gpu, module } = await setUp();
    const saxpy = module.kernel('saxpy');
    const [x, y] = [await gpu.upload(Float32Array.of(1)), gpu.alloc('f32', 1)];
    const launch = (a) => saxpy.launch({ threads: 1 }, 1, a, x, y);
    launch(1);
    launch(1);
    for (const a of [1e39, 1e39, -1e39])
      await expectError(() => launch(a), RangeError, /Argument 2.*range of f32/);
    await expectError(saxpy.run({ threads: 1 }, 1, 1e39, x, y), RangeError, /range of f32/);
    launch(1);
    expect([...(await y.read())]).toEqual([3]);
    launch(Infinity);
    expect([...(await y.read())]).toEqual([Infinity]);
  });

  const TYPES = [
    ['f16', 65_520, 0x7c00],
    ['bf16', 3.4e38, 0x7f80],
    ['f32', 3.5e38, Infinity],
  ];

  it.each(TYPES)('in a fill of %s', async (dtype, tooLarge, infinity) => {
    const buffer = (await target().open()).alloc(dtype, 1);
    await expectError(() => buffer.fill(tooLarge), RangeError, `range of ${dtype}`);
    buffer.fill(Infinity);
    expect([...(await buffer.read())]).toEqual([infinity]);
  });

  it.skipIf(isMock).each(TYPES)('in generated kernels that take %s', async (dtype, tooLarge) => {
    const gpu = await target().open();
    const scalars = { a: dtype };
    const set = await gpu.elementwise({ scalars, out: { y: 'f32' }, body: 'y = a' });
    const sum = await gpu.reduction({
      scalars,
      in: { y: 'f32' },
      type: 'f32',
      map: 'a',
      combine: 'a + b',
      identity: '0',
    });
    const y = gpu.alloc('f32', 1);
    for (const call of [
      () => set.launch({ a: tooLarge, y }),
      () => set.run({ a: tooLarge, y }),
      () => sum.run({ a: tooLarge, y }),
    ])
      await expectError(call, RangeError, `The argument a must be within the range of ${dtype}`);
    for (const a of [-Infinity, Number.NaN, -0]) {
      await set.run({ a, y });
      expect([...(await y.read())]).toEqual([a]);
    }
  });
});

it('refuses defines that are inherited, unless every object inherits them', async () => {
  const gpu = await target().open();
  const defines = Object.create({ N: 1 });
  await expectError(
    gpu.compile('', { defines }),
    TypeError,
    /defines must have only its own properties.*"N"/,
  );
  const ofOtherRealm = runInNewContext('Object.prototype.should = 1; ({ N: 1 })');
  expect((await compileRequest('', { defines: ofOtherRealm })).defines).toEqual({ N: '1' });
});

it.each([Number.NaN, Infinity])('%d in defines is refused', async (value) => {
  const gpu = await target().open();
  await expectError(gpu.compile('', { defines: { LIMIT: value } }), TypeError, /a finite number/);
});
