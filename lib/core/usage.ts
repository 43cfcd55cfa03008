import type { Fence } from '../memory/block-cache.js';
import { orderAfter } from './dependency.js';
import type { Lane } from './lane.js';

interface Access {
  readonly lane: Lane;
  sequence: number;
}

/** The last write of some memory, and each lane's last read since. It orders lanes that share the memory. */
export class Usage implements Fence {
  #writer: Lane | undefined;
  #written = 0;
  #readers: Access[] = [];

  /** Makes the lane's next command wait for the accesses that it conflicts with. */
  order(lane: Lane, writes: boolean): void {
    // A lane that has read since the write is already behind it.
    if (this.#writer && this.#writer !== lane && !this.#readBy(lane))
      orderAfter(lane, this.#writer, this.#written);
    if (writes) for (const reader of this.#readers) orderAfter(lane, reader.lane, reader.sequence);
  }

  /** Takes the lane's latest command as an access. */
  note(lane: Lane, writes: boolean): void {
    if (writes) {
      this.#writer = lane;
      this.#written = lane.issued;
      if (this.#readers.length > 0) this.#readers = [];
      return;
    }
    const earlier = this.#readBy(lane);
    if (earlier) {
      earlier.sequence = lane.issued;
    } else {
      this.#readers = this.#readers.filter((reader) => reader.lane.completed < reader.sequence);
      this.#readers.push({ lane, sequence: lane.issued });
    }
  }

  isPassed(): boolean {
    return this.precedes(undefined, 0);
  }

  /** Whether every access has ended, or stands on `lane` no later than `sequence`. */
  precedes(lane: Lane | undefined, sequence: number): boolean {
    if (this.#writer && this.#written > (this.#writer === lane ? sequence : this.#writer.completed))
      return false;
    for (const reader of this.#readers) {
      if (reader.sequence > (reader.lane === lane ? sequence : reader.lane.completed)) return false;
    }
    return true;
  }

  #readBy(lane: Lane): Access | undefined {
    for (const reader of this.#readers) if (reader.lane === lane) return reader;
    return undefined;
  }
}
