// Collectives of buffers. They go to NCCL as they are, unless it would not give the right answer.

import { DeviceBuffer } from '../api/buffer.js';
import type { Call } from '../array/functions/call.js';
import { isFloat } from '../array/functions/promotion.js';
import { wrongType } from '../base/check.js';
import type { ReduceOp } from '../base/collective.js';
import type { DType } from '../base/dtype.js';
import { copyCommand, touchCommand } from '../runtime/commands/command.js';
import { type Region, wholeOf } from '../runtime/memory/allocation.js';
import { withScratch } from '../runtime/memory/scratch.js';
import type { CommandQueue } from '../runtime/queue/command-queue.js';
import { collectiveOfNode, filled, withRegion } from './arrays.js';
import type { Rank } from './rank.js';
import { describeData, describeRequest, isSplit, type Request } from './request.js';

/** What is read and what is written. In place, the smaller is this rank's part of the larger. */
function sidesOf(
  rank: Rank,
  call: Call,
  request: Request,
  buffer: DeviceBuffer,
  into: unknown,
): DeviceBuffer[] {
  const { rank: own, size } = rank.seat;
  const { kind } = request;
  const part = buffer.length / size;
  if ((isSplit(request) || (kind === 'allGather' && into === undefined)) && !Number.isInteger(part)) {
    throw new RangeError(
      `${call.name} needs a length that ${size} ranks can share equally, but the buffer's is ${buffer.length}`,
    );
  }
  if (into === undefined) {
    if (kind !== 'allGather' && kind !== 'reduceScatter') return [buffer, buffer];
    const ownPart = buffer.subarray(own * part, (own + 1) * part);
    return kind === 'allGather' ? [ownPart, buffer] : [buffer, ownPart];
  }
  if (!DeviceBuffer.is(into)) throw wrongType(call.what('into'), 'a DeviceBuffer', into);
  const length =
    kind === 'allGather' ? buffer.length * size : kind === 'reduceScatter' ? part : buffer.length;
  if (into.length !== length)
    throw new RangeError(`${call.what('into')} must have the length ${length}, but has ${into.length}`);
  return [buffer, into];
}

/** Whether NCCL can read one while it writes the other. */
function areCompatible({ kind }: Request, source: Region, target: Region, rank: number): boolean {
  if (!source.overlaps(target)) return true;
  if (kind === 'allGather') return source.offset === target.offset + rank * source.byteLength;
  if (kind === 'reduceScatter') return target.offset === source.offset + rank * target.byteLength;
  return kind !== 'allToAll' && source.offset === target.offset;
}

/** NCCL's mean scales each element first, by a reciprocal that is exact only for a power of two. */
function suitsNccl(dtype: DType, op: ReduceOp | undefined, size: number): boolean {
  if (op === 'mean') return Number.isInteger(Math.log2(size));
  if (isFloat(dtype)) return op !== 'min' && op !== 'max';
  return op === undefined || (dtype !== 'i16' && dtype !== 'u16');
}

export function collectiveOfBuffer(
  rank: Rank,
  call: Call,
  request: Request,
  queue: CommandQueue,
  buffer: DeviceBuffer,
  into: unknown,
): Promise<void> {
  const { runtime, seat } = rank;
  const { kind, op, root } = request;
  const { dtype } = buffer;
  DeviceBuffer.regionOf(buffer, runtime, undefined, call.what('buffer'));
  const [from, to] = sidesOf(rank, call, request, buffer, into) as [DeviceBuffer, DeviceBuffer];
  const source = DeviceBuffer.regionOf(from, runtime, dtype, call.what('buffer'));
  const target = DeviceBuffer.regionOf(to, runtime, dtype, call.what('into'));
  if (op === 'mean' && !isFloat(dtype)) throw call.wrongDType("a buffer of floats for 'mean'", dtype);
  const isAside = root !== undefined && root !== seat.rank;
  const gives = kind !== 'broadcast' || !isAside;
  const takes = kind === 'reduce' ? !isAside : kind !== 'broadcast' || isAside || source !== target;
  if (takes) target.checkWritable(call.what(into === undefined ? 'buffer' : 'into'));

  if (!suitsNccl(dtype, op, seat.size) && from.length > 0) {
    return rank.startJob(queue, (job) => {
      const input = filled(rank, queue, { dtype, shape: [from.length] }, (filling, copy) =>
        queue.enqueue(copyCommand(copy as Region, source), filling),
      );
      withRegion(rank, call.home.engine, collectiveOfNode(rank, call, request, input), (region) =>
        queue.enqueue(takes ? copyCommand(target, region) : touchCommand(region), job),
      );
    });
  }

  const part = {
    what: describeRequest(request, describeData(dtype, [from.length])),
    collective: { kind, dtype, count: from.length / (isSplit(request) ? seat.size : 1), op, peer: root },
    source: gives ? source : undefined,
    target: takes ? target : undefined,
  };
  return rank.startJob(queue, (job) => {
    if (!gives || !takes || areCompatible(request, source, target, seat.rank)) return rank.enqueue(job, part);
    withScratch(runtime, job, [source.byteLength], ([scratch]) => {
      const copy = wholeOf(scratch as NonNullable<typeof scratch>);
      queue.enqueue(copyCommand(copy, source), job);
      rank.enqueue(job, { ...part, source: copy });
    });
  });
}
