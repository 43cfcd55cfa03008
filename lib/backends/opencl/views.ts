// An OpenCL kernel takes whole buffers, so a view that starts inside one needs a buffer to stand in for it.

import type { Span } from '../../base/backend.js';
import type { Context } from './context.js';
import { READ_WRITE } from './memory.js';
import type { SubBuffer } from './sub-buffers.js';

/** The pointer arguments that start at one byte. They get the same cl_mem, and so alias. */
export interface View extends Span {
  readonly parameters: number[];
  byteLength: number;
  isWritten: boolean;
}

/** Undefined in the usual case, where every argument can be its own buffer. */
export function viewsOf(
  pointers: readonly (Span | undefined)[],
  isWritten: (parameter: number) => boolean,
): View[] | undefined {
  if (pointers.every((span) => !span?.offset)) return undefined;
  const views: View[] = [];
  for (const [parameter, span] of pointers.entries()) {
    if (!span?.memory || span.byteLength === 0) continue;
    const { memory, offset } = span;
    let view = views.find((other) => other.memory === memory && other.offset === offset);
    if (!view) {
      view = { memory, offset, byteLength: 0, parameters: [], isWritten: false };
      views.push(view);
    }
    view.parameters.push(parameter);
    view.byteLength = Math.max(view.byteLength, span.byteLength);
    view.isWritten ||= isWritten(parameter);
  }
  return views;
}

/** Two views that would have to alias. OpenCL leaves overlapping sub-buffers undefined unless all are only read. */
export function findConflict(views: readonly View[]): [View, View] | undefined {
  for (const first of views) {
    const second = views.find(
      (other) =>
        other.memory === first.memory &&
        other.offset > first.offset &&
        other.offset < first.offset + first.byteLength &&
        (first.isWritten || other.isWritten),
    );
    if (second) return [first, second];
  }
  return undefined;
}

/** The stand-ins of one queue. It runs in order, so its launches can reuse them without waiting. */
export class StandIns {
  readonly #context: Context;
  readonly #live: Set<StandIns>;
  readonly #subBuffers: SubBuffer[] = [];
  /** By the view's place in its launch. */
  readonly #temporaries: Span[] = [];
  readonly #handles: number[] = [];

  constructor(context: Context, live: Set<StandIns>) {
    this.#context = context;
    this.#live = live.add(this);
  }

  /** Undefined if the view cannot have one. */
  subBuffer(view: Span): number | undefined {
    const { facts, subBuffers } = this.#context;
    const taken = view.offset % facts.alignment === 0 ? subBuffers.take(view) : undefined;
    if (taken) this.#subBuffers.push(taken);
    return taken?.handle;
  }

  /** Room for a copy of a view that cannot have a sub-buffer. */
  temporary(place: number, byteLength: number): Span {
    let room = this.#temporaries[place];
    if (!room || room.byteLength < byteLength) {
      const context = this.#context;
      const out: number[] = [];
      context.check(
        'clCreateBuffer',
        context.calls.clCreateBuffer(context.handle, READ_WRITE, byteLength, out),
        {
          lead: `Cannot copy a view that overlaps another, or does not start at a multiple of ${context.facts.alignment} bytes`,
        },
      );
      room = { memory: out[0] as number, offset: 0, byteLength };
      this.#temporaries[place] = room;
      this.#handles.push(room.memory);
    }
    return { memory: room.memory, offset: 0, byteLength };
  }

  /** Safe while commands still use them, but a driver may then wait for those, so it is done in the background. */
  readonly release = (): void => {
    this.#live.delete(this);
    const context = this.#context;
    for (const subBuffer of this.#subBuffers.splice(0)) context.subBuffers.giveBack(subBuffer);
    const releaseAll = async (handles: number[]) => {
      for (const handle of handles) await context.calls.background.clReleaseMemObject(handle);
    };
    context.track(releaseAll(this.#handles.splice(0)));
  };
}
