import type { Block } from '../memory/block-cache.js';
import { Allocation, Region } from './allocation.js';
import { type Cluster, union } from './host-arguments.js';
import type { Job } from './job.js';
import type { Command, Progress } from './lane.js';
import type { KernelLaunch } from './launch.js';
import { Fill } from './operation.js';
import type { Runtime } from './runtime.js';
import type { HostRange } from './staged-transfer.js';
import { issueDownload, issueUpload } from './transfer.js';
import type { Usage } from './usage.js';

/** Keeps a job's place in its lane while the pool finds it memory. */
class AwaitMemory implements Command {
  readonly entries = 0;
  readonly isQuick = true;
  readonly isOpenEnded = false;
  isGranted = false;
  readonly #job: Job;

  constructor(job: Job) {
    this.#job = job;
  }

  step(): Progress {
    return this.isGranted || this.#job.failure ? 'done' : 'stalled';
  }

  fail(error: unknown): void {
    this.#job.fail(error);
  }
}

/**
 * Gives `issue` an allocation of each size. They go back to the pool as soon as the commands are issued,
 * behind those commands' fence, so the lane's next job can have the same memory without waiting.
 */
function withScratch(
  runtime: Runtime,
  job: Job,
  sizes: number[],
  issue: (scratch: Allocation[]) => void,
): void {
  const { pool } = runtime;
  const { lane } = job;
  const release = (blocks: Block<Usage>[], scratch: Allocation[]) => {
    for (const [index, block] of blocks.entries()) pool.release(block, scratch[index]?.usage);
  };

  const cached = pool.tryReserve(sizes, lane.follows);
  if (cached) {
    const scratch = cached.map((block) => new Allocation(block.memory, block.fence));
    try {
      issue(scratch);
    } finally {
      release(cached, scratch);
    }
    return;
  }

  const scratch = sizes.map(() => new Allocation());
  const before = lane.issued;
  const wait = new AwaitMemory(job);
  lane.issue(wait);
  issue(scratch);
  runtime.reserve(
    job,
    sizes,
    (usage) => usage.precedes(lane, before),
    (blocks) => {
      for (const [index, block] of blocks.entries()) (scratch[index] as Allocation).memory = block.memory;
      release(blocks, scratch);
      wait.isGranted = true;
      lane.wake();
    },
  );
}

/** Issues a launch with the copies around it. */
export function issueRun(
  runtime: Runtime,
  job: Job,
  launch: KernelLaunch,
  clusters: readonly Cluster[],
): void {
  const sizes = clusters.map((cluster) => cluster.bytes);
  withScratch(runtime, job, sizes, (scratch) => {
    const place = (index: number, range: HostRange) =>
      new Region(
        scratch[index] as Allocation,
        range.byteOffset - (clusters[index] as Cluster).base,
        range.byteLength,
      );

    for (const [index, { members }] of clusters.entries()) {
      for (const member of members) {
        const region = place(index, member);
        launch.point(member.slot, member.index, region);
        // Zeros go first: where an output overlaps an input, the kernel must find the input.
        if (!member.isCopiedIn) new Fill(job.lane, job, region).issue();
      }
      for (const range of union(members.filter((member) => member.isCopiedIn))) {
        issueUpload(runtime, job, place(index, range), range);
      }
    }
    launch.issue();
    for (const [index, { members }] of clusters.entries()) {
      for (const range of union(members.filter((member) => member.isCopiedBack))) {
        issueDownload(runtime, job, place(index, range), range);
      }
    }
    job.seal();
  });
}
