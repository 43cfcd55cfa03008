import { setImmediate } from 'node:timers/promises';
import { expect } from 'vitest';

export const KiB = 2 ** 10;
export const MiB = 2 ** 20;
export const GiB = 2 ** 30;

/** Bytes with no short period, so that a misplaced slice shows. */
export function noise(length, seed = 1) {
  const words = new Uint32Array(Math.ceil(length / 4));
  for (let i = 0, state = seed; i < words.length; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    words[i] = state ^ (state >>> 15);
  }
  return new Uint8Array(words.buffer, 0, length);
}

export const iota = (length, Type = Int32Array) => new Type(length).map((_, index) => index);

const bytesOf = (array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength);

/** Unlike `toEqual`, quick on large arrays. */
export function expectSameBytes(actual, expected) {
  expect(actual.byteLength).toBe(expected.byteLength);
  expect(bytesOf(actual).compare(bytesOf(expected))).toBe(0);
}

export function detach(array) {
  structuredClone(array.buffer, { transfer: [array.buffer] });
  return array;
}

/** The error that a call throws or rejects with. */
export async function failureOf(call) {
  try {
    await (typeof call === 'function' ? call() : call);
  } catch (error) {
    return error;
  }
  throw new Error('The call did not fail');
}

export async function expectError(call, kind, message = /./) {
  const error = await failureOf(call);
  if (typeof kind === 'string') expect(error).toMatchObject({ name: 'OffloadError', code: kind });
  else expect(error).toBeInstanceOf(kind);
  expect(error.message).toMatch(message);
  return error;
}

/** Starts so many at once. */
export const many = (length, start) => Promise.all(Array.from({ length }, (_, index) => start(index)));

export async function turns(count) {
  for (let turn = 0; turn < count; turn++) await setImmediate();
}

/** Collects garbage until the condition holds. */
export function collectUntil(condition) {
  return expect
    .poll(
      () => {
        globalThis.gc();
        return condition();
      },
      { interval: 5, timeout: 10_000 },
    )
    .toBe(true);
}
