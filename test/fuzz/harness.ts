// FUZZ_SCALE multiplies every number of runs, FUZZ_SEED changes the inputs, and FUZZ_BYTES sizes the worst cases.

import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { vi } from 'vitest';
import { OffloadError } from '../../lib/base/errors.js';
import { SEED } from '../compile/helpers.js';
import { isThorough } from '../support/thorough.js';

const { FUZZ_SCALE, FUZZ_SEED, FUZZ_BYTES } = process.env;
const SCALE = Number(FUZZ_SCALE || (isThorough ? 1 : 0.4));

/** Large enough that work which grows with its square takes minutes. */
export const LARGE = Number(FUZZ_BYTES || 2 ** 20);

const HANG_MS = 30_000;
const LONGEST_MESSAGE = 8192;

if (FUZZ_SCALE || FUZZ_BYTES) vi.setConfig({ testTimeout: 3_600_000 });

export function fuzz(runs, arbitrary, check) {
  const property = fc.asyncProperty(arbitrary, async (input) => {
    await check(input);
  });
  return fc.assert(property, { seed: Number(FUZZ_SEED || SEED), numRuns: Math.ceil(runs * SCALE) });
}

/** The engine's own TypeErrors and RangeErrors never have the shape of ours. */
function isOurs(error) {
  if (error instanceof OffloadError) return error.message.length <= LONGEST_MESSAGE;
  return (error instanceof TypeError || error instanceof RangeError) && / got |^spec\./.test(error.message);
}

/** `{ value }`, or `{ refusal }` with the message of an error of ours. Anything else is thrown. */
export async function outcomeOf(parse) {
  try {
    return { value: await parse() };
  } catch (error) {
    if (isOurs(error)) return { refusal: error.message };
    throw error;
  }
}

/** The same, but a hang fails. The test runner cannot interrupt a regular expression, and this can. */
export function guardedOutcomeOf(parse) {
  return outcomeOf(() => runInNewContext('parse()', { parse }, { timeout: HANG_MS }));
}

export const flood = (piece, length = LARGE) => piece.repeat(Math.ceil(length / piece.length));

/** Unlike `fc.nat`, it does not favour the ends. */
const below = (count) => fc.noBias(fc.nat(Math.max(0, count - 1)));

const tokensOf = (text) => text.match(/\.?\w+|[\s\S]/g) ?? [];

/** A sample with runs of its tokens cut, repeated, moved or replaced by `words`. */
export function mutatedText(samples, words, split = tokensOf) {
  const edit = fc.record({
    at: below(2 ** 20),
    from: below(2 ** 20),
    cut: fc.oneof(fc.nat(2), fc.nat(30)),
    copied: fc.oneof(fc.constant(0), fc.nat(20)),
    added: fc.array(fc.constantFrom(...words), { maxLength: 3 }),
    times: fc.constantFrom(1, 1, 1, 1, 2, 5, 200),
  });
  return fc
    .tuple(fc.constantFrom(...samples.map(split)), fc.array(edit, { minLength: 1, maxLength: 4 }))
    .map(([sample, edits]) => {
      const tokens = [...sample];
      for (const { at, from, cut, copied, added, times } of edits) {
        const start = from % (sample.length + 1);
        const piece = [...sample.slice(start, start + copied), ...added].join('');
        tokens.splice(at % (tokens.length + 1), cut, piece.repeat(times));
      }
      return tokens.join('');
    });
}

/** Text that is mostly one short run of `words` over and over, which is what makes a scanner backtrack. */
export function floodedText(leads, words, length = LARGE / 4) {
  const run = (minLength) =>
    fc.array(fc.noBias(fc.constantFrom(...words)), { minLength, maxLength: 3 }).map((list) => list.join(''));
  return fc.tuple(fc.constantFrom(...leads), run(0), run(1), run(0)).map(([lead, before, piece, after]) => ({
    parts: [lead + before, piece, after],
    // Made on demand, so that a failure reports the parts and not the flood.
    text: () => lead + before + flood(piece, length) + after,
  }));
}

const EDGES = [
  0n,
  1n,
  2n,
  4n,
  8n,
  24n,
  64n,
  0xffn,
  0xff00n,
  0xffffn,
  2n ** 31n,
  2n ** 32n - 1n,
  2n ** 53n,
  -8n,
  -1n,
];

/**
 * Edits for `withEdits`. Each falls in one of the `[start, length]` spans that hold a file's structure, and
 * gives a field an edge value, a nearby one, or another field's, which makes parts overlap and form cycles.
 */
export function editsWithin(spans) {
  const place = fc
    .tuple(fc.noBias(fc.constantFrom(...spans)), below(2 ** 24))
    .map(([[start, length], at]) => [start, at % Math.max(1, length)]);
  const change = fc.oneof(
    fc.record({ set: fc.constantFrom(...EDGES) }),
    fc.record({ set: below(2 ** 16).map(BigInt) }),
    fc.record({ add: fc.bigInt(-64n, 64n) }),
    fc.record({ copy: place }),
  );
  return fc.array(fc.tuple(place, fc.constantFrom(1, 2, 4, 8), change), { minLength: 1, maxLength: 4 });
}

export function withEdits(original, edits) {
  const bytes = Buffer.from(original);
  const word = Buffer.alloc(8);
  for (const [place, width, { set, add = 0n, copy = place }] of edits) {
    const field = ([start, at]) => bytes.subarray(start + at - (at % width)).subarray(0, width);
    field(copy).copy(word.fill(0));
    word.writeBigUInt64LE(BigInt.asUintN(64, set ?? word.readBigUInt64LE() + add));
    word.copy(field(place));
  }
  return bytes;
}
