// Gives the runtime the work that fills new storage.

import { ignore } from '../../base/cleanup.js';
import type { Command } from '../../runtime/commands/command.js';
import { Failure } from '../../runtime/failure.js';
import { PooledAllocation, type Region, wholeOf } from '../../runtime/memory/allocation.js';
import type { Ticket } from '../../runtime/memory/requests.js';
import { withMemory } from '../../runtime/memory/scratch.js';
import { asAdmitted, makeRoom } from '../../runtime/queue/backpressure.js';
import { enqueueBarrier } from '../../runtime/queue/callback.js';
import type { CommandQueue } from '../../runtime/queue/command-queue.js';
import { Job } from '../../runtime/queue/job.js';
import type { Runtime } from '../../runtime/runtime.js';
import { Storage } from '../graph/storage.js';
import { currentRequest } from '../scope.js';

/** The driver makes blocks of this size in less time than it takes to hand the call to a thread and back. */
const MOST_BYTES_MADE_AT_ONCE = 16 * 2 ** 20;

export interface Work {
  /** In bytes. The first are for the results, and the rest last only for the work. */
  readonly sizes: readonly number[];
  /** As `withMemory` takes them. Work that has them is also `awaited`. */
  readonly lateSizes?: Promise<readonly number[]> | undefined;
  readonly results: number;
  readonly inputs: readonly Storage[];
  /** Set if the work must wait for this too. */
  readonly awaited?: Promise<unknown> | undefined;
  /** Whether its commands need a job, even if nothing can hold them up. */
  readonly needsJob?: boolean;
  /** Set if it must go on this queue. */
  readonly queue?: CommandQueue;
  enqueue(blocks: readonly Region[], enqueue: (command: Command) => void, job: Job | undefined): void;
}

/** The work that last wrote some of the storage, if more can follow it without standing behind another call's wait. */
export function queueBehind(inputs: readonly Storage[]): CommandQueue | undefined {
  for (let index = inputs.length - 1; index >= 0; index--) {
    const { queue, sequence } = inputs[index] as Storage;
    if (queue && queue.completed < sequence && (!queue.hasBacklog || queue.enqueued === sequence))
      return queue;
  }
  return undefined;
}

/** Holds the job's next commands back until a promise resolves, and fails the job if it rejects. */
function waitFor(job: Job, promise: Promise<unknown>): void {
  promise.then(enqueueBarrier(job), (error) => job.fail(error));
}

export class Runner {
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** It throws only if the queues are full. Any other failure is left in the results, for their reads to find. */
  run(work: Work): Storage[] {
    const runtime = this.#runtime;
    work.awaited?.catch(ignore);
    makeRoom(runtime.scheduler);
    const queue = work.queue ?? queueBehind(work.inputs) ?? runtime.borrowQueue();
    const allocations = work.sizes.map((bytes) => new PooledAllocation(runtime.pool, bytes));
    const blocks = allocations.map(wholeOf);
    // The pool admits a scope's memory as a request's, and lets older requests finish first. Outside a scope nothing
    // says when memory will come back, so it counts as scratch and takes no part in that order.
    const request = currentRequest();
    for (const allocation of allocations) allocation.isScratch = request === undefined;
    if (runtime.backend.accepting)
      runtime.reservations.growNow(work.sizes, queue.follows, MOST_BYTES_MADE_AT_ONCE);

    const isClear = !work.awaited && !work.needsJob && work.inputs.every((input) => input.isCertain);
    const isSure = isClear && this.#grantNow(allocations, queue, request);
    if (isSure) enqueueNow(queue, work, blocks);
    else this.#enqueueAsJob(queue, work, allocations, blocks);

    for (let index = work.results; index < allocations.length; index++) allocations[index]?.release();
    runtime.pool.collector.collectIfGrown();
    const depth = isSure
      ? 0
      : 1 + work.inputs.reduce((most, input) => Math.max(most, input.undecidedDepth), 0);
    return blocks.slice(0, work.results).map((region) => new Storage(region).filledBy(queue, depth));
  }

  /** Its inputs are certain and its kernels compiled, so nothing but the driver can fail it. It throws as `run` does. */
  runInPlace(storage: Storage, work: Pick<Work, 'inputs' | 'enqueue'>): void {
    makeRoom(this.#runtime.scheduler);
    const queue = queueBehind(work.inputs) ?? this.#runtime.borrowQueue(false);
    enqueueNow(queue, work, [storage.region]);
    storage.filledBy(queue, 0);
  }

  #grantNow(
    allocations: readonly PooledAllocation[],
    queue: CommandQueue,
    request: Ticket | undefined,
  ): boolean {
    const keeper = request && { request, answer: { time: performance.now() } };
    const blocks = this.#runtime.reservations.tryNow(
      allocations.map(({ byteLength }) => byteLength),
      queue.follows,
      keeper,
    );
    for (const [index, block] of blocks?.entries() ?? []) allocations[index]?.grant(block);
    return blocks !== undefined;
  }

  #enqueueAsJob(
    queue: CommandQueue,
    work: Work,
    allocations: readonly PooledAllocation[],
    blocks: readonly Region[],
  ): void {
    const runtime = this.#runtime;
    const plan = (job: Job) => {
      job.request = currentRequest();
      const enqueue = () => {
        if (work.awaited) waitFor(job, work.awaited);
        work.enqueue(blocks, (command) => queue.enqueue(command, job), job);
      };
      withMemory(runtime, job, allocations, enqueue, work.lateSizes);
      job.seal();
    };
    Job.startInternal(queue, plan, abandoning(blocks));
  }
}

/** A closure of its own, so that a pending job holds none of its inputs' storage. */
function abandoning(blocks: readonly Region[]): (failure: Failure) => void {
  return (failure) => {
    for (const { allocation } of blocks) allocation.abandon(failure);
  };
}

/** With no job, repeated launches can be batched. */
function enqueueNow(queue: CommandQueue, work: Pick<Work, 'enqueue'>, blocks: readonly Region[]): void {
  try {
    asAdmitted(queue.scheduler, () => work.enqueue(blocks, (command) => queue.enqueue(command), undefined));
  } catch (error) {
    abandoning(blocks)(Failure.of(error));
  }
}
