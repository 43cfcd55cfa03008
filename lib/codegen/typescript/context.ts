// One pass over a function: where it is, how it refuses code, and how the code fails when it runs.

import { isIntegerIn } from '../../base/check.js';
import { OffloadError } from '../../base/errors.js';
import type { FaultSite } from '../../runtime/faults/note.js';
import { type Builder, constant } from '../ir/builder.js';
import type { Value, ValueType } from '../ir/kernel.js';
import { FAILED, Flow, type Memo } from './flow.js';
import {
  type BooleanOperand,
  boolean,
  constantOf,
  describeOperand,
  FALSE,
  knownTruthOf,
  type NumberOperand,
  numberOf,
  type Operand,
  plain,
  TRUE,
  valueAs,
} from './operand.js';
import { wholes } from './range.js';

export interface Target {
  readonly builder: Builder;
  readonly memo: Memo;
  /** What messages call the function. */
  readonly name: string;
  readonly checksBounds: boolean;
  /** Whether an integer division by zero may fail, which spares every other one the doubles that NaN would need. */
  readonly failsOnZero: boolean;
  /** Which threads may end at a failed check: each by itself, only all of a block's together, or none. */
  readonly mayEnd: 'thread' | 'block' | 'none';
  /** The numbers are `f64`. */
  noteFault(site: number, index: Value, length: Value): void;
}

export interface Check {
  readonly holds: BooleanOperand;
  /** What goes before the quoted code in the message. */
  readonly problem: string | ((index: number, length: number) => string);
  /** Written only where it has failed. */
  readonly numbers?: () => readonly [index: Value, length: Value];
}

interface Place {
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

const LONGEST_QUOTE = 120;
/** Clang stops at 256 levels of brackets, and a loop takes three for its two joins. */
const MOST_JOINS_OPEN = 128;
/** It keeps the lowering within the stack. */
const MOST_NESTING = 600;
const MOST_STEPS = 250_000;
/** A loop's variable takes a few tries, and each that feeds on it one more. */
const MOST_STEPS_IN_ALL = 16 * MOST_STEPS;
const CELLS_PER_STEP = 64;

/** A function of its own, so that a fault keeps nothing of the lowering alive. */
const faultOf =
  (problem: Check['problem'], place: string): FaultSite =>
  (index, length) =>
    new OffloadError(
      'OUT_OF_BOUNDS',
      `${typeof problem === 'string' ? problem : problem(index, length)} in ${place}`,
    );

export class Context {
  readonly builder: Builder;
  readonly flow: Flow;
  readonly target: Target;
  /** By site. */
  readonly faults: FaultSite[] = [];
  /** How many stores, atomics and prints have been written that something outside the thread can see. */
  effects = 0;
  readonly #places: Place[] = [];

  constructor(target: Target) {
    this.builder = target.builder;
    this.target = target;
    this.flow = new Flow(target.builder, target.memo, target.mayEnd !== 'none', (depth, cells) => {
      this.charge(cells / CELLS_PER_STEP);
      if (depth > MOST_JOINS_OPEN)
        throw this.refusal(
          `it lies within more than ${MOST_JOINS_OPEN} branches, cases and loops. Look values up in an array`,
        );
    });
  }

  /** Checks how many arguments a built-in function got. */
  arguments(args: readonly Operand[], count: number): readonly [Operand, Operand, Operand, Operand] {
    if (args.length === count) return args as [Operand, Operand, Operand, Operand];
    throw this.refusal(`it takes ${count} argument${count === 1 ? '' : 's'}, but got ${args.length}`);
  }

  /** An integer that is known before the kernel runs. */
  constantInteger(operand: Operand, what: string, least: number, most: number): number {
    const known = constantOf(this.number(operand));
    if (isIntegerIn(known, least, most)) return known;
    throw this.refusal(
      `${what} must be a constant from ${least} to ${most}. Write a number, or list one in uses`,
    );
  }

