// On the host device, `threadIdx`, `blockIdx`, `blockDim` and `gridDim` are ordinary variables.

import { blockMember, type Register } from '../facts/code.js';
import type { RoutineBuilder } from './routine-builder.js';

const [THREAD_INDEX, BLOCK_INDEX] = ['_ZL9threadIdx', '_ZL8blockIdx'];
const [BLOCK_SIZE, GRID_SIZE] = ['_ZL8blockDim', '_ZL7gridDim'];
const MEMBER_BYTES = 4;

const STAND_INS = new Map<string, (builder: RoutineBuilder, axis: number) => Register>([
  [THREAD_INDEX, (builder, axis) => builder.index(axis)],
  [
    BLOCK_INDEX,
    (builder, axis) => builder.either(builder.index(axis), builder.member(blockMember('index', axis))),
  ],
  [BLOCK_SIZE, (builder, axis) => builder.member(blockMember('size', axis))],
  [GRID_SIZE, (builder, axis) => builder.member(blockMember('size', axis))],
]);

/** A symbol's address, or that of its stand-in, whose members are found as the compiler's code finds them. */
export function hostSymbol(
  builder: RoutineBuilder,
  symbol: string,
  members: 'by name' | 'by offset',
): Register {
  if (symbol === THREAD_INDEX) builder.notePlace('thread');
  else if (symbol === BLOCK_INDEX || symbol === GRID_SIZE) builder.notePlace('grid');
  const memberOn = STAND_INS.get(symbol);
  if (!memberOn) return builder.symbol(symbol);
  const variable = builder.fresh('local');
  for (const [axis, member] of ['x', 'y', 'z'].entries()) {
    const step =
      members === 'by name' ? { offset: 0, stride: 1, member } : { offset: axis * MEMBER_BYTES, stride: 0 };
    builder.store(builder.step(variable, step), memberOn(builder, axis), MEMBER_BYTES);
  }
  return variable;
}
