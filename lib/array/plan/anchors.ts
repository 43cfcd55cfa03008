// Chooses the anchors: the items that are computed once, and kept for whatever reads them. Every other item is
// computed again in each place that needs it. Fusion may yet keep an anchor in registers.

import { itemSize } from '../elements/dtypes.js';
import { isOversized } from '../graph/shape.js';
import { isCostlyStep } from '../graph/step.js';
import type { Item, Items, Slab } from './items.js';

/** What one kernel may take in. Past this it is slow to compile, and gains little. */
export interface Limits {
  readonly steps: number;
  readonly loads: number;
}

/** A smaller array is copied in the time that one more launch takes. */
const SMALLEST_PATCHED_BYTES = 256 * 1024;
const LARGEST_PATCH_SHARE = 1 / 8;
/** Computing fewer elements than this again costs less than a launch. */
const FEWEST_REPEATS = 2 ** 20;
/** With this many uses of each element, storing it costs next to nothing. */
const MANY_USES = 16;
/** Storing a value and loading it again costs about as much as these do. */
const CHEAP = { operations: 2, loads: 2 };
/** Users of the same elements mostly share a kernel, where nothing is computed twice anyway. */
const CHEAP_TO_SHARE = 24;
/** An oversized item is stored only past this many times the limits. */
const OVERSIZED_ALLOWANCE = 3;

type Update = Pick<Item, 'step' | 'size' | 'dtype'> & {
  readonly inputs: readonly { readonly size: number }[];
};

/** Whether it is a change to a small part of a large array. */
export function isSmallUpdate({ step, size, dtype, inputs }: Update): boolean {
  if (step.kind !== 'place' && step.kind !== 'scatter') return false;
  const changed = inputs[1]?.size ?? 0;
  return (
    size * itemSize(dtype) >= SMALLEST_PATCHED_BYTES && changed > 0 && changed <= LARGEST_PATCH_SHARE * size
  );
}

/** As an anchor, it is written over a copy of its base. */
export const isPatch = (item: Item): boolean => item.step.kind === 'scatter' || isSmallUpdate(item);

const isIndexing = ({ step }: Item) =>
  step.kind === 'view' || step.kind === 'reshape' || step.kind === 'section';

/** One step of the code for an element. A load has what it reads. */
interface Work {
  readonly isOperation: boolean;
  readonly source?: Item;
  readonly isCostly?: boolean;
}

interface Usage {
  count: number;
  /** Whether some use takes its elements in another order. */
  isMoved: boolean;
  /** The most elements that one use asks for. */
  demand: number;
}

/** Whether a step takes this input's elements in another order than its own. */
function moves(item: Item, index: number): boolean {
  const { kind } = item.step;
  if (kind === 'view' || (kind === 'gather' && index === 0) || (kind === 'place' && index === 1)) return true;
  return kind !== 'reduce' && kind !== 'scatter' && item.inputs[index]?.size !== item.size;
}

function usagesOf({ all, outputs }: Items): Map<Item, Usage> {
  const usages = new Map(all.map((item) => [item, { count: 0, isMoved: false, demand: 0 }]));
  for (const item of outputs) usages.set(item, { count: 1, isMoved: false, demand: item.size });
  for (const item of all.toReversed()) {
    const own = isIndexing(item) ? usages.get(item) : undefined;
    for (const [index, input] of item.inputs.entries()) {
      const usage = usages.get(input) as Usage;
      usage.count += own?.count ?? 1;
      usage.isMoved ||= moves(item, index) || own?.isMoved === true;
      usage.demand = Math.max(usage.demand, own?.demand ?? (isPatch(item) ? input.size : item.size));
    }
  }
  return usages;
}

function count(works: Iterable<Work>, test: (work: Work) => unknown): number {
  let total = 0;
  for (const work of works) if (test(work)) total++;
  return total;
}

function isWorthKeeping(item: Item, works: ReadonlySet<Work>, usage: Usage): boolean {
  const operations = count(works, (work) => work.isOperation);
  const loads = count(works, (work) => work.source);
  const isCostly = count(works, (work) => work.isCostly) > 0;
  if ((loads === 0 && !isCostly) || isIndexing(item)) return false;
  const isCheap = !isCostly && operations <= CHEAP.operations && loads <= CHEAP.loads;
  if (usage.demand >= Math.max((isCheap ? MANY_USES : 2) * item.size, FEWEST_REPEATS)) return true;
  if (usage.count < 2) return false;
  if (usage.isMoved) return !isCheap;
  return (
    operations > CHEAP_TO_SHARE ||
    count(works, ({ source }) => source && source.size >= item.size) > CHEAP.loads
  );
}

export class Anchors {
  readonly #anchors: Set<Item>;
  /** For an item that is in memory, its load. */
  readonly #works = new Map<Item, ReadonlySet<Work>>();
  readonly #largest: number;

