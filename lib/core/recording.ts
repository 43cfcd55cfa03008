import type { GraphStep } from '../base/backend.js';
import type { Region } from './allocation.js';

/** An operation that has been checked but not issued, and is not used again. */
export interface Recordable {
  readonly reads: readonly Region[];
  readonly writes: readonly Region[];
  /** Undefined if it has nothing to do. */
  toStep(): GraphStep | undefined;
}

/** The work given during a `capture`. It holds that work's memory and modules, even past their disposal. */
export class Recording {
  readonly steps: GraphStep[] = [];
  readonly reads = new Set<Region>();
  readonly writes = new Set<Region>();
  /** The first call that could not be recorded. Its promise may be ignored, so `capture` throws it too. */
  refusal: TypeError | undefined;

  add(operation: Recordable): void {
    const step = operation.toStep();
    if (!step) return;
    this.steps.push(step);
    for (const region of operation.reads) hold(this.reads, region);
    for (const region of operation.writes) hold(this.writes, region);
  }

  refuse(
    what = 'Only launch, fill, copyTo within the device, alloc and allocUnsafe can be called',
  ): TypeError {
    this.refusal ??= new TypeError(`${what} during capture()`);
    return this.refusal;
  }

  release(): void {
    for (const { allocation } of [...this.reads, ...this.writes]) allocation.letGo();
  }
}

function hold(regions: Set<Region>, region: Region): void {
  if (regions.has(region)) return;
  regions.add(region);
  region.allocation.hold();
}
