// Misuse has one shape: what was being given, what it takes, and what it got.

import { isPromise } from 'node:util/types';
import { ARRAY_CLASSES, DTYPES, type DType, dtypeOfArray, isDType, type TypedArray } from './dtype.js';
import { tagOf } from './realm.js';
import { byteLengthOfArray } from './view.js';

const LONGEST_QUOTE = 60;
const MOST_NAMES_LISTED = 20;

export function describe(value: unknown): string {
  switch (typeof value) {
    case 'string':
      return JSON.stringify(value.length > LONGEST_QUOTE ? `${value.slice(0, LONGEST_QUOTE)}...` : value);
    case 'bigint':
      return `${value}n`;
    case 'function':
      return 'a function';
    case 'object':
      if (value === null) return 'null';
      if (Array.isArray(value)) return `an array of length ${value.length}`;
      if (isPromise(value)) return 'a Promise (is an await missing?)';
      return withArticle(tagOf(value));
    default:
      return String(value);
  }
}

function withArticle(noun: string): string {
  return `${/^([AEIO]|ND)/.test(noun) ? 'an' : 'a'} ${noun}`;
}

export function listNames(names: readonly string[]): string {
  const more = names.length > MOST_NAMES_LISTED ? ` and ${names.length - MOST_NAMES_LISTED} more` : '';
  return names.length > 0 ? names.slice(0, MOST_NAMES_LISTED).join(', ') + more : 'none';
}

export function wrongType(what: string, expected: string, got: unknown): TypeError {
  return new TypeError(`${what} must be ${expected}, but got ${describe(got)}`);
}

export function outOfRange(what: string, expected: string, got: unknown): RangeError {
  return new RangeError(`${what} must be ${expected}, but got ${describe(got)}`);
}

export function isIntegerIn(value: unknown, least: number, most: number): value is number {
  return Number.isInteger(value) && (value as number) >= least && (value as number) <= most;
}

export function notIntegerIn(what: string, value: unknown, least: number, most: number): Error {
  const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
  return (typeof value === 'number' ? outOfRange : wrongType)(what, `an integer ${range}`, value);
}

export function checkInteger(
  what: string,
  value: unknown,
  least = 0,
  most = Number.MAX_SAFE_INTEGER,
): number {
  if (!isIntegerIn(value, least, most)) throw notIntegerIn(what, value, least, most);
  return value;
}

/** Text that is handed to C, where a NUL would silently cut it short. */
export function checkText(what: string, value: unknown): string {
  if (typeof value !== 'string') throw wrongType(what, 'a string', value);
  if (value.includes('\0')) throw wrongType(what, 'a string without NUL characters', value);
  return value;
}

/** False if it is left out. */
export function checkFlag(what: string, value: unknown): boolean {
  if (value !== undefined && typeof value !== 'boolean') throw wrongType(what, 'a boolean', value);
  return value === true;
}

export function checkChoice<const T>(what: string, value: unknown, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T;
  throw wrongType(what, `one of ${choices.map(describe).join(', ')}`, value);
}

export function checkDType(value: unknown): DType {
  if (!isDType(value)) throw wrongType('dtype', `one of ${DTYPES.join(', ')}`, value);
  return value;
}

/** Refuses anything but a plain record, so that a stream or a Map is not read as empty options. */
export function checkRecord(what: string, value: unknown): asserts value is Record<string, unknown> {
  if (tagOf(value) !== 'Object') throw wrongType(what, 'an object', value);
}

/** For a record whose names are the user's own. What it inherits would be left out unseen, so that is refused. */
export function entriesOf(what: string, record: unknown): [string, unknown][] {
  checkRecord(what, record);
  // The last is some realm's Object.prototype, which libraries add to.
  const next = Object.getPrototypeOf;
  for (let above = next(record); above && next(above); above = next(above)) {
    for (const [name, { get, enumerable }] of Object.entries(Object.getOwnPropertyDescriptors(above))) {
      if ((get || enumerable) && !Object.hasOwn(record, name))
        throw new TypeError(`${what} must have only its own properties, but inherits ${describe(name)}`);
    }
  }
  return Object.entries(record);
}

export function unknownKey(what: string, key: string, known: readonly string[]): TypeError {
  return new TypeError(`${what} has no option ${describe(key)}; it takes ${known.join(', ')}`);
}

export function checkOptions(what: string, options: unknown, known: readonly string[]): void {
  if (options === undefined) return;
  checkRecord(`The options of ${what}`, options);
  for (const key in options) if (!known.includes(key)) throw unknownKey(what, key, known);
}

export function checkSignal(signal: unknown): AbortSignal | undefined {
  if (signal === undefined || tagOf(signal) === 'AbortSignal') return signal as AbortSignal | undefined;
  throw wrongType('signal', 'an AbortSignal', signal);
}

export function describeArrayFor(dtype: DType): string {
  const name = withArticle(ARRAY_CLASSES[dtype].name);
  if (dtype === 'f16') return `a Float16Array or ${name} of bits`;
  return dtype === 'bf16' ? `${name} of bits` : name;
}

export function checkTypedArray(what: string, value: unknown): DType {
  const dtype = dtypeOfArray(value);
  if (dtype === undefined) throw wrongType(what, 'a typed array', value);
  if (byteLengthOfArray(value as TypedArray) === 0) checkAttached(what, value as TypedArray);
  return dtype;
}

export function checkAttached(what: string, array: { readonly buffer: ArrayBufferLike }): void {
  if (isDetached(array.buffer)) {
    throw new TypeError(`${what} is detached: its ArrayBuffer was transferred or disposed`);
  }
  if (
    dtypeOfArray(array) !== undefined &&
    byteLengthOfArray(array as TypedArray) === 0 &&
    isOutOfBounds(array)
  ) {
    throw new TypeError(`${what} is out of bounds: its ArrayBuffer was shrunk`);
  }
}

/** Such an array looks empty, but its methods refuse it. */
function isOutOfBounds(array: object): boolean {
  try {
    Uint8Array.prototype.at.call(array, 0);
    return false;
  } catch {
    return true;
  }
}

/** Node 20 has no `detached` property, and a detached buffer otherwise looks empty. */
export function isDetached(buffer: ArrayBufferLike): boolean {
  if (buffer.byteLength > 0) return false;
  try {
    new Uint8Array(buffer);
    return false;
  } catch {
    return true;
  }
}

export function formatBytes(bytes: number): string {
  const units = ['bytes', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(2))} ${units[power]}`;
}
