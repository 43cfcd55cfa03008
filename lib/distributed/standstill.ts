// Operations that wait for one another in a circle. No rank can see that alone, so each tells the hub which of its
// operations stand behind others.

import { setTimeout } from 'node:timers';
import type { LibraryTask } from '../base/library.js';
import type { Position } from '../runtime/position.js';
import { blockersOf } from '../runtime/queue/blockers.js';

/** Most operations have ended by then, and cost no look at the queues. */
const LOOK_AFTER_MS = 50;

export interface Pending {
  readonly key: string;
  /** The operations of one route run in order. */
  readonly route: string;
  readonly position: Position;
}

/** A rank's side. */
export class Waits {
  readonly #tell: (key: string, earlier: string) => void;
  /** In the order of the calls. */
  readonly #pending = new Map<LibraryTask, Pending>();
  #timer: NodeJS.Timeout | undefined;

  constructor(tell: (key: string, earlier: string) => void) {
    this.#tell = tell;
  }

  add(task: LibraryTask, pending: Pending): void {
    this.#pending.set(task, pending);
    this.#lookSoon();
  }

  delete(task: LibraryTask): void {
    this.#pending.delete(task);
    if (this.#pending.size > 0) this.#lookSoon();
  }

  #lookSoon(): void {
    this.#timer ??= setTimeout(() => this.#look(), LOOK_AFTER_MS).unref();
  }

  /** Once all else has run, a circle goes through the first operations of routes. */
  #look(): void {
    this.#timer = undefined;
    const firsts = new Map<string, Pending>();
    for (const each of this.#pending.values()) if (!firsts.has(each.route)) firsts.set(each.route, each);
    for (const { key, position } of firsts.values()) {
      for (const action of blockersOf([position], false)) {
        const other = action.kind === 'library call' && this.#pending.get(action.operation.task);
        if (other && other.key !== key && firsts.get(other.route) === other) this.#tell(key, other.key);
      }
    }
  }
}

/** The hub's side. */
export class WaitGraph {
  /** For each operation, those that must end before it starts, and a rank at which that is so. */
  readonly #earlier = new Map<string, Map<string, number>>();

  /** Gives the circle that this closes, if it does, as a clause for each wait. */
  add(rank: number, key: string, earlier: string): string[] | undefined {
    const own = this.#earlier.get(key) ?? new Map<string, number>();
    if (own.has(earlier)) return undefined;
    this.#earlier.set(key, own.set(earlier, rank));
    // By operation, the one that was found to wait for it. Iterating a Map also visits what is added meanwhile.
    const waiters = new Map([[earlier, key]]);
    for (const later of waiters.keys())
      for (const next of this.#earlier.get(later)?.keys() ?? [])
        if (!waiters.has(next)) waiters.set(next, later);
    if (!waiters.has(key)) return undefined;
    const clauses: string[] = [];
    for (let at = key; clauses.length === 0 || at !== key; at = waiters.get(at) as string) {
      const later = waiters.get(at) as string;
      clauses.push(`at rank ${this.#earlier.get(later)?.get(at)}, ${later} follows ${at}`);
    }
    return clauses.reverse();
  }

  delete(key: string): void {
    this.#earlier.delete(key);
  }
}
