import type { Lane } from './lane.js';

/** The promise that carries a failure, if it has one. */
interface Carrier {
  readonly isObserved: boolean;
}

interface Entry {
  readonly lane: Lane | undefined;
  readonly error: unknown;
  readonly carrier: Carrier | undefined;
}

/** Only the first failure is reported, so a long tail adds nothing. */
const MOST_PER_LANE = 64;

/** Failures of queued work that nobody is awaiting, kept for the next `synchronize`. */
export class FailureLog {
  #entries: Entry[] = [];
  readonly #delivered = new WeakSet<object>();

  add(lane: Lane | undefined, error: unknown, carrier?: Carrier): void {
    if (carrier?.isObserved) {
      if (error instanceof Object) this.#delivered.add(error);
      return;
    }
    this.#entries = this.#entries.filter((entry) => !entry.carrier?.isObserved);
    const earlier = this.#entries.filter((entry) => entry.lane === lane);
    if (earlier.length < MOST_PER_LANE) this.#entries.push({ lane, error, carrier });
  }

  /** Throws the first failure of one lane, or of any, and forgets the rest of them. */
  report(lane?: Lane): void {
    if (this.#entries.length === 0) return;
    const isWanted = (entry: Entry) => lane === undefined || entry.lane === lane;
    const first = this.#entries.find((entry) => isWanted(entry) && !entry.carrier?.isObserved);
    this.#entries = this.#entries.filter((entry) => !isWanted(entry));
    if (!first) return;
    if (first.error instanceof Object) this.#delivered.add(first.error);
    throw first.error;
  }

  /** Like `report`, but passes over failures that some promise has already delivered. */
  reportUnheard(): void {
    this.#entries = this.#entries.filter((entry) => !this.#delivered.has(entry.error as object));
    this.report();
  }
}
