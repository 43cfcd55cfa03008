import { checkOptions, isIntegerIn, notIntegerIn, outOfRange, wrongType } from '../../base/check.js';
import { type ArrayDType, isComplex } from '../elements/dtypes.js';
import { Node } from '../graph/node.js';
import { broadcastShapes, broadcastsTo, formatShape, MOST_ELEMENTS, type Shape } from '../graph/shape.js';
import { Verdict } from '../graph/verdict.js';
import { type Home, NDArray } from '../ndarray.js';
import { isScalar, MOST_AXES } from '../nested.js';
import type { Scalar } from '../types/promotion.js';
import { ARRAY_DTYPES, isArrayDType } from './promotion.js';

const NO_OPTIONS = Object.freeze({});

/** An argument of an elementwise function. A scalar has no type until it meets the other arguments. */
export type Operand = Node | Scalar;

/**
 * A function of the namespace. Its `length` says how many arguments it takes, so no parameter has a default. It checks
 * them all before it builds on any: a node that nothing uses would keep its inputs' memory.
 */
export type Definition = (
  call: Call,
  first: unknown,
  second: unknown,
  third: unknown,
  fourth: unknown,
) => Result | Promise<Result>;

/** What a function gives. Each node becomes an array. */
export type Result = Node | Node[] | { readonly [name: string]: Node };

export type Definitions = Readonly<Record<string, Definition>>;

/** Whether an argument that may be given by position or by name is the options. */
export const isOptions = (value: unknown): boolean =>
  Object.prototype.toString.call(value) === '[object Object]';

/** Checks the arguments of one call. Messages are made only when they are thrown. */
export class Call {
  readonly home: Home;
  /** Such as `sum()`. */
  readonly name: string;
  /** Of its empty arguments. No evaluation passes that on, since none needs their elements. */
  #verdict: Verdict | undefined = undefined;

  constructor(home: Home, name: string) {
    this.home = home;
    this.name = name;
  }

  what(parameter: string): string {
    return `The ${parameter} of ${this.name}`;
  }

  node(value: unknown, parameter = 'array'): Node {
    const node = NDArray.nodeOf(value, this.home);
    if (node === undefined) throw this.#refusal(value, parameter, 'an NDArray');
    return this.#noted(node);
  }

