import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import type { Block, Fence, FenceTest } from './block-cache.js';
import type { MemoryPool } from './memory-pool.js';
import { sizeClass } from './size-class.js';

/** The device's work, as far as waiting for memory needs to know it. */
export interface Activity {
  /** True if nothing can happen until more memory is granted or more work is issued. */
  isQuiet(): boolean;
  /** Whether the device itself has work. */
  isRunning(): boolean;
  /** Grows whenever work is issued or submitted. */
  countProgress(): number;
}

/** A request for several blocks, all or none. */
export interface Reservation<F extends Fence> {
  readonly sizes: readonly number[];
  readonly isUsable: FenceTest<F>;
  /** Whether the blocks come back as soon as the work that they are for has ended. */
  readonly isTransient: boolean;
  /** What its work waits in, behind that of earlier requests. */
  readonly queue: object;
  isCancelled(): boolean;
  grant(blocks: Block<F>[]): void;
  refuse(error: unknown): void;
}

/** Work that nobody awaits ends unannounced, so a waiting request also looks for itself this often. */
const RECHECK_MS = 4;
/** With no memory released for this long, a request waits on only for a kernel that was running already. */
const PATIENCE_MS = 10_000;
const PATIENCE_PROGRESS = 1000;
/** While the device is busy, only this many requests are looked at for one that could overtake. */
const MOST_OVERTAKERS = 32;
const GRANTS_PER_TURN = 64;

const bytesOf = ({ sizes }: { sizes: readonly number[] }) =>
  sizes.reduce((sum, bytes) => sum + sizeClass(bytes), 0);

/** Requests that wait for the pool to grow in the background, or for memory that work in flight will free. */
export class Reservations<F extends Fence> {
  readonly #pool: MemoryPool<F>;
  readonly #activity: Activity;
  readonly #waiting = new Set<Reservation<F>>();
  readonly #transient = new Set<Reservation<F>>();
  #waitingBytes = 0;
  #serving: Promise<void> | undefined;
  #wake: (() => void) | undefined;

  constructor(pool: MemoryPool<F>, activity: Activity) {
    this.#pool = pool;
    this.#activity = activity;
    pool.onRelease = () => this.wake();
  }

  /** Cached blocks for all the sizes, unless that would overtake a waiting request. */
  tryNow(sizes: readonly number[], isUsable: FenceTest<F>): Block<F>[] | undefined {
    return this.#serving && sizes.length > 0 ? undefined : this.#pool.takeCached(sizes, isUsable);
  }

  /** Whether a request would be met from the cache or by growth, with no wait for any work. */
  isAtHand(bytes: number, isUsable: FenceTest<F>): boolean {
    const pool = this.#pool;
    return (
      (!this.#serving && pool.hasCached(bytes, isUsable)) ||
      pool.canGrowBy(this.#waitingBytes + sizeClass(bytes))
    );
  }

  add(reservation: Reservation<F>): void {
    this.#waiting.add(reservation);
    this.#waitingBytes += bytesOf(reservation);
    if (reservation.isTransient) this.#transient.add(reservation);
    this.#serving ??= this.#serve();
    this.wake();
  }

  /** Makes the waiting requests look again. */
  wake(): void {
    this.#wake?.();
  }

  async settled(): Promise<void> {
    await this.#serving;
  }

  /** In order, so that large requests are not starved, and work never waits on later work for memory. */
  async #serve(): Promise<void> {
    // The caller finishes issuing its work before anything is granted.
    await undefined;
    let served = 0;
    for (const reservation of this.#waiting) {
      await this.#serveFirst(reservation);
      if (++served % GRANTS_PER_TURN === 0) await new Promise((resolve) => setImmediate(resolve));
    }
    this.#serving = undefined;
  }

  async #serveFirst(first: Reservation<F>): Promise<void> {
    const [pool, activity] = [this.#pool, this.#activity];
    let since: { inUse: number; progress: number; time: number } | undefined;
    let lastQuiet: string | undefined;

    while (!(await this.#attempt(first))) {
      const wasQuiet = lastQuiet;
      lastQuiet = undefined;
      if (await this.#serveOther(first)) continue;
      const now = { inUse: pool.inUse, progress: activity.countProgress(), time: performance.now() };
      if (!since || now.inUse < since.inUse) since = now;
      const isStuck =
        now.time - since.time > PATIENCE_MS &&
        (now.progress - since.progress > PATIENCE_PROGRESS || !activity.isRunning());
      // Quiet twice with no change between: callers have had a turn to go on, or to dispose, and did not.
      if (activity.isQuiet()) lastQuiet = `${now.progress} ${now.inUse}`;
      if ((lastQuiet && lastQuiet === wasQuiet) || isStuck || !pool.couldEverHold(first.sizes)) {
        await this.#attempt(first, true);
        return;
      }
      await this.#pause();
    }
  }

  /** When only a disposal can help the first request, it may be waiting for a later `run` to end. */
  async #serveOther(first: Reservation<F>): Promise<boolean> {
    const pool = this.#pool;
    if (!pool.hasRoomFor([1]) || (pool.hasRoomFor(first.sizes) && pool.cached > 0)) return false;
    let looks = 0;
    for (const other of this.#transient) {
      if (other.queue !== first.queue && pool.hasRoomFor(other.sizes)) return this.#attempt(other);
      if (++looks === MOST_OVERTAKERS && !this.#activity.isQuiet()) break;
    }
    return false;
  }

  /** True if the request is settled. The last attempt always settles it. */
  async #attempt(reservation: Reservation<F>, isLast = false): Promise<boolean> {
    const pool = this.#pool;
    const { sizes, isUsable } = reservation;
    try {
      const blocks = reservation.isCancelled() ? [] : await pool.gather(sizes, isUsable, isLast);
      if (!blocks && !isLast) return false;
      if (!blocks) throw pool.outOfMemory(sizes.reduce((sum, bytes) => sum + bytes, 0));
      if (reservation.isCancelled()) pool.giveBack(blocks);
      else reservation.grant(blocks);
    } catch (error) {
      reservation.refuse(error);
    }
    this.#waiting.delete(reservation);
    this.#waitingBytes -= bytesOf(reservation);
    this.#transient.delete(reservation);
    return true;
  }

  async #pause(): Promise<void> {
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, RECHECK_MS);
      this.#wake = () => {
        this.#wake = undefined;
        clearTimeout(timer);
        setImmediate(resolve);
      };
    });
    this.#wake = undefined;
  }
}
