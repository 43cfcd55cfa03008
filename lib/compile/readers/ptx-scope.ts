// The names within one PTX function: registers, parameters and local memory.

import { blockMember, Mark, NOTHING, type Register, type Step } from '../facts/code.js';
import { Assignments } from './assignments.js';
import { isName } from './ptx-tokens.js';
import type { RoutineBuilder } from './routine-builder.js';

const INDEX_REGISTER = /^%(?:tid|ctaid)$/;
const WARP_REGISTER = /^%(?:lane|warpid|cluster|ncluster)/;
/** NVIDIA's OpenCL keeps the size of a grid in `%envreg`. */
const GRID_REGISTER = /^%(?:n?ctaid|n?cluster|envreg)/;
const AXES = ['.x', '.y', '.z'];

interface Binding {
  /** Tells it from others of its name in other blocks. */
  readonly id: number;
  /** A `.param` of one value is followed as a register is. Any other memory stands for its address. */
  readonly kind: 'register' | 'value' | 'memory';
}

export class PtxScope {
  readonly assignments: Assignments;
  readonly #builder: RoutineBuilder;
  readonly #symbolOf: (name: string) => string;
  /** `%r<9>` is held as `%r<`. */
  readonly #bindings = new Map<string, Binding | undefined>();
  /** For each open block, the bindings that its own have replaced. */
  readonly #hidden: [string, Binding | undefined][][] = [[]];
  readonly #frameSteps: Step[] = [];
  #bindingCount = 0;

  /** `symbolOf` gives the module's name for one that the function does not declare. */
  constructor(builder: RoutineBuilder, symbolOf: (name: string) => string) {
    this.assignments = new Assignments(builder);
    this.#builder = builder;
    this.#symbolOf = symbolOf;
  }

  /** How many blocks are open, counting the function's own. */
  get depth(): number {
    return this.#hidden.length;
  }

  open(): void {
    this.#hidden.push([]);
  }

  close(): void {
    for (const [name, binding] of this.#hidden.pop()?.reverse() ?? []) this.#bindings.set(name, binding);
  }

  /** Takes the tokens of `.reg .b32 a, b<4>` or the like, and returns the names. */
  declare(tokens: readonly string[]): string[] {
    const isRegister = tokens.includes('.reg');
    const isParameter = tokens.includes('.param') && !tokens.some((token) => /^\.v\d$/.test(token));
    const names: string[] = [];
    for (const [index, name] of tokens.entries()) {
      if (!isName(name)) continue;
      const after = tokens[index + 1];
      const kind = isRegister ? 'register' : isParameter && after !== '[' ? 'value' : 'memory';
      const key = after === '<' ? `${name}<` : name;
      this.#hidden.at(-1)?.push([key, this.#bindings.get(key)]);
      this.#bindings.set(key, { id: this.#bindingCount++, kind });
      if (kind === 'memory') this.set(name, this.#builder.fresh('local'));
      names.push(name);
    }
    return names;
  }

  kindOf(name: string): Binding['kind'] | undefined {
    return this.#find(name)?.kind;
  }

  /** `component` is such as `.x`. */
  get(name: string, component?: string): Register {
    const builder = this.#builder;
    const binding = this.#find(name);
    if (binding) return this.assignments.get(`${binding.id}${name}`);
    if (!name.startsWith('%')) return builder.symbol(this.#symbolOf(name));
    if (WARP_REGISTER.test(name)) builder.needWholeWarps();
    if (name === '%envreg1') builder.mark(Mark.gridWorkspace);
    if (name === '%tid') builder.notePlace('thread');
    else if (GRID_REGISTER.test(name)) builder.notePlace('grid');
    const named = AXES.indexOf(component ?? '');
    const axes = named >= 0 ? [named] : [0, 1, 2];
    if (name === '%ctaid' || name === '%ntid' || name === '%nctaid')
      for (const axis of axes) builder.readBlock(blockMember(name === '%ctaid' ? 'index' : 'size', axis));
    if (!INDEX_REGISTER.test(name)) return NOTHING;
    return axes.map((axis) => builder.index(axis)).reduce((all, each) => builder.either(all, each));
  }

  /** `isPartial` keeps the old value too, for a predicated instruction or one component of a vector. */
  set(name: string, value: Register, isPartial = false): void {
    const binding = this.#find(name);
    if (!binding) return;
    const key = `${binding.id}${name}`;
    this.assignments.set(key, isPartial ? this.#builder.either(this.assignments.get(key), value) : value);
  }

  /**
   * LLVM puts all of a function's locals in one array, and takes the address of each by adding its offset to `%SP`
   * or `%SPL`. So each of those offsets is where the variable before it ends.
   */
  frameAddress(frame: Register, offset: number): Register {
    const step = { offset, stride: 0, span: Infinity };
    this.#frameSteps.push(step);
    return this.#builder.step(frame, step);
  }

  finish(): void {
    let [start, end] = [Infinity, Infinity];
    for (const step of this.#frameSteps.sort((a, b) => b.offset - a.offset)) {
      if (step.offset < start) [start, end] = [step.offset, start];
      step.span = end - start;
    }
  }

  #find(name: string): Binding | undefined {
    let end = name.length;
    while (end > 0 && name.charCodeAt(end - 1) >= 48 && name.charCodeAt(end - 1) <= 57) end--;
    const own = this.#bindings.get(name);
    const ranged = end < name.length ? this.#bindings.get(`${name.slice(0, end)}<`) : undefined;
    return own && ranged ? (own.id > ranged.id ? own : ranged) : (own ?? ranged);
  }
}
