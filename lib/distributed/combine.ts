// The reductions, for devices whose data the hub relays. Integers wrap, as NCCL's do.

import type { ReduceOp } from '../base/collective.js';
import { ARRAY_CLASSES, type DType, elementSize } from '../base/dtype.js';
import { isHalfType, narrow, widen } from '../base/half.js';

type Step<T> = (a: T, b: T) => T;

const add = (a: number, b: number) => a + b;
const FLOATS: Record<ReduceOp, Step<number>> = {
  sum: add,
  mean: add,
  prod: (a, b) => a * b,
  min: Math.min,
  max: Math.max,
};
const INTEGERS = { ...FLOATS, prod: Math.imul };
const BIGINTS: Partial<Record<ReduceOp, Step<bigint>>> = {
  sum: (a, b) => a + b,
  prod: (a, b) => a * b,
  min: (a, b) => (a - b < 0n ? a : b),
  max: (a, b) => (a - b > 0n ? a : b),
};

function fold<T>(total: { [index: number]: T }, parts: readonly ArrayLike<T>[], step: Step<T>): void {
  for (const part of parts)
    for (let index = 0; index < part.length; index++)
      total[index] = step(total[index] as T, part[index] as T);
}

function elementsOf(dtype: DType, { buffer, byteOffset, byteLength }: Uint8Array) {
  const elements = new ARRAY_CLASSES[dtype](buffer, byteOffset, byteLength / elementSize(dtype));
  if (!isHalfType(dtype)) return elements;
  const bits = new Uint32Array(elements.length);
  widen(dtype, elements as Uint16Array, bits);
  return new Float32Array(bits.buffer);
}

/** The parts are aligned, and stay as they are. Floats are combined as doubles, in the order given. */
export function combine(parts: readonly Uint8Array[], dtype: DType, op: ReduceOp): Uint8Array {
  const [first, ...rest] = parts.map((part) => elementsOf(dtype, part)) as [Float64Array, ...Float64Array[]];
  if (!dtype.includes('f')) {
    const total = first.slice();
    fold(total, rest, (elementSize(dtype) === 8 ? BIGINTS : INTEGERS)[op] as Step<number>);
    return new Uint8Array(total.buffer);
  }
  const total = new Float64Array(first);
  fold(total, rest, FLOATS[op]);
  const doubles = op === 'mean' ? total.map((sum) => sum / parts.length) : total;
  if (dtype === 'f64') return new Uint8Array(doubles.buffer);
  const { buffer } = new Float32Array(doubles);
  if (!isHalfType(dtype)) return new Uint8Array(buffer);
  const halves = new Uint16Array(total.length);
  narrow(dtype, new Uint32Array(buffer), halves);
  return new Uint8Array(halves.buffer);
}
