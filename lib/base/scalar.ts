import { isIntegerIn, notIntegerIn, outOfRange, wrongType } from './check.js';
import type { DType } from './dtype.js';

/** Checks a value and stores it. `what` names it in the error. */
export type ScalarWriter = (view: DataView, offset: number, value: unknown, what: string) => void;

function integer(bits: 8 | 16 | 32, signed: boolean): ScalarWriter {
  const least = signed ? -(2 ** (bits - 1)) : 0;
  const most = least + 2 ** bits - 1;
  return (view, offset, value, what) => {
    if (!isIntegerIn(value, least, most)) throw notIntegerIn(what, value, least, most);
    if (bits === 32) view.setInt32(offset, value, true);
    else if (bits === 16) view.setInt16(offset, value, true);
    else view.setInt8(offset, value);
  };
}

function longInteger(least: bigint, most: bigint): ScalarWriter {
  const expected = `a bigint or a safe integer from ${least} to ${most}`;
  return (view, offset, value, what) => {
    if (typeof value !== 'bigint' && typeof value !== 'number') throw wrongType(what, expected, value);
    const exact = typeof value === 'bigint' || Number.isSafeInteger(value);
    if (!exact || value < least || value > most) throw outOfRange(what, expected, value);
    if (typeof value === 'bigint') view.setBigInt64(offset, value, true);
    else writeInt64(view, offset, value);
  };
}

/** Stores a safe integer without the cost of a bigint. */
export function writeInt64(view: DataView, offset: number, value: number): void {
  view.setUint32(offset, value >>> 0, true);
  view.setInt32(offset + 4, Math.floor(value / 2 ** 32), true);
}

function checkNumber(value: unknown, what: string): number {
  if (typeof value !== 'number') throw wrongType(what, 'a number', value);
  return value;
}

/** Makes the check that a finite number stays finite in a type. Infinity and NaN themselves pass. */
function rangeCheck(name: DType, fractionBits: number, greatestExponent: number) {
  const step = 2 ** (greatestExponent - fractionBits);
  const most = 2 ** (greatestExponent + 1) - step;
  const expected = `within the range of ${name}, ${-most} to ${most}`;
  // From here on, a value would round to infinity.
  const overflow = most + step / 2;
  return (value: unknown, what: string): number => {
    const number = checkNumber(value, what);
    const size = Math.abs(number);
    if (size >= overflow && size !== Infinity) throw outOfRange(what, expected, value);
    return number;
  };
}

/** Rounds a value in range once, to nearest even. Going through a float32 would round twice. */
function toHalfBits(value: number, fractionBits: number): number {
  const infinity = 0x7fff & -(1 << fractionBits);
  if (Number.isNaN(value)) return infinity | (1 << (fractionBits - 1));
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const size = Math.abs(value);
  const bias = (1 << (14 - fractionBits)) - 1;
  if (size === Infinity) return sign | infinity;

  // log2 can land one too high just below a power of two, where the value rounds up to it anyway.
  const exponent = Math.max(1 - bias, Math.floor(Math.log2(size)));
  const steps = size / 2 ** (exponent - fractionBits);
  const below = Math.floor(steps);
  const rounded = below + (steps - below > 0.5 || (steps - below === 0.5 && below % 2 === 1) ? 1 : 0);
  return sign | (((exponent + bias - 1) << fractionBits) + rounded);
}

function half(name: DType, fractionBits: number, greatestExponent: number): ScalarWriter {
  const check = rangeCheck(name, fractionBits, greatestExponent);
  return (view, offset, value, what) =>
    view.setUint16(offset, toHalfBits(check(value, what), fractionBits), true);
}

const checkFloat32 = rangeCheck('f32', 23, 127);

export const SCALAR_WRITERS: Readonly<Record<DType | 'bool', ScalarWriter>> = {
  i8: integer(8, true),
  u8: integer(8, false),
  i16: integer(16, true),
  u16: integer(16, false),
  i32: integer(32, true),
  u32: integer(32, false),
  i64: longInteger(-(2n ** 63n), 2n ** 63n - 1n),
  u64: longInteger(0n, 2n ** 64n - 1n),
  f16: half('f16', 10, 15),
  bf16: half('bf16', 7, 127),
  f32: (view, offset, value, what) => view.setFloat32(offset, checkFloat32(value, what), true),
  f64: (view, offset, value, what) => view.setFloat64(offset, checkNumber(value, what), true),
  bool: (view, offset, value, what) => {
    if (typeof value !== 'boolean') throw wrongType(what, 'a boolean', value);
    view.setUint8(offset, value ? 1 : 0);
  },
};