  /** Errors within `write` quote this part of the text. */
  at<T>(text: string, { start, end }: { start: number; end: number }, write: () => T): T {
    this.#places.push({ text, start, end });
    try {
      if (this.#places.length > MOST_NESTING)
        throw this.refusal(`it is nested more than ${MOST_NESTING} deep. Give its parts names`);
      this.charge(1);
      return write();
    } finally {
      this.#places.pop();
    }
  }

  /** Counts work, so that what is too large is refused soon. */
  charge(steps: number): void {
    const { memo } = this.target;
    memo.steps += steps;
    memo.allSteps += steps;
    if (memo.steps > MOST_STEPS)
      throw this.refusal(
        `with its calls written out, the function has more than ${MOST_STEPS} steps. Use loops, or several kernels`,
      );
    if (memo.allSteps > MOST_STEPS_IN_ALL)
      throw this.wholeRefusal(
        'too many variables of its loops feed on one another. Keep them in a local() array',
      );
  }

  get quote(): string {
    const { text = '', start, end } = this.#places.at(-1) ?? {};
    const code = text.slice(start, end).replace(/\s+/g, ' ');
    return `\`${code.length > LONGEST_QUOTE ? `${code.slice(0, LONGEST_QUOTE)}…` : code}\``;
  }

  refusal(advice: string): OffloadError {
    return new OffloadError(
      'COMPILE_FAILED',
      `Cannot compile ${this.quote} in ${this.target.name}: ${advice}`,
    );
  }

  /** For what no one part of the text is to blame for. */
  wholeRefusal(advice: string): OffloadError {
    return new OffloadError('COMPILE_FAILED', `Cannot compile ${this.target.name}: ${advice}`);
  }

  /** For an operand of the wrong kind. */
  mismatch(operand: Operand, expected: string): OffloadError {
    if (operand.kind === 'conflict') return this.refusal(operand.advice);
    const reason = operand.kind === 'literal' && operand.reason ? `, since ${operand.reason}` : '';
    return this.refusal(`it needs ${expected}, but got ${describeOperand(operand)}${reason}`);
  }

  /** As in JavaScript, a boolean counts as 0 or 1. */
  number(operand: Operand): NumberOperand {
    if (operand.kind === 'number')
      return operand.mayBeBoolean ? { ...operand, mayBeBoolean: false } : operand;
    if (operand.kind === 'bigint')
      throw this.refusal('it needs a number, but got a bigint. Convert it with Number()');
    if (operand.kind !== 'boolean') throw this.mismatch(operand, 'a number');
    const known = knownTruthOf(operand);
    if (known !== undefined) return numberOf(+known);
    return plain(valueAs(this.builder, 'i32', operand), wholes(0, 1), operand.isUniform);
  }

  /** For a step that tells `true` from 1. */
  unmixed<T extends Operand>(operand: T): T {
    if (operand.kind !== 'number' || !operand.mayBeBoolean) return operand;
    throw this.refusal(
      'it has a value that is a boolean on one path and a number on another. Give it one type',
    );
  }

  /** Notes a fault where the check does not hold. A thread may go on from there, so `work` runs only where it holds. */
  check({ holds, problem, numbers }: Check, work?: () => void): void {
    const { builder, flow, target } = this;
    const ends =
      target.mayEnd === 'thread' || (target.mayEnd === 'block' && holds.isUniform && !flow.isDivergent);
    let isWritten = false;
    const write = () => {
      const site = this.faults.push(faultOf(problem, `${this.quote} of ${target.name}`)) - 1;
      const failed = builder.declare(flow.failed.value);
      builder.if(
        holds.value,
        () => (ends ? undefined : work?.()),
        () => {
          const zero = constant('f64', 0);
          target.noteFault(site, ...(numbers?.() ?? ([zero, zero] as const)));
          if (ends) builder.control('return');
          else builder.assign(failed, TRUE.value);
        },
      );
      isWritten = !ends;
      if (!ends) flow.state.cells.set(FAILED, boolean(builder.read(failed), false));
      return ends;
    };
    const key = holds.value.kind === 'variable' ? `check ${holds.value.name}` : {};
    if (knownTruthOf(holds) || builder.remember(key, write)) work?.();
    else if (work && !isWritten) builder.if(holds.value, work);
  }

  /** The value of work that must not run where the check fails. There it is 0. */
  guarded(check: Check | undefined, type: ValueType, write: () => Value | undefined): Value {
    const { builder } = this;
    const zero = constant(type, 0);
    if (!check) return write() ?? zero;
    const result = builder.declare(zero);
    this.check(check, () => builder.assign(result, write() ?? zero));
    return builder.read(result);
  }

  /** Ends all of the block's threads if one has failed, so that none waits for what that one should have done. */
  barrier(isNeeded: boolean): void {
    const { builder, flow } = this;
    if (knownTruthOf(flow.failed) !== false) {
      builder.if(builder.barrierAny(flow.failed.value), () => builder.control('return'));
      flow.state.cells.set(FAILED, FALSE);
    } else if (isNeeded) builder.control('barrier');
  }
}

/** Runs passes until one has assumed enough, and gives its result. */
export function settle<T>(memo: Memo, pass: () => T): T {
  for (;;) {
    memo.isStale = false;
    memo.steps = 0;
    const result = pass();
    if (!memo.isStale) return result;
  }
}
