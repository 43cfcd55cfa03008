// What is left of a module once only its addresses and thread indexes matter. PTX, GCC's GIMPLE and LLVM's IR are
// all read into this form. It has no control flow: any statement may follow any other. A statement's `control` is a
// value that stands for the comparisons which decide whether it runs.

import type { TextureUse } from '../../base/texture.js';

/** A routine's value, by number. One that several statements define has all of their values. */
export type Register = number;

/** The register for whatever is neither an address nor an index. No statement defines it. */
export const NOTHING: Register = 0;

/** A move within an object. */
export interface Step {
  readonly offset: number;
  /** If not 0, some multiple of this many bytes is added too. */
  readonly stride: number;
  /** The size of the array or variable that it arrives at, which later indexing stays within. */
  span?: number;
  /** The member that it enters, from a compiler that gives names and no offsets. */
  readonly member?: string;
}

/** One bit for each axis of the block's index, and then for each of the block's size or the grid's. */
export const blockMember = (of: 'index' | 'size', axis: number): number => (of === 'index' ? 1 : 8) << axis;

export type Statement =
  /** The address of a variable or function of the module. */
  | { readonly op: 'symbol'; readonly result: Register; readonly name: string }
  /** The address of a new local variable; a value from outside the module; an address on the heap. */
  | { readonly op: 'local' | 'unknown' | 'heap'; readonly result: Register }
  | { readonly op: 'index'; readonly result: Register; readonly axis: number }
  /** Either operand; any other arithmetic; a division or a shift to the right; a subtraction. */
  | {
      readonly op: 'either' | 'mix' | 'divide' | 'subtract';
      readonly result: Register;
      readonly a: Register;
      readonly b: Register;
    }
  /** With `add` either operand may be the address, and with `step` it is `a`. The step describes `b`. */
  | {
      readonly op: 'add' | 'step';
      readonly result: Register;
      readonly a: Register;
      readonly b: Register;
      readonly step: Step;
    }
  | {
      readonly op: 'load';
      readonly result: Register;
      readonly a: Register;
      readonly size: number;
      readonly canBePointer: boolean;
    }
  /** The same value once it has been clamped or masked; the result of comparing it; the value negated. */
  | { readonly op: 'check' | 'compare' | 'negate'; readonly result: Register; readonly a: Register }
  /**
   * To the address `a`: the value `b`; the bytes at `b`; or a kernel's argument `b`, which stands for a struct by its
   * address and for anything else by its value.
   */
  | {
      readonly op: 'store' | 'copy' | 'receive';
      readonly a: Register;
      readonly b: Register;
      readonly size: number;
      readonly control: Register;
    }
  /** It ends the thread, or the kernel. */
  | { readonly op: 'stop'; readonly control: Register }
  /** It may limit what is stored, in a way that is not followed; unseen code reads what it reaches; or may write that too. */
  | { readonly op: 'guard' | 'inspect' | 'alter'; readonly a: Register }
  /** It uses `a` as the handle of a texture or a surface. */
  | { readonly op: 'texture'; readonly a: Register; readonly use: TextureUse }
  /** Something that needs whole warps, or may. */
  | { readonly op: 'warp' }
  /** It reads the thread's index in its block; or the block's index, or the grid's size. */
  | { readonly op: 'thread' | 'grid' }
  /** It reads these `blockMember`s. */
  | { readonly op: 'block'; readonly members: number }
  /** Stands for them in memory, so that a load of it reads them. */
  | { readonly op: 'member'; readonly result: Register; readonly members: number }
  | Call;

export interface Call {
  readonly op: 'call';
  readonly result: Register;
  /** A symbol, or the register that holds its address. */
  readonly callee: string | Register;
  readonly args: readonly Register[];
  readonly control: Register;
}

/**
 * What cooperative groups' grid barrier is made of: it traps unless the driver has given the grid a workspace, and
 * counts arrivals there. A kernel that only asks for its rank in the grid may read the workspace's address too.
 */
export const Mark = { gridWorkspace: 1, trap: 2, atomic: 4, gridBarrier: 7 } as const;

export interface Routine {
  readonly parameters: readonly Register[];
  /** Which of those are pointers in the source, where a calling convention splits or drops the others. */
  readonly pointers?: readonly number[] | undefined;
  /** For those that a convention has cut from a struct, the offset of their first byte in it. Or 'all' for the whole. */
  readonly pieces?: ReadonlyMap<number, number | 'all'> | undefined;
  readonly result: Register;
  readonly registerCount: number;
  readonly statements: readonly Statement[];
  /** The `Mark`s of its own code. */
  readonly marks: number;
}

export interface InitialAddress {
  /** Where it lies in the variable, if that is known. */
  readonly offset: number | undefined;
  /** What it points into. */
  readonly symbol: string;
}

export interface Variable {
  readonly symbol: string;
  /** No kernel can write it. The host may. */
  readonly isConstant: boolean;
  /** The addresses in its initial value. */
  readonly addresses: readonly InitialAddress[];
}

/** A symbol that is neither a routine nor a variable is taken for a block's shared memory. */
export interface Code {
  readonly routines: ReadonlyMap<string, Routine>;
  readonly variables: readonly Variable[];
  /** Whether the module also has code that was not read, which may name its variables. */
  readonly hasUnseenCode: boolean;
}

/** The code is beyond a reader, or would take too long to follow. Nothing is then known of it. */
export class Unreadable extends Error {}

export function operandsOf(statement: Statement): readonly Register[] {
  const operands = 'control' in statement ? [statement.control] : [];
  if ('a' in statement) operands.push(statement.a);
  if ('b' in statement) operands.push(statement.b);
  if (statement.op !== 'call') return operands;
  return operands.concat(typeof statement.callee === 'string' ? [] : statement.callee, statement.args);
}
