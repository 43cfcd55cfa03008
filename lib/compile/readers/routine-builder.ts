// Writes a routine's statements, and decides for all readers what each kind of arithmetic means.

import type { TextureUse } from '../../base/texture.js';
import { POINTER_SIZE } from '../../base/value-layout.js';
import { NOTHING, type Register, type Routine, type Statement, type Step } from '../facts/code.js';
import { Blocks } from './blocks.js';

export type Operator =
  | 'add'
  | 'subtract'
  | 'multiply'
  | 'shiftLeft'
  /** Or a shift to the right, or the high half of a product. */
  | 'divide'
  | 'and'
  | 'or'
  /** Gives one of its operands, as a minimum does. */
  | 'select'
  | 'compare'
  /** A remainder, a bit field or a saturated result. */
  | 'clamp'
  | 'mix';

/** Larger numbers are no offsets into anything that is followed. */
const LARGEST_CONSTANT = 2 ** 31;

/** Whether a 64-bit `and` with this only narrows an index to `unsigned`, before or after it is scaled. That is no clamp. */
export function isWordMask(mask = 0): boolean {
  return mask > 0 && mask % (2 ** 32 - 1) === 0 && Number.isInteger(Math.log2(mask / (2 ** 32 - 1)));
}

export class RoutineBuilder {
  readonly #parameters: Register[] = [];
  #registerCount = 1;
  readonly #result = this.register();
  readonly #blocks = new Blocks(() => this.register());
  readonly #constants = new Map<Register, number>();
  readonly #constantRegisters = new Map<number, Register>();
  /** What a product is known to be a multiple of. */
  readonly #factors = new Map<Register, number>();
  readonly #symbols = new Map<string, Register>();
  #marks = 0;

  /** One that `flow` defines. */
  register(): Register {
    return this.#registerCount++;
  }

  parameter(): Register {
    const register = this.register();
    this.#parameters.push(register);
    return register;
  }

  /** Undefined is a number that is not known. */
  constant(value: number | undefined): Register {
    if (value === undefined || !Number.isInteger(value) || Math.abs(value) > LARGEST_CONSTANT) return NOTHING;
    const register = this.#constantRegisters.get(value) ?? this.register();
    this.#constantRegisters.set(value, register);
    this.#constants.set(register, value);
    return register;
  }

  constantIn(register: Register): number | undefined {
    return this.#constants.get(register);
  }

  symbol(name: string): Register {
    const result = this.#symbols.get(name) ?? this.#define({ op: 'symbol', result: this.register(), name });
    this.#symbols.set(name, result);
    return result;
  }

  fresh(op: 'local' | 'unknown' | 'heap'): Register {
    return this.#define({ op, result: this.register() });
  }

  index(axis: number): Register {
    return this.#define({ op: 'index', result: this.register(), axis });
  }

  member(members: number): Register {
    return this.#define({ op: 'member', result: this.register(), members });
  }

