import { setImmediate } from 'node:timers';
import { Job } from './job.js';
import type { Command, Lane, Progress } from './lane.js';

/** Holds a lane until a job has been done on the JS thread. */
class Pause implements Command {
  readonly entries = 0;
  readonly isQuick = true;
  readonly isOpenEnded = false;
  isOver = false;
  readonly #job: Job;

  constructor(job: Job) {
    this.#job = job;
  }

  step(): Progress {
    return this.isOver ? 'done' : 'blocked';
  }

  fail(error: unknown): void {
    this.#job.fail(error);
  }
}

/** The driver's own host functions are not used: they cannot run JavaScript, and never fire after a fault. */
export function issueCallback<T>(lane: Lane, callback: () => T | PromiseLike<T>): Promise<T> {
  const earlierWork = lane.finished();
  return Job.start(lane, undefined, (job) => {
    const pause = new Pause(job);
    lane.issue(pause);
    job.seal();
    const call = async () => {
      try {
        if (!job.failure) job.result = await callback();
      } catch (error) {
        job.fail(error);
      }
      pause.isOver = true;
      lane.wake();
    };
    void earlierWork.then(() => setImmediate(call));
  });
}
