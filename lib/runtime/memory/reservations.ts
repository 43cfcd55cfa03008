import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import { sizeClass } from '../../base/size-class.js';
import { Admission, type Caller } from './admission.js';
import { type Activity, AllocationTimeout } from './allocation-timeout.js';
import type { Block, Fence, FenceTest, Maker } from './block-cache.js';
import type { MemoryPool } from './memory-pool.js';
import type { Ticket } from './requests.js';

/** A call's wait for several blocks, all or none. */
export interface Reservation<F extends Fence> {
  readonly caller: Caller;
  readonly sizes: readonly number[];
  /** If set, these take the place of `sizes`, and it keeps its turn until then. They must not wait for memory. */
  readonly lateSizes?: Promise<readonly number[]> | undefined;
  readonly isUsable: FenceTest<F>;
  /** Set if the blocks are to have their own memory. */
  readonly maker?: Maker | undefined;
  /** Whether the blocks come back as soon as the work that they are for has ended. Otherwise they last. */
  readonly isScratch: boolean;
  /** Whether its work could not start yet, even with the memory. */
  isEarly(): boolean;
  /** Whether its work waits for that of a call which may be waiting for memory too. */
  isBehindOthers(): boolean;
  isCancelled(): boolean;
  /** Called once if it turns out that only a disposal can help it. */
  park?(): void;
  grant(blocks: Block<F>[]): void;
  refuse(error: unknown): void;
}

interface Waiting<F extends Fence> extends Reservation<F> {
  sizes: readonly number[];
  lateSizes?: Promise<readonly number[]> | undefined;
  bytes: number;
  readonly ticket: Ticket | undefined;
  /** Whether it has to leave the reserve alone. One that found room when it was made does not. */
  readonly needsAdmission: boolean;
}

/** Work that nobody awaits ends unannounced, so a waiting reservation also looks for itself this often. */
const RECHECK_MS = 4;
/** A request can hold its memory while the device is quiet, as when it reads a file. It gets this long. */
const QUIET_HOLDER_MS = 2000;
/** While the device is busy, only this many reservations are looked at for one that could overtake. */
const MOST_OVERTAKERS = 32;
const GRANTS_PER_TURN = 64;

const bytesOf = (sizes: readonly number[]) => sizes.reduce((sum, bytes) => sum + sizeClass(bytes), 0);
const nextTurn = () => new Promise((resolve) => setImmediate(resolve));

/** Calls that wait for the pool to grow in the background, or for memory to come back. */
export class Reservations<F extends Fence> {
  readonly #pool: MemoryPool<F>;
  readonly #activity: Activity;
  readonly #admission: Admission;
  /** Oldest first. The others are parts of it. */
  readonly #waiting = new Set<Waiting<F>>();
  readonly #scratch = new Set<Waiting<F>>();
  readonly #holders = new Set<Waiting<F>>();
  /** By ticket, those whose request holds nothing yet. A marked request can ask for more before it has any. */
  readonly #newcomers = new WeakMap<Ticket, Waiting<F>[]>();
  readonly #unadmitted = new Set<Waiting<F>>();
  readonly #unparked = new Set<Waiting<F>>();
  #waitingBytes = 0;
  /** The part of that which will last, and needs no admission. */
  #admittedBytes = 0;
  /** The bytes in use when a reservation was last refused, and how many others had waited along with it. */
  #refusal: { readonly inUse: number; companions: number } | undefined;
  #serving: Promise<void> | undefined;
  /** The caller that the pool is growing for, and what is to be told once its blocks are granted or given back. */
  #gathering: { readonly caller: Caller; ended?: Promise<void>; onEnd?: () => void } | undefined;
  #wake: (() => void) | undefined;

  constructor(pool: MemoryPool<F>, activity: Activity) {
    this.#pool = pool;
    this.#activity = activity;
    this.#admission = new Admission(pool);
    pool.onRelease = (block) => {
      this.#admission.noteRelease(block);
      this.wake();
    };
  }

  /** Whether some of the reservations may have to wait for a disposal. */
  get isOversubscribed(): boolean {
    return this.#unadmitted.size > 0 || (this.#waitingBytes > 0 && !this.#pool.canGrowBy(this.#waitingBytes));
  }

