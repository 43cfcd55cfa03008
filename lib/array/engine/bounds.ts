// When a graph that nobody has asked for is evaluated: once it has many steps, or keeps much memory alive.

import type { Node } from '../graph/node.js';
import { isOversized } from '../graph/shape.js';
import { Walk } from '../graph/walk.js';
import { largestOf } from './keeping.js';

/** From here, it is cut at a step like the last cut's. So a loop is cut at one phase, and needs one plan. */
const STEPS_TO_CUT = 256;
/** From here, at any node that is not oversized. */
const STEPS_TO_CUT_ANYWHERE = 512;
const MOST_STEPS = 2048;
/** Of the pool. */
const MOST_SHARE_HELD = 1 / 4;
/** A few arrays are no backlog, however large they are. */
const FEWEST_ARRAYS_HELD = 4;
const LIKENESS_DEPTH = 3;

function likenessOf({ step, inputs, isStored }: Node, depth: number): string {
  if (depth === 0 || isStored) return '';
  return `${step.kind === 'apply' ? step.operation.name : step.kind}(${inputs.map((input) => likenessOf(input, depth - 1))})`;
}

export class Bounds {
  readonly #capacity: number;
  readonly #mostBytes: number;
  #lastCut: string | undefined;

  constructor(capacity: number) {
    this.#capacity = capacity;
    this.#mostBytes = capacity * MOST_SHARE_HELD;
  }

  isPassedBy(node: Node): boolean {
    if (node.stepsBehind < STEPS_TO_CUT && node.bytesBehind <= this.#mostBytes) return false;
    // The node's counts can take a shared input twice, and know nothing of evaluations since.
    const { nodes, steps, leaves } = new Walk([node]);
    for (const each of nodes) each.recount();
    const largest = largestOf(leaves);
    node.stepsBehind = steps;
    node.bytesBehind = leaves.reduce((bytes, { byteLength }) => bytes + byteLength, 0);
    if (isOversized(node.size, largest) && steps < (largest === 0 ? STEPS_TO_CUT_ANYWHERE : MOST_STEPS))
      return false;
    // The cut would fail, while a smaller result further on may fit.
    if (node.bytesBehind + node.byteLength > this.#capacity && steps < MOST_STEPS) return false;

    const large = leaves.filter(
      ({ byteLength }) => byteLength * leaves.length * FEWEST_ARRAYS_HELD >= node.bytesBehind,
    );
    if (node.bytesBehind > this.#mostBytes && large.length >= FEWEST_ARRAYS_HELD) return true;
    if (steps < STEPS_TO_CUT) return false;
    const likeness = likenessOf(node, LIKENESS_DEPTH);
    if (steps < STEPS_TO_CUT_ANYWHERE && likeness !== (this.#lastCut ?? likeness)) return false;
    this.#lastCut = likeness;
    return true;
  }
}
