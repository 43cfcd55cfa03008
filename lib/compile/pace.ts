import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 1;
const WORK_BETWEEN_CLOCKS = 256;

/** Cuts long work into slices: `if (pace.isDue()) await pace.rest()`. */
export class Pace {
  #work = 0;
  #sliceEnd = performance.now() + SLICE_MS;

  /** `work` counts the steps since the last call, each of up to a few microseconds. */
  isDue(work = 1): boolean {
    this.#work += work;
    if (this.#work < WORK_BETWEEN_CLOCKS) return false;
    this.#work = 0;
    return performance.now() >= this.#sliceEnd;
  }

  async rest(): Promise<void> {
    await setImmediate();
    this.#sliceEnd = performance.now() + SLICE_MS;
  }
}
