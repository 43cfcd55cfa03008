// Products of arrays, and the rest of `linalg` that needs no decomposition.

import { wrongType } from '../../base/check.js';
import { isComplex } from '../elements/dtypes.js';
import { OPERATIONS } from '../elements/operations.js';
import { apply, cast, iota, view } from '../graph/build.js';
import type { Node } from '../graph/node.js';
import { broadcastShapes, formatShape, isSameShape, type Shape } from '../graph/shape.js';
import type { Coordinate } from '../graph/step.js';
import { type Call, type Definitions, isOptions } from './call.js';
import { applyWith, follow, gatherAxes } from './compose.js';
import { addUp, arrange, type Labelled } from './contraction.js';
import { convolve } from './convolve.js';
import { checkCast } from './data-types.js';
import { einsum } from './einsum.js';
import { MANIPULATION } from './manipulation.js';
import { batchOf, broadcastLabels, contractPromoted, matmul } from './matmul.js';
import { accumulatorOf, promote } from './promotion.js';
import { totalType } from './statistics.js';
import { vectorNorm } from './vector-norm.js';

const { add, conj, multiply, remainder, subtract } = OPERATIONS;

/** The label of the axis that vectors lie along. */
const ALONG = 0;

const pairOf = (call: Call, first: unknown, second: unknown): [Node, Node] => [
  call.node(first, 'first array'),
  call.node(second, 'second array'),
];

const mismatch = (call: Call, a: Node, b: Node, needs: string) =>
  new RangeError(
    `${call.name} needs ${needs}, but got the shapes ${formatShape(a.shape)} and ${formatShape(b.shape)}`,
  );

const allowsTf32 = (call: Call, { precision }: { readonly precision?: unknown }) =>
  call.choice(precision, 'precision', ['tf32']) !== undefined;

/** The axes that `tensordot` sums over, in each array. */
function summedAxes(call: Call, value: unknown, a: Node, b: Node): [number[], number[]] {
  if (typeof value === 'number') {
    const count = call.integer(value, 'axes', 0);
    if (count > Math.min(a.shape.length, b.shape.length))
      throw mismatch(call, a, b, `${count} axes in each array`);
    return [[...a.shape.keys()].slice(a.shape.length - count), [...b.shape.keys()].slice(0, count)];
  }
  if (!Array.isArray(value) || value.length !== 2)
    throw wrongType(call.what('axes'), 'a count, or a pair of lists of axes', value);
  return [
    call.axes(call.integers(value[0], 'axes'), a.shape),
    call.axes(call.integers(value[1], 'axes'), b.shape),
  ];
}

/** Two arrays of vectors. As in NumPy, the axis is counted in each by itself, and the other axes then broadcast. */
function vectorsOf(
  call: Call,
  a: Node,
  b: Node,
  axis: unknown,
): { x: Labelled; y: Labelled; others: Shape; length: number } {
  const split = (node: Node) => {
    call.checkRank(node, 1);
    const own = call.axis(axis, node.shape);
    const labels = broadcastLabels(node.shape.length - 1).toSpliced(own, 0, ALONG);
    return { node, labels, length: node.shape[own] as number, others: node.shape.toSpliced(own, 1) };
  };
  const [x, y] = [split(a), split(b)];
  if (x.length !== y.length) throw mismatch(call, a, b, `vectors of one length along axis ${axis}`);
  const others = broadcastShapes(x.others, y.others);
  if (!others) throw mismatch(call, a, b, `axes that broadcast beside axis ${axis}`);
  return { x, y, others: call.possible(others), length: x.length };
}

/** Of the matrices in the last two axes. */
function diagonalOf(x: Node, offset: number): Node {
  const batch = batchOf(x.shape);
  const [rows, columns] = x.shape.slice(-2) as [number, number];
  const starts = [Math.max(0, -offset), Math.max(0, offset)] as const;
  const length = Math.max(0, Math.min(rows - starts[0], columns - starts[1]));
  const along = starts.map(
    (start): Coordinate => ({ start: length > 0 ? start : 0, steps: [[batch.length, 1]] }),
  );
  return view(x, [...batch, length], [...batch.map((_, axis) => follow(axis)), ...along]);
}

