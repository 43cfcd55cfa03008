// How kernels take the arrays of gpu-offload/array, which this layer cannot import.

import type { DType } from '../base/dtype.js';
import type { ParameterBinding } from '../runtime/launch/parameters.js';
import type { Runtime } from '../runtime/runtime.js';
import { DeviceBuffer } from './buffer.js';

/** An array of `gpu-offload/array` whose memory holds `T`: `u8` for `bool`, and pairs of floats for complex. */
export interface ArrayInput<T extends DType = DType> {
  readonly [Symbol.toStringTag]: 'NDArray';
  toBuffer(): DeviceBuffer<T>;
}

/** The key under which an array has its `Lender`. */
export const LENDER = Symbol('lender');

export interface Lender {
  /** Throws if the array is disposed, or its memory does not hold `dtype`. */
  check(array: object, dtype: DType | undefined, what: string): void;
  /**
   * A buffer for each array, for work that only reads it and is enqueued before the caller yields. A call's arrays
   * are lent together, because evaluating one may take over the memory of another.
   */
  lend(arrays: readonly object[]): DeviceBuffer[];
}

interface Lendable {
  readonly [LENDER]: Lender;
}

/** A buffer is slow to say that it lacks a key. */
export const isArrayInput = (value: unknown): value is Lendable =>
  typeof value === 'object' && value !== null && !DeviceBuffer.is(value) && LENDER in value;

/** The arguments, with a buffer for each array that is given for a pointer. */
export function lendArrays(
  runtime: Runtime,
  bindings: readonly ParameterBinding[],
  args: readonly unknown[],
): unknown[] {
  const places: number[] = [];
  for (const [place, value] of args.entries()) {
    const { pointer, what } = bindings[place] as ParameterBinding;
    if (!pointer || pointer.handle || !isArrayInput(value)) continue;
    if (pointer.isWritten) {
      const reason = pointer.isConst ? 'is written although it is const' : 'may be written';
      throw new TypeError(`${what} ${reason}, and nothing changes an array; pass a copy from toBuffer()`);
    }
    value[LENDER].check(value, pointer.dtype, what);
    places.push(place);
  }
  // A graph would go on reading memory that the array is free to give up.
  const { recording } = runtime.scheduler;
  if (recording) throw recording.refuse('Kernels take buffers from toBuffer(), but no arrays,');

  const arrays = places.map((place) => args[place] as Lendable);
  const lent = args.slice();
  for (const [index, buffer] of arrays[0]?.[LENDER].lend(arrays).entries() ?? [])
    lent[places[index] as number] = buffer;
  return lent;
}
