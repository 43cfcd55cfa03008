import type { HostBlock } from '../../base/backend.js';
import { formatBytes } from '../../base/check.js';
import { finishAll } from '../../base/cleanup.js';
import { OffloadError } from '../../base/errors.js';

type Pin = (bytes: number) => Promise<HostBlock | undefined>;

const KiB = 1024;
const MiB = 1024 * KiB;

/** A copy up to this size is one slice, made in the caller's own turn. */
export const SMALL_COPY_BYTES = 64 * KiB;

const SMALLEST_SLICE = 256 * KiB;
export const LARGEST_SLICE = 4 * MiB;

/**
 * The processor copies one slice while the bus carries another. Each slice costs a fixed time in calls, and one slice's
 * time overlaps with nothing, so the best size grows with the square root of the whole. The copies of `calls` that are
 * under way together overlap one another too, and count as one.
 */
export function sliceBytesFor(bytes: number, calls: number): number {
  if (bytes <= 2 * SMALLEST_SLICE) return bytes;
  const best = 2 ** Math.round(Math.log2(bytes * Math.max(1, calls) * SMALLEST_SLICE) / 2);
  return Math.min(best, bytes, LARGEST_SLICE);
}

/** Hears that `take` is worth another try, or why it never will be. It returns whether it will try. */
type Wake = (error?: unknown) => boolean;

/** Pinned buffers of one size, which plain arrays pass through. Pinning is slow, so buffers are kept. */
export class StagingPool {
  readonly bufferSize: number;
  readonly #pin: Pin;
  readonly #buffersPerBlock: number;
  readonly #mostBuffers: number;
  readonly #blocks: HostBlock[] = [];
  #free: number[] = [];
  /** In order of their turns. */
  #waiters: { readonly turn: number; readonly wake: Wake }[] = [];
  #lastTurn = 0;
  #growth: Promise<void> | undefined;
  /** Pinning holds up the device's other work, so after a refusal it is not tried again until a buffer is back. */
  #wasRefused = false;

  constructor(pin: Pin, bufferSize: number, buffersPerBlock: number, mostBuffers: number) {
    this.#pin = pin;
    this.bufferSize = bufferSize;
    this.#buffersPerBlock = buffersPerBlock;
    this.#mostBuffers = mostBuffers;
  }

  get bytes(): number {
    return this.#buffers * this.bufferSize;
  }

  get isScarce(): boolean {
    return this.#buffers - this.#free.length >= this.#mostBuffers / 2;
  }

  /** Whether a buffer can go to work that may have to wait. What it waits for may need one too, so one is always left. */
  get hasSpare(): boolean {
    return this.#free.length > 1 && !this.isScarce;
  }

  get #buffers(): number {
    return this.#blocks.length * this.#buffersPerBlock;
  }

  /** A buffer's address. */
  take(): number | undefined {
    return this.#free.pop();
  }

  /** Returns the waiter's turn. One that was woken in vain gives it again, or it could lose to the same others each time. */
  whenFree(wake: Wake, turn = ++this.#lastTurn): number {
    const waiters = this.#waiters;
    const next = turn === this.#lastTurn ? -1 : waiters.findIndex((waiter) => waiter.turn > turn);
    waiters.splice(next < 0 ? waiters.length : next, 0, { turn, wake });
    if (this.#buffers < this.#mostBuffers && !this.#wasRefused) this.#growth ??= this.#grow();
    return turn;
  }

  release(buffer: number): void {
    this.#free.push(buffer);
    this.#wasRefused = false;
    // Most of many waiters would find nothing. One more than there are buffers goes, as some may want none by now.
    if (this.#free.length === this.#buffers) this.#notify();
    else
      for (let left = this.#free.length + 1; left > 0 && this.#waiters.length > 0; )
        if (this.#waiters.shift()?.wake()) left--;
  }

  /** Frees the pool if no buffer is lent, or if `evenIfLent` says that their contents no longer matter. */
  async trim(evenIfLent: boolean): Promise<void> {
    while (this.#growth) await this.#growth;
    if (!evenIfLent && this.#free.length < this.#buffers) return;
    this.#free = [];
    await finishAll(this.#blocks.splice(0).map((block) => () => block.free()));
  }

  async #grow(): Promise<void> {
    const bytes = this.#buffersPerBlock * this.bufferSize;
    let failure: unknown;
    try {
      const block = await this.#pin(bytes);
      if (!block) throw new OffloadError('OUT_OF_MEMORY', `Cannot pin ${formatBytes(bytes)} to stage copies`);
      this.#blocks.push(block);
      for (let buffer = 0; buffer < this.#buffersPerBlock; buffer++)
        this.#free.push(block.address + buffer * this.bufferSize);
    } catch (error) {
      failure = error;
    }
    this.#growth = undefined;
    // With some buffers lent, copies can still take turns.
    if (failure === undefined || this.#buffers === 0) this.#notify(failure);
    else this.#wasRefused = this.#free.length === 0;
  }

  #notify(error?: unknown): void {
    const waiters = this.#waiters;
    if (waiters.length === 0) return;
    this.#waiters = [];
    for (const { wake } of waiters) wake(error);
  }
}

/** At most 96 MiB of buffers, in three sizes so that small copies never queue behind large ones. */
export class Staging {
  readonly #small: StagingPool;
  readonly #medium: StagingPool;
  readonly #large: StagingPool;

  constructor(pin: Pin) {
    this.#small = new StagingPool(pin, SMALL_COPY_BYTES, 32, 256);
    this.#medium = new StagingPool(pin, MiB, 4, 32);
    // Pinning a block stalls the device for milliseconds, and more buffers than these keep the bus no busier.
    this.#large = new StagingPool(pin, LARGEST_SLICE, 4, 12);
  }

  get bytes(): number {
    return this.#small.bytes + this.#medium.bytes + this.#large.bytes;
  }

  poolFor(sliceBytes: number): StagingPool {
    if (sliceBytes <= this.#small.bufferSize) return this.#small;
    return sliceBytes <= this.#medium.bufferSize ? this.#medium : this.#large;
  }

  trim(evenIfLent = false): Promise<void> {
    return finishAll([this.#small, this.#medium, this.#large].map((pool) => () => pool.trim(evenIfLent)));
  }
}
