import { performance } from 'node:perf_hooks';
import { clearImmediate, clearTimeout, setImmediate, setTimeout } from 'node:timers';
import { describe } from '../base/check.js';
import { OffloadError } from '../base/errors.js';
import { isError } from '../base/realm.js';
import { type Mailbox, SLOTS } from './mailbox.js';
import { Request } from './request.js';

export type Handler = (...args: unknown[]) => unknown;

export interface Service {
  readonly mailbox: Mailbox;
  readonly handlers: ReadonlyMap<string, Handler>;
  readonly timeout: number;
}

/** No further handler starts in a turn of the loop after this. */
const TURN_MS = 0.5;
/** A thread that calls in a loop asks again within this, so it is not left to a timer. */
const EAGER_MS = 0.25;
/** After that, a call waits for at most this share of the silence before it, within a timer's limits. */
const SLEEP_SHARE = 1 / 16;
const LONGEST_SLEEP_MS = 8;

interface Call {
  readonly request: Request;
  readonly slot: number;
  readonly deadline: number;
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | null | undefined)?.then === 'function';
}

/** Answers the calls of one launch, until it ends or one of them fails. */
export class Dispatcher {
  readonly #service: Service;
  readonly #kernelName: string;
  /** The calls whose handlers have returned a promise, oldest first. */
  readonly #pending = new Set<Call>();
  #failure: Error | undefined;
  /** Once set, the mailbox is not this launch's to touch. */
  #isStopped = false;
  #nextSlot = 0;
  #lastActive = performance.now();
  #immediate: NodeJS.Immediate | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(service: Service, kernelName: string) {
    this.#service = service;
    this.#kernelName = kernelName;
    service.mailbox.open();
    this.#schedule();
  }

  /** Releases the kernel, and returns the launch's first failure. */
  stop(failure?: Error): Error | undefined {
    if (this.#isStopped) return this.#failure;
    const { mailbox, timeout } = this.#service;
    this.#failure = failure;
    if (mailbox.hasDeviceGivenUp) {
      this.#failure ??= this.#error(undefined, `the event loop was blocked for more than ${timeout} ms`);
    }
    this.#isStopped = true;
    mailbox.stop();
    clearImmediate(this.#immediate);
    clearTimeout(this.#timer);
    return this.#failure;
  }

  #schedule(): void {
    if (this.#isStopped || this.#immediate) return;
    clearTimeout(this.#timer);
    const silence = performance.now() - this.#lastActive;
    if (silence < EAGER_MS) this.#immediate = setImmediate(this.#poll);
    else this.#timer = setTimeout(this.#poll, Math.min(LONGEST_SLEEP_MS, Math.ceil(silence * SLEEP_SHARE)));
  }

  readonly #poll = (): void => {
    const { mailbox } = this.#service;
    const start = performance.now();
    this.#immediate = undefined;
    const [oldest] = this.#pending;
    if (mailbox.hasDeviceGivenUp) this.stop();
    else if (oldest && start > oldest.deadline) this.#timeOut(oldest);
    else mailbox.pulse();

    for (let seen = 0; seen < SLOTS && !this.#isStopped; seen++) {
      const slot = this.#nextSlot;
      this.#nextSlot = (slot + 1) % SLOTS;
      const bytes = mailbox.take(slot);
      if (!bytes) continue;
      this.#dispatch(slot, bytes);
      this.#lastActive = performance.now();
      if (this.#lastActive - start > TURN_MS) break;
    }
    this.#schedule();
  };

  #dispatch(slot: number, bytes: DataView): void {
    const { handlers, timeout } = this.#service;
    let request: Request | undefined;
    try {
      request = new Request(bytes);
      const handler = handlers.get(request.name);
      if (!handler) {
        const names = [...handlers.keys()].join(', ') || 'none';
        throw new Error(`there is no such handler; serveHostCalls() was given ${names}`);
      }
      const call = { request, slot, deadline: performance.now() + timeout };
      const result = handler(...request.readArguments());
      if (isThenable(result)) void this.#answerLater(call, result);
      else this.#answer(call, result);
    } catch (error) {
      this.#fail(request, error);
    }
  }

  async #answerLater(call: Call, result: PromiseLike<unknown>): Promise<void> {
    this.#pending.add(call);
    try {
      this.#answer(call, await result);
    } catch (error) {
      this.#fail(call.request, error);
    }
    this.#pending.delete(call);
    this.#lastActive = performance.now();
    this.#schedule();
  }

  #answer(call: Call, result: unknown): void {
    if (performance.now() > call.deadline) this.#timeOut(call);
    if (this.#isStopped) return;
    call.request.writeAnswer(result);
    this.#service.mailbox.answer(call.slot);
  }

  #timeOut({ request }: Call): void {
    this.stop(this.#error(request, `its handler took more than the timeout of ${this.#service.timeout} ms`));
  }

  #fail(request: Request | undefined, cause: unknown): void {
    const reason = isError(cause) ? cause.message : `its handler threw ${describe(cause)}`;
    this.stop(this.#error(request, reason, cause));
  }

  #error(request: Request | undefined, reason: string, cause?: unknown): OffloadError {
    const call = request ? `The host call ${describe(request.name)}` : 'A host call';
    return new OffloadError('HOST_CALL_FAILED', `${call} from ${this.#kernelName} failed: ${reason}`, {
      cause,
    });
  }
}
