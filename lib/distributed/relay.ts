// Stands in for NCCL on the devices that have none. Each piece is read from the device, and passes through the hub.

import type { Collective, Communicator, Ends, Seat } from '../base/collective.js';
import { elementSize } from '../base/dtype.js';
import type { Span } from '../base/span.js';
import { Allocation, Region } from '../runtime/memory/allocation.js';
import { hostRangeOf } from '../runtime/memory/host-range.js';
import { CommandQueue } from '../runtime/queue/command-queue.js';
import { Job } from '../runtime/queue/job.js';
import type { Runtime } from '../runtime/runtime.js';
import { enqueueDownload, enqueueUpload } from '../runtime/transfer/transfer.js';
import { combine } from './combine.js';
import { MOST_DATA_BYTES } from './link.js';
import type { Member } from './member.js';

/** The ranks that this one gives to, and those that it takes from. */
function routesOf(
  { kind, peer = 0 }: Collective,
  { rank, size }: Seat,
  isInPlace: boolean,
): [number[], number[]] {
  const all = Array.from({ length: size }, (_, each) => each);
  if (kind === 'send') return [[peer], []];
  if (kind === 'reduce') return [[peer], rank === peer ? all : []];
  if (kind === 'receive' || (kind === 'broadcast' && rank !== peer)) return [[], [peer]];
  if (kind === 'broadcast') return isInPlace ? [all.filter((each) => each !== rank), []] : [all, [rank]];
  return [all, all];
}

export class Relay implements Communicator {
  readonly #runtime: Runtime;
  readonly #member: Member;
  readonly #queue: CommandQueue;
  #running: Promise<unknown> = Promise.resolve();
  #closed: Promise<void> | undefined;

  constructor(runtime: Runtime, member: Member) {
    this.#runtime = runtime;
    this.#member = member;
    this.#queue = new CommandQueue(runtime.scheduler);
  }

  async makeId(): Promise<Uint8Array> {
    return new Uint8Array();
  }

  async connect(): Promise<void> {}

  run(collective: Collective, ends: Ends): Promise<void> {
    const running = this.#run(collective, ends);
    this.#running = running;
    return running;
  }

  close(): Promise<void> {
    this.#closed ??= Promise.allSettled([this.#running]).then(() => this.#queue.release());
    return this.#closed;
  }

  async #run(collective: Collective, { source, target }: Ends): Promise<void> {
    const member = this.#member;
    const { kind, dtype, count, op } = collective;
    const [receivers, senders] = routesOf(collective, member.seat, source === target);
    const bytes = count * elementSize(dtype);
    const isSplit = kind === 'reduceScatter' || kind === 'allToAll';
    const isJoined = kind === 'allGather' || kind === 'allToAll';
    for (let start = 0; start < bytes; start += MOST_DATA_BYTES) {
      const length = Math.min(MOST_DATA_BYTES, bytes - start);
      let piece: Uint8Array | undefined;
      for (const rank of receivers) {
        if (isSplit || !piece) piece = await this.#copy(source, (isSplit ? rank * bytes : 0) + start, length);
        member.post(rank, piece);
      }
      const pieces: Uint8Array[] = [];
      for (const rank of senders) pieces.push(await member.take(rank));
      const results = op && pieces.length > 0 ? [combine(pieces, dtype, op)] : pieces;
      for (const [rank, result] of results.entries())
        await this.#copy(target, (isJoined ? rank * bytes : 0) + start, length, result);
    }
  }

  /** It reads, unless it is given bytes. The collective's command has the memory, so its history must play no part. */
  #copy(span: Span, offset: number, length: number, given?: Uint8Array): Promise<Uint8Array> {
    const region = new Region(new Allocation(span.memory), span.offset + offset, length);
    const bytes = given ?? new Uint8Array(length);
    const range = hostRangeOf(bytes, 'A piece of a collective', this.#runtime.backend);
    return Job.startUnbounded(this.#queue, (job) => {
      if (given) enqueueUpload(job, region, range);
      else enqueueDownload(job, region, range);
      job.seal();
    }).then(() => bytes);
  }
}
