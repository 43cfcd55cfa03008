// How LLVM lays out its types on 64-bit processors, and what indexing them does to an address.

import { roundUp } from '../../base/size-class.js';
import type { Register } from '../facts/code.js';
import type { RoutineBuilder } from './routine-builder.js';

export interface LlvmType {
  readonly size: number;
  readonly alignment: number;
  readonly isPointer?: boolean;
  /** Of an array or a vector. */
  readonly element?: LlvmType;
  readonly members?: readonly { readonly offset: number; readonly type: LlvmType }[];
  /** A struct or an array. A value of such a type is followed as the address of a copy. */
  readonly isAggregate?: boolean;
}

export const POINTER: LlvmType = { size: 8, alignment: 8, isPointer: true };

/** Sizes come from the input, and must stay exact. No real type is as large. */
const bounded = (size: number) => Math.min(size, 2 ** 40);

export function scalarOf(bits: number): LlvmType {
  const size = bounded(2 ** Math.ceil(Math.log2(Math.max(bits, 8) / 8)));
  return { size, alignment: size };
}

export function arrayOf(length: number, element: LlvmType): LlvmType {
  return { size: bounded(length * element.size), alignment: element.alignment, element, isAggregate: true };
}

export function vectorOf(length: number, element: LlvmType): LlvmType {
  return { ...scalarOf(8 * length * element.size), element };
}

export function structOf(types: readonly LlvmType[], isPacked: boolean): LlvmType {
  let [size, alignment] = [0, 1];
  const members = types.map((type) => {
    const offset = isPacked ? size : roundUp(size, type.alignment);
    size = bounded(offset + type.size);
    if (!isPacked) alignment = Math.max(alignment, type.alignment);
    return { offset, type };
  });
  return { size: roundUp(size, alignment), alignment, members, isAggregate: true };
}

/** Follows the indexes of `getelementptr` after its first, or those of `extractvalue`, from a `type` at `start`. */
export function partOf(
  builder: RoutineBuilder,
  start: Register,
  type: LlvmType,
  indexes: readonly Register[],
): { address: Register; type: LlvmType } {
  let part = { address: start, type };
  for (const index of indexes) {
    const { members, element = scalarOf(8) } = part.type;
    const member = members?.[builder.constantIn(index) ?? -1];
    if (member) {
      // An array of one element or none often stands for a longer one.
      const isArray = member.type.size > (member.type.element?.size ?? Infinity);
      const step = { offset: member.offset, stride: 0, ...(isArray && { span: member.type.size }) };
      part = { address: builder.step(part.address, step), type: member.type };
    } else part = { address: builder.element(part.address, index, element.size), type: element };
  }
  return part;
}

export function loadOf(
  builder: RoutineBuilder,
  address: Register,
  { size, isAggregate }: LlvmType,
): Register {
  return isAggregate ? builder.copyOf(address, size) : builder.load(address, size);
}

export function storeOf(builder: RoutineBuilder, address: Register, value: Register, type: LlvmType): void {
  if (type.isAggregate) builder.copy(address, value, type.size);
  else builder.store(address, value, type.size);
}
