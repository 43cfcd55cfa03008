import type { ForeignCall } from '../../addon/libraries.js';
import type { BackendKernel, DriverEvent, DriverQueue, Span } from '../../base/backend.js';
import type { LaunchPacket } from '../../base/launch-packet.js';
import type { Context } from './context.js';
import type { HostKernel } from './kernel.js';

class HostEvent implements DriverEvent {
  readonly queue: number;
  readonly count: number;
  readonly #context: Context;
  readonly #isTimed: boolean;

  constructor(context: Context, queue: number, isTimed: boolean) {
    this.queue = queue;
    this.count = context.calls.mark(context.device, queue, isTimed);
    this.#context = context;
    this.#isTimed = isTimed;
  }

  isDone(): boolean {
    return this.#context.hasReached(this.queue, this.count);
  }

  async wait(): Promise<void> {
    const { calls, device } = this.#context;
    await calls.whenReached(device, this.queue, this.count);
    // A fault also ends the native wait. `isDone` then throws the device's error.
    if (calls.fault(device)) this.isDone();
    else this.#context.tellWarnings();
  }

  millisecondsSince(start: DriverEvent): number {
    const { calls, device } = this.#context;
    const { queue, count } = start as HostEvent;
    return calls.millisecondsBetween(device, queue, count, this.queue, this.count);
  }

  release(): void {
    if (this.#isTimed) this.#context.calls.forgetTime(this.#context.device, this.queue, this.count);
  }
}

export class HostQueue implements DriverQueue {
  readonly #context: Context;
  readonly #index: number;
  /** Native queues last as long as their device, since events refer to them. Released ones wait here. */
  readonly #idleQueues: DriverQueue[];

  constructor(context: Context, idleQueues: DriverQueue[]) {
    this.#context = context;
    this.#index = context.calls.addQueue(context.device);
    this.#idleQueues = idleQueues;
  }

  /** There is no driver's object to name, so this only tells an open's queues apart. It is never 0. */
  get handle(): number {
    return this.#index + 1;
  }

  upload(target: Span, address: number): void {
    this.#copy(this.#addressOf(target), address, target.byteLength);
  }

  download(source: Span, address: number): void {
    this.#copy(address, this.#addressOf(source), source.byteLength);
  }

  copy(target: Span, source: Span): void {
    this.#copy(this.#addressOf(target), this.#addressOf(source), source.byteLength);
  }

  fill(target: Span, pattern: DataView): void {
    const { calls, device } = this.#context;
    const word = (start: number) =>
      [0, 1, 2, 3].reduce(
        (sum, byte) => sum + pattern.getUint8((start + byte) % pattern.byteLength) * 256 ** byte,
        0,
      );
    calls.fill(device, this.#index, this.#addressOf(target), target.byteLength, word(0), word(4));
  }

  launch(kernel: BackendKernel, packet: LaunchPacket): void {
    (kernel as HostKernel).launch(this.#index, packet);
  }

  callLibrary(call: ForeignCall, memory: readonly Span[]): void {
    const { calls, device, checker } = this.#context;
    for (const span of checker ? memory : [])
      calls.markWritten(device, this.#index, this.#addressOf(span), span.byteLength);
    calls.callLibrary(device, this.#index, call);
  }

  recordEvent(timed: boolean): DriverEvent {
    return new HostEvent(this.#context, this.#index, timed);
  }

  waitFor(event: DriverEvent): void {
    const { queue, count } = event as HostEvent;
    this.#context.calls.waitFor(this.#context.device, this.#index, queue, count);
  }

  isIdle(): boolean {
    return this.recordEvent(false).isDone();
  }

  release(): void {
    this.#idleQueues.push(this);
  }

  #addressOf(span: Span): number {
    this.#context.checker?.use(span);
    return span.memory + span.offset;
  }

  #copy(target: number, source: number, bytes: number): void {
    this.#context.calls.copy(this.#context.device, this.#index, target, source, bytes);
  }
}
