import { setImmediate } from 'node:timers';
import type { Backend } from '../base/backend.js';
import { finishAll, ignore, type Releasable } from '../base/cleanup.js';
import { OffloadError } from '../base/errors.js';
import { Failure } from './failure.js';
import { rejecting } from './graph/recording.js';
import type { AccessHistory } from './hazards/access-history.js';
import { MappingTable } from './mapping/mapping-table.js';
import type { Allocation } from './memory/allocation.js';
import { HostMemory } from './memory/host-memory.js';
import { MemoryPool } from './memory/memory-pool.js';
import { type Reservation, Reservations } from './memory/reservations.js';
import { BorrowedQueues } from './queue/borrowed-queues.js';
import { guardWait } from './queue/callback.js';
import { CommandQueue } from './queue/command-queue.js';
import { Job } from './queue/job.js';
import { Scheduler } from './queue/scheduler.js';

/**
 * What a device and each of its children hold. The runtime never refers back to it, so when all of them
 * have been collected, the runtime can be closed.
 */
export interface Session {
  readonly runtime: Runtime;
}

/** Everything that one open of a device owns. */
export class Runtime implements Releasable {
  readonly backend: Backend;
  readonly memoryLimit: number;
  readonly scheduler: Scheduler<CommandQueue>;
  readonly pool: MemoryPool<AccessHistory>;
  readonly reservations: Reservations<AccessHistory>;
  readonly hostMemory = new HostMemory(this);
  readonly mappings = new MappingTable();
  readonly defaultQueue: CommandQueue;
  readonly borrowedQueues: BorrowedQueues;
  /** Fills the buffers that have waited for memory. Nothing on it waits for anything but the bus. */
  readonly allocationQueue: CommandQueue;
  /** Children that closing must release. */
  readonly children = new Set<Releasable>();
  /** Ends the background calls that may otherwise wait for minutes, since closing waits for them. */
  readonly onClosing = new Set<() => void>();
  readonly #calls = new Set<Promise<unknown>>();
  readonly #rejectCalls = new Set<(error: unknown) => void>();
  readonly #frees = new Set<Promise<unknown>>();
  readonly #peerReads = new Set<Promise<unknown>>();
  /** By queue, the latest run of commands that only their jobs answer for, since those may be parked. */
  readonly #parkable = new WeakMap<CommandQueue, { before: number; end: number }>();
  #closing: Promise<void> | undefined;

