import { formatBytes } from '../../base/check.js';
import { OffloadError } from '../../base/errors.js';
import { MOST_QUEUED_CALLS, MOST_SNAPSHOT_BYTES, type Scheduler } from './scheduler.js';

const SLEEP_MICROSECONDS = 200;
// Commands that stayed queued for long would all reach V8's old generation, and the heap grow to several times their
// size. So a caller that has had to wait keeps between these two marks until it yields.
const LOW_WATER_CALLS = 1000;
const HIGH_WATER_CALLS = 2000;

/** A loop can be refused a million times, and one error serves until the queues have moved. */
const refusals = new WeakMap<object, { progress: number; error: OffloadError }>();

function refusal(scheduler: Scheduler): OffloadError {
  const { progress, backend } = scheduler;
  const last = refusals.get(scheduler);
  if (last?.progress === progress) return last.error;
  const error = new OffloadError(
    'OUT_OF_MEMORY',
    `${backend.info.id} has all the queued work that it can hold (${MOST_QUEUED_CALLS} calls, or ` +
      `${formatBytes(MOST_SNAPSHOT_BYTES)} of copied inputs), and it cannot move until the event loop does. ` +
      'Await earlier calls before making more',
  );
  refusals.set(scheduler, { progress, error });
  return error;
}

/** Copied inputs have one limit, whatever the mark for calls. */
const hasReached = ({ queuedCalls, snapshots }: Scheduler, calls: number): boolean =>
  queuedCalls >= calls || snapshots.bytes >= MOST_SNAPSHOT_BYTES;

/**
 * Admits one call, before the first of its commands. If the device needs room, it blocks while the queued commands
 * go to the driver, as a call in C++ would, and throws if there is still no room when they can go no further.
 */
export function makeRoom(scheduler: Scheduler): void {
  if (!hasReached(scheduler, scheduler.highWater) || scheduler.isAdmitted) return;
  while (hasReached(scheduler, LOW_WATER_CALLS + 1)) {
    if (scheduler.advance()) continue;
    // They count as running, and would never end.
    for (const queue of scheduler.queuesWithDrivers) queue.sendHeldLaunches();
    if (!scheduler.isDraining() || !scheduler.backend.host.sleep(SLEEP_MICROSECONDS)) break;
  }
  setHighWater(scheduler, scheduler.queuedCalls > LOW_WATER_CALLS ? MOST_QUEUED_CALLS : HIGH_WATER_CALLS);
  if (hasReached(scheduler, MOST_QUEUED_CALLS)) throw scheduler.lost ?? refusal(scheduler);
}

/**
 * For the parts of a call that has made room, or that needs none. None of them waits or is refused, since a refusal
 * would leave the call half done, and queued work that went out meanwhile could fill in a packet that it is using.
 */
export function asAdmitted<T>(scheduler: Scheduler, parts: () => T): T {
  const { isAdmitted } = scheduler;
  scheduler.isAdmitted = true;
  try {
    return parts();
  } finally {
    scheduler.isAdmitted = isAdmitted;
  }
}

/** For a call of several parts. */
export function admit<T>(scheduler: Scheduler, call: () => T): T {
  makeRoom(scheduler);
  return asAdmitted(scheduler, call);
}

function setHighWater(scheduler: Scheduler, calls: number): void {
  if (calls < scheduler.highWater) queueMicrotask(() => setHighWater(scheduler, MOST_QUEUED_CALLS));
  scheduler.highWater = calls;
}
