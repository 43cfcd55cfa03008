// Plans `run`: a launch with the copies around it.

import type { DownloadStep, RoundTrip, Span } from '../../base/backend.js';
import { smallestBlock } from '../../base/size-class.js';
import { fillCommand, ZERO_BYTE } from '../commands/command.js';
import { hasPendingWrite } from '../hazards/array-history.js';
import { type Allocation, Region } from '../memory/allocation.js';
import { gather } from '../memory/array-bytes.js';
import type { HostRange } from '../memory/host-range.js';
import { withScratch } from '../memory/scratch.js';
import { type ScratchLease, takeLease, withLease } from '../memory/scratch-lease.js';
import { LARGEST_SLICE, SMALL_COPY_BYTES } from '../memory/staging.js';
import type { Job } from '../queue/job.js';
import type { Runtime } from '../runtime.js';
import { enqueueDelivery, enqueueDownload, enqueueUpload } from '../transfer/transfer.js';
import type { AliasGroup } from './alias-groups.js';
import type { LaunchBuilder } from './launch.js';

/**
 * Where the groups lie for the kernel.
 * - `zero-copy`: one after another in a staging buffer, which it reaches across the bus.
 * - `packed`: likewise in one block.
 * - `separate`: each in a block of its own.
 */
type Layout = 'zero-copy' | 'packed' | 'separate';

/** After a pause, a call's time is mostly that of fetching its code, and the path of a lease has least. */
const LARGEST_LEASE = 512 * 1024;
/** A lease's copies are not cut into slices, so only a call that has the device to itself takes one of this size. */
const LARGEST_LONE_LEASE = LARGEST_SLICE;
/** A packed block can go to just one `alloc` while its work lasts, so a large lease needs this much room. */
const LONE_LEASES_OF_ROOM = 16;

/** The zeros of a smaller output cross the bus in less time than one more call of the driver takes. */
const SMALLEST_FILL = 32 * 1024;

const ZEROS = new ArrayBuffer(LARGEST_LEASE);
let lastZeros = new Uint8Array(0);

function zeros(most: number): Uint8Array {
  const length = Math.min(most, ZEROS.byteLength);
  if (lastZeros.length !== length) lastZeros = new Uint8Array(ZEROS, 0, length);
  return lastZeros;
}

/** Whether all of the inputs can be taken at once, and the results put back, by the JS thread alone. */
function isStagedAtCall(groups: readonly AliasGroup[]): boolean {
  for (const { members, inputs } of groups) {
    if (members[0]?.range.allocation) return false;
    for (const range of inputs) if (hasPendingWrite(range)) return false;
  }
  return true;
}

function suitsLoneLease({ scheduler, pool }: Runtime, bytes: number): boolean {
  const isLone = scheduler.inFlight + scheduler.queuedCalls === 0;
  return isLone && bytes <= LARGEST_LONE_LEASE && pool.inUse + LONE_LEASES_OF_ROOM * bytes <= pool.capacity;
}

function blockSizes(layout: Layout, groups: readonly AliasGroup[], total: number): number[] {
  if (layout === 'separate') return groups.map((group) => group.bytes);
  return layout === 'packed' ? [total] : [];
}

/** Seals the job after `enqueueLast`. A lease lasts until the work has ended, so it is not for a stream that may be far behind. */
export function enqueueRun(
  runtime: Runtime,
  job: Job,
  launch: LaunchBuilder,
  groups: readonly AliasGroup[],
  mayLease: boolean,
  enqueueLast: () => void,
): void {
  let total = 0;
  for (const { bytes } of groups) total += smallestBlock(bytes);
  const isSmall = total > 0 && (total <= LARGEST_LEASE || suitsLoneLease(runtime, total));
  // A lease takes only blocks that are at hand, so a call that gets none leaves the right one for the next.
  const layout = isSmall && runtime.backend.packsArguments ? 'packed' : 'separate';
  if (isSmall && mayLease && isStagedAtCall(groups)) {
    const leased = layout === 'packed' && total <= SMALL_COPY_BYTES && launch.isBrief ? 'zero-copy' : layout;
    const lease = takeLease(runtime, total, blockSizes(leased, groups, total));
    if (lease) {
      withLease(runtime, job, lease, () => {
        enqueueLeased(job, launch, groups, leased, lease);
        enqueueLast();
      });
      return;
    }
  }
  withScratch(runtime, job, blockSizes(layout, groups, total), (scratch) => {
    enqueueThroughScratch(job, launch, groups, layout, scratch);
    enqueueLast();
    job.seal();
  });
}

