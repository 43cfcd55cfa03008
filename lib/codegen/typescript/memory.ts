// Elements of arrays: their checks, loads, stores and atomics.

import { type DType, elementSize } from '../../base/dtype.js';
import { isHalfType } from '../../base/half.js';
import { constant } from '../ir/builder.js';
import { type AtomicUpdate, isFloat, isSigned, type Value, valueTypeOf } from '../ir/kernel.js';
import { forRange } from '../ir/loop.js';
import { narrowedTo, roundedToOdd } from '../ir/rounding.js';
import { exact } from './bigints.js';
import { toInt32 } from './bits.js';
import type { Check, Context } from './context.js';
import {
  type ArrayOperand,
  areUniform,
  type BooleanOperand,
  bigint,
  boolean,
  constantOf,
  FALSE,
  float,
  type NumberOperand,
  type Operand,
  plain,
  type Scalar,
  TRUE,
  typeFor,
  valueAs,
} from './operand.js';
import { I32, I64, isInteger, isWithin, type Range, U64, wholes } from './range.js';

const longRangeOf = (dtype: DType): Range<bigint> => (dtype === 'i64' ? I64 : U64);

/** Of an integer type of up to 32 bits. */
function rangeOf(dtype: DType): Range {
  const count = 2 ** (8 * elementSize(dtype));
  return isSigned(valueTypeOf(dtype)) ? wholes(-count / 2, count / 2 - 1) : wholes(0, count - 1);
}

/** An element or a scalar argument, from a value of its `valueTypeOf`. */
export function elementOf(dtype: DType, value: Value, isUniform: boolean): Scalar {
  if (isFloat(value.type)) return float(value, isUniform);
  return elementSize(dtype) === 8
    ? bigint(value, longRangeOf(dtype), isUniform)
    : plain(value, rangeOf(dtype), isUniform);
}

/** What a store takes, so that it wraps or rounds as a typed array's does. */
function storedAs(context: Context, dtype: DType, operand: Operand): Value {
  const { builder } = context;
  const type = valueTypeOf(dtype);
  if (type === 'i64' || type === 'u64') {
    if (operand.kind === 'bigint') return valueAs(builder, type, operand);
    throw context.mismatch(operand, `a bigint for ${dtype}, as from BigInt()`);
  }
  const number = context.number(operand);
  if (!isFloat(type)) return valueAs(builder, type, toInt32(context, number));
  if (!isHalfType(dtype) || number.value.type === 'f32') return valueAs(builder, type, number);
  return roundedToOdd(builder, valueAs(builder, 'f64', number));
}

interface Position {
  /** An integer, wherever `isInside` holds. */
  readonly value: Value;
  readonly isInside: BooleanOperand;
  /** As an `f64`, for a message. */
  shown(): Value;
}

export function positionOf(context: Context, given: Operand, length: NumberOperand): Position {
  const { builder } = context;
  if (given.kind === 'boolean') throw context.mismatch(given, 'a number for an index');
  const index = context.number(context.unmixed(given));
  const { range, unrounded } = index;
  const inside = (value: Value) => boolean(value, areUniform(index, length));
  if (isInteger(range) || unrounded) {
    const value = isInteger(range) || !unrounded ? valueAs(builder, typeFor(range), index) : unrounded.value;
    const shown = () => builder.convert('f64', value);
    if (range.least >= 0 && range.most < length.range.least) return { value, isInside: TRUE, shown };
    if (range.most < 0 || range.least >= length.range.most) return { value, isInside: FALSE, shown };
    // Without its sign, a negative index is past the end.
    const type = isWithin(range, I32) && isWithin(length.range, I32) ? 'u32' : 'u64';
    const unsigned =
      range.least >= 0 && type === 'u64' && value.type === 'i32' ? builder.convert('u32', value) : value;
    const isInside = inside(
      builder.op('lt', builder.convert(type, unsigned), valueAs(builder, type, length)),
    );
    return { value, isInside, shown };
  }
  // The conversion saturates, and only an integer comes back from it.
  const value = builder.convert('i64', index.value);
  const isWhole = builder.op('eq', builder.op('trunc', index.value), index.value);
  const isWithinLength = builder.op('lt', builder.convert('u64', value), valueAs(builder, 'u64', length));
  const isInside = inside(builder.op('and', isWhole, isWithinLength));
  return { value, isInside, shown: () => valueAs(builder, 'f64', index) };
}

function problemOf(index: number, length: number): string {
  const isFraction = !Number.isInteger(index) && Math.abs(index) !== Infinity;
  return `The index ${index} is ${isFraction ? 'not an integer, and so ' : ''}out of bounds for the length ${length},`;
}

export const boundsCheck = (
  { builder }: Context,
  { isInside, shown }: Position,
  length: NumberOperand,
): Check => ({
  holds: isInside,
  problem: problemOf,
  numbers: () => [shown(), valueAs(builder, 'f64', length)],
});

