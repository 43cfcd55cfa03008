import type { Span } from '../base/backend.js';
import type { Releasable } from '../base/cleanup.js';
import type { Block } from '../memory/block-cache.js';
import type { MemoryPool } from '../memory/memory-pool.js';
import { Usage } from './usage.js';

/** Bytes that failed work should have written. */
export interface Damage {
  readonly error: unknown;
  start: number;
  end: number;
}

/** Memory that commands work on. Its handle stays valid after disposal, until their work has ended. */
export class Allocation implements Releasable {
  /** 0 while empty or not yet granted. */
  memory: number;
  readonly usage: Usage;
  /** Set for a module's globals, which any of its kernels may change: even a read must wait for them. */
  readonly isExclusive: boolean;
  /** Its size as asked for, if it is a block of the pool. */
  byteLength: number | undefined;
  isDisposed = false;
  damage: Damage | undefined;

  constructor(memory = 0, usage = new Usage(), isExclusive = false) {
    this.memory = memory;
    this.usage = usage;
    this.isExclusive = isExclusive;
  }

  release(): void {
    this.isDisposed = true;
  }

  setDamage(damage: Damage | undefined): void {
    this.damage = damage;
  }
}

/** A block of the pool. It takes over the block's fence, so it is ordered after the block's last user. */
export class PooledAllocation extends Allocation {
  readonly #pool: MemoryPool<Usage>;
  readonly #block: Block<Usage>;

  constructor(pool: MemoryPool<Usage>, block: Block<Usage>, byteLength: number) {
    super(block.memory, block.fence);
    this.byteLength = byteLength;
    this.#pool = pool;
    this.#block = block;
  }

  override release(): void {
    if (this.isDisposed) return;
    super.release();
    this.#pool.release(this.#block, this.usage);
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
    return this.allocation.byteLength;
  }

  get end(): number {
    return this.offset + this.byteLength;
  }

  /** The damage that touches these bytes, if any. */
  get damage(): Damage | undefined {
    const { damage } = this.allocation;
    return damage && damage.start < this.end && this.offset < damage.end ? damage : undefined;
  }

  part(offset: number, byteLength: number): Region {
    return new Region(this.allocation, this.offset + offset, byteLength);
  }

  /** One range is kept per allocation, so separate failures also spoil the bytes between them. */
  spoil(error: unknown): void {
    if (this.byteLength === 0) return;
    const damage = this.allocation.damage ?? { error, start: this.offset, end: this.end };
    damage.start = Math.min(damage.start, this.offset);
    damage.end = Math.max(damage.end, this.end);
    this.allocation.setDamage(damage);
  }

  /** Notes that these bytes were overwritten. */
  repair(): void {
    const { damage } = this;
    if (!damage) return;
    if (this.offset <= damage.start) damage.start = this.end;
    else if (this.end >= damage.end) damage.end = this.offset;
    if (damage.start >= damage.end) this.allocation.setDamage(undefined);
  }
}
