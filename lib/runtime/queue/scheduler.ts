import { performance } from 'node:perf_hooks';
import { setImmediate } from 'node:timers';
import type { Backend } from '../../base/backend.js';
import { ignore } from '../../base/cleanup.js';
import { hasCode, OffloadError } from '../../base/errors.js';
import { Fifo } from '../../base/fifo.js';
import type { Task } from '../commands/submission.js';
import { Failure } from '../failure.js';
import { Checks } from '../faults/checks.js';
import type { Recording } from '../graph/recording.js';
import type { Activity } from '../memory/allocation-timeout.js';
import { Snapshots } from '../memory/snapshots.js';
import { Staging } from '../memory/staging.js';
import type { Position, QueueProgress } from '../position.js';
import { FailureLog } from './failure-log.js';
import { JobList } from './job-list.js';
import type { Tracer } from './tracer.js';
import { UnawaitedWork } from './unawaited-work.js';

/** What the scheduler needs of a command queue. */
export interface ScheduledQueue extends QueueProgress, Task {
  /** Whether the scheduler is polling it. */
  isFollowed: boolean;
  readonly hasBacklog: boolean;
  /** Whether its first command waits for JavaScript to lift a barrier. */
  readonly isBarred: boolean;
  readonly isMoving: boolean;
  readonly isAwaited: boolean;
  readonly isBehindOpenEndedWork: boolean;
  sendHeldLaunches(): void;
  poll(): boolean;
  refresh(): void;
  watch(): void;
  abandon(error: Error): void;
}

// What one open may hold back from its driver.
export const MOST_QUEUED_CALLS = 2 ** 17;
export const MOST_SNAPSHOT_BYTES = 2 ** 30;

/** All of a device's tasks share this much of each loop turn, plus the slice under way. */
const TURN_MS = 0.4;
/** The shortest kernels end within this, and one more turn of the loop would add a fifth to their time. */
const SPIN_MS = 0.025;
// Polling from the loop answers in a microsecond, while waking a sleeping thread and then the loop can take a
// quarter of a millisecond. So waits are polled for as long as that would be a large share of them.
const POLL_KERNELS_MS = 3;
/** While waits keep outlasting that, polling them would only burn a core. */
const POLL_SLOW_KERNELS_MS = 0.1;
/** A copy is sure to end soon. */
const POLL_COPIES_MS = 25;

/** At exit, the notes of kernels that have ended get 20 ms to arrive. */
const EXIT_LOOKS = 100;
const EXIT_SLEEP_MICROSECONDS = 200;

const RESOLVED = Promise.resolve();

/** Shares the event loop among one device's queues, and notices their progress. Idle, it does nothing. */
export class Scheduler<Q extends ScheduledQueue = ScheduledQueue> implements Activity {
  readonly backend: Backend;
  readonly staging: Staging;
  readonly checks: Checks;
  readonly snapshots = new Snapshots();
  readonly failures = new FailureLog();
  readonly unawaited = new UnawaitedWork(this);
  readonly queues = new Set<Q>();
  /** Thousands of other queues can be waiting for memory, so what happens often looks only at these. */
  readonly queuesWithDrivers = new Set<Q>();
  /** Jobs that wait for the program to free memory. `synchronize` does not wait for them, since that could stop it. */
  readonly parked = new JobList();
  /** How many queues are waiting for the backend to make them a driver's queue. */
  awaitingDrivers = 0;
  /** How many kernels that queued work waits for are being compiled. */
  awaitedCompiles = 0;
  /** How many collectives are under way, or waiting for other ranks. */
  awaitedRanks = 0;
  progress = 0;
  lost: OffloadError | undefined;
  /** Entries in the driver's queues, over all of them. */
  inFlight = 0;
  /** Calls whose commands are not with the driver yet, over all queues. */
  queuedCalls = 0;
  /** From this many, a call waits for room. `makeRoom` lowers it for a caller that has had to wait. */
  highWater = MOST_QUEUED_CALLS;
  /** Whether the call that is giving work has made room already. */
  isAdmitted = false;
  /** Set during a capture. */
  recording: Recording | undefined;
  /** Set while a trace or the log is on. */
  tracer: Tracer | undefined;
  onProgress: () => void = ignore;
  onLost: (loss: Failure) => void = ignore;
  readonly #tasks = new Fifo<Task>();
  /** Not a set: one that fills and empties for each wait makes garbage that outlives the young generation. */
  readonly #awaited: Q[] = [];
  #hasTurn = false;
  #wasActive = false;
  #lastActive = 0;
  /** Whether the waits are with the watcher thread. */
  #isHandedOver = false;
  #areKernelsSlow = false;
  #areWaitsBrief = false;
  #hasEarlyLook = false;
  /** Whether a turn or an early look is under way. What it leaves undone waits for the next turn. */
  #isServing = false;
  #turnRequestedAt = 0;