  /**
   * Cached blocks for all the sizes, unless that would overtake a reservation or draw on the reserve. They are
   * scratch memory unless there is a `keeper`.
   */
  tryNow(sizes: readonly number[], isUsable: FenceTest<F>, keeper?: Caller): Block<F>[] | undefined {
    if (sizes.length === 0) return [];
    const admission = this.#admission;
    const bytes = bytesOf(sizes);
    if (!keeper) admission.largestScratch = Math.max(admission.largestScratch, bytes);
    if (this.#serving || (keeper && !admission.leavesReserve(bytes, true))) return undefined;
    const blocks = this.#pool.takeCached(sizes, isUsable);
    if (blocks && keeper) admission.noteGrant(blocks, keeper, admission.ticket(keeper, bytes), false);
    return blocks;
  }

  /** Grows the pool for those of the sizes that have no cached block, up to `most` bytes in all, unless others are waiting. */
  growNow(sizes: readonly number[], isUsable: FenceTest<F>, most: number): void {
    if (!this.#serving) this.#pool.stock(sizes, isUsable, most);
  }

  /** Whether a block that lasts could be had from the cache or by growth, with no wait for any work. */
  isAtHand(bytes: number, isUsable: FenceTest<F>): boolean {
    const pool = this.#pool;
    const total = this.#waitingBytes + sizeClass(bytes);
    if (this.#unadmitted.size > 0 || !this.#admission.leavesReserve(total, true)) return false;
    return (!this.#serving && pool.hasCached(bytes, isUsable)) || pool.canGrowBy(total);
  }

  /** It must be called in the async context of the user's call. */
  add(reservation: Reservation<F>): void {
    const { isScratch } = reservation;
    const bytes = bytesOf(reservation.sizes);
    const ticket = isScratch
      ? undefined
      : this.#admission.ticket(reservation.caller, this.#waitingBytes + bytes);
    const needsAdmission =
      !isScratch &&
      (this.#unadmitted.size > 0 || !this.#admission.leavesReserve(this.#waitingBytes + bytes, true));
    const waiting = { ...reservation, bytes, ticket, needsAdmission };
    this.#waiting.add(waiting);
    this.#waitingBytes += bytes;
    if (isScratch) this.#scratch.add(waiting);
    if (ticket?.held) this.#holders.add(waiting);
    else if (ticket && !this.#newcomers.get(ticket)?.push(waiting)) this.#newcomers.set(ticket, [waiting]);
    if (needsAdmission) this.#unadmitted.add(waiting);
    else if (!isScratch) this.#admittedBytes += bytes;
    if (waiting.park) this.#unparked.add(waiting);
    this.#serving ??= this.#serve();
    this.wake();
  }

  /** Makes the reservations look again. */
  wake(): void {
    this.#wake?.();
  }

  /** If blocks are being gathered for the caller, this resolves when it has them or they are back in the pool. */
  whenGathered(caller: Caller): Promise<void> | undefined {
    const gathering = this.#gathering;
    if (gathering?.caller !== caller) return undefined;
    gathering.ended ??= new Promise((resolve) => {
      gathering.onEnd = resolve;
    });
    return gathering.ended;
  }

  async settled(): Promise<void> {
    await this.#serving;
  }

  #usesReserve({ needsAdmission, bytes }: Waiting<F>): boolean {
    const admission = this.#admission;
    return (
      needsAdmission &&
      !admission.leavesReserve(this.#admittedBytes + bytes, admission.isOverloaded(this.#waitingBytes))
    );
  }

  #isHeldBack(waiting: Waiting<F>): boolean {
    return !this.#admission.mayUseReserve(waiting.ticket) && this.#usesReserve(waiting);
  }

  /** In order, so that large reservations are not starved, and work never waits on later work for memory. */
  async #serve(): Promise<void> {
    // The caller finishes enqueuing its work before anything is granted.
    await undefined;
    let served = 0;
    for (const waiting of this.#waiting) {
      if (waiting.lateSizes) this.#resize(waiting, await waiting.lateSizes);
      await this.#serveFirst(waiting);
      if (++served % GRANTS_PER_TURN === 0) await nextTurn();
    }
    this.#serving = undefined;
    this.#refusal = undefined;
  }

  #resize(waiting: Waiting<F>, sizes: readonly number[]): void {
    const admission = this.#admission;
    const bytes = bytesOf(sizes);
    this.#waitingBytes += bytes - waiting.bytes;
    if (waiting.isScratch) admission.largestScratch = Math.max(admission.largestScratch, bytes);
    else if (!waiting.needsAdmission) this.#admittedBytes += bytes - waiting.bytes;
    Object.assign(waiting, { sizes, bytes, lateSizes: undefined });
  }

  async #serveFirst(first: Waiting<F>): Promise<void> {
    const pool = this.#pool;
    const timeout = new AllocationTimeout(pool, this.#activity);

    const refusal = this.#refusal && this.#refusal.companions-- > 0 ? this.#refusal : undefined;
    // The caller that was refused last gets a turn to dispose of what it holds.
    if (refusal) await nextTurn();
    if (!refusal || pool.inUse < refusal.inUse) this.#refusal = undefined;

    for (;;) {
      while (this.#holders.size > 0 && (await this.#serveHolder(first))) timeout.endQuiet();
      if (await this.#attempt(first)) return;
      if (pool.inUse === this.#refusal?.inUse && !pool.hasRoomFor(first.sizes)) {
        await this.#attempt(first, true);
        return;
      }
      if (!pool.hasRoomFor(first.sizes) || this.#isHeldBack(first)) this.#parkAll();
      if (await this.#serveScratch(first)) timeout.endQuiet();
      else if (this.#isWorthWaiting(first, timeout)) await this.#pause();
      else if (await this.#stopWaiting(first)) return;
    }
  }

  #isWorthWaiting(first: Waiting<F>, timeout: AllocationTimeout): boolean {
    const admission = this.#admission;
    if (!this.#pool.couldEverHold(first.sizes)) return false;
    timeout.look();
    const { quietMs, hasExpired } = timeout;
    if (hasExpired) admission.isOpen = true;
    if (quietMs === 0 || hasExpired) return !hasExpired;
    const canGoOn = (waiting: Waiting<F>) =>
      this.#isHeldBack(waiting) && this.#pool.hasRoomFor(waiting.sizes);
    const heldBack = [first, ...this.#holders].filter(canGoOn);
    if (heldBack.length > 0) {
      if (
        admission.tryTakeover(
          quietMs,
          heldBack.map(({ ticket }) => ticket),
        )
      )
        timeout.endQuiet();
      return true;
    }
    return !admission.isOpen && quietMs < QUIET_HOLDER_MS && admission.couldComeBack(first.bytes);
  }

  /** Settles the reservation, unless a collection brings memory back. */
  async #stopWaiting(first: Waiting<F>): Promise<boolean> {
    const pool = this.#pool;
    if (pool.couldEverHold(first.sizes)) {
      if (await pool.collector.collectUnlessResting()) return false;
      if (!pool.hasRoomFor(first.sizes))
        this.#refusal = { inUse: pool.inUse, companions: this.#waiting.size - 1 };
    }
    return this.#attempt(first, true);
  }

  /** The request that holds most goes first, and before new ones, since it has to finish for any to come back. */
  async #serveHolder(first: Waiting<F>): Promise<boolean> {
    let best: Waiting<F> | undefined;
    for (const holder of this.#holders) {
      const held = holder.ticket?.held ?? 0;
      if (held === 0) this.#holders.delete(holder);
      if (held <= (best?.ticket?.held ?? 0) || !this.#pool.hasRoomFor(holder.sizes)) continue;
      if (!this.#isHeldBack(holder) && !holder.isBehindOthers()) best = holder;
    }
    return best !== undefined && best !== first && this.#attempt(best);
  }

  /** The memory that the first reservation needs may be freed only when a later `run` has ended. */
  async #serveScratch(first: Waiting<F>): Promise<boolean> {
    const pool = this.#pool;
    if (!pool.hasRoomFor([1])) return false;
    const isQuiet = this.#activity.isQuiet();
    const awaitsWork = pool.hasRoomFor(first.sizes) && pool.cached > 0 && !this.#isHeldBack(first);
    if (awaitsWork && !isQuiet) return false;
    let looks = 0;
    for (const other of this.#scratch) {
      // One whose work cannot run would only tie its memory up.
      const canRun = other !== first && pool.hasRoomFor(other.sizes) && !other.isBehindOthers();
      if (canRun && (await this.#attempt(other))) return true;
      if (!isQuiet && (canRun || ++looks === MOST_OVERTAKERS)) break;
    }
    return false;
  }

  /** True if the reservation is settled. The last attempt always settles it. */
  async #attempt(waiting: Waiting<F>, isLast = false): Promise<boolean> {
    if (waiting.lateSizes) return false;
    const pool = this.#pool;
    const { sizes, isUsable, ticket } = waiting;
    const mustWait = !isLast && !waiting.isCancelled();
    if (mustWait && (waiting.isEarly() || this.#isHeldBack(waiting))) return false;
    const usesReserve = this.#usesReserve(waiting);
    // A roomy block that lasts could leave no space for those that wait.
    const fit = isLast ? 'exact' : waiting.needsAdmission && this.#waiting.size > 1 ? 'size class' : 'any';
    this.#gathering = { caller: waiting.caller };
    try {
      const blocks = waiting.isCancelled() ? [] : await pool.gather(sizes, isUsable, fit, waiting.maker);
      if (!blocks && !isLast) return false;
      if (!blocks) throw pool.outOfMemory(sizes.reduce((sum, bytes) => sum + bytes, 0));
      if (waiting.isCancelled()) {
        pool.giveBack(blocks);
      } else {
        if (!waiting.isScratch) this.#admission.noteGrant(blocks, waiting.caller, ticket, usesReserve);
        if (ticket) this.#promote(ticket);
        waiting.grant(blocks);
      }
    } catch (error) {
      waiting.refuse(error);
    } finally {
      this.#gathering?.onEnd?.();
      this.#gathering = undefined;
    }
    this.#waitingBytes -= waiting.bytes;
    if (!waiting.needsAdmission && !waiting.isScratch) this.#admittedBytes -= waiting.bytes;
    for (const set of [this.#waiting, this.#scratch, this.#holders, this.#unadmitted, this.#unparked])
      set.delete(waiting);
    return true;
  }

  #promote(ticket: Ticket): void {
    for (const waiting of this.#newcomers.get(ticket) ?? [])
      if (this.#waiting.has(waiting)) this.#holders.add(waiting);
    this.#newcomers.delete(ticket);
  }

  #parkAll(): void {
    for (const waiting of this.#unparked) waiting.park?.();
    this.#unparked.clear();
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
