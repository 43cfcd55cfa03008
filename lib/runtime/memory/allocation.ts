import type { Span } from '../../base/backend.js';
import type { Releasable } from '../../base/cleanup.js';
import type { Tiling } from '../../base/texture.js';
import type { Failure } from '../failure.js';
import { AccessHistory } from '../hazards/access-history.js';
import type { Block, Maker, OwnMemory } from './block-cache.js';
import type { MemoryPool } from './memory-pool.js';

/** Bytes that failed work should have written. */
export interface Poison {
  failure: Failure;
  start: number;
  end: number;
  /** There is no memory to overwrite. */
  readonly isPermanent?: boolean;
  /** Only launches that never named the bytes have failed on them, as with a module's globals. */
  isImplicit?: boolean;
}

/** Memory that commands work on. Its handle stays valid after disposal, until their work has ended. */
export class Allocation implements Releasable {
  /** 0 while empty or not yet granted. */
  memory: number;
  history: AccessHistory;
  /** Whether a read is ordered as a write would be. A global is, against all of its module's launches. */
  readonly isExclusive: boolean;
  /** Its size as asked for, if it is a block of the pool. */
  byteLength: number | undefined;
  /** Whether it lasts for one call, so that what is written to it changes nothing that the caller can see. */
  isScratch = false;
  isDisposed = false;
  /** Set if other threads and processes can attach it. */
  own: OwnMemory | undefined;
  isReadOnly = false;
  /** Stands for its bytes. It is another allocation only if one open has the same shared memory twice. */
  original: Allocation = this;
  poison: Poison | undefined;
  /** Called just before the memory is freed. */
  beforeFree: ((history: AccessHistory) => void) | undefined;
  /** Its owner's, and one for each graph that uses it. */
  #holds = 1;

  constructor(memory = 0, history = new AccessHistory(), isExclusive = false) {
    this.memory = memory;
    this.history = history;
    this.isExclusive = isExclusive;
  }

  /** As for a `Span`. */
  get tiled(): Tiling | undefined {
    return undefined;
  }

  /** Whether anything but its owner can reach it: a graph, a mapping, other native code or another process. */
  get isShared(): boolean {
    return this.#holds > 1 || this.beforeFree !== undefined || this.own !== undefined;
  }

  /** It can be, even after disposal. */
  protected get isHeld(): boolean {
    return this.#holds > 0;
  }

  release(): void {
    if (this.isDisposed) return;
    this.isDisposed = true;
    this.letGo();
  }

  /** Keeps the memory past disposal, until the matching `letGo`. */
  hold(): void {
    this.#holds++;
  }

  letGo(): void {
    if (--this.#holds > 0) return;
    this.beforeFree?.(this.history);
    this.free();
  }

  /** Called once, when nothing can enqueue more work on it. */
  protected free(): void {}

  /** Fails all the work on it that has not been submitted. */
  abandon(failure: Failure): void {
    this.poison = { failure, start: -Infinity, end: Infinity, isPermanent: true };
  }
}

/** An allocation that can wait for a block of the pool. */
export interface Grantable extends Allocation {
  byteLength: number;
  /** Set if the block must have its own memory. It then waits alone. */
  readonly maker?: Maker | undefined;
  grant(block: Block<AccessHistory>): void;
}

/** Memory of the pool. Commands can be enqueued on it, and it can even be released, before it has a block. */
export class PooledAllocation extends Allocation {
  declare byteLength: number;
  maker: Maker | undefined;
  readonly #pool: MemoryPool<AccessHistory>;
  #block: Block<AccessHistory> | undefined;

  constructor(pool: MemoryPool<AccessHistory>, byteLength: number, block?: Block<AccessHistory>) {
    super(block?.memory, block?.fence);
    this.byteLength = byteLength;
    this.#pool = pool;
    this.#block = block;
  }

  /** If it is still unused, it takes over the block's fence, and so is ordered after the block's last user. */
  grant(block: Block<AccessHistory>): void {
    this.memory = block.memory;
    this.own = block.own;
    this.#block = block;
    if (block.fence && this.history.isUnused) this.history = block.fence;
    if (!this.isHeld) this.#pool.release(block, this.history);
  }

  protected override free(): void {
    if (!this.#block) return;
    this.#pool.onFreed?.(this);
    this.#pool.release(this.#block, this.history);
  }
}

export class Region implements Span {
  readonly allocation: Allocation;
  readonly offset: number;
  readonly byteLength: number;

  constructor(allocation: Allocation, offset: number, byteLength: number) {
    this.allocation = allocation;
    this.offset = offset;
    this.byteLength = byteLength;
  }

  get memory(): number {
    return this.allocation.memory;
  }

  get allocationBytes(): number | undefined {
    return this.allocation.own ? undefined : this.allocation.byteLength;
  }

  get tiled(): Tiling | undefined {
    return this.allocation.tiled;
  }

  get end(): number {
    return this.offset + this.byteLength;
  }

  /** The poison that touches these bytes, if any. */
  get poison(): Poison | undefined {
    const { poison } = this.allocation;
    return poison && poison.start < this.end && this.offset < poison.end ? poison : undefined;
  }

  overlaps(other: Region): boolean {
    const isSameMemory = this.allocation.original === other.allocation.original;
    return isSameMemory && this.offset < other.end && other.offset < this.end;
  }

  checkWritable(what: string): this {
    if (!this.allocation.isReadOnly) return this;
    throw new TypeError(`${what} is read-only: it was attached from a token that was not shared as writable`);
  }

  part(offset: number, byteLength: number): Region {
    return new Region(this.allocation, this.offset + offset, byteLength);
  }

  /** One range is kept for each allocation, so separate failures also poison the bytes between them. */
  addPoison(failure: Failure, isImplicit = false): void {
    if (this.byteLength === 0) return;
    this.allocation.poison ??= { failure, start: this.offset, end: this.end, isImplicit };
    const { poison } = this.allocation;
    // A read then tells of the failure that the user has yet to hear of.
    if (poison.failure.isObserved && !failure.isObserved) poison.failure = failure;
    poison.start = Math.min(poison.start, this.offset);
    poison.end = Math.max(poison.end, this.end);
    poison.isImplicit &&= isImplicit;
  }

  /** Notes that these bytes were overwritten. */
  clearPoison(): void {
    const { poison } = this;
    if (!poison) return;
    if (this.offset <= poison.start) poison.start = this.end;
    else if (this.end >= poison.end) poison.end = this.offset;
    if (poison.start >= poison.end) this.allocation.poison = undefined;
  }
}

/** All of a pooled allocation. */
export function wholeOf(allocation: Grantable): Region {
  return new Region(allocation, 0, allocation.byteLength);
}
