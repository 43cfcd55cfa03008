import type { Block } from '../memory/block-cache.js';
import { smallestBlock } from '../memory/size-class.js';
import { SMALL_COPY_BYTES } from '../memory/staging.js';
import { Allocation, Region } from './allocation.js';
import type { Cluster } from './host-arguments.js';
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
  issue: (scratch: Allocation[]) => boolean,
): boolean {
  const { pool } = runtime;
  const { lane } = job;
  const release = (blocks: Block<Usage>[], scratch: Allocation[]) => {
    blocks.forEach((block, index) => {
      pool.release(block, scratch[index]?.usage);
    });
  };

  const cached = runtime.reservations.tryNow(sizes, lane.follows);
  if (cached) {
    const scratch = cached.map((block) => new Allocation(block.memory, block.fence));
    try {
      return issue(scratch);
    } finally {
      release(cached, scratch);
    }
  }

  const scratch = sizes.map(() => new Allocation());
  const before = lane.issued;
  const wait = new AwaitMemory(job);
  lane.issue(wait);
  issue(scratch);
  runtime.reserve(job, {
    sizes,
    isTransient: true,
    isUsable: (usage) => usage.precedes(lane, before),
    grant: (blocks) => {
      for (const [index, block] of blocks.entries()) (scratch[index] as Allocation).memory = block.memory;
      release(blocks, scratch);
      wait.isGranted = true;
      lane.wake();
    },
  });
  return false;
}

/**
 * Issues a launch with the copies around it, and says whether the launch object is done with. An output's
 * zeros go before the inputs: where the two overlap, the kernel must find the input.
 */
export function issueRun(
  runtime: Runtime,
  job: Job,
  launch: KernelLaunch,
  clusters: readonly Cluster[],
): boolean {
  // Small arrays share a block, which a later short run then finds in the cache.
  const starts = [0];
  for (const { bytes } of clusters) starts.push((starts.at(-1) as number) + smallestBlock(bytes));
  const total = starts.at(-1) as number;
  const isShared = runtime.backend.packsArguments && total > 0 && total <= SMALL_COPY_BYTES;
  const sizes = isShared ? [total] : clusters.map((cluster) => cluster.bytes);

  return withScratch(runtime, job, sizes, (scratch) => {
    for (const [index, allocation] of scratch.entries()) allocation.byteLength = sizes[index];
    const place = (index: number, { byteOffset, byteLength }: HostRange) => {
      const start = isShared ? (starts[index] as number) : 0;
      const offset = start + byteOffset - (clusters[index] as Cluster).base;
      return new Region(scratch[isShared ? 0 : index] as Allocation, offset, byteLength);
    };

    for (const [index, { members, inputs }] of clusters.entries()) {
      for (const member of members) {
        const region = place(index, member);
        launch.point(member.slot, member.index, region);
        if (!member.isCopiedIn) new Fill(job.lane, job, region).issue();
      }
      for (const range of inputs) issueUpload(runtime, job, place(index, range), range);
    }
    const isSubmitted = launch.issue();
    for (const [index, { results }] of clusters.entries()) {
      for (const range of results) issueDownload(runtime, job, place(index, range), range);
    }
    job.seal();
    return isSubmitted;
  });
}