export const PRODUCTS = {
  matmul(call, first, second, options) {
    const [a, b] = pairOf(call, first, second);
    const isAllowed = allowsTf32(call, call.options(options, ['precision']));
    if (a.shape.length === 0 || b.shape.length === 0)
      throw mismatch(call, a, b, 'arrays of at least one axis');
    const isVector = b.shape.length === 1;
    if (a.shape.at(-1) !== b.shape.at(isVector ? -1 : -2))
      throw mismatch(
        call,
        a,
        b,
        `as many columns in the first array as ${isVector ? 'elements' : 'rows'} in the second`,
      );
    const batch = broadcastShapes(batchOf(a.shape), batchOf(b.shape));
    if (!batch) throw mismatch(call, a, b, 'leading axes that broadcast');
    call.possible([...batch, ...a.shape.slice(-2, -1), ...(isVector ? [] : b.shape.slice(-1))]);
    return matmul(a, b, isAllowed);
  },

  tensordot(call, first, second, options) {
    const [a, b] = pairOf(call, first, second);
    const asked = call.options(options, ['axes', 'precision']);
    const isAllowed = allowsTf32(call, asked);
    const [ofA, ofB] = summedAxes(call, asked.axes ?? 2, a, b);
    const lengthsOf = ({ shape }: Node, axes: readonly number[]) => axes.map((axis) => shape[axis] as number);
    if (!isSameShape(lengthsOf(a, ofA), lengthsOf(b, ofB)))
      throw mismatch(
        call,
        a,
        b,
        `the same lengths along the axes ${formatShape(ofA)} and ${formatShape(ofB)}`,
      );
    // A label is an axis of the two shapes end to end.
    const x = { node: a, labels: [...a.shape.keys()] };
    const y = { node: b, labels: b.shape.map((_, axis) => ofA[ofB.indexOf(axis)] ?? a.shape.length + axis) };
    const output = [...x.labels, ...y.labels].filter((label) => !ofA.includes(label));
    const lengths = [...a.shape, ...b.shape];
    call.possible(output.map((label) => lengths[label] as number));
    return contractPromoted(x, y, output, isAllowed);
  },

  vecdot(call, first, second, options) {
    const [a, b] = pairOf(call, first, second);
    const { x, y, others } = vectorsOf(call, a, b, call.options(options, ['axis']).axis ?? -1);
    const node = isComplex(a.dtype) ? apply(conj, a) : a;
    return contractPromoted({ node, labels: x.labels }, y, broadcastLabels(others.length));
  },

  convolve,
} satisfies Definitions;

export const LINALG_PRODUCTS = {
  matmul: PRODUCTS.matmul,
  matrixTranspose: MANIPULATION.matrixTranspose,
  tensordot: PRODUCTS.tensordot,
  vecdot: PRODUCTS.vecdot,
  vectorNorm,

  cross(call, first, second, options) {
    const [a, b] = pairOf(call, first, second);
    const given = call.options(options, ['axis']).axis ?? -1;
    const { x, y, others, length } = vectorsOf(call, a, b, given);
    if (length !== 3) throw mismatch(call, a, b, `vectors of length 3 along axis ${given}`);
    const dtype = promote(a.dtype, b.dtype);
    if (dtype === 'bool') throw call.wrongDType('numbers', 'two of bool');
    const axis = call.axis(given, others, 1);
    call.possible(others.toSpliced(axis, 0, length));
    const output = broadcastLabels(others.length).toSpliced(axis, 0, ALONG);
    const [u, v] = [x, y].map((each) => cast(cast(arrange(each, output), dtype), accumulatorOf(dtype))) as [
      Node,
      Node,
    ];
    const [next, last] = [1, 2].map((shift) => {
      const indexes = applyWith(remainder, applyWith(add, iota(length), shift), length);
      return output.map((label) => (label === ALONG ? indexes : undefined));
    }) as [(Node | undefined)[], (Node | undefined)[]];
    const forward = apply(multiply, gatherAxes(u, next), gatherAxes(v, last));
    return cast(apply(subtract, forward, apply(multiply, gatherAxes(u, last), gatherAxes(v, next))), dtype);
  },

  diagonal(call, array, options) {
    const x = call.node(array);
    call.checkRank(x, 2);
    return diagonalOf(x, call.integer(call.options(options, ['offset']).offset ?? 0, 'offset'));
  },

  outer(call, first, second) {
    const [a, b] = pairOf(call, first, second);
    if (a.shape.length !== 1 || b.shape.length !== 1) throw mismatch(call, a, b, 'two arrays of one axis');
    call.possible([...a.shape, ...b.shape]);
    return contractPromoted({ node: a, labels: [0] }, { node: b, labels: [1] }, [0, 1]);
  },

  trace(call, array, options) {
    const x = call.node(array);
    call.checkRank(x, 2);
    const asked = call.options(options, ['offset', 'dtype']);
    const offset = call.integer(asked.offset ?? 0, 'offset');
    const dtype = call.dtype(asked.dtype, totalType(x.dtype));
    checkCast(call, x.dtype, dtype);
    const terms = cast(cast(diagonalOf(x, offset), dtype), accumulatorOf(dtype));
    return cast(addUp(terms, [x.shape.length - 2]), dtype);
  },
} satisfies Definitions;

export const CONTRACTIONS = {
  einsum(call: Call, subscripts: unknown, ...rest: unknown[]) {
    const last = rest.at(-1);
    const hasOptions = last === undefined || isOptions(last);
    const isAllowed = allowsTf32(call, call.options(hasOptions ? rest.pop() : undefined, ['precision']));
    return call.array(einsum(call, subscripts, rest, isAllowed));
  },
};
