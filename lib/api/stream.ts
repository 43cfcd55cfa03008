import { type InspectOptions, inspect } from 'node:util';
import type { DriverEvent, DriverQueue } from '../base/backend.js';
import { checkOptions, checkSignal, wrongType } from '../base/check.js';
import { releaseNow, releaseWhenCollected } from '../base/cleanup.js';
import { disposedError } from '../base/errors.js';
import { identities, show } from '../base/handle.js';
import { command } from '../runtime/commands/command.js';
import { Failure } from '../runtime/failure.js';
import { rejecting } from '../runtime/graph/recording.js';
import { enqueueCallback, guardWait } from '../runtime/queue/callback.js';
import { CommandQueue } from '../runtime/queue/command-queue.js';
import { RecordEvent } from '../runtime/queue/record-event.js';
import type { Runtime, Session } from '../runtime/runtime.js';

/** Where work goes. Without a stream, it goes to the device's default one. */
export interface On {
  stream?: Stream | undefined;
}

export interface Wait extends On {
  /** Drops the work that has not been submitted. Running kernels finish. */
  signal?: AbortSignal | undefined;
}

const ON_KEYS = ['stream'];
export const WAIT_KEYS = ['stream', 'signal'];

export function resolveOn(
  runtime: Runtime,
  method: string,
  options: On | undefined,
  keys = ON_KEYS,
): CommandQueue {
  checkPlacement(method, options, keys);
  return Stream.queueOf(options?.stream, runtime) ?? runtime.defaultQueue;
}

export function resolveWait(
  runtime: Runtime,
  method: string,
  options: Wait | undefined,
  keys = WAIT_KEYS,
): { queue: CommandQueue; signal: AbortSignal | undefined } {
  checkPlacement(method, options, keys);
  const signal = checkSignal(options?.signal);
  runtime.checkOpen();
  return { signal, queue: Stream.queueOf(options?.stream, runtime) ?? runtime.defaultQueue };
}

/** Like `resolveWait`, for a call that borrows a queue unless it is given a stream. */
export function resolveBorrowing(
  runtime: Runtime,
  method: string,
  options: Wait | undefined,
  keys = WAIT_KEYS,
): ReturnType<typeof resolveWait> {
  const { queue, signal } = resolveWait(runtime, method, options, keys);
  return { signal, queue: queue === runtime.defaultQueue ? runtime.borrowQueue() : queue };
}

function checkPlacement(method: string, options: unknown, keys: readonly string[]): void {
  if (options instanceof Stream) throw wrongType(`The options of ${method}`, 'written { stream }', options);
  checkOptions(method, options, keys);
}

export function foreignError(what: string, owner: Runtime, user: Runtime): TypeError {
  const [own, wanted] = [owner.backend.info.id, user.backend.info.id];
  const which = own === wanted ? `another open of ${own}` : `${own}, not ${wanted}`;
  return new TypeError(`${what} belongs to another device: ${which}`);
}

const newStreamIdentity = identities('Stream');

/**
 * A queue of work that runs in order, and alongside other streams.
 *
 * @example
 * ```ts
 * using stream = gpu.stream();
 * using buffer = gpu.alloc('i32', 2, { stream });
 * buffer.fill(5, { stream });
 * console.log(await buffer.read({ stream })); // => Int32Array(2) [ 5, 5 ]
 * ```
 */
export class Stream implements Disposable {
  /** @internal */
  readonly identity = newStreamIdentity();
  readonly #session: Session;
  readonly #queue: CommandQueue;
  #isDisposed = false;

