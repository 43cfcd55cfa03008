import type { DeviceMemory } from '../../base/backend.js';
import { formatBytes } from '../../base/check.js';
import { finishAll, ignore } from '../../base/cleanup.js';
import { OffloadError } from '../../base/errors.js';
import { sizeClass, smallestBlock } from '../../base/size-class.js';
import type { SpanOwner } from '../../base/span.js';
import {
  type Block,
  BlockCache,
  type Fence,
  type FenceTest,
  type Maker,
  type OwnMemory,
} from './block-cache.js';
import { Collector } from './collector.js';

/** With this many busy blocks of one size, `allocate` queues behind one rather than grow further. */
const MOST_BUSY_BLOCKS = 16;

/** How much larger than needed a block may be. */
export type Fit = 'exact' | 'size class' | 'any';

const always = () => true;

function leastTotal(sizes: readonly number[]): number {
  return sizes.reduce((sum, bytes) => sum + smallestBlock(bytes), 0);
}

/** Caches device memory by size class. A released block keeps the fence of the work that last used it. */
export class MemoryPool<F extends Fence> {
  inUse = 0;
  peak = 0;
  /** How many blocks are in use. */
  lent = 0;
  onRelease: (block: Block<F>) => void = ignore;
  /** For a released block with its own memory. `free` is to be called once its fence is passed. */
  onRetire: (free: () => Promise<void>, fence: F | undefined) => void = ignore;
  onFreed: ((owner: SpanOwner) => void) | undefined;
  onUsage: ((inUse: number) => void) | undefined;
  readonly capacity: number;
  readonly collector: Collector;
  readonly #device: DeviceMemory;
  readonly #refreshFences: () => void;
  readonly #limit: number;
  readonly #blocks = new Set<Block<F>>();
  /** Lent blocks that have given up their memory, and only count for what was made in its place. */
  readonly #replaced = new Set<Block<F>>();
  /** Released blocks with their own memory, which has yet to be freed. */
  readonly #retired = new Set<Block<F>>();
  /**
   * Lent blocks that nothing more is enqueued on, so that they can be released early, behind their fences. There is at
   * most one entry for each staging buffer. A set that fills and empties for each call would make lasting garbage.
   */
  readonly #leases: (readonly Block<F>[])[] = [];
  readonly #cache = new BlockCache<F>();
  #growing = 0;

  constructor(device: DeviceMemory, refreshFences: () => void, limit: number, totalMemory: number) {
    this.#device = device;
    this.#refreshFences = refreshFences;
    this.#limit = limit;
    this.capacity = Math.min(limit, totalMemory);
    this.collector = new Collector(this, this.capacity);
  }

  get cached(): number {
    return this.#cache.bytes;
  }

  couldEverHold(sizes: readonly number[]): boolean {
    return leastTotal(sizes) <= this.capacity;
  }

  /** Whether the sizes fit beside the blocks that are lent. */
  hasRoomFor(sizes: readonly number[]): boolean {
    return this.inUse + leastTotal(sizes) <= this.capacity;
  }

  hasCached(bytes: number, isUsable: FenceTest<F>): boolean {
    const block = this.#take(sizeClass(bytes), isUsable);
    if (block) this.#cache.add(block);
    return block !== undefined;
  }

  /** False too if the driver cannot say. The request that follows will meet that failure itself. */
  canGrowBy(bytes: number): boolean {
    try {
      return this.#fits(bytes) && bytes <= this.#device.memoryInfo().free;
    } catch {
      return false;
    }
  }

