import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import type { DeviceMemory } from '../base/backend.js';
import { formatBytes } from '../base/check.js';
import { finishAll } from '../base/cleanup.js';
import { OffloadError } from '../base/errors.js';
import { Fifo } from '../base/fifo.js';
import { type Block, BlockCache, type Fence, type FenceTest, isPassed } from './block-cache.js';
import { sizeClass, smallestBlock } from './size-class.js';

/** The device's work, as far as the pool needs to know it. */
export interface Activity {
  /** Brings fences up to date. */
  refresh(): void;
  /** True if nothing can happen until more memory is granted or more work is issued. */
  isQuiet(): boolean;
}

/** A request for several blocks, all or none. */
export interface Reservation<F extends Fence> {
  readonly sizes: readonly number[];
  readonly isUsable: FenceTest<F>;
  isCancelled(): boolean;
  grant(blocks: Block<F>[]): void;
  refuse(error: unknown): void;
}

/** Work that nobody awaits ends unannounced, so a waiting request also looks for itself this often. */
const RECHECK_MS = 4;
/** A request gives up when the device stays busy this long without releasing anything. */
const PATIENCE_MS = 10_000;
const GRANTS_PER_TURN = 64;

const always = () => true;

/** Caches device memory by size class. A released block keeps the fence of the work that last used it. */
export class MemoryPool<F extends Fence> {
  inUse = 0;
  peak = 0;
  readonly #device: DeviceMemory;
  readonly #activity: Activity;
  readonly #limit: number;
  readonly #capacity: number;
  readonly #blocks = new Set<Block<F>>();
  readonly #cache = new BlockCache<F>();
  readonly #waiting = new Fifo<Reservation<F>>();
  #growing = 0;
  #releases = 0;
  #serving: Promise<void> | undefined;
  #wake: (() => void) | undefined;

  constructor(device: DeviceMemory, activity: Activity, limit: number, totalMemory: number) {
    this.#device = device;
    this.#activity = activity;
    this.#limit = limit;
    this.#capacity = Math.min(limit, totalMemory);
  }

  get cached(): number {
    return this.#cache.bytes;
  }

  /**
   * Never waits for work. Short of memory, it returns a block that `isUsable` refuses, so the caller
   * must order its work after the block's fence.
   */
  allocate(bytes: number, isUsable: FenceTest<F>): Block<F> {
    const size = sizeClass(bytes);
    return this.#lend(this.#takeCached(size, isUsable) ?? this.#grow(bytes, size));
  }

  /** A block that no work is using, if one is cached and nobody is waiting. */
  tryTakeIdle(bytes: number): Block<F> | undefined {
    const block = this.#serving ? undefined : this.#takeCached(sizeClass(bytes), isPassed);
    return block && this.#lend(block);
  }

