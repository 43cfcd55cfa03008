import type { Job } from './job.js';
import type { Command, Progress } from './lane.js';

/** Keeps a job's place in its lane, and holds the work behind it, until it is lifted or the job fails. */
export class Barrier implements Command {
  readonly entries = 0;
  readonly isQuick = true;
  readonly isOpenEnded = false;
  readonly #job: Job;
  #progress: Progress;

  constructor(job: Job, waiting: 'blocked' | 'stalled') {
    this.#job = job;
    this.#progress = waiting;
    job.lane.issue(this);
  }

  lift(): void {
    this.#progress = 'done';
    this.#job.lane.wake();
  }

  step(): Progress {
    return this.#job.failure ? 'done' : this.#progress;
  }

  fail(error: unknown): void {
    this.#job.fail(error);
  }
}
