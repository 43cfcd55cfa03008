// The one place that sees all of a group's ranks. It starts an operation only when they are ready and agree on it, so
// no kernel waits long for another rank, and all ranks run their operations in one order.

import { clearTimeout, setTimeout } from 'node:timers';
import { describe, isIntegerIn, listNames } from '../base/check.js';
import type { Hello, Link, Message, Ready } from './link.js';
import { WaitGraph } from './standstill.js';

const MOST_WAITS_NAMED = 4;

interface Operation {
  readonly what: string;
  readonly ranks: readonly number[];
  /** Those that are ready, and once all are, those that are done. */
  readonly arrived: Set<number>;
  isRunning: boolean;
}

const named = (ranks: readonly number[]) =>
  `rank${ranks.length > 1 ? 's' : ''} ${listNames(ranks.map(String))}`;

export class Hub {
  readonly #host: Hello;
  readonly #stayMs: number;
  readonly #everyone: readonly number[];
  readonly #links = new Map<number, Link>();
  readonly #gpus = new Map<string, number>();
  readonly #left = new Set<number>();
  readonly #operations = new Map<string, Operation>();
  readonly #waits = new WaitGraph();
  #endMeeting: (() => void) | undefined;
  #lastRefusal = '';
  /** Why the ranks cannot form a group. It waits until all are here to be told. */
  #objection: string | undefined;
  #failure: string | undefined;
  #keepAlive: NodeJS.Timeout | undefined;

  /**
   * Others must match `host`, and its process stays for them for up to `stayMs` after it has left. `endMeeting` is
   * called once all ranks are here, or the group has failed.
   */
  constructor(host: Hello, stayMs: number, endMeeting: () => void) {
    this.#host = host;
    this.#stayMs = stayMs;
    this.#everyone = Array.from({ length: host.size }, (_, rank) => rank);
    this.#endMeeting = endMeeting;
  }

  /** A stranger is only turned away. True if it was seated. */
  admit(link: Link, hello: Message): boolean {
    if (hello.type !== 'hello') {
      link.close();
      return false;
    }
    const refusal = this.#failure ?? this.#refusalOf(hello);
    if (refusal) {
      this.#lastRefusal = ` (one was turned away: ${refusal})`;
      link.send({ type: 'failed', reason: refusal });
      link.close();
      return false;
    }
    const { rank, gpu } = hello;
    this.#links.set(rank, link);
    link.send({ type: 'seated' });
    const sharer = gpu === undefined ? undefined : this.#gpus.get(gpu);
    if (gpu !== undefined) this.#gpus.set(gpu, rank);
    if (sharer !== undefined) {
      this.#objection ??=
        `ranks ${sharer} and ${rank} are on one GPU. NCCL takes that only from processes ` +
        'that each have their own NCCL_HOSTID';
    }
    if (this.#links.size === this.#host.size) {
      this.#closeDoor();
      if (this.#objection) this.#fail(this.#objection);
    }
    link.listen((message) => this.#hear(rank, message));
    return true;
  }

  #refusalOf({ rank, size, job, gpu }: Hello): string | undefined {
    const host = this.#host;
    if (job !== host.job) return 'another job is meeting at this address';
    if (size !== host.size)
      return `rank ${describe(rank)} has the size ${describe(size)}, but rank ${host.rank} has ${host.size}`;
    if (!isIntegerIn(rank, 0, size - 1)) return `there is no rank ${describe(rank)}`;
    if (this.#links.has(rank) || !this.#endMeeting) return `there is a rank ${rank} already`;
    if ((gpu === undefined) !== (host.gpu === undefined))
      return `only one of ranks ${host.rank} and ${rank} is on an NVIDIA GPU`;
    return undefined;
  }

  #hear(rank: number, message: Message): void {
    if (!this.#links.has(rank)) return;
    if (message.type === 'ready') this.#ready(rank, message);
    else if (message.type === 'done') this.#arrive(rank, message.key);
    else if (message.type === 'data') this.#links.get(message.rank)?.send({ ...message, rank });
    else if (message.type === 'late') this.#giveUp(rank, message.key);
    else if (message.type === 'behind') this.#noteWait(rank, message.key, message.earlier);
    else if (message.type === 'leave') this.#leave(rank);
    else if (message.type === 'failed') this.#fail(message.reason);
    else this.#fail(`rank ${rank} has ended, or its connection was lost`);
  }

  #ready(rank: number, { key, what, pair }: Ready): void {
    const ranks = Array.isArray(pair) ? pair : this.#everyone;
    const operation = this.#operations.get(key) ?? { what, ranks, arrived: new Set(), isRunning: false };
    this.#operations.set(key, operation);
    if (what !== operation.what) {
      const others = named([...operation.arrived]);
      this.#fail(
        `the ranks disagree on ${key}: it is ${operation.what} at ${others}, but ${what} at rank ${rank}`,
      );
    } else if (this.#left.size === 0 || this.#checkNoneLeft(key, operation)) {
      this.#arrive(rank, key);
    }
  }

