// Plain arrays cross through pinned slots, a slice at a time. The array is touched only inside a call on
// the JS thread, and looked up afresh for each slice, so detaching or shrinking it is safe at any time.

import type { HostAccess, Queue } from '../base/backend.js';
import { Fifo } from '../base/fifo.js';
import type { SlotPool, Staging } from '../memory/staging.js';
import type { Region } from './allocation.js';
import type { Job } from './job.js';
import type { Progress } from './lane.js';
import { Operation } from './operation.js';
import type { Task } from './scheduler.js';

/** Bytes of a caller's array. */
export interface HostRange {
  readonly buffer: ArrayBufferLike;
  readonly byteOffset: number;
  readonly byteLength: number;
  /** What messages call the array. */
  readonly label: string;
  /** Set while the array's pages are being mapped in the background. */
  preparing?: Promise<unknown> | undefined;
}

/** A range, and where it lies in a transfer's region. Only a transfer of one slice can have several. */
export interface Piece {
  readonly offset: number;
  readonly range: HostRange;
}

/** Enough to keep the bus busy while the next slice is copied. */
const SLOTS_PER_TRANSFER = 4;

abstract class StagedTransfer extends Operation {
  declare job: Job;
  readonly pieces: readonly Piece[];
  protected readonly region: Region;
  readonly #host: HostAccess;
  /** The offset in the region of the next slice. */
  protected position: number;
  readonly #end: number;
  readonly #slots: SlotPool;
  #slotsHeld = 0;

  constructor(job: Job, staging: Staging, region: Region, pieces: readonly Piece[], isUpload: boolean) {
    super(job.lane, job, isUpload ? [] : [region], isUpload ? [region] : []);
    this.region = region;
    this.pieces = pieces;
    let [start, end] = [region.byteLength, 0];
    for (const { offset, range } of pieces) {
      start = Math.min(start, offset);
      end = Math.max(end, offset + range.byteLength);
    }
    this.position = start;
    this.#end = end;
    this.#host = job.lane.scheduler.backend.host;
    this.#slots = staging.poolFor(end - start);
    this.isQuick = this.#slots === staging.small;
  }

  /** Submits at most `bytes` through the slot, and returns how many it did. */
  protected abstract submitSlice(queue: Queue, slot: number, bytes: number): number;

  protected submit(queue: Queue): Progress {
    if (this.#slotsHeld >= SLOTS_PER_TRANSFER || (!this.hasStarted && this.#mustWaitToStart()))
      return 'blocked';
    const slot = this.#slots.take();
    if (slot === undefined) {
      this.#slots.whenFree((error) => (error ? this.job.fail(error) : this.lane.wake()));
      return 'blocked';
    }
    this.#slotsHeld++;
    try {
      const bytes = Math.min(this.#slots.slotSize, this.#end - this.position);
      this.position += this.submitSlice(queue, slot, bytes);
    } catch (error) {
      this.releaseSlot(slot);
      throw error;
    }
    if (!this.isQuick) this.lane.flush();
    return this.position < this.#end ? 'more' : 'done';
  }

  protected releaseSlot(slot: number): void {
    this.#slots.release(slot);
    if (this.#slotsHeld-- === SLOTS_PER_TRANSFER) this.lane.wake();
  }

  /** Copies between the arrays and a slot that holds `bytes` from `start`. Returns how many it reached. */
  protected copy(
    direction: 'copyFromArray' | 'copyIntoArray',
    slot: number,
    start: number,
    bytes: number,
  ): number {
    for (const { offset, range } of this.pieces) {
      const first = Math.max(start, offset);
      const length = Math.min(start + bytes, offset + range.byteLength) - first;
      const copied = this.#host[direction](bytesOf(range, first - offset, length), slot + first - start);
      if (copied < length) return copied;
    }
    return bytes;
  }

  #mustWaitToStart(): boolean {
    const { lane, pieces } = this;
    const preparing = pieces[0]?.range.preparing;
    if (preparing) {
      void preparing.then(lane.wake);
      return true;
    }
    // Slots parked behind a long kernel would starve every other stream.
    if (lane.isBehindOpenEndedWork && (!this.isQuick || this.#slots.isScarce)) {
      lane.whenReached(lane.submitted, lane.wake);
      return true;
    }
    const earlier = lane.deliveries.find((download) =>
      download.pieces.some((theirs) => pieces.some((ours) => overlap(theirs.range, ours.range))),
    );
    if (earlier) earlier.isBlockingLane = true;
    return earlier !== undefined;
  }
}

function bytesOf({ buffer, byteOffset, label }: HostRange, offset: number, length: number): Uint8Array {
  try {
    return new Uint8Array(buffer, byteOffset + offset, length);
  } catch {
    throw new TypeError(`${label} was detached or shrunk before its copy had finished`);
  }
}

function overlap(a: HostRange, b: HostRange): boolean {
  return (
    a.buffer === b.buffer &&
    a.byteOffset < b.byteOffset + b.byteLength &&
    b.byteOffset < a.byteOffset + a.byteLength
  );
}

export class StagedUpload extends StagedTransfer {
  constructor(job: Job, staging: Staging, target: Region, source: readonly Piece[]) {
    super(job, staging, target, source, true);
  }

  protected submitSlice(queue: Queue, slot: number, bytes: number): number {
    const copied = this.copy('copyFromArray', slot, this.position, bytes);
    queue.upload(this.region.part(this.position, copied), slot);
    this.lane.afterNextMark(() => this.releaseSlot(slot));
    return copied;
  }
}

interface Slice {
  readonly slot: number;
  readonly start: number;
  readonly bytes: number;
  delivered: number;
}

export class StagedDownload extends StagedTransfer implements Task {
  isScheduled = false;
  isBlockingLane = false;
  readonly #arrived = new Fifo<Slice>();
  #slicesPending = 0;

  constructor(job: Job, staging: Staging, source: Region, target: readonly Piece[]) {
    super(job, staging, source, target, false);
  }

  protected submitSlice(queue: Queue, slot: number, bytes: number): number {
    const { lane } = this;
    const slice = { slot, start: this.position, bytes, delivered: 0 };
    queue.download(this.region.part(slice.start, bytes), slot);
    this.job.beginPart();
    if (this.#slicesPending++ === 0) lane.deliveries.push(this);
    lane.afterNextMark((lost) => {
      if (lost) {
        this.#finish(slice);
        return;
      }
      this.#arrived.push(slice);
      lane.scheduler.schedule(this);
    });
    return bytes;
  }

  runSlice(): void {
    const slice = this.#arrived.first as Slice;
    try {
      if (!this.job.failure) {
        const { slot, start, bytes, delivered } = slice;
        slice.delivered += this.copy('copyIntoArray', slot + delivered, start + delivered, bytes - delivered);
      }
    } catch (error) {
      this.job.fail(error);
    }
    if (this.job.failure || slice.delivered === slice.bytes) {
      this.#arrived.shift();
      this.#finish(slice);
    }
    if (this.#arrived.first) this.lane.scheduler.schedule(this);
  }

  #finish(slice: Slice): void {
    this.releaseSlot(slice.slot);
    if (--this.#slicesPending === 0) {
      const { deliveries } = this.lane;
      const last = deliveries.pop() as StagedDownload;
      if (last !== this) deliveries[deliveries.indexOf(this)] = last;
      if (this.isBlockingLane) this.lane.wake();
    }
    this.job.endPart();
  }
}
