/** The device's work, as far as waiting for memory needs to know it. */
export interface Activity {
  /** True if nothing can happen until more memory is granted or more work is enqueued. */
  isQuiet(): boolean;
  /** Whether the device itself has work, or waits for a compiler or another rank. */
  isRunning(): boolean;
  /** Grows whenever work is enqueued or submitted. */
  readonly progress: number;
}

/** With no memory released for this long, a wait goes on only for a kernel that was running already. */
const TIMEOUT_MS = 10_000;
/** More progress than this means a stream of short work, not one long kernel. */
const MOST_PROGRESS = 1000;

interface Look {
  readonly inUse: number;
  readonly progress: number;
  readonly time: number;
}

/** Measures how long one reservation has waited with nothing happening that could help it. */
export class AllocationTimeout {
  /**
   * How long the device has been quiet, with no work given and no memory taken or released. It is above 0 only
   * once callers have had a turn of the loop in which to go on, or to dispose.
   */
  quietMs = 0;
  /** Whether the device has been busy for too long without releasing any memory. */
  hasExpired = false;
  readonly #pool: { readonly inUse: number };
  readonly #activity: Activity;
  /** The first look at which the least memory was in use. */
  #lowest: Look | undefined;
  /** The first look of the present quiet spell. */
  #quiet: Look | undefined;

  constructor(pool: { readonly inUse: number }, activity: Activity) {
    this.#pool = pool;
    this.#activity = activity;
  }

  /** Another reservation has been served, so the device may have work again. */
  endQuiet(): void {
    this.#quiet = undefined;
  }

  /** Callers get a turn of the loop between two of these. */
  look(): void {
    const activity = this.#activity;
    const now = { inUse: this.#pool.inUse, progress: activity.progress, time: performance.now() };
    if (!this.#lowest || now.inUse < this.#lowest.inUse) this.#lowest = now;
    this.hasExpired =
      now.time - this.#lowest.time > TIMEOUT_MS &&
      (now.progress - this.#lowest.progress > MOST_PROGRESS || !activity.isRunning());

    const isUnchanged = now.progress === this.#quiet?.progress && now.inUse === this.#quiet.inUse;
    if (!activity.isQuiet()) this.#quiet = undefined;
    else if (!isUnchanged) this.#quiet = now;
    this.quietMs = this.#quiet ? now.time - this.#quiet.time : 0;
  }
}
