// The plain data that the array functions take and give.

import type { NewArrays } from '../../base/dtype.js';
import type { ArrayDType, ComplexDType } from '../elements/dtypes.js';
import type { FloatDType, IntegerDType } from './promotion.js';

/** Lengths or axes. One integer stands for a list of one. */
export type Integers = number | readonly number[];

/** Python's `start:stop:step`. */
export interface Slice {
  readonly start?: number | null | undefined;
  readonly stop?: number | null | undefined;
  readonly step?: number | null | undefined;
}

/** Chooses a result's element type. */
export interface Typed<T extends ArrayDType> {
  readonly dtype?: T | undefined;
}

/** How data becomes an array. */
export interface DataOptions<T extends ArrayDType> extends Typed<T> {
  /** It must hold all the elements. One length may be -1, for whatever is left. */
  readonly shape?: Integers | undefined;
}

/** Chooses one axis. A negative one counts from the end. */
export interface AlongAxis {
  readonly axis?: number | null | undefined;
}

/** Chooses some axes, or by default all. */
export interface AlongAxes {
  readonly axis?: Integers | null | undefined;
}

/** The options of every reduction. */
export interface Reducing extends AlongAxes {
  /** Whether the reduced axes stay, with length 1. */
  readonly keepdims?: boolean | undefined;
}

/** The options of `var` and `std`. */
export interface Spreading extends Reducing {
  /** What is taken from the count before dividing: NumPy's `ddof`. The default is 0. */
  readonly correction?: number | undefined;
}

/** Chooses a diagonal: 0 is the main one, and those above it are positive. */
export interface Diagonal {
  readonly k?: number | undefined;
}

/** The groups of element types that `isdtype` knows. */
export type DTypeKind =
  | 'bool'
  | 'signed integer'
  | 'unsigned integer'
  | 'integral'
  | 'real floating'
  | 'complex floating'
  | 'numeric';

/** The limits of a float type. */
export interface FloatInfo {
  readonly bits: number;
  /** The distance from 1 to the next value. */
  readonly eps: number;
  readonly max: number;
  readonly min: number;
  readonly smallestNormal: number;
  readonly dtype: FloatDType;
}

/** The limits of an integer type. They are bigints, so that beside an array they keep its type. */
export interface IntegerInfo {
  readonly bits: number;
  readonly max: bigint;
  readonly min: bigint;
  readonly dtype: IntegerDType;
}

/** What `read` gives for each element type. Complex numbers are pairs of real and imaginary parts. */
export interface ReadTypes extends Omit<NewArrays, 'f16' | 'bf16'> {
  f16: Float32Array<ArrayBuffer>;
  bf16: Float32Array<ArrayBuffer>;
  bool: Uint8Array<ArrayBuffer>;
  c64: Float32Array<ArrayBuffer>;
  c128: Float64Array<ArrayBuffer>;
}

/** What memory holds for an element type. */
export type StoredType<T extends ArrayDType> = {
  [K in ArrayDType]: K extends 'bool' ? 'u8' : K extends 'c64' ? 'f32' : K extends 'c128' ? 'f64' : K;
}[T];

/** One element in JavaScript. */
export type Item<T extends ArrayDType> = {
  [K in ArrayDType]: K extends 'bool'
    ? boolean
    : K extends 'i64' | 'u64'
      ? bigint
      : K extends ComplexDType
        ? [real: number, imag: number]
        : number;
}[T];

/** Arrays of `Value`, nested `Rank` deep. */
export type Nested<Value, Rank extends number, Depth extends unknown[] = []> = Depth['length'] extends Rank
  ? Value
  : Nested<Value, Rank, [...Depth, unknown]>[];

/** A value, or arrays of it that are nested to any depth. */
export type Data<Value> = Value | readonly Data<Value>[];
