// Device memory for a buffer that the caller will own.

import { copyCommand, fillCommand } from '../commands/command.js';
import type { AccessHistory } from '../hazards/access-history.js';
import { ArrayUse } from '../hazards/array-use.js';
import type { CommandQueue } from '../queue/command-queue.js';
import { Job } from '../queue/job.js';
import type { Runtime } from '../runtime.js';
import { shareableAllocation } from '../sharing/shareable.js';
import { enqueueUpload } from '../transfer/transfer.js';
import { type Grantable, PooledAllocation, Region, wholeOf } from './allocation.js';
import type { Block, Maker } from './block-cache.js';
import { type HostRange, isManaged } from './host-range.js';
import type { Ticket } from './requests.js';
import { withMemory } from './scratch.js';
import type { TextureAllocation } from './texture-allocation.js';

/** Never waits. Inside a capture, the zero-fill is both done and recorded. */
export function allocateNow(runtime: Runtime, queue: CommandQueue, bytes: number, isZeroed: boolean): Region {
  const block = bytes > 0 ? runtime.pool.allocate(bytes, queue.follows) : undefined;
  const region = wholeOf(new PooledAllocation(runtime.pool, bytes, block));
  return isZeroed && bytes > 0 ? zeroedNow(runtime, queue, region) : region;
}

function zeroedNow(runtime: Runtime, queue: CommandQueue, region: Region): Region {
  try {
    queue.enqueueUnrecorded(fillCommand(region));
    runtime.scheduler.recording?.add(fillCommand(region));
  } catch (error) {
    region.allocation.release();
    throw error;
  }
  return region;
}

/** Like `allocateNow`, for zeroed memory that can be shared. */
export function allocateShareableNow(runtime: Runtime, queue: CommandQueue, bytes: number): Region {
  const allocation = shareableAllocation(runtime, bytes);
  allocation.grant(runtime.pool.allocateOwn(allocation.byteLength, allocation.maker as Maker));
  return zeroedNow(runtime, queue, wholeOf(allocation)).part(0, bytes);
}

export interface NewBuffer<T> {
  readonly bytes: number;
  /** Without one, it starts as zeros. */
  readonly source?: HostRange | Region | undefined;
  /** Takes the place of memory of the pool. */
  readonly texture?: TextureAllocation | undefined;
  readonly isShareable?: boolean | undefined;
  readonly request?: Ticket | undefined;
  /** Makes what the promise resolves with. */
  wrap(region: Region): T;
}

/** Waits for memory if it must. */
export function allocateWaiting<T>(
  runtime: Runtime,
  queue: CommandQueue,
  signal: AbortSignal | undefined,
  { bytes, source, texture, isShareable, request, wrap }: NewBuffer<T>,
): Promise<T> {
  const allocation =
    texture ??
    (isShareable ? shareableAllocation(runtime, bytes) : new PooledAllocation(runtime.pool, bytes));
  const { byteLength } = allocation;
  const setContents = (job: Job, use?: ArrayUse) => {
    const region = new Region(allocation, 0, bytes);
    job.result = wrap(region);
    texture?.awaitMemory(job);
    // Others can reach the padding too, and the driver may have left this process's earlier bytes there.
    if (isShareable && byteLength > bytes)
      job.queue.enqueue(fillCommand(region.part(bytes, byteLength - bytes)), job);
    if (source instanceof Region) job.queue.enqueue(copyCommand(region, source), job);
    else if (source) enqueueUpload(job, region, source, use);
    else if (bytes > 0) job.queue.enqueue(fillCommand(region), job);
    job.seal();
  };

  const plan = (job: Job) => {
    job.request = request;
    // Kernels on a buffer or a managed array are ordered by the copy's command, so that has to be enqueued now.
    const staysInQueue =
      source instanceof Region ||
      (source && isManaged(source)) ||
      runtime.reservations.isAtHand(byteLength, queue.follows);
    if (byteLength === 0) setContents(job);
    else if (staysInQueue) withMemory(runtime, job, [allocation], () => setContents(job));
    else waitOutsideQueue(runtime, job, allocation, source, setContents);
  };
  return Job.start(queue, signal, plan, () => allocation.release());
}

/** In its own queue it could hold up the work that would free memory. It may change queues: nothing uses its buffer yet. */
function waitOutsideQueue(
  runtime: Runtime,
  job: Job,
  allocation: Grantable,
  source: HostRange | undefined,
  setContents: (job: Job, use: ArrayUse | undefined) => void,
): void {
  const { scheduler, allocationQueue } = runtime;
  const use = source && new ArrayUse(source, false, scheduler);
  if (use) job.adopt(use);
  use?.capture();
  const isEarly = () => use?.claim.isReady === false;
  let isParked = false;
  let isCounted = true;
  const stopCounting = () => {
    if (isCounted) scheduler.queuedCalls--;
    isCounted = false;
  };
  scheduler.queuedCalls++;
  job.onFailure(stopCounting);
  runtime.reserve(job, {
    sizes: [allocation.byteLength],
    maker: allocation.maker,
    isScratch: false,
    isUsable: allocationQueue.follows,
    isEarly,
    isBehindOthers: isEarly,
    park: () => {
      isParked = true;
      job.moveTo(scheduler.parked);
    },
    grant: ([block]) => {
      stopCounting();
      allocation.grant(block as Block<AccessHistory>);
      if (isParked) job.moveTo(allocationQueue.jobs);
      job.queue = allocationQueue;
      setContents(job, use);
    },
  });
}
