import type { GraphStep } from '../base/backend.js';
import type { Allocation, Region } from './allocation.js';

/** An operation that has been checked but not issued, and is not used again. */
export interface Recordable {
  readonly reads: readonly Region[];
  readonly writes: readonly Region[];
  /** Undefined if it has nothing to do. */
  toStep(): GraphStep | undefined;
}

/** A call's promise may be ignored, so `capture` throws this too, and that counts as handling it. */
export class Refusal extends TypeError {}

/** The work given during a `capture`. It holds that work's memory and modules, even past their disposal. */
export class Recording {
  readonly steps: GraphStep[] = [];
  readonly reads = new Set<Region>();
  readonly writes = new Set<Region>();
  /** Filled or copied to before any other use, so what they hold at a launch plays no part. */
  readonly overwritten: Region[] = [];
  /** For the first call that could not be recorded. */
  refusal: Refusal | undefined;
  readonly #used = new Set<Allocation>();

  add(operation: Recordable): void {
    const step = operation.toStep();
    if (!step) return;
    this.steps.push(step);
    for (const region of operation.reads) this.#hold(this.reads, region);
    for (const region of operation.writes) {
      if (step.kind !== 'launch' && !this.#used.has(region.allocation)) this.overwritten.push(region);
      this.#hold(this.writes, region);
    }
  }

  refuse(
    what = 'Only launch, fill, copyTo within the device, alloc and allocUnsafe can be called',
  ): TypeError {
    this.refusal ??= new Refusal(`${what} during capture()`);
    return this.refusal;
  }

  release(): void {
    for (const { allocation } of [...this.reads, ...this.writes]) allocation.letGo();
  }

  #hold(regions: Set<Region>, region: Region): void {
    if (regions.has(region)) return;
    regions.add(region);
    this.#used.add(region.allocation);
    region.allocation.hold();
  }
}
