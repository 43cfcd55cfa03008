// Memory for a call's commands, which are enqueued whether or not it can be had yet.

import type { AccessHistory } from '../hazards/access-history.js';
import { barriersBefore } from '../queue/blockers.js';
import { enqueueBarrier } from '../queue/callback.js';
import type { Job } from '../queue/job.js';
import type { Runtime } from '../runtime.js';
import { type Grantable, PooledAllocation } from './allocation.js';
import type { Block } from './block-cache.js';

/**
 * The first use of each allocation must be a write among the commands that `plan` enqueues. With `lateSizes`, the
 * blocks have those sizes, which are no less than the allocations'.
 */
export function withMemory(
  runtime: Runtime,
  job: Job,
  allocations: readonly Grantable[],
  plan: () => void,
  lateSizes?: Promise<readonly number[]>,
): void {
  const { queue } = job;
  const sizes = allocations.map((allocation) => allocation.byteLength);
  const isScratch = allocations.every((allocation) => allocation.isScratch);
  const grant = (blocks: Block<AccessHistory>[]) => {
    for (const [index, block] of blocks.entries()) allocations[index]?.grant(block);
  };
  const maker = allocations[0]?.maker;
  const cached =
    !lateSizes && !maker && runtime.reservations.tryNow(sizes, queue.follows, isScratch ? undefined : job);
  if (cached) {
    grant(cached);
    plan();
    return;
  }

  const before = queue.enqueued;
  const barrier = { isLifted: false };
  const lift = enqueueBarrier(job, barrier);
  plan();
  const end = { queue, sequence: queue.enqueued };
  if (!isScratch) runtime.allowParking(job, before);
  runtime.reserve(job, {
    sizes,
    lateSizes,
    maker,
    isScratch,
    isUsable: (history) => history.precedes(queue, before),
    isEarly: () => runtime.borrowedQueues.isCrowdedOut(queue),
    isBehindOthers: () => {
      for (const other of barriersBefore([end])) if (other !== barrier) return true;
      return false;
    },
    ...(!isScratch && { park: () => job.moveTo(runtime.scheduler.parked) }),
    grant: (blocks) => {
      job.moveTo(queue.jobs);
      grant(blocks);
      lift();
    },
  });
}

/**
 * Gives `plan` an allocation of each size. They go back to the pool as soon as the commands are enqueued,
 * behind those commands' fence, so the queue's next job can have the same memory without waiting.
 */
export function withScratch(
  runtime: Runtime,
  job: Job,
  sizes: readonly number[],
  plan: (scratch: PooledAllocation[]) => void,
): void {
  const scratch = sizes.map((bytes) => new PooledAllocation(runtime.pool, bytes));
  for (const allocation of scratch) allocation.isScratch = true;
  try {
    withMemory(runtime, job, scratch, () => plan(scratch));
  } finally {
    for (const allocation of scratch) allocation.release();
  }
}
