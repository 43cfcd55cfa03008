import { AccessHistory } from '../hazards/access-history.js';
import type { Job } from '../queue/job.js';
import type { Runtime } from '../runtime.js';
import { type Block, isPassed } from './block-cache.js';
import type { StagingPool } from './staging.js';

/** Memory that no other work is using when one short job takes it, so that the job needs no ordering. */
export interface ScratchLease {
  /** The address of a staging buffer. Kernels can reach it if the backend `packsArguments`. */
  readonly staging: number;
  readonly pool: StagingPool;
  readonly blocks: readonly Block<AccessHistory>[];
}

/** A staging buffer for `bytes`, and a block of each size. Undefined unless all are at hand. */
export function takeLease(
  runtime: Runtime,
  bytes: number,
  sizes: readonly number[],
): ScratchLease | undefined {
  const { reservations, scheduler } = runtime;
  const pool = scheduler.staging.poolFor(bytes);
  if (!pool.hasSpare) {
    if (pool.bytes === 0) pool.whenFree(() => false);
    return undefined;
  }
  const blocks = reservations.tryNow(sizes, isPassed);
  return blocks && { staging: pool.take() as number, pool, blocks };
}

/**
 * Runs `plan`, and seals the job. Even if it fails, the lease lasts until what was enqueued has ended. The pool may
 * recall the blocks before that, so they get that work as their fence.
 */
export function withLease(
  runtime: Runtime,
  job: Job,
  { staging, pool, blocks }: ScratchLease,
  plan: () => void,
): void {
  const { queue } = job;
  try {
    plan();
  } catch (error) {
    job.fail(error);
  }
  for (const block of blocks) {
    block.fence = new AccessHistory();
    block.fence.record(queue, true);
  }
  runtime.pool.beginLease(blocks);
  const end = (lost?: Error) => {
    if (lost) job.fail(lost);
    pool.release(staging);
    runtime.pool.endLease(blocks);
    job.endPart();
  };
  job.lastSequence = queue.enqueued;
  // Listeners run in order, so this comes after the job's deliveries.
  queue.whenSubmitted(queue.enqueued, () => {
    queue.afterNextCheckpoint(end);
    queue.flush();
  });
}
