import type { Queue } from '../base/backend.js';
import { type Block, isPassed } from '../memory/block-cache.js';
import { smallestBlock } from '../memory/size-class.js';
import { SMALL_COPY_BYTES } from '../memory/staging.js';
import type { Cluster } from './host-arguments.js';
import type { Job } from './job.js';
import type { Command, Progress } from './lane.js';
import type { KernelLaunch } from './launch.js';
import type { Runtime } from './runtime.js';
import { bytesOf, type HostRange } from './staged-transfer.js';
import type { Usage } from './usage.js';

const ZEROS = new ArrayBuffer(SMALL_COPY_BYTES);

/** Where the arrays lie on the device and on their way there, at the same offsets. */
interface Room {
  /** Undefined if the kernel works in the slot itself. */
  readonly block: Block<Usage> | undefined;
  readonly slot: number;
}

/** The copy in, or the copy back. */
class Crossing implements Command {
  readonly entries = 1;
  readonly isQuick = true;
  readonly isOpenEnded = false;
  start = SMALL_COPY_BYTES;
  end = 0;
  readonly #job: Job;
  readonly #room: Room;
  readonly #isUpload: boolean;

  constructor(job: Job, room: Room, isUpload: boolean) {
    this.#job = job;
    this.#room = room;
    this.#isUpload = isUpload;
  }

  include(offset: number, bytes: number): void {
    this.start = Math.min(this.start, offset);
    this.end = Math.max(this.end, offset + bytes);
  }

  issue(): void {
    try {
      if (this.#room.block && this.start < this.end) this.#job.lane.issue(this);
    } catch (error) {
      this.fail(error);
    }
  }

  step(queue: Queue): Progress {
    const { block, slot } = this.#room;
    if (!block || this.#job.failure) return 'done';
    const span = { memory: block.memory, offset: this.start, byteLength: this.end - this.start };
    if (this.#isUpload) queue.upload(span, slot + this.start);
    else queue.download(span, slot + this.start);
    return 'done';
  }

  fail(error: unknown): void {
    this.#job.fail(error);
  }
}

/** Room for all the clusters together, if they are small and plain and it is at hand. */
export function takeRoom(
  runtime: Runtime,
  launch: KernelLaunch,
  clusters: readonly Cluster[],
): Room | undefined {
  if (!runtime.backend.packsArguments) return undefined;
  let bytes = 0;
  for (const cluster of clusters) {
    if (runtime.hostMemory.allocationOf((cluster.members[0] as HostRange).buffer)) return undefined;
    bytes += smallestBlock(cluster.bytes);
  }
  const { small } = runtime.staging;
  const slot = bytes > 0 && bytes <= SMALL_COPY_BYTES && !small.isScarce ? small.take() : undefined;
  if (slot === undefined) return undefined;
  if (launch.isBrief) return { block: undefined, slot };
  const block = runtime.reservations.tryNow([bytes], isPassed)?.[0];
  if (!block) small.release(slot);
  return block && { block, slot };
}

/**
 * A `run` on a few KiB, on a borrowed lane. Each driver call costs more than moving the bytes does, so the
 * arrays cross together, and their room is held to the end so that it needs no ordering.
 */
export function issueShortRun(
  runtime: Runtime,
  job: Job,
  launch: KernelLaunch,
  clusters: readonly Cluster[],
  room: Room,
): boolean {
  const { host } = runtime.backend;
  const { block, slot } = room;
  const [there, back] = [new Crossing(job, room, true), new Crossing(job, room, false)];
  let start = 0;
  for (const { base, bytes, members, inputs, results } of clusters) {
    const origin = start - base;
    for (const { slot: parameter, index, byteOffset, byteLength, isCopiedIn } of members) {
      launch.point(parameter, index, {
        memory: block?.memory ?? slot,
        offset: origin + byteOffset,
        byteLength,
      });
      if (!isCopiedIn) host.copyFromArray(new Uint8Array(ZEROS, 0, byteLength), slot + origin + byteOffset);
    }
    for (const range of inputs) host.copyFromArray(bytesOf(range), slot + origin + range.byteOffset);
    there.include(start, bytes);
    for (const range of results) back.include(origin + range.byteOffset, range.byteLength);
    start += smallestBlock(bytes);
  }
  there.issue();
  const isSubmitted = launch.issue();
  back.issue();

  job.lane.whenReached(job.lane.issued, (lost) => {
    try {
      if (lost) job.fail(lost);
      else if (!job.failure) deliver(runtime, clusters, slot);
    } catch (error) {
      job.fail(error);
    }
    runtime.staging.small.release(slot);
    if (block) runtime.pool.release(block, undefined);
    job.endPart();
  });
  return isSubmitted;
}

function deliver(runtime: Runtime, clusters: readonly Cluster[], slot: number): void {
  const { host } = runtime.backend;
  let start = slot;
  for (const { base, bytes, results } of clusters) {
    for (const range of results) host.copyIntoArray(bytesOf(range), start + range.byteOffset - base);
    start += smallestBlock(bytes);
  }
}
