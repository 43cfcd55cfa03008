import { performance } from 'node:perf_hooks';
import { isPromise } from 'node:util/types';
import type { Backend, DriverEvent, DriverQueue } from '../../base/backend.js';
import { type Command, command, type Launch, retained } from '../commands/command.js';
import { type Operation, perform } from '../commands/operation.js';
import { failSubmission } from '../commands/poison.js';
import {
  type Progress,
  Submission,
  type SubmittingJob,
  type SubmittingQueue,
} from '../commands/submission.js';
import { Failure } from '../failure.js';
import { Trail } from '../faults/trail.js';
import type { AccessHistory, Follower } from '../hazards/access-history.js';
import {
  claimArray,
  isPoisoned,
  isSettledOn,
  orderAfterConflicts,
  recordAccesses,
} from '../hazards/tracker.js';
import type { Completion, QueueProgress } from '../position.js';
import { Backlog, isClosedBarrier } from './backlog.js';
import { makeRoom } from './backpressure.js';
import { Batch } from './batch.js';
import { JobList } from './job-list.js';
import type { ScheduledQueue, Scheduler } from './scheduler.js';
import { LONGEST_CUT } from './sequences.js';
import { Timeline } from './timeline.js';
import type { TracedQueue, Tracer } from './tracer.js';

// CUDA blocks the submitting thread at about 1,000 pending entries, and several streams can share that
// room. Queues draw on one allowance, and each has a little of its own so that none can starve another.
const SHARED_ENTRIES = 512;
const OWN_ENTRIES = 16;
const ENTRIES_PER_CHECKPOINT = 128;

/**
 * The FIFO behind a stream. Commands go straight to the driver when nothing is in their way, and otherwise wait
 * here.
 */
export class CommandQueue implements ScheduledQueue, SubmittingQueue, Follower, TracedQueue {
  readonly scheduler: Scheduler<CommandQueue>;
  readonly backend: Backend;
  /** The promises that are waiting on this queue. */
  readonly jobs = new JobList();
  /** The commands after `submitted`, in order. */
  readonly backlog: Backlog;
  deliveries = 0;
  enqueued = 0;
  submitted = 0;
  isScheduled = false;
  isFollowed = false;
  /** Taken only when there is something to submit, since thousands of queues can be waiting for memory. */
  #driver: DriverQueue | undefined;
  #isTakingDriver = false;
  #isStalled = false;
  #lastOpenEnded = 0;
  readonly #timeline: Timeline;
  readonly #batch: Batch;
  readonly #trail: Trail;

  constructor(scheduler: Scheduler<CommandQueue>) {
    this.scheduler = scheduler;
    this.backend = scheduler.backend;
    this.backlog = new Backlog(scheduler);
    this.#timeline = new Timeline(scheduler, (sequence) => scheduler.checks.review(this.#trail, sequence));
    this.#batch = new Batch(this, this.#timeline);
    this.#trail = new Trail(this, scheduler.checks, this.#timeline);
    scheduler.queues.add(this);
  }

  /** Only for a command that is being submitted. */
  get driver(): DriverQueue {
    return this.#driver as DriverQueue;
  }

  get completed(): number {
    return this.#timeline.completed;
  }

  get decided(): number {
    const { first } = this.#trail.marks;
    return first && this.scheduler.checks.unread > 0 ? first.sequence - 1 : this.submitted;
  }

  get isIdle(): boolean {
    return this.completed === this.enqueued && this.jobs.size === 0;
  }

  get hasBacklog(): boolean {
    return this.backlog.first !== undefined || this.#timeline.needsRecord;
  }

  get isBarred(): boolean {
    const { first } = this.backlog;
    return first !== undefined && isClosedBarrier(first);
  }

