// Gives a compiler's kernel the parameters that its caller thinks in. Those are checked and placed as any
// kernel's are, and each launch is then lowered to some stores and a launch of the compiler's own.

import { isDataView } from 'node:util/types';
import { Kernel } from '../api/kernel.js';
import type { ModuleParts } from '../api/module.js';
import type { BackendKernel, Span } from '../base/backend.js';
import { elementSize, isDType } from '../base/dtype.js';
import { OffloadError } from '../base/errors.js';
import { GRID, HEADER_BYTES, LaunchPacket, SHARED_BYTES } from '../base/launch-packet.js';
import { writeInt64 } from '../base/scalar.js';
import type { KernelLayout, ParameterType } from '../base/signature.js';
import type { Action } from '../runtime/commands/command.js';
import { bindingsOf } from '../runtime/launch/parameters.js';
import { WORD_SIZE } from './slots.js';

/** Eight bytes: a constant, a scalar argument's bits, or a pointer argument's address plus an offset. */
export type Word = { readonly constant: number } | { readonly argument: number; readonly plus?: number };

/** A word written to the memory of a pointer argument, just before the kernel starts. */
export interface Store {
  readonly into: number;
  readonly offset: number;
  readonly word: Word;
}

export interface CallPlan {
  /** What the adapter takes. */
  readonly signature: readonly ParameterType[];
  readonly stores: readonly Store[];
  /** What the compiler's kernel gets. */
  readonly parameters: readonly Word[];
}

/** Eight bytes at an offset from a pointer's target, whose memory may be granted only later. */
function wordAt(span: Span, offset: number): Span {
  return {
    get memory() {
      return span.memory;
    },
    offset: span.offset + offset,
    byteLength: WORD_SIZE,
  };
}

/** Either the word's bits, or what it is the address of. */
function resolve(word: Word, { pointers, values }: LaunchPacket): DataView | Span {
  const span = 'argument' in word ? pointers[word.argument] : undefined;
  if ('argument' in word && span) return wordAt(span, word.plus ?? 0);
  const bits = new DataView(new ArrayBuffer(WORD_SIZE));
  if ('constant' in word) writeInt64(bits, 0, word.constant);
  else bits.setBigUint64(0, values.getBigUint64(word.argument * WORD_SIZE, true), true);
  return bits;
}

function lower(kernel: BackendKernel, plan: CallPlan, given: LaunchPacket): Action[] {
  const stores = plan.stores.map(({ into, offset, word }): Action => {
    const target = wordAt(given.pointers[into] as Span, offset);
    const value = resolve(word, given);
    return isDataView(value)
      ? { kind: 'fill', target, pattern: value }
      : { kind: 'store address', target, pointee: value };
  });
  const packet = new LaunchPacket(kernel.layout);
  packet.header.set(given.header.subarray(GRID, SHARED_BYTES + 1), GRID);
  for (const [index, { offset, size }] of kernel.layout.parameters.entries()) {
    const value = resolve(plan.parameters[index] as Word, given);
    if (isDataView(value)) packet.bytes.set(new Uint8Array(value.buffer, 0, size), HEADER_BYTES + offset);
    else packet.pointers[index] = value;
  }
  return [...stores, { kind: 'launch', kernel, packet }];
}

function sizeOf(type: ParameterType): number {
  if (type === 'bool') return 1;
  return isDType(type) ? elementSize(type) : WORD_SIZE;
}

function findKernel({ program }: ModuleParts, symbol: string): BackendKernel {
  const kernel = program.kernels.find(({ layout }) => layout.symbol === symbol);
  if (!kernel) throw new OffloadError('INVALID_IMAGE', `The image's device code has no kernel ${symbol}`);
  return kernel;
}

/** The signature ends in a pointer, so that every argument has a whole word, whose spare bytes stay zero. */
export function adapt(
  parts: ModuleParts,
  symbol: string,
  name: string,
  plan: CallPlan,
  names: readonly string[] = [],
): Kernel {
  const kernel = findKernel(parts, symbol);
  const { parameters } = kernel.layout;
  if (parameters.length !== plan.parameters.length || parameters.some(({ size }) => size > WORD_SIZE)) {
    throw new OffloadError(
      'INVALID_IMAGE',
      `The kernel ${symbol} lacks the parameters that its compiler gives`,
    );
  }
  const layout: KernelLayout = {
    symbol,
    name,
    parameters: plan.signature.map((type, index) => ({
      offset: index * WORD_SIZE,
      size: sizeOf(type),
      name: names[index] ?? '',
    })),
    globals: kernel.layout.globals,
  };
  return new Kernel(parts.home, {
    ...parts.launchable(kernel),
    kernel: { layout, attributes: kernel.attributes },
    bindings: bindingsOf(layout, plan.signature),
    lower: (packet) => lower(kernel, plan, packet),
  });
}
