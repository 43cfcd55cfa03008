import { type Block, isPassed } from '../memory/block-cache.js';
import type { Job } from './job.js';
import type { Runtime } from './runtime.js';
import type { Usage } from './usage.js';

/** Memory that one short job has to itself until its work has ended, so that it needs no ordering. */
export interface Room {
  /** A small staging slot, which kernels can reach. */
  readonly slot: number;
  /** Undefined if no device memory was asked for. */
  readonly block: Block<Usage> | undefined;
}

/** Undefined unless it is at hand. */
export function takeRoom(runtime: Runtime, deviceBytes: number): Room | undefined {
  const { small } = runtime.staging;
  const slot = runtime.backend.packsArguments && !small.isScarce ? small.take() : undefined;
  if (slot === undefined) return undefined;
  if (deviceBytes === 0) return { slot, block: undefined };
  const block = runtime.reservations.tryNow([deviceBytes], isPassed, true)?.[0];
  if (!block) small.release(slot);
  return block && { slot, block };
}

/** Seals the job. When its work has ended, `deliver` takes the results from the slot and the room is given back. */
export function sealWithRoom(runtime: Runtime, job: Job, { slot, block }: Room, deliver: () => void): void {
  job.lane.whenReached(job.lane.issued, (lost) => {
    try {
      if (lost) job.fail(lost);
      else if (!job.failure) deliver();
    } catch (error) {
      job.fail(error);
    }
    runtime.staging.small.release(slot);
    if (block) runtime.pool.release(block, undefined);
    job.endPart();
  });
}