  /**
   * Never waits for work. It may return a block that `isUsable` refuses, so the caller must order its
   * work after the block's fence.
   */
  allocate(bytes: number, isUsable: FenceTest<F>): Block<F> {
    const size = sizeClass(bytes);
    const block =
      this.#take(size, isUsable) ??
      (this.#cache.count(size) >= MOST_BUSY_BLOCKS ? this.#cache.take(size, always) : undefined);
    return this.#lend(block ?? this.#grow(bytes, size));
  }

  /** Like `allocate`, for a block of exactly that size with its own memory. */
  allocateOwn(size: number, maker: Maker): Block<F> {
    this.#recallLeases();
    if (!this.hasRoomFor([size])) throw this.#refuse(size);
    const create = () => (this.#fits(size) ? this.#adoptOwn(maker.make(size), size) : undefined);
    const block = create() ?? this.#evictFor(create);
    if (!block) throw this.#refuse(size);
    return this.#lend(block);
  }

  /** A cached block for each size, or none at all. */
  takeCached(sizes: readonly number[], isUsable: FenceTest<F>): Block<F>[] | undefined {
    const blocks: Block<F>[] = [];
    for (const bytes of sizes) {
      const block = this.#take(sizeClass(bytes), isUsable);
      if (!block) {
        for (const taken of blocks) this.#cache.add(taken);
        return undefined;
      }
      blocks.push(block);
    }
    for (const block of blocks) this.#lend(block);
    return blocks;
  }

  /** Makes new cached blocks, of up to `most` bytes in all, so that `takeCached` can serve. */
  stock(sizes: readonly number[], isUsable: FenceTest<F>, most: number): void {
    const blocks: Block<F>[] = [];
    let room = most;
    try {
      for (const bytes of sizes) {
        const size = sizeClass(bytes);
        let block = this.#take(size, isUsable);
        if (!block && size <= room && this.#fits(blocks.reduce((sum, each) => sum + each.size, size))) {
          room -= size;
          block = this.#adopt(this.#device.allocate(size), size);
        }
        if (!block) break;
        blocks.push(block);
      }
    } catch {
      // The request that follows meets that failure itself.
    }
    for (const block of blocks) this.#cache.add(block);
  }

  /** Like `takeCached`, but it also frees and grows in the background. One call at a time. */
  async gather(
    sizes: readonly number[],
    isUsable: FenceTest<F>,
    fit: Fit,
    maker?: Maker,
  ): Promise<Block<F>[] | undefined> {
    if (!this.hasRoomFor(sizes)) return undefined;
    // When the request barely fits, one roomy block could leave no space for the next.
    const slack = fit === 'exact' ? 0 : (this.capacity - this.inUse - leastTotal(sizes)) / sizes.length;
    const blocks: Block<F>[] = [];
    try {
      for (const bytes of sizes) {
        const most = Math.min(smallestBlock(bytes) + slack, fit === 'any' ? Infinity : sizeClass(bytes));
        const block = await (maker ? this.#obtainOwn(bytes, maker) : this.#obtain(bytes, most, isUsable));
        if (!block) return undefined;
        blocks.push(this.#lend(block));
      }
      return blocks.splice(0);
    } finally {
      this.giveBack(blocks);
    }
  }

  release(block: Block<F>, fence: F | undefined): void {
    if (!this.#blocks.has(block)) return;
    block.fence = fence;
    this.inUse -= block.size;
    this.lent--;
    this.onUsage?.(this.inUse);
    if (this.#replaced.delete(block)) this.#blocks.delete(block);
    else if (block.own) this.#retire(block, block.own);
    else this.#cache.add(block);
    this.collector.noteRelease();
    this.onRelease(block);
  }

  /**
   * Makes something that has device memory of its own, in place of a lent block. The block counts for it until it is
   * released. `whenIdle` waits for the block's fence and for pending frees, and `create` gives undefined when the device
   * is out of memory.
   */
  async replace<T>(
    block: Block<F>,
    whenIdle: () => Promise<void>,
    create: () => Promise<T | undefined>,
  ): Promise<T> {
    // A real free waits for running kernels, so the memory is cached if there is room for both.
    if (this.#fits(block.size)) {
      const spare = { ...block };
      this.#replaced.add(block);
      this.#blocks.add(spare);
      this.#cache.add(spare);
    } else {
      await whenIdle();
      this.#replaced.add(block);
      await this.#device.freeInBackground(block.memory);
    }
    const made =
      (await create()) ??
      (await whenIdle()
        .then(() => this.trim())
        .then(create));
    if (made === undefined) throw this.outOfMemory(block.size);
    return made;
  }

  /** Releases blocks that were not used. */
  giveBack(blocks: readonly Block<F>[]): void {
    for (const block of blocks) this.release(block, block.fence);
  }

  /** The blocks, which have their fences, stay lent until `endLease`, unless a call that cannot wait runs short. */
  beginLease(blocks: readonly Block<F>[]): void {
    if (blocks.length > 0) this.#leases.push(blocks);
  }

  /** Their work has ended. */
  endLease(blocks: readonly Block<F>[]): void {
    const index = this.#leases.indexOf(blocks);
    if (index < 0) return;
    this.#leases.splice(index, 1);
    for (const block of blocks) this.release(block, undefined);
  }

  /** Frees the cached blocks that no work is using. */
  async trim(): Promise<void> {
    this.#refreshFences();
    for (let block = this.#evict(); block; block = this.#evict()) await this.#freeInBackground(block);
  }

  /** Frees every block, lent or not. No work is pending. */
  close(): Promise<void> {
    const blocks = [...this.#blocks].filter((block) => !this.#replaced.has(block));
    this.#blocks.clear();
    this.#retired.clear();
    this.inUse = 0;
    return finishAll(blocks.map((block) => () => this.#freeInBackground(block)));
  }

  outOfMemory(bytes: number): OffloadError {
    const { free, total } = this.#device.memoryInfo();
    const limit = this.#limit === Infinity ? '' : `, memoryLimit is ${formatBytes(this.#limit)}`;
    return new OffloadError(
      'OUT_OF_MEMORY',
      `Cannot allocate ${formatBytes(bytes)} of device memory: ${formatBytes(this.inUse)} in use, ` +
        `${formatBytes(this.cached)} cached${limit}; the device has ${formatBytes(free)} free of ` +
        `${formatBytes(total)}. Dispose of buffers as soon as they are done with.`,
    );
  }

  #take(size: number, isUsable: FenceTest<F>): Block<F> | undefined {
    const block = this.#cache.take(size, isUsable);
    if (block || this.#cache.count(size) === 0) return block;
    this.#refreshFences();
    return this.#cache.take(size, isUsable);
  }

  #grow(bytes: number, size: number): Block<F> {
    const create = (wanted: number) =>
      this.#fits(wanted) ? this.#adopt(this.#device.allocate(wanted), wanted) : undefined;
    let block = this.hasRoomFor([bytes]) ? create(size) : undefined;
    if (block) return block;
    this.#recallLeases();
    if (!this.hasRoomFor([bytes])) throw this.#refuse(bytes);

    // A real free waits for running kernels, so even a busy block is the better choice.
    block = this.#cache.takeBetween(bytes, 2 * size, always);
    block ??= this.#evictFor(() => create(size));
    block ??= create(smallestBlock(bytes)) ?? this.#cache.takeBetween(bytes, Infinity, always);
    if (!block) throw this.#refuse(bytes);
    return block;
  }

  #recallLeases(): void {
    for (const blocks of this.#leases.splice(0)) this.giveBack(blocks);
  }

  /** Frees idle blocks until `create` succeeds. */
  #evictFor(create: () => Block<F> | undefined): Block<F> | undefined {
    this.#refreshFences();
    for (let evicted = this.#evict(); evicted; evicted = this.#evict()) {
      if (evicted.own) evicted.own.free();
      else this.#device.free(evicted.memory);
      const block = create();
      if (block) return block;
    }
    return undefined;
  }

  /** A collection cannot help this call, since finalizers need a turn of the loop, but it can help the next. */
  #refuse(bytes: number): OffloadError {
    if (this.couldEverHold([bytes])) void this.collector.collectUnlessResting();
    return this.outOfMemory(bytes);
  }

  async #obtain(bytes: number, most: number, isUsable: FenceTest<F>): Promise<Block<F> | undefined> {
    const size = sizeClass(bytes) <= most ? sizeClass(bytes) : smallestBlock(bytes);
    for (;;) {
      const block = this.#take(size, isUsable) ?? (await this.#growInBackground(size));
      if (block) return block;
      this.#refreshFences();
      const roomier = this.#cache.takeBetween(bytes, Math.min(most, 2 * size), isUsable);
      const evicted = roomier ? undefined : this.#evict();
      if (evicted === undefined) return roomier;
      await this.#freeInBackground(evicted);
    }
  }

  async #obtainOwn(size: number, maker: Maker): Promise<Block<F> | undefined> {
    for (;;) {
      const block = await this.#growInBackground(size, maker);
      if (block) return block;
      this.#refreshFences();
      const evicted = this.#evict();
      if (!evicted) return undefined;
      await this.#freeInBackground(evicted);
    }
  }

  async #growInBackground(size: number, maker?: Maker): Promise<Block<F> | undefined> {
    if (!this.#fits(size)) return undefined;
    this.#growing = size;
    try {
      if (maker) return this.#adoptOwn(await maker.makeInBackground(size), size);
      return this.#adopt(await this.#device.allocateInBackground(size), size);
    } finally {
      this.#growing = 0;
    }
  }

  #fits(size: number): boolean {
    return this.inUse + this.cached + this.#growing + size <= this.#limit;
  }

  #adopt(memory: number | undefined, size: number, own?: OwnMemory): Block<F> | undefined {
    if (memory === undefined) return undefined;
    const block = { memory, size, own, fence: undefined };
    this.#blocks.add(block);
    return block;
  }

  #adoptOwn(own: OwnMemory | undefined, size: number): Block<F> | undefined {
    return this.#adopt(own?.memory, size, own);
  }

  #retire(block: Block<F>, own: OwnMemory): void {
    own.withdraw();
    this.#retired.add(block);
    this.onRetire(async () => {
      if (this.#retired.delete(block) && this.#blocks.delete(block)) await own.freeInBackground();
    }, block.fence);
  }

  /** Forgets one idle block, which the caller frees. */
  #evict(): Block<F> | undefined {
    const block = [...this.#retired].find(({ fence }) => fence?.isPassed() ?? true) ?? this.#cache.takeIdle();
    if (!block) return undefined;
    this.#retired.delete(block);
    this.#blocks.delete(block);
    return block;
  }

  #freeInBackground({ own, memory }: Block<F>): Promise<void> {
    return own ? own.freeInBackground() : this.#device.freeInBackground(memory);
  }

  #lend(block: Block<F>): Block<F> {
    this.inUse += block.size;
    this.lent++;
    this.onUsage?.(this.inUse);
    if (this.inUse > this.peak) this.peak = this.inUse;
    if (this.inUse > this.collector.bar) void this.collector.collect();
    return block;
  }
}
