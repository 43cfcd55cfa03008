// What one open of a device has of a group: it numbers the calls, and turns each into a command.

import type { Releasable } from '../base/cleanup.js';
import type { Collective, Communicator, Ends, Seat } from '../base/collective.js';
import type { LibraryQueue } from '../base/library.js';
import { Failure } from '../runtime/failure.js';
import { access } from '../runtime/hazards/access.js';
import { libraryCommand } from '../runtime/launch/library.js';
import type { Region } from '../runtime/memory/allocation.js';
import { CommandQueue } from '../runtime/queue/command-queue.js';
import { Job } from '../runtime/queue/job.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Address } from './launchers.js';
import type { Hello, Ready } from './link.js';
import { interfaceOf, meetAt, meetInThread } from './meeting.js';
import { Member } from './member.js';
import { Relay } from './relay.js';
import { Waits } from './standstill.js';

const JOINING = 'the meeting';

/** One rank's part of an operation. A barrier has no `collective`, and a rank may lack either end. */
export interface Part {
  /** All that the ranks must agree on, in words. */
  readonly what: string;
  readonly collective?: Collective;
  readonly source?: Region | undefined;
  readonly target?: Region | undefined;
}

export class Rank implements Releasable {
  readonly runtime: Runtime;
  readonly seat: Seat;
  readonly #member: Member;
  readonly #communicator: Communicator;
  /** How many collectives there have been, and how many messages each way with each rank. */
  readonly #counts = new Map<string, number>();
  readonly #queues = new Map<string, CommandQueue>();
  /** The commands that have not ended, and what fails the jobs of those that have not been committed. */
  readonly #pending = new Set<Promise<void>>();
  readonly #undecided = new Set<(failure: Failure) => void>();
  readonly #waits = new Waits((key, earlier) => this.#member.tellOfWait(key, earlier));
  #closed: Promise<void> | undefined;

  /** Closing the device gives up. */
  static async join(runtime: Runtime, seat: Seat, address: Address | undefined): Promise<Rank> {
    const closing = new AbortController();
    const giveUp = () => closing.abort(new Error('its device was closed'));
    runtime.onClosing.add(giveUp);
    try {
      return await Rank.#join(runtime, seat, address, closing.signal);
    } catch (error) {
      runtime.checkNotClosed();
      throw error;
    } finally {
      runtime.onClosing.delete(giveUp);
    }
  }

