// `send` and `receive`. Each direction with each rank has its own queue, and a buffer is sent from a copy. So ranks
// that send to each other at once never wait for each other, whichever of the two calls they make first.

import { DeviceBuffer } from '../api/buffer.js';
import { partsOf, storedTypeOf } from '../array/elements/dtypes.js';
import type { Call } from '../array/functions/call.js';
import type { Node } from '../array/graph/node.js';
import { sizeOf } from '../array/graph/shape.js';
import { command } from '../runtime/commands/command.js';
import { access } from '../runtime/hazards/access.js';
import { AccessHistory } from '../runtime/hazards/access-history.js';
import { type Allocation, type Region, wholeOf } from '../runtime/memory/allocation.js';
import { withScratch } from '../runtime/memory/scratch.js';
import type { Position } from '../runtime/position.js';
import type { CommandQueue } from '../runtime/queue/command-queue.js';
import type { Job } from '../runtime/queue/job.js';
import { filled, withRegion } from './arrays.js';
import type { Part, Rank } from './rank.js';
import { describeData } from './request.js';

type Contents = Pick<Node, 'dtype' | 'shape'>;

/** Receives that are the latest writes of an allocation, and the write before them. */
interface Arrivals {
  readonly before: Position | undefined;
  readonly regions: Region[];
  last: Position | undefined;
}

const arrivals = new WeakMap<Allocation, Arrivals>();

function pendingArrivals(allocation: Allocation): Arrivals | undefined {
  const { hasPendingWrite, lastWrite } = allocation.history;
  const known = arrivals.get(allocation);
  const isLatest = known?.last?.queue === lastWrite?.queue && known?.last?.sequence === lastWrite?.sequence;
  return hasPendingWrite && isLatest ? known : undefined;
}

/** The tracker takes a queue that has read since a write to be behind it, which a queue for sending need not be. */
function follow({ queue }: Job, write: Position | undefined): void {
  if (write) queue.waitFor(write.queue, write.sequence);
}

/**
 * The tracker orders whole allocations. It would hold one edge of a grid back until the other had been received, and
 * the other ranks would be doing the same. So this copy is ordered here, and passes receives of other bytes.
 */
function enqueueSnapshot(job: Job, target: Region, source: Region): void {
  const { queue } = job;
  const { history } = source.allocation;
  const pending = pendingArrivals(source.allocation);
  const write =
    !pending || pending.regions.some((each) => each.overlaps(source)) ? history.lastWrite : pending.before;
  follow(job, write);
  const read = { ...access(source, 'read'), history: new AccessHistory() };
  queue.enqueue(command({ kind: 'copy', target, source }, [read, access(target, 'overwrite')]), job);
  history.record(queue, false);
}

function partOf(kind: 'send' | 'receive', { dtype, shape }: Contents, peer: number): Part {
  const count = sizeOf(shape) * partsOf(dtype);
  return { what: describeData(dtype, shape), collective: { kind, dtype: storedTypeOf(dtype), count, peer } };
}

/** It follows the stream's work so far, and the stream's `synchronize` waits for it. Its later work does not. */
function startAside(rank: Rank, name: string, stream: CommandQueue | undefined, plan: (job: Job) => void) {
  const queue = rank.queueFor(name);
  if (!stream) return rank.startJob(queue, plan);
  return rank.startJob(stream, (job) => {
    const aside = job.fork(queue);
    plan(aside);
    aside.seal();
  });
}

export function send(
  rank: Rank,
  call: Call,
  data: DeviceBuffer | Node,
  to: number,
  stream: CommandQueue | undefined,
): Promise<void> {
  const start = (plan: (job: Job) => void) => startAside(rank, `to ${to}`, stream, plan);
  if (!DeviceBuffer.is(data)) {
    const part = partOf('send', data, to);
    return start((job) =>
      withRegion(rank, call.home.engine, data, (source) => {
        follow(job, source.allocation.history.lastWrite);
        rank.enqueue(job, { ...part, source });
      }),
    );
  }
  const part = partOf('send', { dtype: data.dtype, shape: [data.length] }, to);
  const region = DeviceBuffer.regionOf(data, rank.runtime, undefined, call.what('buffer'));
  return start((job) => {
    if (region.byteLength === 0) return rank.enqueue(job, part);
    withScratch(rank.runtime, job, [region.byteLength], ([scratch]) => {
      const source = wholeOf(scratch as NonNullable<typeof scratch>);
      enqueueSnapshot(job, source, region);
      rank.enqueue(job, { ...part, source });
    });
  });
}

export function receiveBuffer(
  rank: Rank,
  call: Call,
  buffer: DeviceBuffer,
  from: number,
  stream: CommandQueue | undefined,
): Promise<void> {
  const part = partOf('receive', { dtype: buffer.dtype, shape: [buffer.length] }, from);
  const target = DeviceBuffer.regionOf(buffer, rank.runtime, undefined, call.what('buffer'));
  const { allocation } = target.checkWritable(call.what('buffer'));
  return startAside(rank, `from ${from}`, stream, (job) => {
    const pending = pendingArrivals(allocation) ?? {
      before: allocation.history.lastWrite,
      regions: [],
      last: undefined,
    };
    rank.enqueue(job, { ...part, target });
    if (target.byteLength === 0) return;
    pending.regions.push(target);
    pending.last = allocation.history.lastWrite;
    arrivals.set(allocation, pending);
  });
}

export function receiveNode(rank: Rank, contents: Contents, from: number): Node {
  const part = partOf('receive', contents, from);
  return filled(rank, rank.queueFor(`from ${from}`), contents, (job, target) =>
    rank.enqueue(job, { ...part, target }),
  );
}
