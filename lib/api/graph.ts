import { type InspectOptions, inspect, types } from 'node:util';
import { isPromise } from 'node:util/types';
import { wrongType } from '../base/check.js';
import { ignore, releaseNow, releaseWhenCollected } from '../base/cleanup.js';
import { disposedError } from '../base/errors.js';
import { identities, show } from '../base/handle.js';
import { GraphPlan } from '../runtime/graph/plan.js';
import { Recording } from '../runtime/graph/recording.js';
import { allocateNow } from '../runtime/memory/new-buffer.js';
import type { Session } from '../runtime/runtime.js';
import { type On, resolveOn } from './stream.js';

const newIdentity = identities('Graph');

/**
 * Recorded work that can be launched many times. It keeps its buffers and modules until it is disposed.
 *
 * @example
 * ```ts
 * using buffer = await gpu.upload(x);
 * using double = gpu.capture(() => saxpy.launch({ threads: n }, n, 1, buffer, buffer));
 * for (let step = 0; step < 3; step++) double.launch();
 * console.log(await buffer.read()); // => Float32Array(3) [ 8, 16, 24 ]
 * ```
 */
export class Graph implements Disposable {
  /** @internal */
  readonly identity = newIdentity();
  readonly #session: Session;
  readonly #plan: GraphPlan;
  #isDisposed = false;

  /** @internal */
  constructor(session: Session, recording: Recording) {
    this.#session = session;
    this.#plan = new GraphPlan(session.runtime, recording);
    releaseWhenCollected(this, this.#plan);
  }

  /** Queues all of the work, and returns at once. It is ordered as one kernel on all of its buffers would be. */
  launch(options?: On): void {
    const { runtime } = this.#session;
    const queue = resolveOn(runtime, 'launch()', options);
    runtime.checkUsable();
    if (this.#isDisposed) throw disposedError('The graph');
    if (this.#plan.steps.length > 0) queue.enqueue(this.#plan.command());
  }

  /** Launches already queued still run. */
  dispose(): void {
    this.#isDisposed = true;
    releaseNow(this.#plan);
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
    return 'Graph';
  }
}

const asyncError = () => new TypeError('The function given to capture() must not be async');

export function capture(session: Session, record: () => void): Graph {
  const { runtime } = session;
  if (typeof record !== 'function') throw wrongType('The argument of capture()', 'a function', record);
  // What follows its first await would run outside the recording.
  if (types.isAsyncFunction(record)) throw asyncError();
  runtime.checkUsable();
  const recording = new Recording((bytes) => allocateNow(runtime, runtime.defaultQueue, bytes, false));
  runtime.scheduler.recording = recording;
  try {
    const result: unknown = record();
    if (isPromise(result)) {
      result.catch(ignore);
      throw recording.refusal ?? asyncError();
    }
    if (recording.refusal) throw recording.refusal;
    runtime.scheduler.recording = undefined;
    runtime.checkUsable();
    return new Graph(session, recording);
  } catch (error) {
    runtime.scheduler.recording = undefined;
    recording.release();
    throw error;
  }
}
