// One rank's side of the hub's protocol. An operation goes ready, go, done and commit.

import { clearTimeout, setTimeout } from 'node:timers';
import { ignore } from '../base/cleanup.js';
import type { Seat } from '../base/collective.js';
import { Fifo } from '../base/fifo.js';
import { isError } from '../base/realm.js';
import { Failure } from '../runtime/failure.js';
import type { Link, Message, Ready } from './link.js';
import { groupError } from './meeting.js';

/** How long a rank whose time is up gives the hub to say who was missing. */
const GRACE_MS = 100;
const LONGEST_REASON = 2000;

interface Waiter<T> {
  resolve(value: T): void;
  reject(failure: Failure): void;
}

interface Steps {
  work(): Promise<void>;
  /** From then on a failure of the group is not the operation's, even if it is the very next message. */
  onCommit?(): void;
}

export class Member {
  readonly seat: Seat;
  /** One record for all the work that it fails, so that hearing of one is hearing of all. */
  failure: Failure | undefined;
  /** Called once, when it has failed or left. */
  onEnd: (failure: Failure) => void = ignore;
  readonly #link: Link;
  readonly #operations = new Map<string, Waiter<void> & Steps>();
  /** By sender. */
  readonly #mail = new Map<number, Fifo<Uint8Array>>();
  #reader: (Waiter<Uint8Array> & { readonly from: number }) | undefined;
  /** The work that the hub has started. It never rejects. */
  #working: Promise<void> = Promise.resolve();

  constructor(seat: Seat, link: Link) {
    this.seat = seat;
    this.#link = link;
    link.listen((message) => this.#hear(message));
  }

  /** Does `work` when all are ready, and resolves when all have done theirs. It rejects with a `Failure`, after `work`. */
  async perform(ready: Omit<Ready, 'type'>, steps: Steps, timeout = this.seat.timeout): Promise<void> {
    if (this.failure) throw this.failure;
    const { key } = ready;
    let timer = setTimeout(() => {
      this.#link.send({ type: 'late', key });
      timer = setTimeout(() => this.fail(`rank 0 did not answer within ${this.seat.timeout} ms`), GRACE_MS);
    }, timeout);
    try {
      await new Promise<void>((resolve, reject) => {
        this.#operations.set(key, { resolve, reject, ...steps });
        this.#link.send({ type: 'ready', ...ready });
      });
    } catch (failure) {
      await this.#working;
      throw failure;
    } finally {
      clearTimeout(timer);
      this.#operations.delete(key);
    }
  }

  /** For `work`, as is `take`. The bytes must stay as they are. */
  post(to: number, bytes: Uint8Array): void {
    if (this.failure) throw this.failure;
    if (to === this.seat.rank) this.#hear({ type: 'data', rank: to, bytes });
    else this.#link.send({ type: 'data', rank: to, bytes });
  }

  /** One call at a time. */
  async take(from: number): Promise<Uint8Array> {
    if (this.failure) throw this.failure;
    return (
      this.#mail.get(from)?.shift() ??
      new Promise((resolve, reject) => {
        this.#reader = { from, resolve, reject };
      })
    );
  }

  tellOfWait(key: string, earlier: string): void {
    if (!this.failure) this.#link.send({ type: 'behind', key, earlier });
  }

  /** Fails the whole group, because this rank cannot do its part of an operation. */
  withdraw(key: string, cause: unknown): void {
    const said = isError(cause) ? cause.message : String(cause);
    this.fail(
      `rank ${this.seat.rank} could not do its part of ${key}: ${said.slice(0, LONGEST_REASON)}`,
      cause,
    );
  }

  fail(reason: string, cause?: unknown): void {
    this.#end({ type: 'failed', reason }, reason, cause);
  }

  /** Nothing is pending. */
  leave(): void {
    this.#end({ type: 'leave' }, `rank ${this.seat.rank} closed the group`);
  }

  #end(farewell: Message, reason: string, cause?: unknown): void {
    if (this.failure) return;
    const failure = new Failure(groupError(reason, cause));
    this.failure = failure;
    this.#link.send(farewell);
    this.#link.close();
    this.#mail.clear();
    this.onEnd(failure);
    for (const waiter of [...this.#operations.values(), this.#reader]) waiter?.reject(failure);
  }

  #hear(message: Message): void {
    if (this.failure) return;
    if (message.type === 'go') this.#start(message.key);
    else if (message.type === 'commit') this.#commit(message.key);
    else if (message.type === 'data') this.#keep(message.rank, message.bytes);
    else if (message.type === 'failed') this.fail(message.reason);
    else this.fail('rank 0 has ended, or its connection was lost');
  }

  #start(key: string): void {
    this.#working = this.#working.then(async () => {
      try {
        if (!this.failure) await this.#operations.get(key)?.work();
        if (!this.failure) this.#link.send({ type: 'done', key });
      } catch (error) {
        this.withdraw(key, error);
      }
    });
  }

  #commit(key: string): void {
    const operation = this.#operations.get(key);
    operation?.onCommit?.();
    operation?.resolve();
  }

  #keep(from: number, bytes: Uint8Array): void {
    if (this.#reader?.from === from) {
      this.#reader.resolve(bytes);
      this.#reader = undefined;
    } else {
      const mail = this.#mail.get(from) ?? new Fifo();
      this.#mail.set(from, mail);
      mail.push(bytes);
    }
  }
}
