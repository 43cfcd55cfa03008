import { type ArrayDType, itemSize } from '../elements/dtypes.js';
import { isOversized, type Shape, sizeOf } from './shape.js';
import type { Step } from './step.js';
import type { Storage } from './storage.js';
import type { Verdict } from './verdict.js';

export const STORED: Step = { kind: 'stored' };
export const NO_INPUTS: readonly Node[] = [];

// How many steps have been made, and the bytes of their stored inputs. A graph has no more of either than were made
// since its oldest step, which bounds sums that take a shared input twice.
let stepsMade = 0;
let bytesUsed = 0;
// A small graph can be kept and used for ever, as a view of a model's weights is. Its age would make that bound useless
// for all that follows from it, so it is counted as made anew at each use.
const FEW_STEPS = 16;
const LEAST_AGE = 128;

/** Where an evaluation computed a node without storing it. */
export interface Sighting {
  /** The places in that graph whose nodes were wanted again later. */
  readonly wantedAgain: Set<number>;
}

/**
 * One value of the lazy graph. Its elements never change, but how they are had does: from a step on its inputs, or
 * from memory.
 */
export class Node {
  readonly dtype: ArrayDType;
  readonly shape: Shape;
  readonly size: number;
  step: Step;
  /** The step's. V8 reads a field slowly from objects of as many forms as steps have, and a walk reads this one often. */
  kind: Step['kind'];
  inputs: readonly Node[];
  /** While it is set, it counts and the step does not. */
  storage: Storage | undefined = undefined;
  /** The checks that its elements depend on, as far as an evaluation has met them. */
  verdict: Verdict | undefined = undefined;
  /** Whether an update took its memory. Its inputs are then later values, whose checks are not its own. */
  isRestored = false;
  /** How many times it is the input of a node. */
  consumers = 0;
  /** How many arrays, and other owners, hold it. Those that were collected still count. */
  owners = 0;

  // Upper bounds on the graph behind it, kept without a walk.
  stepsBehind = 1;
  bytesBehind = 0;
  /** The size of the largest stored input. Unlike their sum, it does not take a shared one twice. */
  largestBehind = 0;
  /** How many times the steps behind it were computed, left unstored, and then built on. A broadcast starts it anew. */
  roundsBehind = 0;
  /** The two totals, just before its oldest step was made. */
  stepsAtStart = stepsMade;
  bytesAtStart = bytesUsed;

  // For the walk of an evaluation.
  walk = 0;
  place = 0;
  sighting: Sighting | undefined = undefined;
  sightedPlace = 0;

  constructor(dtype: ArrayDType, shape: Shape, step: Step, inputs = NO_INPUTS) {
    this.dtype = dtype;
    this.shape = shape;
    this.size = sizeOf(shape);
    this.step = step;
    this.kind = step.kind;
    this.inputs = inputs;
    for (const input of inputs) {
      input.consumers++;
      if (input.storage) {
        const { byteLength } = input;
        bytesUsed += byteLength;
        this.bytesBehind += byteLength;
        this.largestBehind = Math.max(this.largestBehind, byteLength);
      } else if (input.inputs.length > 0) {
        this.bytesBehind += input.bytesBehind;
        this.largestBehind = Math.max(this.largestBehind, input.largestBehind);
        this.stepsBehind += input.stepsBehind;
        if (!isOversized(this.size, input.size))
          this.roundsBehind = Math.max(this.roundsBehind, input.roundsBehind + (input.sighting ? 1 : 0));
        if (input.stepsBehind <= FEW_STEPS && stepsMade - input.stepsAtStart >= LEAST_AGE) {
          stepsMade += input.stepsBehind;
          bytesUsed += input.bytesBehind;
        } else {
          this.stepsAtStart = Math.min(this.stepsAtStart, input.stepsAtStart);
          this.bytesAtStart = Math.min(this.bytesAtStart, input.bytesAtStart);
        }
      }
    }
    if (inputs.length === 0) return;
    this.stepsBehind = Math.min(this.stepsBehind, ++stepsMade - this.stepsAtStart);
    this.bytesBehind = Math.min(this.bytesBehind, bytesUsed - this.bytesAtStart);
  }

  get byteLength(): number {
    return this.size * itemSize(this.dtype);
  }

  /** Whether it needs no evaluation. */
  get isStored(): boolean {
    return this.storage !== undefined || this.size === 0;
  }

  /** Takes note of what has been stored since it was made. Its inputs have done so. */
  recount(): void {
    let steps = 1;
    for (const input of this.inputs)
      if (!input.storage && input.inputs.length > 0) steps += input.stepsBehind;
    this.stepsBehind = Math.min(this.stepsBehind, steps);
  }

  retain(): this {
    this.owners++;
    return this;
  }

  /** When nothing holds or consumes it any more, its memory goes, and so does its hold on its inputs. */
  release(): void {
    if (--this.owners === 0) Node.#sweep([this]);
  }

  /** Gives it another definition of the same elements. */
  redefine(step: Step, inputs: readonly Node[]): void {
    const old = this.inputs;
    for (const input of inputs) input.consumers++;
    this.step = step;
    this.kind = step.kind;
    this.inputs = inputs;
    for (const input of old) input.consumers--;
    Node.#sweep(old.slice());
  }

  dropStorage(): void {
    this.storage?.release();
    this.storage = undefined;
  }

  /** A chain can be of any length, so this does not recurse. */
  static #sweep(nodes: Node[]): void {
    for (let node = nodes.pop(); node; node = nodes.pop()) {
      if (node.owners > 0 || node.consumers > 0) continue;
      node.dropStorage();
      for (const input of node.inputs) {
        input.consumers--;
        nodes.push(input);
      }
      node.inputs = NO_INPUTS;
    }
  }
}