  constructor(backend: Backend) {
    this.backend = backend;
    this.staging = new Staging((bytes) => backend.allocateHost('pinned', bytes));
    this.checks = new Checks(backend);
    backend.observe({
      onPausing: () => {
        for (const queue of this.queuesWithDrivers) queue.sendHeldLaunches();
      },
      onAccepting: () => {
        for (const queue of this.queuesWithDrivers) if (queue.hasBacklog) this.schedule(queue);
      },
      onLost: (error) => this.lose(error),
    });
  }

  schedule(task: Task): void {
    if (task.isScheduled) return;
    task.isScheduled = true;
    this.#tasks.push(task);
    this.#requestTurn();
    this.#requestEarlyLook();
  }

  /** Follows the queue's progress for as long as anything waits on it. */
  follow(queue: Q): void {
    if (!queue.isFollowed) this.#awaited.push(queue);
    queue.isFollowed = true;
    this.#requestTurn();
    if (this.#areWaitsBrief) this.#requestEarlyLook();
  }

  refresh(): void {
    for (const queue of this.queuesWithDrivers) queue.refresh();
  }

  /** A refresh only asks for the notes of checked kernels, so this also waits a little for them. */
  refreshAtExit(): void {
    this.refresh();
    for (let look = 0; look < EXIT_LOOKS && this.checks.unread > 0; look++) {
      this.backend.host.sleep(EXIT_SLEEP_MICROSECONDS);
      this.refresh();
    }
  }

  /** Does at once what a turn of the loop would. False if there was nothing to do. */
  advance(): boolean {
    this.refresh();
    if (!this.#tasks.first) return false;
    this.#runTasks(performance.now());
    return true;
  }

  /** Whether queued commands can reach the driver with no turn of the loop, once running work has ended. */
  isDraining(): boolean {
    if (!this.backend.accepting || !this.#hasSubmittedWork()) return false;
    for (const queue of this.queuesWithDrivers) if (queue.hasBacklog && !queue.isBarred) return true;
    return false;
  }

  isQuiet(): boolean {
    this.refresh();
    if (this.#tasks.first || this.awaitingDrivers > 0 || this.awaitedCompiles > 0) return false;
    for (const queue of this.queuesWithDrivers) if (queue.isMoving) return false;
    return true;
  }

  isRunning(): boolean {
    return this.awaitedCompiles > 0 || this.awaitedRanks > 0 || this.#hasSubmittedWork();
  }

  #hasSubmittedWork(): boolean {
    for (const queue of this.queuesWithDrivers) if (queue.completed < queue.submitted) return true;
    return false;
  }

  /** The last command of each queue that has some that have not ended. */
  unfinished(): Position[] {
    const busy = [...this.queues].filter((queue) => queue.completed < queue.enqueued);
    return busy.map((queue) => ({ queue, sequence: queue.enqueued }));
  }

  /** Ends all work for good. Also used when progress cannot be tracked, since no wait could then end. */
  lose(cause: unknown): void {
    if (this.lost) return;
    const details = cause instanceof OffloadError ? { call: cause.call, status: cause.status } : {};
    const error = hasCode(cause, 'DEVICE_LOST')
      ? cause
      : new OffloadError('DEVICE_LOST', `Lost track of the device's work: ${(cause as Error).message}`, {
          ...details,
          cause,
        });
    const loss = Failure.ofLoss(error);
    this.lost = error;
    for (const queue of this.queues) queue.abandon(error);
    this.parked.failAll(error);
    this.onLost(loss);
    this.failures.add(undefined, loss);
  }

  #requestTurn(): void {
    this.#wasActive = true;
    if (this.#hasTurn) return;
    this.#hasTurn = true;
    this.#turnRequestedAt = performance.now();
    setImmediate(this.#turn);
  }

  #requestEarlyLook(): void {
    if (this.#hasEarlyLook || this.#isServing) return;
    this.#hasEarlyLook = true;
    void RESOLVED.then(this.#lookEarlySoon);
  }

  #isWorthPolling(quietFor: number): boolean {
    const forKernels = this.#areKernelsSlow ? POLL_SLOW_KERNELS_MS : POLL_KERNELS_MS;
    for (const queue of this.#awaited) {
      if (quietFor < (queue.isBehindOpenEndedWork ? forKernels : POLL_COPIES_MS)) return true;
    }
    return false;
  }

  #poll(): boolean {
    let progressed = false;
    const awaited = this.#awaited;
    for (let index = 0; index < awaited.length; ) {
      const queue = awaited[index] as Q;
      if (queue.poll()) progressed = true;
      queue.isFollowed = queue.isAwaited;
      if (queue.isFollowed) index++;
      else if (index < awaited.length - 1) awaited[index] = awaited.pop() as Q;
      else awaited.pop();
    }
    return progressed;
  }

  /** True if a queue has made progress by then. */
  #spinUntil(deadline: number): boolean {
    while (!this.#poll()) if (this.#awaited.length === 0 || performance.now() >= deadline) return false;
    return true;
  }

  /** Returns the time at which it stopped. */
  #runTasks(start: number, deadline = start + TURN_MS): number {
    let now = start;
    while (this.#tasks.first && now < deadline) {
      const task = this.#tasks.shift() as Task;
      task.isScheduled = false;
      task.runSlice(deadline);
      now = performance.now();
      this.#wasActive = true;
    }
    return now;
  }

  /** `await` takes a microtask to attach itself to a job's promise, and this lets it do so while the device works. */
  readonly #lookEarlySoon = (): void => void RESOLVED.then(this.#lookEarly);

  /**
   * A turn of the loop takes longer than the shortest kernels and copies do. So tasks, and waits while they keep being
   * brief, are tried as soon as their caller yields. A chain of them gives way to the loop after a turn's share of time.
   */
  readonly #lookEarly = (): void => {
    this.#hasEarlyLook = false;
    const start = this.#turnRequestedAt;
    let now = performance.now();
    if (this.#awaited.length > 1 || now - start > TURN_MS) return;
    this.#isServing = true;
    now = this.#runTasks(now, start + TURN_MS);
    if (this.#areWaitsBrief && !this.#tasks.first && this.#awaited.length === 1) {
      this.#areWaitsBrief = this.#spinUntil(now + SPIN_MS);
      this.#runTasks(now, start + TURN_MS);
    }
    this.#isServing = false;
  };

  readonly #turn = (): void => {
    let now = performance.now();
    this.#isServing = true;
    if (this.#isHandedOver) this.#areKernelsSlow = now - this.#lastActive > POLL_KERNELS_MS;
    if (this.#wasActive) this.#lastActive = now;
    const isNewWait = this.#wasActive && this.#awaited.length > 0;
    this.#wasActive = this.#spinUntil(this.#tasks.first ? now : this.#lastActive + SPIN_MS);
    if (isNewWait) this.#areWaitsBrief = this.#wasActive && !this.#isHandedOver;
    now = this.#runTasks(performance.now());
    this.#isServing = false;

    if (this.#wasActive) this.#lastActive = now;
    this.#wasActive = false;
    this.#hasTurn = this.#tasks.first !== undefined || this.#isWorthPolling(now - this.#lastActive);
    this.#isHandedOver = !this.#hasTurn && this.#awaited.length > 0;
    this.#turnRequestedAt = now;
    if (this.#hasTurn) setImmediate(this.#turn);
    else if (this.#isHandedOver) for (const queue of this.#awaited) queue.watch();
    // Work that nobody awaited would go on counting as in flight, and then no other queue would count as alone.
    else if (this.inFlight > 0) this.refresh();
  };
}
