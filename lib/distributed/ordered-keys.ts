// NCCL's min and max pass over NaN. So floats travel as integers of the same order, in which NaN always wins.

import type { Operation } from '../array/elements/element.js';
import type { Builder } from '../codegen/ir/builder.js';
import type { Value } from '../codegen/ir/kernel.js';

const mostOf = ({ type }: Value) => (type === 'i32' ? 2 ** 31 - 1 : 2n ** 63n - 1n);

/** Reverses the order of the negative ones. It is its own inverse. */
const flipped = (builder: Builder, bits: Value) =>
  builder.select(builder.op('lt', bits, 0), builder.op('xor', bits, mostOf(bits)), bits);

/** The integer at either end stands for a NaN. */
const keyFor = (isMax: boolean): Operation => ({
  name: isMax ? 'keyForMax' : 'keyForMin',
  resultType: (dtype) => (dtype === 'f32' ? 'i32' : 'i64'),
  formula(builder, dtype, element) {
    const x = element[0] as Value;
    const bits = builder.bitcast(dtype === 'f32' ? 'i32' : 'i64', x);
    return [flipped(builder, builder.select(builder.op('ne', x, x), isMax ? mostOf(bits) : -1, bits))];
  },
});

/** These take `f32` and `f64`. */
export const KEY_FOR = { min: keyFor(false), max: keyFor(true) };

export const FROM_KEY: Operation = {
  name: 'fromKey',
  resultType: (dtype) => (dtype === 'i32' ? 'f32' : 'f64'),
  formula: (builder, dtype, element) => [
    builder.bitcast(dtype === 'i32' ? 'f32' : 'f64', flipped(builder, element[0] as Value)),
  ],
};