function access(
  context: Context,
  array: ArrayOperand,
  index: Operand,
  write: (at: Value) => Value | undefined,
): Value {
  const position = positionOf(context, index, array.length);
  const check = context.target.checksBounds ? boundsCheck(context, position, array.length) : undefined;
  return context.guarded(check, valueTypeOf(array.memory.dtype), () => write(position.value));
}

const isUniformAt = ({ memory }: ArrayOperand, index: Operand): boolean =>
  memory.space !== 'local' && (index as NumberOperand).isUniform;

export function load(context: Context, array: ArrayOperand, index: Operand): Scalar {
  const value = access(context, array, index, (at) => context.builder.load(array.memory, at)[0]);
  return elementOf(array.memory.dtype, value, isUniformAt(array, index));
}

/** `array[index] ?? otherwise` */
export function loadOr(
  context: Context,
  id: string,
  array: ArrayOperand,
  index: Operand,
  otherwise: () => Operand,
): Operand {
  const { value, isInside } = positionOf(context, index, array.length);
  const { memory } = array;
  const read = () =>
    elementOf(memory.dtype, context.builder.load(memory, value)[0] as Value, isUniformAt(array, index));
  return context.flow.branch(id, isInside, read, otherwise);
}

function noteWrite(context: Context, { memory }: ArrayOperand): void {
  if (!memory.isWritten)
    throw context.refusal(
      `it stores through a const pointer. Declare that as '${memory.dtype}*' in the signature`,
    );
  if (memory.space !== 'local') context.effects++;
}

export function store(context: Context, array: ArrayOperand, index: Operand, operand: Operand): void {
  noteWrite(context, array);
  const value = storedAs(context, array.memory.dtype, operand);
  access(context, array, index, (at) => void context.builder.store(array.memory, at, [value]));
}

/** `atomicMin` and `atomicMax` compare the value itself, so one that wrapped could wrongly win. */
function clamped(context: Context, dtype: DType, operand: Operand): Operand {
  const { builder } = context;
  if (isFloat(valueTypeOf(dtype)) || (operand.kind === 'bigint') !== (elementSize(dtype) === 8))
    return operand;
  if (operand.kind !== 'bigint') {
    const [number, range] = [context.number(operand), rangeOf(dtype)];
    if (isWithin(number.range, range)) return number;
    const whole = builder.convert('i64', number.value);
    return plain(
      builder.op('max', builder.op('min', whole, range.most), range.least),
      range,
      number.isUniform,
    );
  }
  if (isWithin(exact(context, operand).range, longRangeOf(dtype))) return operand;
  const value =
    dtype === 'i64' ? builder.op('min', operand.value, I64.most) : builder.op('max', operand.value, 0);
  return bigint(builder.convert('i64', value), wholes(0n, I64.most), operand.isUniform);
}

export function atomic(context: Context, operator: AtomicUpdate, args: readonly Operand[]): Scalar {
  const [array, index, ...given] = context.arguments(args, operator === 'compareExchange' ? 4 : 3);
  if (array.kind !== 'array') throw context.mismatch(array, 'an array first');
  noteWrite(context, array);
  const { memory } = array;
  if (['and', 'or', 'xor'].includes(operator) && isFloat(valueTypeOf(memory.dtype)))
    throw context.refusal(`it needs an array of integers, but got one of ${memory.dtype}`);
  const isExtreme = operator === 'min' || operator === 'max';
  const [value, expected] = given
    .map((each) => heldAs(context, memory.dtype, isExtreme ? clamped(context, memory.dtype, each) : each))
    .reverse() as [Value, Value?];
  const old = access(context, array, index, (at) =>
    context.builder.atomic(operator, memory, at, value, expected),
  );
  return elementOf(memory.dtype, old, false);
}

/** What loading it would give after a store. An atomic takes its operand so, as `Atomics` does. */
export const heldAs = (context: Context, dtype: DType, operand: Operand): Value =>
  narrowedTo(context.builder, dtype, storedAs(context, dtype, operand));

/** A compiler unrolls a loop of a few turns at more length than this takes. */
const MOST_STORES_UNROLLED = 4;

/** Sets every `step`th element to 0, from `first`, which is less than `step`. */
export function clear(
  { builder }: Context,
  { memory, length }: ArrayOperand,
  first: Value,
  step: number,
): void {
  const count = constantOf(length) as number;
  const write = (at: Value) => builder.store(memory, at, [constant(valueTypeOf(memory.dtype), 0)]);
  if (count <= MOST_STORES_UNROLLED * step) {
    for (let start = 0; start < count; start += step) {
      const at = builder.op('add', first, start);
      builder.if(start + step <= count ? TRUE.value : builder.op('lt', at, count), () => write(at));
    }
    return;
  }
  forRange(builder, first, length.value, step, write);
}
