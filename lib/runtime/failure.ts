import { writeSync } from 'node:fs';
import { inspect } from 'node:util';
import { OffloadError } from '../base/errors.js';
import { isError } from '../base/realm.js';

const STDERR = 2;
const WARNING_CODE = 'GPU_OFFLOAD_UNOBSERVED_FAILURE';

/** Past this many, one more adds nothing to the warnings or to the exit code. */
export const MOST_KEPT_FAILURES = 4096;

const unobserved = new Set<Failure>();
/** The opens of one GPU are lost with one error, and whoever hears of it from one has heard of it. */
const losses = new WeakMap<object, Failure>();
let isExitWatched = false;
let lookBeforeExit: (() => void) | undefined;

/** One failure of queued work. Everything that fails because of it shares this record. */
export class Failure {
  /** How many failures have been observed on this thread. It tells whether a call came before or after one was. */
  static observations = 0;
  readonly error: unknown;
  /** The caller gave the work up, so nobody needs to be told. */
  readonly isAbort: boolean;
  #observedAt = Infinity;
  #hasWarned = false;
  #forOthers: Failure | undefined;

  constructor(error: unknown, isAbort = false) {
    this.error = error;
    this.isAbort = isAbort;
  }

  /** The record for something that was thrown. */
  static of(thrown: unknown): Failure {
    return thrown instanceof Failure ? thrown : (losses.get(thrown as object) ?? new Failure(thrown));
  }

  static ofLoss(error: OffloadError): Failure {
    const failure = Failure.of(error);
    losses.set(error, failure);
    return failure;
  }

  /** Notes that an error is about to reach the user, and returns it. */
  static tell(error: unknown): unknown {
    losses.get(error as object)?.observe();
    return error;
  }

  get isObserved(): boolean {
    return this.#observedAt !== Infinity;
  }

  /** As it reaches other calls. Nobody gave those up, so to them an abort is a failure like any other. */
  get forOthers(): Failure {
    if (!this.isAbort) return this;
    this.#forOthers ??= new Failure(this.error);
    return this.#forOthers;
  }

  /** Failures of one kind have the same remedy, so telling of one tells of all. */
  get kind(): unknown {
    const { error } = this;
    if (error instanceof OffloadError) return `${error.code} ${error.call} ${error.status}`;
    return isError(error) ? `${error.name} ${error.message}` : error;
  }

  observe(): void {
    if (this.isObserved) return;
    this.#observedAt = ++Failure.observations;
    unobserved.delete(this);
  }

  /** What a call fails with because of this. If it was made after the user had been told, that is news. */
  passedTo(observationsAtCall: number): Failure {
    return observationsAtCall >= this.#observedAt ? new Failure(this.error) : this;
  }

  /** Until it is observed, the thread will end with a non-zero code. */
  raise(): void {
    if (this.isAbort || this.isObserved || unobserved.size >= MOST_KEPT_FAILURES) return;
    unobserved.add(this);
    watchExit();
  }

  /** The text of the warnings that are due, one for each kind. Each failure is due once. */
  static takeWarnings(failures: Iterable<Failure>): string[] {
    const byKind = new Map<unknown, string>();
    for (const failure of failures) {
      if (failure.isAbort || failure.isObserved || failure.#hasWarned) continue;
      failure.#hasWarned = true;
      if (byKind.has(failure.kind)) continue;
      const { error } = failure;
      const text = isError(error) ? `${error.name}: ${error.message}` : inspect(error);
      const code = error instanceof OffloadError ? ` (${error.code})` : '';
      byKind.set(failure.kind, `Work that nothing awaited has failed${code}. ${text}`);
    }
    return [...byKind.values()];
  }
}

export function warnOf(failures: Iterable<Failure>): void {
  for (const text of Failure.takeWarnings(failures)) process.emitWarning(text, { code: WARNING_CODE });
}

/** Sets the exit code if a failure is unobserved when the thread ends. `look` gets a last chance to find one. */
export function watchExit(look = lookBeforeExit): void {
  lookBeforeExit = look;
  if (isExitWatched) return;
  isExitWatched = true;
  // It goes first, since the addon's own listener puts the drivers out of reach.
  process.prependListener('exit', (code) => {
    lookBeforeExit?.();
    // A process warning would need another turn of the loop.
    for (const text of Failure.takeWarnings(unobserved)) writeSync(STDERR, `[${WARNING_CODE}] ${text}\n`);
    if (unobserved.size > 0 && code === 0) process.exitCode = 1;
  });
}