  static async #join(
    runtime: Runtime,
    seat: Seat,
    address: Address | undefined,
    signal: AbortSignal,
  ): Promise<Rank> {
    const { rank, size, timeout } = seat;
    const library = runtime.backend.libraries?.collectives;
    const hello: Hello = { type: 'hello', rank, size, job: address?.job ?? '', gpu: await library?.open() };
    const deadline = performance.now() + timeout;
    const { link, localAddress } = await (address
      ? meetAt(address, hello, timeout, signal)
      : meetInThread(hello));
    const member = new Member(seat, link);
    let communicator: Communicator | undefined;
    try {
      signal.throwIfAborted();
      signal.onabort = () => member.withdraw(JOINING, signal.reason);
      communicator = library?.communicator(seat, interfaceOf(localAddress)) ?? new Relay(runtime, member);
      const joined = new Rank(runtime, member, communicator);
      await member.perform(
        { key: JOINING, what: '' },
        { work: () => joined.#connect() },
        Math.max(1, deadline - performance.now()),
      );
      runtime.children.add(joined);
      return joined;
    } catch (error) {
      member.withdraw(JOINING, error);
      await communicator?.close();
      throw Failure.of(error).error;
    }
  }

  private constructor(runtime: Runtime, member: Member, communicator: Communicator) {
    this.runtime = runtime;
    this.seat = member.seat;
    this.#member = member;
    this.#communicator = communicator;
    member.onEnd = (failure) => {
      void communicator.close();
      // NCCL takes about a second to abort, and the callers need not wait for that.
      if (!runtime.scheduler.lost) for (const fail of this.#undecided) fail(failure);
    };
  }

  get isClosed(): boolean {
    return this.#closed !== undefined;
  }

  /** A queue of the group's own, where waiting for other ranks holds no other work up. Each name has one. */
  queueFor(name: string): CommandQueue {
    const queue = this.#queues.get(name) ?? new CommandQueue(this.runtime.scheduler);
    this.#queues.set(name, queue);
    return queue;
  }

  /** Others may be waiting for a call that this rank has failed to make. */
  readonly withdraw = ({ error }: Failure): void => this.#member.withdraw('a call', error);

  /** For a call that gives a promise. If it fails, even before `plan` is called, so does the group. */
  startJob(queue: CommandQueue, plan: (job: Job) => void): Promise<void> {
    let isPlanned = false;
    return Job.start(
      queue,
      undefined,
      (job) => {
        plan(job);
        isPlanned = true;
        job.seal();
      },
      (failure) => isPlanned || this.withdraw(failure),
    );
  }

  /** The command takes the next place in the order that all ranks share. If the job fails, so does the group. */
  enqueue(job: Job, { what, collective, source, target }: Part): void {
    const { route, ...place } = this.#nextPlace(collective);
    const ready = { ...place, what };
    const observations = Failure.observations;
    const ends = { source: source ?? target, target: target ?? source } as Ends;
    const hasData = collective !== undefined && collective.count > 0;
    const fail = (failure: Failure) => job.fail(failure.passedTo(observations));
    this.#undecided.add(fail);
    const { scheduler } = this.runtime;
    const run = async (queue: LibraryQueue) => {
      scheduler.awaitedRanks++;
      try {
        await this.#member.perform(ready, {
          work: async () => (hasData ? this.#communicator.run(collective, ends, queue) : undefined),
          onCommit: () => this.#undecided.delete(fail),
        });
      } catch (failure) {
        throw (failure as Failure).passedTo(observations);
      } finally {
        scheduler.awaitedRanks--;
      }
    };
    const task = { name: collective?.kind ?? 'barrier', workspaceBytes: 0, prepare: () => undefined, run };
    const accesses = [source && access(source, 'read'), target && access(target, 'overwrite')];
    job.onFailure(({ error }) => this.#member.withdraw(ready.key, error));
    const { queue } = job;
    queue.enqueue(
      libraryCommand(this.runtime, task, hasData ? accesses.filter((each) => each !== undefined) : []),
      job,
    );
    this.#waits.add(task, { key: ready.key, route, position: { queue, sequence: queue.enqueued } });
    const ended: Promise<void> = new Promise((resolve) =>
      queue.whenSubmitted(queue.enqueued, () => resolve()),
    );
    this.#pending.add(ended);
    void ended.then(() => {
      this.#pending.delete(ended);
      this.#waits.delete(task);
      this.#undecided.delete(fail);
    });
  }

  /** It waits for this rank's work, but not for the other ranks to close. */
  close(): Promise<void> {
    this.#closed ??= Promise.all(this.#pending).then(async () => {
      this.#member.leave();
      for (const queue of this.#queues.values()) queue.release();
      await this.#communicator.close();
      this.runtime.children.delete(this);
    });
    return this.#closed;
  }

  release(): void {
    this.runtime.freeLater(() => this.close());
  }

  async #connect(): Promise<void> {
    const { rank, size } = this.seat;
    const id = rank === 0 ? await this.#communicator.makeId() : await this.#member.take(0);
    if (rank === 0) for (let other = 1; other < size; other++) this.#member.post(other, id);
    await this.#communicator.connect(id);
  }

  #nextPlace(collective: Collective | undefined): Pick<Ready, 'key' | 'pair'> & { route: string } {
    const { rank } = this.seat;
    const { kind, peer = 0 } = collective ?? {};
    const pair =
      kind === 'send' ? ([rank, peer] as const) : kind === 'receive' ? ([peer, rank] as const) : undefined;
    const route = pair ? ` from rank ${pair[0]} to rank ${pair[1]}` : '';
    const count = (this.#counts.get(route) ?? 0) + 1;
    this.#counts.set(route, count);
    return { key: `${pair ? 'message' : 'collective'} ${count}${route}`, pair, route };
  }
}