  constructor(items: Items, limits: Limits) {
    const stored = [...items.all.filter(({ step }) => step.kind === 'stored'), ...items.outputs];
    this.#largest = stored.reduce((largest, { size }) => Math.max(largest, size), 0);
    this.#anchors = new Set(items.outputs);
    const usages = usagesOf(items);
    for (const item of items.all) {
      const { kind } = item.step;
      if (kind === 'stored') {
        this.#noteLoad(item);
        continue;
      }
      if (kind === 'routine') this.#storeInputsOf(item);
      const works = this.#fit(item, limits);
      this.#works.set(item, works);
      if (kind === 'reduce' || kind === 'scatter' || kind === 'routine' || this.has(item)) this.#add(item);
      else if (!this.#isOversized(item) && isWorthKeeping(item, works, usages.get(item) as Usage))
        this.#add(item);
    }
    for (const item of items.all) if (this.has(item) && isSmallUpdate(item)) this.#separateFromBase(item);
  }

  has(item: Item): boolean {
    return this.#anchors.has(item);
  }

  isInMemory(item: Item): boolean {
    return item.step.kind === 'stored' || this.#anchors.has(item);
  }

  /** The anchors and stored items that an anchor reads. */
  sourcesOf(anchor: Item): Item[] {
    const reached = new Set(anchor.inputs);
    for (const item of reached)
      if (!this.isInMemory(item)) for (const input of item.inputs) reached.add(input);
    return [...reached].filter((item) => this.isInMemory(item));
  }

  /** Where its elements lie in order, or would if it were an anchor. */
  slabOf(given: Item): Slab {
    let item = given;
    while (!this.isInMemory(item) && item.step.kind === 'reshape') item = item.inputs[0] as Item;
    if (this.isInMemory(item) || item.step.kind !== 'section') return { item };
    return { item: item.inputs[0] as Item, section: item.step.section };
  }

  #storeInputsOf({ step, inputs }: Item): void {
    for (const [index, input] of inputs.entries()) {
      const { item } = this.slabOf(input);
      if (step.kind === 'routine' && !step.routine.fused.includes(index) && !this.isInMemory(item))
        this.#add(item);
    }
  }

  /** A patch needs its base in memory. */
  #add(anchor: Item): void {
    for (let item: Item | undefined = anchor; item; ) {
      this.#anchors.add(item);
      this.#noteLoad(item);
      const base: Item | undefined = isPatch(item) ? item.inputs[0] : undefined;
      item = base && !this.isInMemory(base) ? base : undefined;
    }
  }

  /** A patch that reads its base cannot take over that one's block. Storing what it reads costs less than the copy. */
  #separateFromBase({ inputs: [base, ...operands] }: Item): void {
    if (base?.step.kind === 'stored') return;
    for (const operand of operands)
      if (!this.isInMemory(operand) && this.sourcesOf(operand).includes(base as Item)) this.#add(operand);
  }

  #noteLoad(source: Item): void {
    this.#works.set(source, new Set([{ isOperation: false, source }]));
  }

  #isOversized(item: Item): boolean {
    return isOversized(item.size, this.#largest);
  }

  #cost(item: Item): number {
    return this.#works.get(item)?.size as number;
  }

  #gather(item: Item): ReadonlySet<Work> {
    const works = new Set<Work>([
      { isOperation: item.inputs.length > 0 && !isIndexing(item), isCostly: isCostlyStep(item.step) },
    ]);
    for (const [index, input] of item.inputs.entries()) {
      // At other coordinates it is other code, unless there is only one element.
      const isAnew = moves(item, index) && input.size > 1;
      for (const work of this.#works.get(input) ?? []) works.add(isAnew ? { ...work } : work);
    }
    return works;
  }

  /** The item's work, after making anchors of its costliest inputs until that is within the limits. */
  #fit(item: Item, limits: Limits): ReadonlySet<Work> {
    for (;;) {
      const works = this.#gather(item);
      const excess = Math.max(works.size / limits.steps, count(works, (work) => work.source) / limits.loads);
      if (excess <= 1) return works;
      const [path] = item.inputs
        .map((input) => this.#throughBroadcasts(input))
        .filter(
          ([input]) => this.#cost(input) > 2 && (excess > OVERSIZED_ALLOWANCE || !this.#isOversized(input)),
        )
        .sort(([a], [b]) => this.#cost(b) - this.#cost(a));
      if (!path) return works;
      const [costliest, ...views] = path;
      this.#add(costliest);
      for (const view of views) this.#works.set(view, this.#gather(view));
    }
  }

  /** What to store in place of an item, and then the views that enlarge that to the item. */
  #throughBroadcasts(item: Item): [Item, ...Item[]] {
    const input = item.inputs[0] as Item;
    const isBroadcast = item.step.kind === 'view' && !this.has(item) && input.size < item.size;
    return isBroadcast ? [...this.#throughBroadcasts(input), item] : [item];
  }
}