  get isMoving(): boolean {
    return this.completed < (this.#isStalled ? this.submitted : this.enqueued) || this.deliveries > 0;
  }

  get isAwaited(): boolean {
    return this.#timeline.isAwaited;
  }

  get isBehindOpenEndedWork(): boolean {
    return this.#lastOpenEnded > this.completed;
  }

  /**
   * Where all work comes in. During a capture, a command without a job is recorded, and leaves no hazards.
   * Otherwise, if such a command is refused at once, this throws and nothing has changed.
   */
  enqueue(given: Command, job?: SubmittingJob): void {
    const { recording } = this.scheduler;
    const { action, accesses } = given;
    if (recording !== undefined && job === undefined) {
      recording.add(given);
    } else if (
      action.kind === 'launch' &&
      job === undefined &&
      !this.#needsMark(given) &&
      isSettledOn(this, accesses) &&
      this.#isClear()
    ) {
      // Nothing is left to order, wait for or skip, as for most launches.
      const isHeld = this.#batch.take(given as Command<Launch>);
      if (!isHeld && isPoisoned(accesses)) {
        // A launch that was held has just been refused.
        this.enqueueUnrecorded(given, job);
        return;
      }
      try {
        if (!isHeld) this.send(action);
      } catch (error) {
        throw Failure.tell(error);
      }
      this.enqueued++;
      this.#noteSubmitted(given);
      recordAccesses(this, accesses);
    } else {
      this.enqueueUnrecorded(given, job);
    }
  }

  enqueueUnrecorded(given: Command, job?: SubmittingJob): void {
    const { scheduler } = this;
    const { accesses, array } = given;
    if (!job) makeRoom(scheduler);
    orderAfterConflicts(this, accesses);
    const use = array && claimArray(this, array, scheduler);
    if (use && !array.use) job?.adopt(use);
    const submission = new Submission(given, job, use);
    try {
      this.#append(submission);
    } catch (error) {
      if (!job) throw Failure.tell(error);
      failSubmission(this, submission, error);
    }
    use?.capture();
    recordAccesses(this, accesses);
  }

  waitFor(other: QueueProgress, sequence: number): void {
    if (other === this || other.completed >= sequence || this.scheduler.lost) return;
    const wait = command({ kind: 'wait', position: { queue: other, sequence } }, undefined, {
      isOpenEnded: true,
    });
    const submission = new Submission(wait, undefined, undefined);
    try {
      this.#append(submission);
    } catch {
      // Only a lost device refuses a wait, and it refuses the commands that follow too.
    }
  }

  send(operation: Operation): boolean {
    const { tracer, inFlight } = this.scheduler;
    const isAlone = inFlight === this.#timeline.inFlight;
    return tracer === undefined
      ? perform(this.driver, operation, isAlone)
      : this.#trace(tracer, operation, isAlone);
  }

  beginTrace(operation: Operation): ((isTaken: boolean) => void) | undefined {
    return this.scheduler.tracer?.begin(operation, this);
  }

  recordTimedEvent(): DriverEvent {
    const event = this.driver.recordEvent(true);
    this.#timeline.addEntries(1);
    return event;
  }

  report(failure: Failure, carrier?: { readonly isObserved: boolean }): void {
    if (!this.scheduler.lost) this.scheduler.failures.add(this, failure, carrier);
  }

  readonly wake = (): void => this.scheduler.schedule(this);

  /** Whether a command enqueued now would come after all of that work without waiting for another queue. */
  readonly follows = (history: AccessHistory): boolean => history.precedes(this, this.enqueued);

  whenSubmitted(sequence: number, listener: Completion): void {
    if (sequence <= this.submitted) listener(this.scheduler.lost);
    else this.backlog.listen(sequence, listener);
  }

  whenCompleted(sequence: number, listener: Completion): void {
    if (sequence <= this.completed) {
      listener(this.scheduler.lost);
    } else if (sequence > this.submitted) {
      this.whenSubmitted(sequence, () => this.whenCompleted(sequence, listener));
    } else {
      this.#timeline.listen(this.#timeline.covering(sequence), listener);
      this.#batch.end();
      this.scheduler.follow(this);
      this.flush();
    }
  }

  whenSeenToEnd(sequence: number, listener: () => void): void {
    this.#timeline.listenPassively(sequence, listener);
  }

  /** Calls back when the commands enqueued so far have ended, and the jobs started so far have settled. */
  whenFinished(listener: () => void): void {
    let pending = 2;
    const arrive = () => {
      if (--pending === 0) listener();
    };
    this.jobs.whenSettled(arrive);
    this.whenCompleted(this.enqueued, arrive);
  }

  finished(): Promise<void> {
    return new Promise((resolve) => this.whenFinished(resolve));
  }

  afterNextCheckpoint(listener: Completion): void {
    this.#timeline.listen(this.#timeline.next(), listener);
  }

  sendHeldLaunches(): void {
    if (this.#batch.isHolding) this.#batch.end();
  }

  flush(): void {
    if (this.#timeline.needsRecord) this.sendHeldLaunches();
    if (!this.#driver || !this.#timeline.needsRecord || !this.backend.accepting) return;
    this.#trail.fetchNotes();
    if (this.scheduler.lost) return;
    try {
      this.#timeline.record(this.#driver, this.submitted);
      if (this.isAwaited) this.scheduler.follow(this);
    } catch (error) {
      this.scheduler.lose(error);
    }
  }

  eventAfter(sequence: number): DriverEvent | undefined {
    const checkpoint = this.#timeline.covering(sequence);
    this.flush();
    return checkpoint.event;
  }

  /** True if the device has passed a checkpoint, or has been lost. */
  poll(): boolean {
    try {
      if (!this.#timeline.poll()) return false;
      this.scheduler.onProgress();
    } catch (error) {
      this.scheduler.lose(error);
    }
    return true;
  }

  /** Like `poll`, but also notices the end of work that no checkpoint follows. */
  refresh(): void {
    if (this.completed === this.submitted && !this.#timeline.isAwaited) return;
    this.poll();
    try {
      const lacksCheckpoint = !this.#timeline.oldest && this.completed < this.submitted;
      if (!lacksCheckpoint || this.#batch.isHolding || !this.#driver?.isIdle()) return;
      // Notes reach the host only with a checkpoint.
      if (this.#trail.marks.first) this.#placeCheckpoint();
      else this.#timeline.skipTo(this.submitted);
    } catch (error) {
      this.scheduler.lose(error);
    }
  }

  /** Hands the wait over to a thread. */
  watch(): void {
    this.#timeline.watch()?.then(
      () => this.scheduler.follow(this),
      (error) => this.scheduler.lose(error),
    );
  }

  runSlice(deadline: number): void {
    this.#isStalled = false;
    if (!this.#driver) this.#takeDriverFor(this.backlog.first);
    if (!this.#driver) return;
    this.flush();
    for (let submission = this.backlog.first; submission; submission = this.backlog.first) {
      if (!this.#canSubmit()) {
        this.#awaitRoom();
        break;
      }
      const progress = this.#submitOrFail(submission);
      if (this.scheduler.lost) return;
      if (progress === 'done') {
        this.backlog.shift();
        this.#noteSubmitted(submission.command);
      } else if (progress === 'more') {
        this.#timeline.addEntries(submission.command.entries);
      } else {
        this.#isStalled = progress === 'stalled';
        break;
      }
      if (!this.#batch.isHolding && performance.now() >= deadline) {
        if (this.backlog.first) this.wake();
        break;
      }
    }
    this.flush();
  }

  /** Ends everything that is pending, because the device is lost. */
  abandon(error: Error): void {
    this.#batch.release();
    this.#trail.abandon();
    this.jobs.failAll(error);
    for (let submission = this.backlog.shift(); submission; submission = this.backlog.shift())
      failSubmission(this, submission, error);
    this.submitted = this.enqueued;
    this.#timeline.abandon(this.enqueued, error);
    this.backlog.announceLoss(error);
  }

  /** Gives the driver's queue back once the work has ended. It does not keep Node alive for that. */
  release(): void {
    const { scheduler } = this;
    const retry = () => this.release();
    if (this.jobs.size > 0) {
      this.jobs.whenSettled(retry);
    } else if (!this.isIdle) {
      void scheduler.unawaited.ended([this]).then(retry);
    } else if (this.#timeline.oldest || this.#timeline.needsRecord) {
      // The scheduler records and abandons only the checkpoints of queues that it knows.
      this.afterNextCheckpoint(retry);
      this.flush();
    } else if (scheduler.queues.delete(this) && scheduler.queuesWithDrivers.delete(this)) {
      this.#batch.release();
      this.#driver?.release();
    }
  }

  #trace(tracer: Tracer, operation: Operation, isAlone: boolean): boolean {
    const end = tracer.begin(operation, this);
    let isTaken = false;
    try {
      isTaken = perform(this.driver, operation, isAlone);
      return isTaken;
    } finally {
      end(isTaken);
    }
  }

  #append(submission: Submission): void {
    const given = submission.command;
    if (this.#driver === undefined) this.#takeDriverFor(this.backlog.first ?? submission);
    if (given.isQuick && this.#isClear() && this.#submit(submission) === 'done') {
      this.enqueued++;
      this.#noteSubmitted(given);
      return;
    }
    const { scheduler } = this;
    if (scheduler.lost) throw scheduler.lost;
    if (!this.backlog.first) this.wake();
    this.enqueued++;
    scheduler.progress++;
    submission.command = retained(given);
    this.backlog.push(submission);
  }

  /** Whether a fault that is noted later could still fail it. */
  #needsMark(given: Command): boolean {
    return given.check !== undefined || this.scheduler.checks.unread > 0;
  }

  #submit(submission: Submission): Progress {
    const batch = this.#batch;
    return this.#needsMark(submission.command)
      ? this.#trail.submit(submission, batch)
      : batch.submit(submission);
  }

  #submitOrFail(submission: Submission): Progress {
    try {
      return this.#submit(submission);
    } catch (error) {
      failSubmission(this, submission, error);
      return 'done';
    }
  }

  #noteSubmitted({ isOpenEnded, entries }: Command): void {
    const { scheduler } = this;
    const sequence = ++this.submitted;
    scheduler.progress++;
    if (isOpenEnded) {
      this.#lastOpenEnded = sequence;
      if (!scheduler.unawaited.isWatching) scheduler.unawaited.watch();
    }
    this.#timeline.addEntries(entries);
    if (scheduler.lost) this.#timeline.skipTo(sequence);
    else if (this.#timeline.entriesSinceCheckpoint >= ENTRIES_PER_CHECKPOINT) this.#checkpoint();
    this.backlog.announce(sequence, scheduler.lost);
  }

  #checkpoint(): void {
    if (this.#batch.isHolding) return;
    this.poll();
    this.#placeCheckpoint();
  }

  #placeCheckpoint(): void {
    this.#timeline.next();
    this.flush();
  }

  /** Whether a command could go straight to the driver. */
  #isClear(): boolean {
    return this.submitted === this.enqueued && this.#driver !== undefined && this.#canSubmit();
  }

  #canSubmit(): boolean {
    if (!this.backend.accepting) return false;
    if (this.#hasRoom()) return true;
    this.scheduler.refresh();
    return this.#hasRoom() && !this.scheduler.lost;
  }

  #hasRoom(): boolean {
    const { inFlight } = this.scheduler;
    if (inFlight < SHARED_ENTRIES || this.#timeline.inFlight < OWN_ENTRIES) return true;
    // Stopping within a sequence would send its launches singly, and take more room than finishing it does.
    return this.#batch.isHolding && inFlight < SHARED_ENTRIES + LONGEST_CUT;
  }

  #awaitRoom(): void {
    if (!this.backend.accepting || this.scheduler.lost) return;
    this.#timeline.listen(this.#timeline.oldest ?? this.#timeline.next(), this.wake);
    this.scheduler.follow(this);
  }

  #takeDriverFor(next: Submission | undefined): void {
    if (!next || isClosedBarrier(next) || this.#isTakingDriver) return;
    const { scheduler } = this;
    const adopt = (driver: DriverQueue) => {
      this.#driver = driver;
      scheduler.queuesWithDrivers.add(this);
    };
    const taken = this.backend.takeQueue();
    if (!isPromise(taken)) {
      adopt(taken);
      return;
    }
    this.#isTakingDriver = true;
    scheduler.awaitingDrivers++;
    taken.then(
      (driver) => {
        scheduler.awaitingDrivers--;
        adopt(driver);
        this.wake();
      },
      // Dropping the backlog would drop its waits too, which other queues rely on.
      (error) => {
        scheduler.awaitingDrivers--;
        scheduler.lose(error);
      },
    );
  }
}
