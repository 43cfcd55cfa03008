// A test runner or `node:vm` gives code its own Error, Promise, Map and so on, so `instanceof` cannot recognise those.
// Use node:util/types, or these.

import { isNativeError } from 'node:util/types';

export const tagOf = (value: unknown): string =>
  Object.prototype.toString.call(value).slice('[object '.length, -1);

/** A `DOMException` is no native error. */
export const isError = (value: unknown): value is Error =>
  value instanceof Error || isNativeError(value) || tagOf(value) === 'DOMException';

export const isUrl = (value: unknown): value is URL => tagOf(value) === 'URL';

/** Whether it was made as a literal is, and not by a class. */
export function isPlainObject(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype !== null && Object.getPrototypeOf(prototype) === null && tagOf(value) === 'Object';
}

/** Whether `value` is what some realm has in place of `builtin`, a function or `Math`. */
export function isSameBuiltin(builtin: unknown, value: unknown): boolean {
  if (Object.is(builtin, value)) return true;
  if (builtin === Math) return tagOf(value) === 'Math';
  if (typeof builtin !== 'function' || typeof value !== 'function') return false;
  const { toString: textOf } = Function.prototype;
  return builtin.length === value.length && textOf.call(builtin) === textOf.call(value);
}