  constructor(backend: Backend, memoryLimit: number, onLost: ((error: OffloadError) => void) | undefined) {
    const scheduler = new Scheduler<CommandQueue>(backend);
    this.backend = backend;
    this.memoryLimit = memoryLimit;
    this.scheduler = scheduler;
    this.pool = new MemoryPool(backend, () => scheduler.refresh(), memoryLimit, backend.info.totalMemory);
    this.pool.onRetire = (free, fence) => this.freeLater(free, fence);
    const { memoryObserver } = backend;
    if (memoryObserver)
      this.pool.onFreed = (owner) => this.#whenSubmitted(() => memoryObserver.onFreed(owner));
    this.reservations = new Reservations(this.pool, scheduler);
    this.defaultQueue = new CommandQueue(scheduler);
    this.borrowedQueues = new BorrowedQueues(scheduler);
    this.allocationQueue = new CommandQueue(scheduler);
    scheduler.onProgress = () => this.reservations.wake();
    scheduler.onLost = (loss) => {
      this.hostMemory.abandonManaged(loss);
      for (const reject of this.#rejectCalls) reject(loss.error);
      if (!onLost) return;
      loss.observe();
      queueMicrotask(() => onLost(loss.error as OffloadError));
    };
  }

  get isUsable(): boolean {
    return !this.#closing && !this.scheduler.lost;
  }

  /** Whether `freeLater` has yet to give something back. */
  get hasFreesPending(): boolean {
    return this.#frees.size > 0;
  }

  checkNotClosed(): void {
    if (this.#closing !== undefined)
      throw new OffloadError('DISPOSED', `The device ${this.backend.info.id} has been closed`);
  }

  /** For calls that are allowed during a capture. */
  checkAlive(): void {
    this.checkNotClosed();
    if (this.scheduler.lost !== undefined) throw Failure.tell(this.scheduler.lost);
  }

  /** For calls that start a job, which itself reports a lost device. */
  checkOpen(): void {
    this.checkNotClosed();
    if (this.scheduler.recording) throw this.scheduler.recording.refuse();
  }

  checkUsable(): void {
    this.checkOpen();
    this.checkAlive();
  }

  /** Runs a user's call that goes to the driver at once, and so may be the one to meet a loss. */
  callNow<T>(call: () => T): T {
    this.checkAlive();
    try {
      return call();
    } catch (error) {
      throw Failure.tell(error);
    }
  }

  /** Closing waits for its end. */
  background<T>(work: Promise<T>): Promise<T> {
    track(this.#calls, work);
    return work;
  }

  /** Runs a background call of the user's. Closing waits for its end, but a loss rejects it at once. */
  call<T>(start: () => Promise<T>): Promise<T> {
    return rejecting(() => {
      this.checkUsable();
      const call = this.background(start());
      return new Promise((resolve, reject) => {
        const fail = (error: unknown) => reject(Failure.tell(error));
        if (this.scheduler.lost) fail(this.scheduler.lost);
        this.#rejectCalls.add(fail);
        void call.then(resolve, fail).then(() => this.#rejectCalls.delete(fail));
      });
    });
  }

  /**
   * A queue for one call. When memory is short, a call must not stand behind one that waits for some: its
   * caller may be holding that very memory until it ends.
   */
  borrowQueue(mayNeedMemory = true): CommandQueue {
    const queue = this.borrowedQueues.shared();
    const mayHoldUp = mayNeedMemory ? !queue.isIdle : queue.hasBacklog;
    return mayHoldUp && this.reservations.isOversubscribed ? this.borrowedQueues.private() : queue;
  }

  /** Gets blocks for a job that must wait for them. If there are none to be had, the job fails. */
  reserve(
    job: Job,
    reservation: Omit<Reservation<AccessHistory>, 'caller' | 'isCancelled' | 'refuse'>,
  ): void {
    job.onFailure(({ isAbort }) => {
      this.reservations.wake();
      // An abort rejects at once, but `synchronize` and `trim` must not end before its memory is back.
      const gathered = isAbort ? this.reservations.whenGathered(job) : undefined;
      if (gathered) Job.startInternal(job.queue, (part) => void gathered.then(() => part.endPart()));
    });
    this.reservations.add({
      ...reservation,
      caller: job,
      isCancelled: () => job.failure !== undefined,
      refuse: (error) => job.fail(error),
    });
  }

  /**
   * The queue's commands after `before` are those of a job that is waiting for memory which lasts. Until more work
   * follows them, a wait for the whole device waits only for that job, and so ends if the job is parked.
   */
  allowParking(job: Job, before: number): void {
    const { queue } = job;
    const earlier = this.#parkable.get(queue);
    this.#parkable.set(queue, {
      before: earlier?.end === before ? earlier.before : before,
      end: queue.enqueued,
    });
    job.onFailure(() => this.#parkable.delete(queue));
  }

  /** Its address is known outside, so any work that is given before it is freed may be using it. */
  expose(allocation: Allocation): void {
    this.backend.memoryObserver?.onExposed(allocation);
    allocation.beforeFree = (history) => {
      for (const { queue } of this.scheduler.unfinished()) history.record(queue, false);
    };
  }

  /** Calls back once the driver has all the work given so far. */
  #whenSubmitted(listener: () => void): void {
    const positions = this.scheduler.unfinished();
    let pending = positions.length + 1;
    const arrive = () => {
      if (--pending === 0) listener();
    };
    for (const { queue, sequence } of positions) queue.whenSubmitted(sequence, arrive);
    arrive();
  }

  /** For a wait on all the work given so far. */
  guardDeviceWait<T>(wait: Promise<T>): Promise<T> {
    return guardWait(wait, () => this.scheduler.unfinished());
  }

  /** Waits for the work given so far on one queue, or on all, and reports what nobody else has been told. */
  synchronize(only?: CommandQueue): Promise<void> {
    if (this.#hasNothingToReport()) return Promise.resolve();
    return rejecting(() => {
      this.checkUsable();
      const wait = this.#synchronize(only);
      return only
        ? guardWait(wait, () => [{ queue: only, sequence: only.enqueued }])
        : this.guardDeviceWait(wait);
    });
  }

  /**
   * Frees something once the work given so far has ended. That covers the work that uses it, and the
   * driver would make every stream wait for the rest anyway. The wait does not keep Node alive.
   * With a history of all its uses, it does not wait for other work that is held back, which may need this memory.
   */
  freeLater(free: () => Promise<void>, uses?: AccessHistory): void {
    const done = this.#drained(uses).then(free);
    track(this.#frees, done);
    done.catch((error) => this.scheduler.lost || this.scheduler.failures.add(undefined, Failure.of(error)));
  }

  /** For another device's read of this one's memory. A queue waits for it too, but a loss ends that wait. */
  keepMemoryUntil(read: Promise<unknown>): void {
    track(this.#peerReads, read);
  }

  async trim(): Promise<void> {
    await this.finished();
    await Promise.all(this.#peerReads);
    await this.#freed();
    await this.pool.trim();
    await this.scheduler.staging.trim();
  }

  /** Resolves when the work given so far has ended, and its jobs have settled. */
  finished(): Promise<void> {
    return new Promise((resolve) => this.#whenFinished(undefined, resolve));
  }

  /** Rejects with the first failure that nobody has been told of. */
  close(): Promise<void> {
    if (this.#closing) return this.guardDeviceWait(this.#closing);
    const { failures } = this.scheduler;
    this.mappings.endOpenMappings();
    const endReport = failures.expectReport();
    const closed = this.#shutDown().then(() => failures.reportUnobserved());
    this.#closing = closed.then(endReport, endReport);
    // A promise of its own, so that the handlers above do not hide a rejection that nobody awaits.
    return this.guardDeviceWait(closed.then());
  }

  /** For a device that was collected. Nobody is there to be told of a failure, so it is left to be warned of. */
  release(): void {
    this.#closing ??= this.#drained()
      .then(() => this.#shutDown())
      .catch(ignore);
  }

  #hasNothingToReport(): boolean {
    const { queues, failures, recording } = this.scheduler;
    if (!this.isUsable || recording || !failures.isEmpty) return false;
    for (const queue of queues) if (!queue.isIdle) return false;
    return true;
  }

  #synchronize(only: CommandQueue | undefined): Promise<void> {
    const { scheduler } = this;
    const endReport = scheduler.failures.expectReport();
    return new Promise((resolve, reject) => {
      const finish = () => {
        try {
          if (scheduler.lost) throw Failure.tell(scheduler.lost);
          if (!scheduler.failures.isEmpty) scheduler.failures.report(only);
          resolve();
        } catch (error) {
          reject(error);
        }
        endReport();
      };
      // A job that has only just failed is given the chance to be awaited first.
      this.#whenFinished(only, () => (scheduler.failures.isEmpty ? finish() : setImmediate(finish)));
    });
  }

  #whenFinished(only: CommandQueue | undefined, listener: () => void): void {
    let pending = 1;
    const arrive = () => {
      if (--pending === 0) listener();
    };
    for (const queue of only ? [only] : this.scheduler.queues) {
      if (queue.isIdle) continue;
      const parkable = only ? undefined : this.#parkable.get(queue);
      pending += 2;
      queue.jobs.whenSettled(arrive);
      queue.whenCompleted(parkable?.end === queue.enqueued ? parkable.before : queue.enqueued, arrive);
    }
    arrive();
  }

  /** The work given so far can still start a peer's read, so those are looked at last. */
  async #drained(uses?: AccessHistory): Promise<void> {
    const { unawaited, queues } = this.scheduler;
    await unawaited.ended(queues, uses && ((queue) => Math.max(queue.submitted, uses.lastOn(queue))));
    await Promise.all(this.#peerReads);
  }

  /** One free can lead to another, as a graph's does to its module's. */
  #freed(): Promise<void> {
    return this.scheduler.unawaited.hurry(this.scheduler.queues, async () => {
      while (this.#frees.size > 0) await Promise.all(this.#frees);
    });
  }

  async #shutDown(): Promise<void> {
    const { scheduler } = this;
    for (const listener of this.onClosing) listener();
    await Promise.all(this.#calls);
    await this.reservations.settled();
    await this.finished();
    try {
      await finishAll([
        // A job that was given up may have enqueued work while the first wait was under way.
        () => this.finished(),
        // That work may have started a library's call, which outlasts it if the device is lost.
        () => Promise.all([...this.#calls, ...this.#peerReads]),
        () => scheduler.lost && this.backend.drain(),
        () => {
          this.hostMemory.releaseAll();
          for (const child of this.children) child.release();
          return this.#freed();
        },
        () => this.reservations.settled(),
        () => this.pool.close(),
        () => scheduler.staging.trim(true),
        () => scheduler.checks.pages.close(),
        () => this.backend.close(),
      ]);
    } catch (error) {
      // A lost device refuses its clean-up too, and the loss already tells why.
      if (!scheduler.lost) throw error;
    }
  }
}

/** Keeps a promise that never rejects in `pending` until `work` has settled. */
function track(pending: Set<Promise<unknown>>, work: Promise<unknown>): void {
  const settled: Promise<unknown> = work.catch(ignore).then(() => pending.delete(settled));
  pending.add(settled);
}
