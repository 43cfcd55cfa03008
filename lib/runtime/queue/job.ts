import { ignore } from '../../base/cleanup.js';
import type { SubmittingJob } from '../commands/submission.js';
import { Failure } from '../failure.js';
import type { ArrayUse } from '../hazards/array-use.js';
import type { Answer } from '../memory/admission.js';
import { noteAnswer, type Ticket } from '../memory/requests.js';
import type { Position } from '../position.js';
import { asAdmitted, makeRoom } from './backpressure.js';
import type { CommandQueue } from './command-queue.js';
import type { JobEntry, JobList } from './job-list.js';
import { Outcome, type Waiter } from './outcome.js';
import { followSignal } from './signals.js';

type CleanUp = (failure: Failure) => void;

/** Enqueues a job's commands, at once or later, and calls `seal` after the last. */
type Plan = (job: Job) => void;

/**
 * One call's commands, and the promise for them. Callers need not await it: a failure that nobody is
 * waiting for goes to the failure log instead of becoming an unhandled rejection.
 */
export class Job implements SubmittingJob, Waiter {
  queue: CommandQueue;
  failure: Failure | undefined;
  /** What the promise resolves with. */
  result: unknown;
  /** Takes the place of `result`, for one that is known only when the work has ended. */
  readResult: (() => unknown) | undefined;
  /** Asked at an abort. True if other calls rely on its work, which then goes on, and it rejects when that ends. */
  outlivesAbort: (() => boolean) | undefined;
  /** Set, before it asks for memory, if its request is known. */
  request: Ticket | undefined;
  /** The number of its last command, once it is sealed. */
  lastSequence = 0;
  readonly #outcome: Outcome<unknown>;
  #resolve: (value: unknown) => void = ignore;
  #reject: (error: unknown) => void = ignore;
  /** The job of the whole call. */
  #root: Job = this;
  #isInternal = false;
  #isAborted = false;
  #outlivedAbort: Failure | undefined;
  #hasWritten = false;
  #parts = 1;
  #holds = 0;
  #uses: ArrayUse[] | undefined;
  #onFailure: CleanUp[] | undefined;
  /** Undefined once it has settled. */
  #entry: JobEntry | undefined;
  #ignoreSignal: (() => void) | undefined;
  #answer: Answer | undefined;

  private constructor(queue: CommandQueue) {
    this.queue = queue;
    this.#outcome = new Outcome((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    this.#outcome.waiter = this;
    this.#entry = queue.jobs.add(this);
  }

  /** `undo` runs on any failure, even one that comes before `plan` is called. */
  static start<T>(
    queue: CommandQueue,
    signal: AbortSignal | undefined,
    plan: Plan,
    undo?: CleanUp,
  ): Promise<T> {
    const job = new Job(queue);
    if (undo) job.onFailure(undo);
    if (signal?.aborted && !queue.scheduler.lost) job.abort(signal.reason);
    else if (signal) job.#ignoreSignal = followSignal(signal, job);
    return job.#begin(plan, true);
  }

  /** For work that must not be refused, however much is queued. */
  static startUnbounded(queue: CommandQueue, plan: Plan): Promise<void> {
    return new Job(queue).#begin(plan, false);
  }

  /** For a part of a call whose failure reaches the user through another part. */
  static startInternal(queue: CommandQueue, plan: Plan, undo?: CleanUp): void {
    const job = new Job(queue);
    if (undo) job.onFailure(undo);
    job.#isInternal = true;
    job.#begin(plan, false);
  }

  get answer(): Answer {
    this.#answer ??= { time: this.#entry ? undefined : performance.now() };
    return this.#answer;
  }

  get isDropped(): boolean {
    return this.#root.#isAborted && !this.#root.#hasWritten;
  }

