import { setImmediate } from 'node:timers';
import { isPromise } from 'node:util/types';
import { Fifo } from '../base/fifo.js';
import { Refusal, STATUS } from './mock-status.js';

/** One entry of a stream. */
export interface Work {
  /** What must stay allocated until it has run. */
  readonly uses: readonly object[];
  /** Work in another stream that must end first. */
  readonly after?: Work | undefined;
  /** A promise holds the stream until it settles. */
  readonly run?: () => unknown;
  state: 'queued' | 'running' | 'done';
  endedAt?: number;
  /** Wakes the other devices that wait for it. */
  readonly onDone: (() => void)[];
}

export type NewWork = Pick<Work, 'uses' | 'after' | 'run'>;

export class MockStream {
  readonly queue = new Fifo<Work>();
  depth = 0;
}

function end(work: Work): void {
  work.state = 'done';
  work.endedAt = performance.now();
  for (const wake of work.onDone.splice(0)) wake();
}

/** Runs one device's streams later, a few entries at a time, in a seeded order among the legal ones. */
export class MockEngine {
  readonly streams = new Set<MockStream>();
  /** The sticky status, once a kernel has faulted. */
  fault = 0;
  /** What a JavaScript kernel threw, if that was the fault. */
  thrown: string | undefined;
  #seed: number;
  #isPaused = false;
  #isScheduled = false;
  #listeners: (() => void)[] = [];

  constructor(seed: number) {
    this.#seed = seed;
  }

  get isIdle(): boolean {
    return [...this.streams].every((stream) => stream.depth === 0);
  }

  add(stream: MockStream, work: NewWork): Work {
    const queued: Work = { ...work, state: 'queued', onDone: [] };
    work.after?.onDone.push(() => this.#schedule());
    this.streams.add(stream);
    stream.queue.push(queued);
    stream.depth++;
    this.#schedule();
    return queued;
  }

  isUsing(resource: object): boolean {
    return [...this.streams].some((stream) => stream.queue.find((work) => work.uses.includes(resource)));
  }

  /** Nothing runs until the returned function is called. */
  pause(): () => void {
    this.#isPaused = true;
    return () => {
      this.#isPaused = false;
      this.#schedule();
    };
  }

  async until(condition: () => boolean): Promise<void> {
    while (!condition() && !this.fault) await new Promise<void>((resolve) => this.#listeners.push(resolve));
  }

  /** Runs whatever can run, as a blocking call would. */
  drainNow(): void {
    while (this.#step());
    this.#notify();
  }

  fail(status: number): void {
    this.fault ||= status;
    for (const { queue } of this.streams)
      for (let work = queue.shift(); work; work = queue.shift()) end(work);
    this.streams.clear();
    this.#notify();
  }

  #random(bound: number): number {
    this.#seed = (Math.imul(this.#seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#seed / 2 ** 32) * bound);
  }

  #schedule(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      let steps = this.#random(2 ** this.#random(9));
      while (steps > 0 && this.#step()) steps--;
      if (steps === 0) this.#schedule();
      this.#notify();
    });
  }

  #step(): boolean {
    const ready = [...this.streams].filter(({ queue: { first } }) => {
      return first?.state === 'queued' && (!first.after || first.after.state === 'done');
    });
    const stream = this.#isPaused ? undefined : ready[this.#random(ready.length)];
    const work = stream?.queue.first;
    if (!stream || !work) return false;
    const finish = () => {
      end(work);
      stream.queue.shift();
      if (--stream.depth === 0) this.streams.delete(stream);
    };
    const crash = (error: unknown) => {
      if (!(error instanceof Refusal)) this.thrown ??= String(error);
      this.fail(
        error instanceof Refusal ? STATUS.CUDA_ERROR_ILLEGAL_ADDRESS : STATUS.CUDA_ERROR_LAUNCH_FAILED,
      );
    };
    try {
      work.state = 'running';
      const result = work.run?.();
      if (isPromise(result)) result.then(finish, crash).then(() => this.#schedule());
      else finish();
    } catch (error) {
      crash(error);
    }
    return true;
  }

  #notify(): void {
    for (const listener of this.#listeners.splice(0)) listener();
  }
}
