/** The work that last used a block. */
export interface Fence {
  isPassed(): boolean;
}

/** Memory that others may hold too. It is made for one block, and is never cached. */
export interface OwnMemory {
  readonly memory: number;
  /** Called once nothing can enqueue more work on it. Freeing implies it. */
  withdraw(): void;
  free(): void;
  freeInBackground(): Promise<void>;
}

/** Both give undefined when the device is out of memory. */
export interface Maker {
  make(bytes: number): OwnMemory | undefined;
  makeInBackground(bytes: number): Promise<OwnMemory | undefined>;
}

export interface Block<F extends Fence> {
  readonly memory: number;
  readonly size: number;
  readonly own?: OwnMemory | undefined;
  /** Undefined until the block is first released. */
  fence: F | undefined;
}

export type FenceTest<F> = (fence: F) => boolean;

export const isPassed: FenceTest<Fence> = (fence) => fence.isPassed();

/** Released blocks by size. Work may still be using them. */
export class BlockCache<F extends Fence> {
  bytes = 0;
  readonly #bySize = new Map<number, Block<F>[]>();

  add(block: Block<F>): void {
    const blocks = this.#bySize.get(block.size);
    if (blocks) blocks.push(block);
    else this.#bySize.set(block.size, [block]);
    this.bytes += block.size;
  }

  count(size: number): number {
    return this.#bySize.get(size)?.length ?? 0;
  }

  /** The most recently released usable block of exactly this size. */
  take(size: number, isUsable: FenceTest<F>): Block<F> | undefined {
    const blocks = this.#bySize.get(size);
    if (!blocks) return undefined;
    for (let index = blocks.length - 1; index >= 0; index--) {
      const block = blocks[index] as Block<F>;
      if (block.fence && !isUsable(block.fence)) continue;
      const last = blocks.pop() as Block<F>;
      if (last !== block) blocks[index] = last;
      this.bytes -= size;
      return block;
    }
    return undefined;
  }

  /** The smallest usable block within the bounds. */
  takeBetween(least: number, most: number, isUsable: FenceTest<F>): Block<F> | undefined {
    const sizes = this.#sizes().filter((size) => size >= least && size <= most);
    return this.#takeFirst(sizes, isUsable);
  }

  /** The largest block that no work is using. */
  takeIdle(): Block<F> | undefined {
    return this.#takeFirst(this.#sizes().reverse(), isPassed);
  }

  #sizes(): number[] {
    for (const [size, blocks] of this.#bySize) if (blocks.length === 0) this.#bySize.delete(size);
    return [...this.#bySize.keys()].sort((a, b) => a - b);
  }

  #takeFirst(sizes: readonly number[], isUsable: FenceTest<F>): Block<F> | undefined {
    for (const size of sizes) {
      const block = this.take(size, isUsable);
      if (block) return block;
    }
    return undefined;
  }
}
