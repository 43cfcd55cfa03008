import type { Status } from '../../addon/opencl.js';
import type { BackendKernel, DriverEvent, DriverQueue, Span } from '../../base/backend.js';
import type { HandlePool } from '../../base/handle-pool.js';
import { CONTEXT, KERNEL, type LaunchPacket, QUEUE } from '../../base/launch-packet.js';
import type { Context } from './context.js';
import { CommandEvent } from './event.js';
import type { OpenClKernel } from './kernel.js';
import { type Circumstances, COPY_OVERLAP, INVALID_VALUE, SUCCESS } from './status.js';
import { StandIns, type View } from './views.js';

/** An OpenCL launch names no context, so the addon reads the launch's group from that slot. */
const GROUP = CONTEXT;

export interface QueueParts {
  readonly context: Context;
  readonly queues: HandlePool;
  readonly events: Set<CommandEvent>;
  readonly standIns: Set<StandIns>;
}

/** An in-order cl_command_queue. Every command has an event, so the latest one marks the queue's end. */
export class OpenClQueue implements DriverQueue {
  /** The cl_command_queue. */
  readonly handle: number;
  readonly #parts: QueueParts;
  readonly #context: Context;
  /** Where each command's event arrives. */
  readonly #out: number[] = [];
  #latest: CommandEvent | undefined;
  #standIns: StandIns | undefined;
  #needsFlush = false;

  constructor(parts: QueueParts, handle: number) {
    this.#parts = parts;
    this.#context = parts.context;
    this.handle = handle;
  }

  upload(target: Span, address: number): void {
    this.#transfer('clEnqueueWriteBuffer', target, address);
  }

  download(source: Span, address: number): void {
    this.#transfer('clEnqueueReadBuffer', source, address);
  }

  copy(target: Span, source: Span): void {
    const status = this.#context.calls.clEnqueueCopyBuffer(
      this.handle,
      source.memory,
      target.memory,
      source.offset,
      target.offset,
      source.byteLength,
      this.#out,
    );
    this.#enqueued('clEnqueueCopyBuffer', status);
    this.#flush();
  }

  copyRows(target: Span, targetPitch: number, source: Span, sourcePitch: number, count: number): boolean {
    // Within one buffer, OpenCL takes only equal pitches.
    if (target.memory === source.memory && targetPitch !== sourcePitch) return false;
    const status = this.#context.calls.clEnqueueCopyBufferRect(
      this.handle,
      source.memory,
      target.memory,
      source.offset,
      target.offset,
      sourcePitch,
      targetPitch,
      source.byteLength,
      count,
      this.#out,
    );
    // Some drivers want the last row to have its whole pitch, and PoCL takes some that are near to overlap.
    if (status === INVALID_VALUE || status === COPY_OVERLAP) return false;
    this.#enqueued('clEnqueueCopyBufferRect', status);
    this.#flush();
    return true;
  }

  fill({ memory, offset, byteLength }: Span, pattern: DataView): void {
    if (byteLength === 0) return;
    const size = pattern.byteLength;
    const low =
      size >= 4 ? pattern.getUint32(0, true) : size === 2 ? pattern.getUint16(0, true) : pattern.getUint8(0);
    const high = size === 8 ? pattern.getUint32(4, true) : 0;
    const status = this.#context.calls.clEnqueueFillBuffer(
      this.handle,
      memory,
      low,
      high,
      size,
      offset,
      byteLength,
      this.#out,
    );
    this.#enqueued('clEnqueueFillBuffer', status);
    this.#flush();
  }

  launch(backendKernel: BackendKernel, packet: LaunchPacket): void {
    const kernel = backendKernel as OpenClKernel;
    const views = kernel.check(packet);
    const buffers = packet.pointers.map((span) => span?.memory ?? 0);
    const results = views && this.#standIn(views, buffers);
    kernel.setArguments(packet, buffers);
    packet.header[GROUP] = kernel.grids?.groupFor(packet.header) ?? 0;
    packet.header[KERNEL] = kernel.handle;
    packet.header[QUEUE] = this.handle;
    const status = this.#context.calls.clEnqueueNDRangeKernel(packet.bytes, this.#out);
    if (status !== SUCCESS) kernel.grids?.forget();
    this.#enqueued('clEnqueueNDRangeKernel', status, kernel.launching);
    for (const [view, temporary] of results ?? []) this.copy(view, temporary);
    this.#flush();
  }

  recordEvent(timed: boolean): DriverEvent {
    if (timed || !this.#latest) {
      const status = this.#context.calls.clEnqueueMarkerWithWaitList(this.handle, this.#out);
      this.#enqueued('clEnqueueMarkerWithWaitList', status);
    }
    this.#settle();
    return (this.#latest as CommandEvent).share();
  }

  waitFor(event: DriverEvent): void {
    const awaited = (event as CommandEvent).handle;
    const status = this.#context.calls.clEnqueueBarrierWithWaitList(this.handle, awaited, this.#out);
    this.#enqueued('clEnqueueBarrierWithWaitList', status);
  }

  isIdle(): boolean {
    this.#settle();
    return this.#latest?.isDone() ?? true;
  }

  release(): void {
    this.#standIns?.release();
    this.#latest?.release();
    this.#standIns = undefined;
    this.#latest = undefined;
    this.#parts.queues.release(this.handle);
  }

  /** Replaces the views' entries in `buffers`, and returns the copies to make after the kernel. */
  #standIn(views: readonly View[], buffers: number[]): [view: Span, temporary: Span][] {
    this.#standIns ??= new StandIns(this.#context, this.#parts.standIns);
    const standIns = this.#standIns;
    const results: [Span, Span][] = [];
    for (const [place, view] of views.entries()) {
      // A buffer may not be used together with its own sub-buffer, so then its start becomes one too.
      const isAlone = views.every((other) => other === view || other.memory !== view.memory);
      if (view.offset === 0 && isAlone) continue;
      let buffer = standIns.subBuffer(view);
      if (buffer === undefined) {
        const temporary = standIns.temporary(place, view.byteLength);
        this.copy(temporary, view);
        if (view.isWritten) results.push([view, temporary]);
        buffer = temporary.memory;
      }
      for (const parameter of view.parameters) buffers[parameter] = buffer;
    }
    return results;
  }

  #transfer(call: `clEnqueue${'Write' | 'Read'}Buffer`, span: Span, address: number): void {
    const { memory, offset, byteLength } = span;
    this.#enqueued(
      call,
      this.#context.calls[call](this.handle, memory, offset, byteLength, address, this.#out),
    );
  }

  #enqueued(call: string, status: Status, circumstances?: Circumstances): void {
    if (status !== SUCCESS) {
      // On NVIDIA, CL_OUT_OF_RESOURCES can also report an earlier command's fault. If so, this query throws it.
      this.#latest?.isDone();
      throw this.#context.failure(call, status, circumstances);
    }
    this.#latest?.release();
    this.#latest = new CommandEvent(this.#context, this.#parts.events, this.#out[0] as number);
    this.#needsFlush = true;
  }

  /** Flushes, since somebody may now wait for the latest command, and has its end release the stand-ins. */
  #settle(): void {
    this.#flush();
    if (!this.#standIns || !this.#latest) return;
    this.#latest.afterwards(this.#standIns.release);
    this.#standIns = undefined;
  }

  /** OpenCL need not start a command before a flush. If that fails, what has been queued may or may not run. */
  #flush(): void {
    if (!this.#needsFlush) return;
    this.#needsFlush = false;
    const status = this.#context.calls.clFlush(this.handle);
    if (status !== SUCCESS) throw this.#context.lose('clFlush', status);
  }
}
