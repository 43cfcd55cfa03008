// JavaScript's lexical scopes. A variable's value is a cell of the flow's state.

import type * as acorn from 'acorn';
import type { Context } from './context.js';
import type { Join } from './flow.js';
import type { BooleanOperand, Operand } from './operand.js';
import type { FunctionNode } from './source.js';

/** A function whose text has been parsed, with all those inside it. */
export interface Origin {
  readonly fn: object;
  readonly text: string;
}

/** Where `break` and `continue` go. */
export interface Exit {
  readonly labels: readonly string[];
  readonly kind: 'loop' | 'switch' | 'label';
  readonly end: Join;
  readonly next?: Join;
}

/** One call, written out. */
export interface Frame {
  readonly origin: Origin;
  readonly exits: Exit[];
  /** Whether it is the call of the program's own function. */
  readonly isMain: boolean;
  /** Set if the function has a `return` before its end. */
  end?: Join;
}

interface Binding {
  readonly cell: string;
  readonly isConst: boolean;
}

export class Scope {
  readonly frame: Frame;
  /** No other scope has it, and it is the same in every pass. */
  readonly id: string;
  readonly #parent: Scope | undefined;
  readonly #bindings = new Map<string, Binding>();
  #isCaptured = false;

  constructor(id: string, frame: Frame, parent: Scope | undefined) {
    this.id = id;
    this.frame = frame;
    this.#parent = parent;
  }

  /** Tells this node from all others that the pass lowers. */
  idOf({ type, start, end }: acorn.Node): string {
    return `${this.id}:${type}@${start}-${end}`;
  }

  declare(name: string, isConst: boolean): Binding {
    const binding = this.#bindings.get(name) ?? { cell: `${this.id}/${name}`, isConst };
    this.#bindings.set(name, binding);
    return binding;
  }

  find(name: string): Binding | undefined {
    return this.#bindings.get(name) ?? this.#parent?.find(name);
  }

  /** A function is made in it, and may outlast it. */
  capture(): void {
    this.#isCaptured = true;
    this.#parent?.capture();
  }

  /** Later joins need not carry its variables. */
  close({ flow }: Context): void {
    if (!this.#isCaptured) for (const { cell } of this.#bindings.values()) flow.state.cells.delete(cell);
  }
}

/** The steps of lowering, which call one another. */
export interface Lowering {
  readonly context: Context;
  evaluate(scope: Scope, node: acorn.AnyNode): Operand;
  /** As `evaluate`, where only the truth counts. The operands of `&&` and `||` may then differ in type. */
  test(scope: Scope, node: acorn.AnyNode): BooleanOperand;
  /** As `evaluate`, for what a function returns. */
  returned(scope: Scope, node: acorn.AnyNode): Operand;
  closure(scope: Scope, node: FunctionNode): Operand;
  /** A name that no scope has, with the members after it. */
  outside(scope: Scope, path: readonly string[]): Operand;
  /** Whether a call is one that a build tool has added to name the function that is its first argument. */
  isNaming(scope: Scope, call: acorn.CallExpression): boolean;
}
