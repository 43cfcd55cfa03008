import { type Block, isPassed } from '../memory/block-cache.js';
import type { Job } from './job.js';
import type { Runtime } from './runtime.js';
import type { Usage } from './usage.js';

/** Memory that one short job has to itself until its work has ended, so that it needs no ordering. */
export interface Room {
  /** A small staging slot. Kernels can reach it if the backend `packsArguments`. */
  readonly slot: number;
  readonly blocks: readonly Block<Usage>[];
}

/** A slot and a block of each size. Undefined unless all are at hand. */
export function takeRoom(runtime: Runtime, sizes: readonly number[]): Room | undefined {
  const { small } = runtime.staging;
  const slot = small.isScarce ? undefined : small.take();
  if (slot === undefined) return undefined;
  const blocks = runtime.reservations.tryNow(sizes, isPassed, true);
  if (!blocks) small.release(slot);
  return blocks && { slot, blocks };
}

/** Seals the job. When its work has ended, `deliver` takes the results from the slot and the room is given back. */
export function sealWithRoom(runtime: Runtime, job: Job, { slot, blocks }: Room, deliver: () => void): void {
  job.lane.whenReached(job.lane.issued, (lost) => {
    try {
      if (lost) job.fail(lost);
      else if (!job.failure) deliver();
    } catch (error) {
      job.fail(error);
    }
    runtime.staging.small.release(slot);
    for (const block of blocks) runtime.pool.release(block, undefined);
    job.endPart();
  });
}