  /** A job on another queue, behind this one's work so far. Either fails the other, and this one settles last. */
  fork(queue: CommandQueue): Job {
    const child = new Job(queue);
    child.#root = this.#root;
    child.#isInternal = true;
    child.#outcome.whenSettled(this.hold());
    child.onFailure((failure) => this.fail(failure));
    this.onFailure((failure) => child.fail(failure));
    if (this.failure) child.fail(this.failure);
    else child.#begin(() => queue.waitFor(this.queue, this.queue.enqueued), false);
    return child;
  }

  /** From now on, whatever waits for that list's jobs waits for this one, and nothing else does. */
  moveTo(list: JobList): void {
    const entry = this.#entry;
    if (!entry || entry.list === list) return;
    this.#entry = list.add(this);
    entry.list.remove(entry);
  }

  seal(): void {
    this.lastSequence = this.queue.enqueued;
    this.queue.whenCompleted(this.lastSequence, (lost) => (lost ? this.fail(lost) : this.endPart()));
  }

  awaited(): Position[] {
    return [{ queue: this.queue, sequence: this.lastSequence }];
  }

  noteWrite(): void {
    this.#root.#hasWritten = true;
  }

  beginPart(): void {
    this.#parts++;
  }

  endPart(): void {
    this.#parts--;
    this.#settle();
  }

  hold(): () => void {
    this.#holds++;
    return () => {
      this.#holds--;
      this.#settle();
    };
  }

  adopt(use: ArrayUse): void {
    if (!this.#entry) this.#abandon([use]);
    else if (this.#uses) this.#uses.push(use);
    else this.#uses = [use];
  }

  onFailure(cleanUp: CleanUp): void {
    this.#onFailure ??= [];
    this.#onFailure.push(cleanUp);
  }

  /** Drops the commands that have not been submitted. */
  abort(reason: unknown): void {
    if (this.failure || !this.#entry) return;
    const abort = new Failure(reason, true);
    if (this.outlivesAbort?.()) {
      this.#outlivedAbort = abort;
      return;
    }
    this.#isAborted = true;
    this.fail(abort);
  }

  fail(cause: unknown): void {
    if (this.failure || !this.#entry) return;
    const failure = Failure.of(cause);
    this.failure = failure;
    for (const cleanUp of this.#onFailure ?? []) cleanUp(failure);
    if (this.queue.hasBacklog) this.queue.wake();
    this.#settle();
  }

  #begin<T>(plan: Plan, isBounded: boolean): Promise<T> {
    const { scheduler } = this.queue;
    try {
      if (scheduler.lost) throw scheduler.lost;
      if (isBounded && !this.failure) makeRoom(scheduler);
      if (!this.failure) asAdmitted(scheduler, () => plan(this));
    } catch (error) {
      this.fail(error);
    }
    return this.#outcome as Promise<T>;
  }

  /**
   * Calls that read what this one should have written fail with it, if they were made before its caller could
   * hear of the failure. So its claims last for one more microtask, which comes before the promise's handlers.
   */
  #abandon(uses: readonly ArrayUse[]): void {
    const failure = this.isDropped ? undefined : this.failure;
    for (const use of uses) {
      if (failure && use.claim.isWrite) queueMicrotask(() => use.abandon(failure));
      else use.abandon();
    }
  }

  #settle(): void {
    const { failure } = this;
    const entry = this.#entry;
    if (!entry || this.#holds > 0 || (!failure && this.#parts > 0)) return;
    this.#entry = undefined;
    this.#outcome.waiter = undefined;
    this.#ignoreSignal?.();
    if (this.#answer) this.#answer.time = performance.now();
    noteAnswer();
    const rejection = failure ?? this.#outlivedAbort;
    if (rejection) this.#settleWith(rejection);
    else this.#resolve(this.readResult ? this.readResult() : this.result);
    entry.list.remove(entry);
  }

  #settleWith(failure: Failure): void {
    const { queue } = this;
    const outcome = this.#outcome;
    if (this.#uses) this.#abandon(this.#uses);
    outcome.carry(failure);
    this.#reject(failure.error);
    if (!outcome.isObserved && !failure.isAbort && !this.#isInternal) queue.report(failure, outcome);
  }
}