  /** Adds a value to those that `target` may have. `control` is that of the place where it was assigned. */
  flow(target: Register, value: Register, control = NOTHING): void {
    if (!this.#isPlain(value) || control !== NOTHING)
      this.#define({ op: 'either', result: target, a: value, b: control });
  }

  /** Stands for the comparisons that decide whether the next statement runs. */
  get control(): Register {
    return this.#blocks.control;
  }

  label(name: string): void {
    this.#blocks.label(name);
  }

  /** Goes to one of the labels, or with `fallsThrough` perhaps on, as the condition decides. */
  branch(targets: readonly string[], condition = NOTHING, fallsThrough = false): void {
    this.#blocks.branch(targets, this.compute('compare', condition), fallsThrough);
  }

  stop(): void {
    this.#blocks.add({ op: 'stop', control: this.control });
  }

  /** One of the values, chosen by the way into this block. */
  phi(values: readonly Register[]): Register {
    return values.reduce(
      (all, value) => this.either(all, value),
      values.length > 1 ? this.#blocks.arrival : NOTHING,
    );
  }

  /** The value, clamped or cut down. */
  check(value: Register): Register {
    return this.#derive('check', value);
  }

  either(a: Register, b: Register): Register {
    return this.#combine('either', a, b);
  }

  step(address: Register, step: Step, offset = NOTHING): Register {
    const isStill = step.offset === 0 && step.stride === 0 && step.span === undefined && !step.member;
    if (this.#isPlain(offset) && (isStill || address === NOTHING)) return address;
    return this.#define({ op: 'step', result: this.register(), a: address, b: offset, step });
  }

  /** The address of an element. */
  element(address: Register, index: Register, size: number): Register {
    const known = this.constantIn(index);
    if (known !== undefined) return this.step(address, { offset: known * size, stride: 0 });
    return this.step(address, { offset: 0, stride: size * (this.#factors.get(index) ?? 1) }, index);
  }

  compute(operator: Operator, a: Register, b = NOTHING): Register {
    const [left, right] = [this.constantIn(a), this.constantIn(b)];
    const isSymmetric =
      operator === 'add' || operator === 'multiply' || operator === 'and' || operator === 'or';
    if (isSymmetric && left !== undefined && right === undefined) return this.compute(operator, b, a);
    switch (operator) {
      case 'add':
      // Compilers use `or` to add to an aligned address.
      case 'or':
        return right === undefined ? this.#add(a, b) : this.step(a, { offset: right, stride: 0 });
      case 'subtract':
        if (right !== undefined) return this.step(a, { offset: -right, stride: 0 });
        return this.#combine('subtract', a, this.#derive('negate', b));
      case 'multiply':
        return this.#multiply(a, b, right);
      case 'shiftLeft':
        return this.#multiply(a, b, right === undefined ? undefined : 2 ** right);
      case 'divide':
      case 'mix':
        return this.#combine(operator, a, b);
    }
    if (operator === 'compare') {
      const operands = this.#isPlain(b) ? a : this.either(a, b);
      return this.#isPlain(operands) ? NOTHING : this.#derive('compare', operands);
    }
    if (operator === 'select') return this.check(this.either(a, b));
    const isAlignment = operator === 'and' && (right ?? 0) < 0;
    return this.check(isAlignment ? this.step(a, { offset: 0, stride: 1 }) : this.#combine('mix', a, b));
  }

  /** What is too small or of the wrong type to be a pointer is at most part of one. */
  load(address: Register, size: number, canBePointer = size >= POINTER_SIZE): Register {
    return this.#define({ op: 'load', result: this.register(), a: address, size, canBePointer });
  }

  store(address: Register, value: Register, size: number): void {
    this.#blocks.add({ op: 'store', a: address, b: value, size, control: this.control });
  }

  copy(target: Register, source: Register, size = Infinity): void {
    this.#blocks.add({ op: 'copy', a: target, b: source, size, control: this.control });
  }

  receive(address: Register, argument: Register): void {
    this.#blocks.add({ op: 'receive', a: address, b: argument, size: Infinity, control: this.control });
  }

  /** The address of a local copy. */
  copyOf(source: Register, size = Infinity): Register {
    const local = this.fresh('local');
    this.copy(local, source, size);
    return local;
  }

  /** Returns the old value. */
  atomic(address: Register, value: Register, size: number): Register {
    this.store(address, value, size);
    return this.load(address, size);
  }

  use(op: 'guard' | 'inspect' | 'alter', a: Register): void {
    if (!this.#isPlain(a)) this.#blocks.add({ op, a });
  }

  useTexture(handle: Register, use: TextureUse): void {
    this.#blocks.add({ op: 'texture', a: handle, use });
  }

  notePlace(op: 'thread' | 'grid'): void {
    this.#blocks.add({ op });
  }

  readBlock(members: number): void {
    this.#blocks.add({ op: 'block', members });
  }

  mark(marks: number): void {
    this.#marks |= marks;
  }

  needWholeWarps(): void {
    this.#blocks.add({ op: 'warp' });
  }

  /** Something that the reader does not know, which may do anything with its operands. */
  unknown(operands: readonly Register[]): Register {
    this.needWholeWarps();
    for (const operand of operands) this.use('alter', operand);
    return operands.reduce((all, operand) => this.compute('mix', all, operand), this.fresh('unknown'));
  }

  call(callee: string | Register, args: readonly Register[]): Register {
    return this.#define({ op: 'call', result: this.register(), callee, args, control: this.control });
  }

  return(value: Register): void {
    this.flow(this.#result, value, this.control);
  }

  finish(convention?: Pick<Routine, 'pointers' | 'pieces'>): Routine {
    return {
      parameters: this.#parameters,
      ...convention,
      result: this.#result,
      registerCount: this.#registerCount,
      statements: this.#blocks.finish(),
      marks: this.#marks,
    };
  }

  #isPlain(register: Register): boolean {
    return register === NOTHING || this.#constants.has(register);
  }

  #define(statement: Extract<Statement, { result: Register }>): Register {
    this.#blocks.add(statement);
    return statement.result;
  }

  #derive(op: 'check' | 'compare' | 'negate', a: Register): Register {
    return this.#isPlain(a) ? a : this.#define({ op, result: this.register(), a });
  }

  #combine(op: 'either' | 'mix' | 'divide' | 'subtract', a: Register, b: Register): Register {
    if (this.#isPlain(a) && this.#isPlain(b)) return NOTHING;
    return this.#define({ op, result: this.register(), a, b });
  }

  #add(first: Register, second: Register): Register {
    if (this.#isPlain(first) && this.#isPlain(second)) return NOTHING;
    const [a, b] = this.#factors.has(first) ? [second, first] : [first, second];
    const step = { offset: 0, stride: this.#factors.get(b) ?? 1 };
    return this.#define({ op: 'add', result: this.register(), a, b, step });
  }

  #multiply(a: Register, b: Register, factor = 1): Register {
    const signed = factor < 0 ? this.#derive('negate', a) : a;
    const product = this.#define({ op: 'mix', result: this.register(), a: signed, b });
    const size = Math.abs(factor);
    if (Number.isInteger(size) && size > 1 && size <= LARGEST_CONSTANT) this.#factors.set(product, size);
    return product;
  }
}
