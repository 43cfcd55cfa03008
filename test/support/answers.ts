// Tables of expressions on edge values, with the answers that a GPU gave.

import { readFileSync, writeFileSync } from 'node:fs';
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';

const THREADS = 640;
const OPERAND_BYTES = 112;
/** An answer's two numbers and its bits. */
const WORDS = 3;

// biome-ignore format: a table
const EDGES = {
  floats: [0, -0, 1, -1, NaN, Infinity, -Infinity, 0.5, -2.5, 2, 3, 1e-40, -1e-40, 1.2e-38, 3.4e38, -3e9, 5e9, 1e19, 0.1, 100.5],
  doubles: [0, -0, 1, -1, NaN, Infinity, -Infinity, 0.5, -2.5, 2, 3, 1e-310, -1e-310, 2.3e-308, 1.7e308, -3e9, 5e9, 1e19, 0.1, 100.5],
  ints: [0, 1, -1, 2, 31, 32, 33, 63, 64, 255, 256, -32, 2 ** 31 - 1, -(2 ** 31), 65535, 0x7fff8000, 0x80007fff, 0x7f80ff01, 16777217, -7],
  longs: [0n, 1n, -1n, 2n, 31n, 32n, 33n, 63n, 64n, 255n, 256n, -32n, 2n ** 63n - 1n, -(2n ** 63n), 2n ** 32n, 2n ** 32n + 1n,
    2n ** 53n + 1n, 2n ** 62n + 2n ** 54n + 1n, -(2n ** 40n) - 1n, -7n],
  halves: [0, 0x8000, 0x3c00, 0xbc00, 0x7e00, 0x7c00, 0xfc00, 0x3800, 0xc100, 0x4000, 0x4200, 1, 0x8003, 0x400, 0x7bff, 0xfbff, 0xfe01, 0x5c01, 0x2e66, 0x5648],
  bfloats: [0, 0x8000, 0x3f80, 0xbf80, 0x7fc0, 0x7f80, 0xff80, 0x3f00, 0xc020, 0x4000, 0x4040, 1, 0x8003, 0x80, 0x7f7f, 0xcf33, 0xffc1, 0x4381, 0x3dcd, 0x42c9],
  firsts: [-2, -3, 1.5, -0.5, -1.5, 2.5, 4, -100, 88.8, -104, 1e30, -1e30, 65520, 6e-8, 2 ** 31, 2 ** 63, 2 ** 64, -(2 ** 63), 0.9999999, 1e-20,
    27, -27, 1e10, 300, -300, 40000, -40000, 70000, 2 ** 126 * 1.5, 1e-5, 10, -10],
};

/** Every pair of edge values, then more edges for functions of one operand, then random numbers. Recorded answers depend on all of it. */
function makeOperands() {
  let seed = 1;
  const random = () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return seed / 2 ** 32;
  };
  const signed = (bits) => bits | (random() < 0.4 ? 0x8000 : 0);
  const view = new DataView(new ArrayBuffer(THREADS * OPERAND_BYTES));
  for (let thread = 0; thread < THREADS; thread++) {
    const row = Math.floor(thread / 20);
    for (const [index, place] of [row, thread, thread * 7 + row * 3, thread * 3].entries()) {
      const [start, edge] = [thread * OPERAND_BYTES, row < 20 ? place % 20 : -1];
      const isFirst = index === 0 && thread >= 400 && thread < 464;
      const real = isFirst
        ? EDGES.firsts[thread % 32]
        : (random() * 2 - (thread % 3 ? 1 : 0)) * 2 ** Math.floor(random() * 8 - 3);
      const int = (random() * 2 ** 32) >> (thread % 2 ? 0 : Math.floor(random() * 32));
      view.setFloat64(start + 8 * index, EDGES.doubles[edge] ?? real, true);
      view.setBigInt64(
        start + 32 + 8 * index,
        EDGES.longs[edge] ?? (BigInt(int) << BigInt(thread % 33)) + BigInt(thread),
        true,
      );
      view.setFloat32(start + 64 + 4 * index, EDGES.floats[edge] ?? real, true);
      view.setInt32(start + 80 + 4 * index, EDGES.ints[edge] ?? int, true);
      view.setUint16(start + 96 + 2 * index, EDGES.halves[edge] ?? signed(0x2c00 + random() * 0x2400), true);
      view.setUint16(start + 104 + 2 * index, EDGES.bfloats[edge] ?? signed(0x3d80 + random() * 0x480), true);
    }
  }
  return new Uint8Array(view.buffer);
}

const fileOf = (name) => new URL(`../fixtures/answers/${name}`, import.meta.url);

/** With `GPU_OFFLOAD_TEST_RECORD=1`, what is given is first recorded. */
export function recorded(name, given) {
  if (process.env.GPU_OFFLOAD_TEST_RECORD === '1')
    writeFileSync(fileOf(`${name}.br`), brotliCompressSync(given));
  return new Uint8Array(brotliDecompressSync(readFileSync(fileOf(`${name}.br`)))).buffer;
}

/** A line of a table is an expression, after any relative and absolute tolerance. */
function readTable(name) {
  const lines = readFileSync(fileOf(`${name}.txt`), 'utf8').split('\n');
  return lines
    .filter((line) => line && !line.startsWith('#'))
    .map((line) => {
      const [, relative = 0, absolute = 0, expression] = /^(?:~(\S+) )?(?:\+-(\S+) )?(.*)/.exec(line) ?? [];
      return { expression, relative: Number(relative), absolute: Number(absolute) };
    });
}

/** For each expression whose answers are not the GPU's, the first that differs. */
export async function differencesIn(gpu, name, { flags = [], header = '' } = {}) {
  const table = readTable(name);
  const statements = table.map(
    ({ expression }, row) => `out[${row * THREADS} + t] = answer((${expression}));`,
  );
  const source = `#include "table.cuh"\n${header && `#include "${header}"`}
    __global__ void table(const Operands* all, Answer* out) {\nOPERANDS\n${statements.join('\n')}}`;
  const module = await gpu.compile(source, { flags: ['-w', ...flags], includePaths: [fileOf('').pathname] });
  const bits = new BigUint64Array(table.length * THREADS * WORDS);
  await module.kernel('table').run({ grid: THREADS / 128, block: 128 }, makeOperands(), bits);
  const expectedBits = new BigUint64Array(recorded(name, bits));
  const [numbers, expectedNumbers] = [bits, expectedBits].map(({ buffer }) => new Float64Array(buffer));
  return table.flatMap(({ expression, relative, absolute }, row) => {
    for (let word = 0; word < THREADS * WORDS; word++) {
      const at = row * THREADS * WORDS + word;
      const [given, expected] =
        word % WORDS === 2 ? [bits[at], expectedBits[at]] : [numbers[at], expectedNumbers[at]];
      if (Object.is(given, expected)) continue;
      const allowed = relative * Math.abs(Number(expected)) + absolute;
      if (allowed < Infinity && Math.abs(Number(given) - Number(expected)) < allowed) continue;
      return `${expression} is ${given} in thread ${Math.floor(word / WORDS)}, and on a GPU ${expected}`;
    }
    return [];
  });
}