  /** The call's result, as the user holds it. */
  array(result: Node): NDArray {
    return NDArray.of(this.home, this.#judged(result));
  }

  arrays(results: readonly Node[]): NDArray[] {
    return NDArray.ofEach(
      this.home,
      results.map((result) => this.#judged(result)),
    );
  }

  nodes(values: unknown): Node[] {
    if (!Array.isArray(values)) throw wrongType(this.what('arrays'), 'a list of NDArrays', values);
    return Array.from(values, (value, index) => this.node(value, `array ${index + 1}`));
  }

  operand(value: unknown, parameter: string): Operand {
    if (isScalar(value)) return value;
    const node = NDArray.nodeOf(value, this.home);
    if (node === undefined)
      throw this.#refusal(value, parameter, 'an NDArray, a number, a bigint or a boolean');
    return this.#noted(node);
  }

  options<Key extends string>(options: unknown, known: readonly Key[]): { readonly [K in Key]?: unknown } {
    if (options === undefined) return NO_OPTIONS;
    checkOptions(this.name, options, known);
    return options as object;
  }

  flag(value: unknown, parameter: string, otherwise = false): boolean {
    if (value === undefined) return otherwise;
    if (typeof value !== 'boolean') throw wrongType(this.what(parameter), 'a boolean', value);
    return value;
  }

  choice<Choice extends string>(
    value: unknown,
    parameter: string,
    choices: readonly Choice[],
  ): Choice | undefined {
    if (value === undefined || choices.includes(value as Choice)) return value as Choice | undefined;
    throw wrongType(this.what(parameter), `one of ${choices.join(', ')}`, value);
  }

  dtype(value: unknown, otherwise?: ArrayDType): ArrayDType {
    const dtype = value === undefined ? otherwise : value;
    if (!isArrayDType(dtype)) throw wrongType(this.what('dtype'), `one of ${ARRAY_DTYPES.join(', ')}`, value);
    return dtype;
  }

  integer(
    value: unknown,
    parameter: string,
    least = -Number.MAX_SAFE_INTEGER,
    most = Number.MAX_SAFE_INTEGER,
  ): number {
    // Adding 0 turns -0 into 0.
    if (isIntegerIn(value, least, most)) return value + 0;
    if (least > -Number.MAX_SAFE_INTEGER) throw notIntegerIn(this.what(parameter), value, least, most);
    throw (typeof value === 'number' ? outOfRange : wrongType)(this.what(parameter), 'an integer', value);
  }

  /** One integer stands for a list of one. */
  integers(value: unknown, parameter: string, least?: number): number[] {
    if (typeof value === 'number') return [this.integer(value, parameter, least)];
    if (!Array.isArray(value)) throw wrongType(this.what(parameter), 'an integer or a list of them', value);
    if (value.length > MOST_AXES) throw outOfRange(this.what(parameter), `at most ${MOST_AXES} long`, value);
    return Array.from(value, (each) => this.integer(each, parameter, least));
  }

  /** An axis of `shape`, counted from the start. `added` is how many axes the result has beyond those. */
  axis(value: unknown, shape: Shape, added = 0): number {
    const rank = shape.length + added;
    const axis = this.integer(value, 'axis');
    if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
    const range = rank === 0 ? 'left out' : `from ${-rank} to ${rank - 1}`;
    throw outOfRange(this.what('axis'), `${range} for the shape ${formatShape(shape)}`, value);
  }

  /** Distinct axes, in the order given. None at all stands for every axis. */
  axes(value: unknown, shape: Shape, added = 0): number[] {
    if (value === undefined || value === null) return shape.map((_, axis) => axis);
    const given = this.integers(value, 'axis');
    const axes = given.map((axis) => this.axis(axis, shape, added));
    if (axes.every((axis, place) => axes.indexOf(axis) === place)) return axes;
    throw new RangeError(
      `${this.what('axes')}, ${formatShape(given)}, name one axis of ${formatShape(shape)} twice`,
    );
  }

  shape(value: unknown): Shape {
    return this.possible(this.integers(value, 'shape', 0));
  }

  /** A shape for `size` elements, in which one length may be -1 for whatever is left. */
  shapeFor(value: unknown, size: number, from: Shape): Shape {
    const given = this.integers(value, 'shape', -1);
    const free = given.indexOf(-1);
    if (given.lastIndexOf(-1) !== free)
      throw new RangeError(`${this.what('shape')}, ${formatShape(given)}, may have only one length of -1`);
    const known = given.reduce((product, length) => product * Math.abs(length), 1);
    if (free < 0 ? known === size : size % known === 0)
      return this.possible(free < 0 ? given : given.with(free, size / known));
    throw new RangeError(
      `${this.name} cannot give the shape ${formatShape(given)} to the ${size} elements of ${formatShape(from)}`,
    );
  }

  /** Refuses a result that no array can be. */
  possible(shape: Shape): Shape {
    if (shape.length > MOST_AXES)
      throw new RangeError(
        `${this.name} would give ${shape.length} axes, but an array has at most ${MOST_AXES}`,
      );
    let size = 1;
    for (const length of shape) size *= length || 1;
    if (size <= MOST_ELEMENTS) return shape;
    throw new RangeError(
      `${this.name} would give the shape ${formatShape(shape)}, which is too large for an array`,
    );
  }

  broadcast(first: Shape, second: Shape): Shape {
    const shape = broadcastShapes(first, second);
    if (shape === undefined)
      throw new RangeError(
        `${this.name} cannot broadcast the shapes ${formatShape(first)} and ${formatShape(second)} together`,
      );
    return shape === first || shape === second ? shape : this.possible(shape);
  }

  /** Unlike `broadcast`, it lets only `from` grow. */
  checkBroadcastsTo(from: Shape, to: Shape): void {
    if (!broadcastsTo(from, to))
      throw new RangeError(
        `${this.name} cannot broadcast the shape ${formatShape(from)} to ${formatShape(to)}`,
      );
  }

  checkRank({ shape }: Node, least: number): void {
    if (shape.length >= least) return;
    const axes = least === 1 ? 'one axis' : `${least} axes`;
    throw new RangeError(
      `${this.name} needs an array of at least ${axes}, but its shape is ${formatShape(shape)}`,
    );
  }

  checkReal(dtype: ArrayDType): void {
    if (isComplex(dtype)) throw this.wrongDType('real numbers', dtype);
  }

  /** `takes` is a plural, such as "integers". */
  wrongDType(takes: string, dtype: string): TypeError {
    return new TypeError(`${this.name} takes ${takes}, but got ${dtype}`);
  }

  #noted(node: Node): Node {
    if (node.size === 0) this.#verdict = Verdict.join(this.#verdict, node.verdict);
    return node;
  }

  #judged(result: Node): Node {
    if (this.#verdict === undefined) return result;
    const judged = new Node(result.dtype, result.shape, { kind: 'reshape' }, [result]);
    judged.verdict = this.#verdict;
    return judged;
  }

  #refusal(value: unknown, parameter: string, expected: string): Error {
    if (NDArray.is(value)) return NDArray.refusal(value, this.home, this.what(parameter));
    const { message } = wrongType(this.what(parameter), expected, value);
    const isData = isScalar(value) || Array.isArray(value) || ArrayBuffer.isView(value);
    return new TypeError(isData ? `${message}; make one with asarray()` : message);
  }
}
