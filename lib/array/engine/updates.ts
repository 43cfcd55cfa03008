// A small update of a large array takes over the array's memory. The old value may still be wanted, so what is
// overwritten is saved, and the old value becomes the new one with that put back.

import { gather, place, scatter, slice } from '../graph/build.js';
import { NO_INPUTS, type Node, STORED } from '../graph/node.js';
import type { Storage } from '../graph/storage.js';
import { isSmallUpdate } from '../plan/anchors.js';

/** An old value that is still held is behind at most this many updates. */
const MOST_SAVES = 2048;

export class Updates {
  /** The stored node that they start from. */
  readonly base: Node;
  /** What must be stored while the old value is still there. They are held, since storing one can let go of another. */
  readonly needs: readonly Node[];
  readonly #updates: readonly Node[];
  readonly #saved: readonly Node[];

  private constructor(base: Node, updates: readonly Node[]) {
    this.base = base;
    this.#updates = updates;
    this.#saved = updates.map(({ step, inputs }) =>
      step.kind === 'place' ? slice(base, step.region) : gather(base, inputs.slice(2)),
    );
    this.needs = [...this.#saved, ...updates.flatMap(({ inputs }) => inputs.slice(1))];
    for (const need of this.needs) need.retain();
  }

  /** The updates that lead from stored memory to `node`, if they may take that. The caller ends them with `release`. */
  static leadingTo(node: Node, mustStay: readonly Node[]): Updates | undefined {
    const updates: Node[] = [];
    let base = node;
    for (; !base.storage && isSmallUpdate(base); base = base.inputs[0] as Node) updates.push(base);
    if (base === node || !base.storage?.isCertain || mustStay.includes(base)) return undefined;
    // Other threads and processes hold the old value.
    if (base.storage.region.allocation.own) return undefined;
    // Once the saved parts add up to the array, a copy lets go of them all.
    return base.storage.savedBytes + costOf(updates) > base.byteLength
      ? undefined
      : new Updates(base, updates);
  }

  /** The updates have been enqueued, and their result has the base's storage. */
  restoreBase(result: Node): void {
    const { base } = this;
    (base.storage as Storage).savedBytes += costOf(this.#updates);
    base.storage = undefined;
    // Every part was saved from the old value, so they can go back in any order.
    let restored = result;
    for (const [index, { step, inputs }] of this.#updates.entries()) {
      const saved = this.#saved[index] as Node;
      restored =
        step.kind === 'place'
          ? place(restored, step.region, saved)
          : scatter(restored, inputs.slice(2), saved);
    }
    // Each is held while they change places. Then the base is swept if nothing else wants it.
    base.retain();
    result.retain().redefine(STORED, NO_INPUTS);
    base.isRestored = true;
    base.redefine(restored.step, restored.inputs);
    for (const node of [restored.retain(), base, result]) node.release();
  }

  release(): void {
    for (const need of this.needs) need.release();
  }
}

function costOf(updates: readonly Node[]): number {
  return updates.reduce(
    (bytes, { inputs, byteLength }) => bytes + Math.max(inputs[1]?.byteLength ?? 0, byteLength / MOST_SAVES),
    0,
  );
}