  /** Cached blocks for all the sizes, unless that would overtake a waiting reservation. */
  tryReserve(sizes: readonly number[], isUsable: FenceTest<F>): Block<F>[] | undefined {
    if (this.#serving && sizes.length > 0) return undefined;
    const blocks: Block<F>[] = [];
    for (const bytes of sizes) {
      const block = this.#takeCached(sizeClass(bytes), isUsable);
      if (!block) {
        for (const taken of blocks) this.#cache.add(taken);
        return undefined;
      }
      blocks.push(block);
    }
    for (const block of blocks) this.#lend(block);
    return blocks;
  }

  /**
   * Grows in the background, and waits for memory that work in flight will free. Requests are served
   * in order, so work that holds memory never depends on work that is waiting for some.
   */
  reserve(reservation: Reservation<F>): void {
    this.#waiting.push(reservation);
    this.#serving ??= this.#serve();
  }

  release(block: Block<F>, fence: F | undefined): void {
    if (!this.#blocks.has(block)) return;
    block.fence = fence;
    this.inUse -= block.size;
    this.#cache.add(block);
    this.#releases++;
    this.wake();
  }

  /** Makes a waiting request look again. */
  wake(): void {
    this.#wake?.();
  }

  /** Frees the cached blocks that no work is using. */
  async trim(): Promise<void> {
    this.#activity.refresh();
    for (let memory = this.#evict(); memory !== undefined; memory = this.#evict()) {
      await this.#device.freeInBackground(memory);
    }
  }

  /** Frees every block, lent or not. No work is pending. */
  async close(): Promise<void> {
    await this.#serving;
    const blocks = [...this.#blocks];
    this.#blocks.clear();
    await finishAll(blocks.map((block) => () => this.#device.freeInBackground(block.memory)));
  }

  #takeCached(size: number, isUsable: FenceTest<F>): Block<F> | undefined {
    const block = this.#cache.take(size, isUsable);
    if (block || !this.#cache.has(size)) return block;
    this.#activity.refresh();
    return this.#cache.take(size, isUsable);
  }

  #grow(bytes: number, size: number): Block<F> {
    if (smallestBlock(bytes) > this.#capacity) throw this.#outOfMemory(bytes);
    const create = (wanted: number) =>
      this.#fits(wanted) ? this.#adopt(this.#device.allocate(wanted), wanted) : undefined;

    // A real free waits for running kernels, so even a busy block is the better choice.
    let block = create(size) ?? this.#cache.takeBetween(bytes, 2 * size, always);
    if (!block) this.#activity.refresh();
    while (!block) {
      const evicted = this.#evict();
      if (evicted === undefined) break;
      this.#device.free(evicted);
      block = create(size);
    }
    block ??= create(smallestBlock(bytes)) ?? this.#cache.takeBetween(bytes, Infinity, always);
    if (!block) throw this.#outOfMemory(bytes);
    return block;
  }

  async #serve(): Promise<void> {
    // The caller finishes issuing its work before anything is granted.
    await undefined;
    for (let served = 1, next = this.#waiting.shift(); next; served++, next = this.#waiting.shift()) {
      const blocks: Block<F>[] = [];
      try {
        await this.#gather(next, blocks);
        if (!next.isCancelled()) next.grant(blocks.splice(0));
      } catch (error) {
        next.refuse(error);
      }
      for (const block of blocks) this.release(block, block.fence);
      if (served % GRANTS_PER_TURN === 0) await new Promise((resolve) => setImmediate(resolve));
    }
    this.#serving = undefined;
  }

  async #gather(reservation: Reservation<F>, blocks: Block<F>[]): Promise<void> {
    const total = (round: (bytes: number) => number) =>
      reservation.sizes.reduce((sum, bytes) => sum + round(bytes), 0);
    if (total(smallestBlock) > this.#capacity) throw this.#outOfMemory(total(Number));
    // When the request barely fits, one roomy block could leave no space for the next.
    const slack = Math.max(0, this.#capacity - this.inUse - total(smallestBlock)) / reservation.sizes.length;
    for (const bytes of reservation.sizes) {
      const block = await this.#obtain(bytes, smallestBlock(bytes) + slack, reservation);
      if (!block) return;
      blocks.push(this.#lend(block));
    }
  }

  /** Undefined if the reservation is cancelled first. */
  async #obtain(bytes: number, most: number, reservation: Reservation<F>): Promise<Block<F> | undefined> {
    const exact = smallestBlock(bytes);
    const size = sizeClass(bytes) <= most ? sizeClass(bytes) : exact;
    const { isUsable } = reservation;
    let releases = this.#releases;
    let lastRelease = performance.now();
    let wasQuiet = false;

    while (!reservation.isCancelled()) {
      const block = this.#takeCached(size, isUsable) ?? (await this.#growInBackground(size));
      if (block) return block;
      this.#activity.refresh();
      const roomier = this.#cache.takeBetween(bytes, Math.min(most, 2 * size), isUsable);
      if (roomier) return roomier;
      const evicted = this.#evict();
      if (evicted !== undefined) {
        await this.#device.freeInBackground(evicted);
        continue;
      }

      if (releases !== this.#releases) {
        releases = this.#releases;
        lastRelease = performance.now();
        wasQuiet = false;
      }
      // Quiet twice in a row: callers have had a turn to dispose of what their finished work used.
      const isQuiet = this.#activity.isQuiet();
      const isStuck = this.cached === 0 && performance.now() - lastRelease > PATIENCE_MS;
      if ((isQuiet && wasQuiet) || isStuck) {
        const last = exact < size ? await this.#growInBackground(exact) : undefined;
        if (!last) throw this.#outOfMemory(bytes);
        return last;
      }
      wasQuiet = isQuiet;
      await this.#pause();
    }
    return undefined;
  }

  async #pause(): Promise<void> {
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, RECHECK_MS);
      this.#wake = () => {
        this.#wake = undefined;
        clearTimeout(timer);
        setImmediate(resolve);
      };
    });
    this.#wake = undefined;
  }

  async #growInBackground(size: number): Promise<Block<F> | undefined> {
    if (!this.#fits(size)) return undefined;
    this.#growing = size;
    try {
      return this.#adopt(await this.#device.allocateInBackground(size), size);
    } finally {
      this.#growing = 0;
    }
  }

  #fits(size: number): boolean {
    return this.inUse + this.cached + this.#growing + size <= this.#limit;
  }

  #adopt(memory: number | undefined, size: number): Block<F> | undefined {
    if (memory === undefined) return undefined;
    const block = { memory, size, fence: undefined };
    this.#blocks.add(block);
    return block;
  }

  /** Forgets one idle block, which the caller frees. */
  #evict(): number | undefined {
    const block = this.#cache.takeIdle();
    if (block) this.#blocks.delete(block);
    return block?.memory;
  }

  #lend(block: Block<F>): Block<F> {
    this.inUse += block.size;
    if (this.inUse > this.peak) this.peak = this.inUse;
    return block;
  }

  #outOfMemory(bytes: number): OffloadError {
    const { free, total } = this.#device.memoryInfo();
    const limit = this.#limit === Infinity ? '' : `, memoryLimit is ${formatBytes(this.#limit)}`;
    return new OffloadError(
      'OUT_OF_MEMORY',
      `Cannot allocate ${formatBytes(bytes)} of device memory: ${formatBytes(this.inUse)} in use, ` +
        `${formatBytes(this.cached)} cached${limit}; the device has ${formatBytes(free)} free of ` +
        `${formatBytes(total)}. Dispose of buffers as soon as they are done with.`,
    );
  }
}
