import { Lane } from './lane.js';
import type { Scheduler } from './scheduler.js';

/** Past this many, concurrent calls share lanes, and with them their device memory. */
const MOST_SHARED_LANES = 32;

/** The lanes for calls that name no stream. */
export class BorrowedLanes {
  readonly #scheduler: Scheduler;
  readonly #shared: Lane[] = [];

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  /** An idle lane if possible, else the least busy. */
  shared(): Lane {
    let best: Lane | undefined;
    for (const lane of this.#shared) {
      if (lane.isIdle) return lane;
      if (!best || lane.jobs.size < best.jobs.size) best = lane;
    }
    if (best && this.#shared.length >= MOST_SHARED_LANES) return best;
    const lane = new Lane(this.#scheduler);
    this.#shared.push(lane);
    return lane;
  }

  /** A lane with nothing ahead of the call, which must issue its work before it returns. */
  clear(): Lane {
    const shared = this.shared();
    if (shared.isIdle) return shared;
    const lane = new Lane(this.#scheduler);
    queueMicrotask(() => lane.release());
    return lane;
  }
}
