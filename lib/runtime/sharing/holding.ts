import type { Sharing } from '../../base/sharing.js';
import type { OwnMemory } from '../memory/block-cache.js';

/** A descriptor of shared memory, while this thread serves it. */
export interface Served {
  readonly descriptor: number;
  readonly size: number;
  readonly secret: string;
  /** Signs the memory's tokens. */
  readonly key: string;
}

/** This open's part in some shared memory: a mapping, and a descriptor that keeps its tokens good. */
export class Holding implements OwnMemory {
  readonly memory: number;
  readonly served: Served;
  readonly #sharing: Sharing;

  constructor(sharing: Sharing, served: Served, memory: number) {
    this.memory = memory;
    this.served = served;
    this.#sharing = sharing;
  }

  /** The mapping stays, for the work that is pending. */
  withdraw(): void {
    this.#sharing.exchange.withdraw(this.served.descriptor);
  }

  free(): void {
    this.#sharing.release(this.served.descriptor, this.memory, this.served.size);
  }

  freeInBackground(): Promise<void> {
    return this.#sharing.releaseInBackground(this.served.descriptor, this.memory, this.served.size);
  }
}
