import { forgetCollection, type Releasable, releaseNow, releaseWhenCollected } from '../../base/cleanup.js';
import type { Region } from '../../runtime/memory/allocation.js';
import type { Position } from '../../runtime/position.js';
import type { CommandQueue } from '../../runtime/queue/command-queue.js';

/** A kernel may declare that its pointer is to any vector type. */
export const STORAGE_ALIGNMENT = 256;

/** The device memory of one node. It alone is registered for collection, since that costs more than making a node. */
export class Storage {
  /** It is aligned as a block is, and may be a little longer than the node. */
  readonly region: Region;
  /** The queue that fills it, and the last command there of the call that does. */
  queue: CommandQueue | undefined = undefined;
  sequence = 0;
  /** How many bytes have been saved from it, for the older values that updates in place took it from. */
  savedBytes = 0;
  readonly #hold: Releasable;
  #depth = 1;
  /** Until this command has been decided, the work that fills it can still fail. */
  #decisive: Position | undefined;

  constructor(region: Region, hold: Releasable = region.allocation) {
    this.region = region;
    this.#hold = hold;
    releaseWhenCollected(this, hold);
  }

  /** For a buffer's memory, which earlier calls may have yet to write. */
  static takenOver(region: Region, hold: Releasable): Storage {
    const storage = new Storage(region, hold);
    storage.#decisive = region.allocation.history.lastWrite;
    return storage;
  }

  /** Whether the work that fills it is past the point where it could find no memory, fail to compile, or meet a fault. */
  get isCertain(): boolean {
    return this.region.allocation.poison === undefined && this.#isDecided;
  }

  get #isDecided(): boolean {
    return !this.#decisive || this.#decisive.queue.decided >= this.#decisive.sequence;
  }

  /** How many pieces of work in a row, up to its own, could still fail. */
  get undecidedDepth(): number {
    return this.#isDecided ? 0 : this.#depth;
  }

  /** Its work is the queue's latest. With a `depth` of 0, that waits for nothing which could fail. */
  filledBy(queue: CommandQueue, depth: number): this {
    this.queue = queue;
    this.sequence = queue.enqueued;
    this.#depth = depth;
    this.#decisive = depth === 0 ? undefined : { queue, sequence: this.sequence };
    return this;
  }

  /** Calls back once it is certain, or has failed. */
  whenDecided(listener: () => void): void {
    if (this.#isDecided) {
      listener();
      return;
    }
    const { queue, sequence } = this.#decisive as Position;
    queue.whenSubmitted(sequence, () =>
      queue.decided >= sequence ? listener() : queue.whenCompleted(sequence, listener),
    );
  }

  /** The caller owns the memory from now on. */
  handOver(): Region {
    forgetCollection(this.#hold);
    return this.region;
  }

  release(): void {
    releaseNow(this.#hold);
  }
}