  /** @internal */
  constructor(session: Session) {
    this.#session = session;
    this.#queue = new CommandQueue(session.runtime.scheduler);
    releaseWhenCollected(this, this.#queue);
  }

  /** @internal */
  static queueOf(value: unknown, runtime: Runtime): CommandQueue | undefined {
    if (value === undefined) return undefined;
    if (!(value instanceof Object && #queue in value)) throw wrongType('stream', 'a Stream', value);
    if (value.#session.runtime !== runtime) throw foreignError('The stream', value.#session.runtime, runtime);
    return value.#usableQueue();
  }

  /** @internal */
  static belongsTo(value: unknown, runtime: Runtime): boolean {
    return value instanceof Object && #session in value && value.#session.runtime === runtime;
  }

  /** @internal */
  static ownQueue(stream: Stream): CommandQueue {
    stream.#session.runtime.checkUsable();
    return stream.#usableQueue();
  }

  /** Whether everything given to it has ended. */
  get done(): boolean {
    // A loop that spins on this never reaches the microtask that would send them.
    this.#queue.sendHeldLaunches();
    this.#queue.refresh();
    return this.#queue.isIdle;
  }

  /** Waits for the work given so far. Rejects with the first failure that nothing was awaiting. */
  synchronize(): Promise<void> {
    return rejecting(() => this.#session.runtime.synchronize(this.#usableQueue()));
  }

  /** An event that is done when the work given so far is. */
  record(): Event {
    return new Event(this.#session, Stream.ownQueue(this));
  }

  /** Makes this stream's later work wait for the event. It does not block. */
  wait(event: Event): void {
    const { runtime } = this.#session;
    runtime.checkUsable();
    const { queue, sequence } = Event.recordOf(event, runtime, 'event');
    this.#usableQueue().waitFor(queue, sequence);
  }

  /**
   * Calls a function after the work given so far, and holds later work until it has returned or its promise
   * has settled. If the function waits for that later work, the wait rejects.
   */
  callback<T>(run: () => T | PromiseLike<T>): Promise<T> {
    return rejecting(() => {
      if (typeof run !== 'function') throw wrongType('The callback', 'a function', run);
      this.#session.runtime.checkOpen();
      return enqueueCallback(this.#usableQueue(), run);
    });
  }

  /** The driver's stream, for other native code. It resolves once the work given so far is with the driver. */
  handle(): Promise<bigint> {
    return rejecting(() => {
      const queue = Stream.ownQueue(this);
      const handle = new Promise<bigint>((resolve, reject) => {
        const fail = (error: unknown) => reject(Failure.tell(error));
        const run = (driver: DriverQueue) => {
          driver.lend?.();
          resolve(BigInt(driver.handle));
        };
        queue.enqueue(command({ kind: 'host step', run, fail }));
      });
      // With a checkpoint, progress is asked of its event. Asking the stream would break a capture on it.
      const sequence = queue.enqueued;
      queue.whenSubmitted(sequence, () => queue.eventAfter(sequence));
      return guardWait(handle, () => [{ queue, sequence }]);
    });
  }

  /** Work already given still runs. */
  dispose(): void {
    if (this.#isDisposed) return;
    this.#isDisposed = true;
    releaseNow(this.#queue);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptions): string {
    return show(
      this,
      { device: this.#session.runtime.backend.info.id, disposed: this.#isDisposed || undefined },
      options,
    );
  }

  get [Symbol.toStringTag](): string {
    return 'Stream';
  }

  #usableQueue(): CommandQueue {
    if (this.#isDisposed) throw disposedError('The stream');
    return this.#queue;
  }
}

const newEventIdentity = identities('Event');

/** A point in a stream. */
export class Event implements Disposable {
  /** @internal */
  readonly identity = newEventIdentity();
  readonly #session: Session;
  readonly #record: RecordEvent;
  /** Downloads reach their arrays after the device has passed them. */
  readonly #delivery: Promise<void>;
  #isDelivered = false;
  #isDisposed = false;

  /** @internal */
  constructor(session: Session, queue: CommandQueue) {
    this.#session = session;
    this.#record = new RecordEvent(queue);
    this.#delivery = new Promise((resolve) =>
      queue.jobs.whenSettled(() => {
        this.#isDelivered = true;
        resolve();
      }),
    );
    releaseWhenCollected(this, this.#record);
  }

  /** @internal */
  static recordOf(value: unknown, runtime: Runtime, what: string): RecordEvent {
    if (!(value instanceof Object && #record in value))
      throw wrongType(what, 'an Event from stream.record()', value);
    if (value.#session.runtime !== runtime) throw foreignError('The event', value.#session.runtime, runtime);
    if (value.#isDisposed) throw disposedError('The event');
    return value.#record;
  }

  /** Whether the work before it has ended. */
  get done(): boolean {
    const { queue, sequence } = this.#record;
    queue.refresh();
    return queue.completed >= sequence && this.#isDelivered;
  }

  /** Waits until the work before it has ended. */
  synchronize(): Promise<void> {
    return this.#waitFor([this], async ([record]) => {
      await record?.reached();
      await this.#delivery;
    });
  }

  /** Milliseconds on the device's clock from `start` to this event. It waits for both. */
  elapsedSince(start: Event): Promise<number> {
    return this.#waitFor([this, start], async (records) => {
      for (const record of records) record.retain();
      try {
        const [to, from] = await Promise.all(records.map((record) => record.reached()));
        return (to as DriverEvent).millisecondsSince(from as DriverEvent);
      } finally {
        for (const record of records) record.release();
      }
    });
  }

  dispose(): void {
    if (this.#isDisposed) return;
    this.#isDisposed = true;
    releaseNow(this.#record);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptions): string {
    return show(
      this,
      { device: this.#session.runtime.backend.info.id, disposed: this.#isDisposed || undefined },
      options,
    );
  }

  get [Symbol.toStringTag](): string {
    return 'Event';
  }

  /** The second event, if there is one, is the caller's `start`. */
  #waitFor<T>(events: readonly unknown[], wait: (records: RecordEvent[]) => Promise<T>): Promise<T> {
    return rejecting(() => {
      const { runtime } = this.#session;
      runtime.checkUsable();
      const records = events.map((event, index) => Event.recordOf(event, runtime, index ? 'start' : 'event'));
      return guardWait(
        runtime.call(() => wait(records)),
        () => records,
      );
    });
  }
}