/** An output's zeros go before the inputs: where the two overlap, the kernel must find the input. */
function enqueueThroughScratch(
  job: Job,
  launch: LaunchBuilder,
  groups: readonly AliasGroup[],
  layout: Layout,
  scratch: readonly Allocation[],
): void {
  const downloads: [Region, HostRange][] = [];
  let start = 0;
  for (const [place, { base, bytes, members, inputs, results }] of groups.entries()) {
    const allocation = scratch[layout === 'packed' ? 0 : place] as Allocation;
    const origin = start - base;
    const regionOf = (range: HostRange) =>
      new Region(allocation, origin + range.byteOffset, range.byteLength);
    for (const { range, index, isCopiedIn } of members) {
      launch.point(index, regionOf(range));
      if (!isCopiedIn) job.queue.enqueue(fillCommand(regionOf(range)), job);
    }
    for (const range of inputs) enqueueUpload(job, regionOf(range), range);
    for (const range of results) downloads.push([regionOf(range), range]);
    if (layout === 'packed') start += smallestBlock(bytes);
  }
  launch.enqueue(job.queue, job);
  for (const [region, range] of downloads) enqueueDownload(job, region, range);
}

/** The bytes of a block that cross one way, and the address that the block has in the staging buffer. */
interface Crossing {
  readonly memory: number;
  readonly address: number;
  start: number;
  end: number;
}

function include(crossing: Crossing | undefined, start: number, bytes: number): void {
  if (!crossing) return;
  crossing.start = Math.min(crossing.start, start);
  crossing.end = Math.max(crossing.end, start + bytes);
}

const spanOf = ({ memory, start, end }: Crossing): Span => ({
  memory,
  offset: start,
  byteLength: end - start,
});

/**
 * Each driver call costs more than moving a few KiB does, so the arrays of a block cross together. All are staged
 * before the first call: in a gap of microseconds a CPU driver's threads go back to sleep, and waking them takes
 * longer than the work.
 */
function enqueueLeased(
  job: Job,
  launch: LaunchBuilder,
  groups: readonly AliasGroup[],
  layout: Layout,
  { blocks, staging }: ScratchLease,
): void {
  const { host } = job.queue.backend;
  const uploads: Crossing[] = [];
  const downloads: Crossing[] = [];
  const fills: Span[] = [];
  let address = staging;
  for (let place = 0; place < groups.length; place++) {
    const { base, bytes, members, inputs, results } = groups[place] as AliasGroup;
    const block = blocks[place];
    if (block) {
      uploads.push({ memory: block.memory, address, start: Infinity, end: 0 });
      downloads.push({ memory: block.memory, address, start: Infinity, end: 0 });
    }
    const upload = uploads[uploads.length - 1];
    const memory = upload?.memory ?? staging;
    const start = address - (upload?.address ?? staging);
    const allocationBytes = layout === 'separate' ? bytes : undefined;
    const isFilled = upload !== undefined && inputs.length === 0 && bytes >= SMALLEST_FILL;
    for (const { range, index, isCopiedIn } of members) {
      const { byteOffset, byteLength } = range;
      launch.point(index, { memory, offset: start + byteOffset - base, byteLength, allocationBytes });
      for (let done = 0; !isCopiedIn && !isFilled && done < byteLength; )
        done += host.copyFromArray(zeros(byteLength - done), address + byteOffset - base + done);
    }
    for (const range of inputs) {
      for (let done = 0; done < range.byteLength; )
        done += gather(host, range, done, range.byteLength - done, address + range.byteOffset - base + done);
    }
    if (isFilled) fills.push({ memory, offset: start, byteLength: bytes });
    else include(upload, start, bytes);
    for (const range of results)
      include(downloads[downloads.length - 1], start + range.byteOffset - base, range.byteLength);
    address += smallestBlock(bytes);
  }

  const before: RoundTrip['before'][number][] = [];
  const after: DownloadStep[] = [];
  for (const each of uploads)
    if (each.start < each.end)
      before.push({ kind: 'upload', target: spanOf(each), address: each.address + each.start });
  // These come second, since an upload also covers what lies between its inputs.
  for (const target of fills) before.push({ kind: 'fill', target, pattern: ZERO_BYTE });
  for (const each of downloads)
    if (each.start < each.end)
      after.push({ kind: 'download', source: spanOf(each), address: each.address + each.start });
  launch.enqueueBetween(job, before, after);
  address = staging;
  for (const { base, bytes, results } of groups) {
    for (const range of results) enqueueDelivery(job, address + range.byteOffset - base, range);
    address += smallestBlock(bytes);
  }
}
