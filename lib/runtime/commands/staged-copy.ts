// Plain arrays cross through pinned staging buffers, a slice at a time.

import { Fifo } from '../../base/fifo.js';
import type { ArrayUse } from '../hazards/array-use.js';
import type { Region } from '../memory/allocation.js';
import { scatter } from '../memory/array-bytes.js';
import { deviceBytesOf, isManaged } from '../memory/host-range.js';
import { type StagingPool, sliceBytesFor } from '../memory/staging.js';
import type { ActionOf } from './command.js';
import type { Progress, Submission, SubmittingJob, SubmittingQueue, Task } from './submission.js';

/** Enough to keep the bus busy while the event loop has its turn. */
const BUFFERS_PER_COPY = 8;
/** A larger one hardly feels the turn of the loop that waiting for a kernel's end costs. */
const LARGEST_PARKED_COPY = 4 * 2 ** 20;

/** Downloaded bytes on their way to the array. */
interface Slice {
  readonly address: number;
  readonly position: number;
  readonly bytes: number;
  delivered: number;
}

/** Copies as much of a slice to its array as one call may. True when none is left. */
function deliver(queue: SubmittingQueue, job: SubmittingJob, use: ArrayUse, slice: Slice): boolean {
  if (job.failure) return true;
  const { address, position, bytes, delivered } = slice;
  try {
    job.noteWrite();
    const { host } = queue.backend;
    slice.delivered += scatter(host, use.range, position + delivered, bytes - delivered, address + delivered);
  } catch (error) {
    job.fail(error);
    return true;
  }
  if (slice.delivered < bytes) return false;
  if (position + bytes === deviceBytesOf(use.range)) use.finish();
  return true;
}

/** The state of one staged copy. Its submission's cursor counts the bytes that are with the driver. */
class StagedCopy implements Task {
  isScheduled = false;
  readonly #queue: SubmittingQueue;
  readonly #submission: Submission;
  readonly #job: SubmittingJob;
  readonly #use: ArrayUse;
  readonly #device: Region;
  readonly #sliceBytes: number;
  readonly #pool: StagingPool;
  readonly #arrived = new Fifo<Slice>();
  #buffersHeld = 0;
  /** Its place among those that wait for a buffer, until it gets one. */
  #turn: number | undefined;

  constructor(queue: SubmittingQueue, submission: Submission, device: Region) {
    this.#queue = queue;
    this.#submission = submission;
    this.#job = submission.job as SubmittingJob;
    this.#use = submission.use as ArrayUse;
    this.#device = device;
    this.#sliceBytes = sliceBytesFor(device.byteLength, queue.scheduler.queuedCalls);
    this.#pool = queue.scheduler.staging.poolFor(this.#sliceBytes);
  }

  step(): Progress {
    const queue = this.#queue;
    const submission = this.#submission;
    const pool = this.#pool;
    const left = this.#device.byteLength - submission.cursor;
    if (left === 0) return this.#buffersHeld > 0 ? 'blocked' : 'done';
    if (this.#buffersHeld >= BUFFERS_PER_COPY || this.#mustWaitForKernels()) return 'blocked';
    const address = pool.take();
    if (address === undefined) {
      this.#turn = pool.whenFree((error) => this.#wake(error), this.#turn);
      return 'blocked';
    }
    this.#turn = undefined;
    this.#buffersHeld++;
    try {
      const bytes = Math.min(this.#sliceBytes, left);
      submission.cursor += this.#use.claim.isWrite
        ? this.#download(address, bytes)
        : this.#upload(address, bytes);
    } catch (error) {
      this.#release(address);
      throw error;
    }
    // Later kernels on a managed array are ordered only by this command's place in its queue.
    const hasMore = submission.cursor < this.#device.byteLength || this.#writesManagedArray();
    // The last slice shares the checkpoint of what follows, unless that could keep a scarce buffer for long.
    if (hasMore || pool.isScarce) queue.flush();
    return hasMore ? 'more' : 'done';
  }

  runSlice(): void {
    const slice = this.#arrived.first as Slice;
    if (deliver(this.#queue, this.#job, this.#use, slice)) {
      this.#arrived.shift();
      this.#finish(slice);
    }
    if (this.#arrived.first) this.#queue.scheduler.schedule(this);
  }

  #wake(error: unknown): boolean {
    if (error) this.#job.fail(error);
    else this.#queue.wake();
    return !this.#job.failure;
  }

  #writesManagedArray(): boolean {
    return this.#use.claim.isWrite && isManaged(this.#use.range);
  }

  #mustWaitForKernels(): boolean {
    const queue = this.#queue;
    // Buffers parked behind a long kernel must not starve other streams, and only a small copy is worth pinning more.
    const mayPark = this.#submission.command.isQuick
      ? !this.#pool.isScarce
      : this.#pool.hasSpare && this.#device.byteLength <= LARGEST_PARKED_COPY;
    const wouldPark = queue.isBehindOpenEndedWork && !mayPark;
    const awaitsKernels =
      this.#submission.cursor === 0 && isManaged(this.#use.range) && queue.completed < queue.submitted;
    if (wouldPark || awaitsKernels) queue.whenCompleted(queue.submitted, queue.wake);
    return wouldPark || awaitsKernels;
  }

  #upload(address: number, most: number): number {
    const position = this.#submission.cursor;
    const bytes = this.#use.take(position, most, address);
    this.#queue.send({ kind: 'upload', target: this.#device.part(position, bytes), address });
    this.#queue.afterNextCheckpoint(() => this.#release(address));
    if (position + bytes === this.#device.byteLength) this.#use.finish();
    return bytes;
  }

  #download(address: number, bytes: number): number {
    const queue = this.#queue;
    const slice = { address, position: this.#submission.cursor, bytes, delivered: 0 };
    queue.send({ kind: 'download', source: this.#device.part(slice.position, bytes), address });
    this.#job.beginPart();
    queue.deliveries++;
    queue.afterNextCheckpoint((lost) => {
      if (lost) {
        this.#finish(slice);
        return;
      }
      this.#arrived.push(slice);
      queue.scheduler.schedule(this);
    });
    return bytes;
  }

  #finish(slice: Slice): void {
    this.#release(slice.address);
    this.#queue.deliveries--;
    this.#job.endPart();
  }

  #release(address: number): void {
    this.#pool.release(address);
    if (this.#buffersHeld-- === BUFFERS_PER_COPY || this.#writesManagedArray()) this.#queue.wake();
  }
}

export function submitStagedCopy(
  queue: SubmittingQueue,
  submission: Submission,
  { device }: ActionOf<'staged copy'>,
): Progress {
  submission.state ??= new StagedCopy(queue, submission, device);
  return (submission.state as StagedCopy).step();
}

/** It is one slice at most, so it is made as soon as the work before it is seen to have ended. */
export function submitDelivery(
  queue: SubmittingQueue,
  submission: Submission,
  { address }: ActionOf<'delivery'>,
): Progress {
  const [job, use] = [submission.job as SubmittingJob, submission.use as ArrayUse];
  const slice = { address, position: 0, bytes: use.range.byteLength, delivered: 0 };
  job.beginPart();
  queue.afterNextCheckpoint((lost) => {
    while (!lost && !deliver(queue, job, use, slice));
    job.endPart();
  });
  return 'done';
}