  /**
   * A result counts only once all are done. A kernel that is aborted can hand garbage to one that then ends well, and
   * a rank that left as soon as its own kernel had ended could take data with it that NCCL had yet to send.
   */
  #arrive(rank: number, key: string): void {
    const operation = this.#operations.get(key);
    if (!operation || operation.arrived.add(rank).size < operation.ranks.length) return;
    for (const each of operation.ranks)
      this.#links.get(each)?.send({ type: operation.isRunning ? 'commit' : 'go', key });
    if (operation.isRunning) this.#operations.delete(key);
    this.#waits.delete(key);
    operation.isRunning = true;
    operation.arrived.clear();
  }

  #noteWait(rank: number, key: string, earlier: string): void {
    const circle = this.#waits.add(rank, key, earlier);
    if (!circle) return;
    const more = circle.length - MOST_WAITS_NAMED;
    this.#fail(
      `the ranks wait for one another for ever: ${circle.slice(0, MOST_WAITS_NAMED).join('; ')}` +
        `${more > 0 ? `; and ${more} more` : ''}. To swap the same elements, call send before receive`,
    );
  }

  #giveUp(rank: number, key: string): void {
    const operation = this.#operations.get(key);
    if (!operation) return;
    const { what, ranks, arrived, isRunning } = operation;
    const missing = named(ranks.filter((each) => !arrived.has(each)));
    const refusal = this.#endMeeting ? this.#lastRefusal : '';
    this.#fail(
      `${missing} did not ${isRunning ? 'finish' : 'come to'} ${key}${what && `, ${what},`} ` +
        `within rank ${rank}'s timeout${refusal}`,
    );
  }

  #checkNoneLeft(key: string, { what, ranks }: Operation): boolean {
    const gone = ranks.filter((rank) => this.#left.has(rank));
    if (gone.length > 0) this.#fail(`${named(gone)} closed the group before ${key}, ${what}`);
    return gone.length === 0;
  }

  /** The others can still send to each other, so the hub goes on. */
  #leave(rank: number): void {
    this.#links.get(rank)?.close();
    this.#links.delete(rank);
    this.#left.add(rank);
    for (const [key, operation] of this.#operations) this.#checkNoneLeft(key, operation);
    if (this.#links.size < 2) this.#fail(`${named([...this.#left])} closed the group`);
    else if (rank === this.#host.rank) this.#keepAlive = setTimeout(() => {}, this.#stayMs);
  }

  #fail(reason: string): void {
    this.#failure ??= reason;
    this.#closeDoor();
    clearTimeout(this.#keepAlive);
    for (const link of this.#links.values()) {
      link.send({ type: 'failed', reason });
      link.close();
    }
    this.#links.clear();
    this.#operations.clear();
  }

  #closeDoor(): void {
    this.#endMeeting?.();
    this.#endMeeting = undefined;
  }
}
