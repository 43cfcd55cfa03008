import { type InspectOptions, inspect } from 'node:util';
import { DeviceBuffer } from '../api/buffer.js';
import { type On, resolveWait } from '../api/stream.js';
import type { ArrayDType } from '../array/elements/dtypes.js';
import { Call } from '../array/functions/call.js';
import type { Node } from '../array/graph/node.js';
import { type Home, NDArray as OwnArray } from '../array/ndarray.js';
import type { NDArray } from '../array/types/interfaces.js';
import type { InexactOf } from '../array/types/promotion.js';
import { wrongType } from '../base/check.js';
import { forgetCollection, releaseWhenCollected } from '../base/cleanup.js';
import type { ReduceOp } from '../base/collective.js';
import type { DType } from '../base/dtype.js';
import { OffloadError } from '../base/errors.js';
import { identities, show } from '../base/handle.js';
import { Failure } from '../runtime/failure.js';
import { rejecting } from '../runtime/graph/recording.js';
import { admit } from '../runtime/queue/backpressure.js';
import { collectiveOfNode } from './arrays.js';
import { collectiveOfBuffer } from './buffers.js';
import { receiveBuffer, receiveNode, send } from './messages.js';
import type { Rank } from './rank.js';
import type { Request } from './request.js';

const OPS: readonly ReduceOp[] = ['sum', 'prod', 'min', 'max', 'mean'];
const ON_KEYS = ['stream'];

const newIdentity = identities('Group');

export interface ReduceOptions<Op extends ReduceOp = ReduceOp> {
  /** `'sum'` if left out. */
  op?: Op | undefined;
}

export interface RootOptions {
  /** The rank that gives or gets the result. 0 if left out. */
  root?: number | undefined;
}

/** Where a collective of a buffer leaves its result, and which stream it goes on. */
export interface BufferOptions<T extends DType = DType> extends On {
  /** Without it, the collective works in place. */
  into?: DeviceBuffer<T> | undefined;
}

/** An array keeps its type, except that a mean is of floats. */
export type Reduced<T extends ArrayDType, Op extends ReduceOp> = Op extends 'mean' ? InexactOf<T> : T;

/**
 * One rank's handle on a group. Every rank must call the same collectives in the same order, with the same types and
 * shapes. Each is issued at the call, and is ordered with the device's other work.
 */
export class Group implements AsyncDisposable {
  /** @internal */
  readonly identity = newIdentity();
  readonly #home: Home;
  readonly #rank: Rank;

  /** @internal */
  constructor(home: Home, rank: Rank) {
    this.#home = home;
    this.#rank = rank;
    releaseWhenCollected(this, rank);
  }

  /** From 0 to `size - 1`. */
  get rank(): number {
    return this.#rank.seat.rank;
  }

  get size(): number {
    return this.#rank.seat.size;
  }

  /** Combines the ranks' elements, and gives every rank the result. */
  allReduce<T extends ArrayDType, Op extends ReduceOp = 'sum'>(
    array: NDArray<T>,
    options?: ReduceOptions<Op>,
  ): NDArray<Reduced<T, Op>>;
  allReduce<T extends DType>(
    buffer: DeviceBuffer<T>,
    options?: ReduceOptions & BufferOptions<T>,
  ): Promise<void>;
  allReduce(data: unknown, options?: unknown): unknown {
    return this.#collective('allReduce', ['op'], data, options);
  }

  /** Like `allReduce`, but only the root gets the result. The others get their own array, or keep their buffers. */
  reduce<T extends ArrayDType, Op extends ReduceOp = 'sum'>(
    array: NDArray<T>,
    options?: ReduceOptions<Op> & RootOptions,
  ): NDArray<Reduced<T, Op>>;
  reduce<T extends DType>(
    buffer: DeviceBuffer<T>,
    options?: ReduceOptions & RootOptions & BufferOptions<T>,
  ): Promise<void>;
  reduce(data: unknown, options?: unknown): unknown {
    return this.#collective('reduce', ['op', 'root'], data, options);
  }

  /** Gives every rank the root's elements. The others' arrays tell only the type and the shape. */
  broadcast<T extends ArrayDType>(array: NDArray<T>, options?: RootOptions): NDArray<T>;
  broadcast<T extends DType>(
    buffer: DeviceBuffer<T>,
    options?: RootOptions & BufferOptions<T>,
  ): Promise<void>;
  broadcast(data: unknown, options?: unknown): unknown {
    return this.#collective('broadcast', ['root'], data, options);
  }

  /** Joins the ranks' elements along the first axis. In place, the buffer has a part for each rank, which gives its own. */
  allGather<T extends ArrayDType>(array: NDArray<T>): NDArray<T>;
  allGather<T extends DType>(buffer: DeviceBuffer<T>, options?: BufferOptions<T>): Promise<void>;
  allGather(data: unknown, options?: unknown): unknown {
    return this.#collective('allGather', [], data, options);
  }

  /** Like `allReduce`, but each rank gets only its part of the first axis. In place, only that part changes. */
  reduceScatter<T extends ArrayDType, Op extends ReduceOp = 'sum'>(
    array: NDArray<T>,
    options?: ReduceOptions<Op>,
  ): NDArray<Reduced<T, Op>>;
  reduceScatter<T extends DType>(
    buffer: DeviceBuffer<T>,
    options?: ReduceOptions & BufferOptions<T>,
  ): Promise<void>;
  reduceScatter(data: unknown, options?: unknown): unknown {
    return this.#collective('reduceScatter', ['op'], data, options);
  }

  /** Cuts the first axis into a part for each rank. Part `j` of rank `i` becomes part `i` of rank `j`. */
  allToAll<T extends ArrayDType>(array: NDArray<T>): NDArray<T>;
  allToAll<T extends DType>(buffer: DeviceBuffer<T>, options?: BufferOptions<T>): Promise<void>;
  allToAll(data: unknown, options?: unknown): unknown {
    return this.#collective('allToAll', [], data, options);
  }

  /** Resolves when the other rank has received the elements. Messages from one rank to another keep their order. */
  send(data: NDArray | DeviceBuffer, to: number, options?: On): Promise<void> {
    return rejecting(() => {
      const call = this.#begin('send');
      const given = DeviceBuffer.is(data) ? data : this.#nodeOf(call, data);
      return send(this.#rank, call, given, this.#peer(call, to), this.#streamOf(call, options));
    });
  }

  /** Takes a rank's next message, into a buffer or as a new array of this type and shape. */
  receive(buffer: DeviceBuffer, from: number, options?: On): Promise<void>;
  receive<T extends ArrayDType>(
    like: { readonly dtype: T; readonly shape: readonly number[] },
    from: number,
  ): NDArray<T>;
  receive(data: unknown, from: number, options?: On): unknown {
    if (DeviceBuffer.is(data)) {
      return rejecting(() => {
        const call = this.#begin('receive');
        return receiveBuffer(this.#rank, call, data, this.#peer(call, from), this.#streamOf(call, options));
      });
    }
    const call = this.#begin('receive');
    if (!(typeof data === 'object' && data !== null && 'shape' in data && 'dtype' in data))
      throw wrongType(call.what('first argument'), 'a DeviceBuffer, or { dtype, shape }', data);
    if (options !== undefined) throw wrongType(call.what('options'), 'left out for an array', options);
    const contents = { dtype: call.dtype(data.dtype), shape: call.shape(data.shape) };
    return call.array(receiveNode(this.#rank, contents, this.#peer(call, from)));
  }

  /** Resolves when every rank has called it, and ended the work that its stream had by then. */
  barrier(options?: On): Promise<void> {
    return rejecting(() => {
      const queue = this.#streamOf(this.#begin('barrier'), options) ?? this.#rank.runtime.defaultQueue;
      return this.#rank.startJob(queue, (job) => this.#rank.enqueue(job, { what: 'barrier()' }));
    });
  }

  /** Waits for this rank's calls so far, however they end, and leaves. Closing the device does that too. */
  close(): Promise<void> {
    forgetCollection(this.#rank);
    return this.#rank.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptions): string {
    const { rank, size } = this;
    const closed = this.#rank.isClosed || undefined;
    return show(this, { rank, size, device: this.#home.device.info.id, closed }, options);
  }

  get [Symbol.toStringTag](): string {
    return 'Group';
  }

  #begin(method: string): Call {
    const { runtime, isClosed, withdraw } = this.#rank;
    if (runtime.scheduler.lost) withdraw(Failure.of(runtime.scheduler.lost));
    runtime.checkUsable();
    if (isClosed) throw new OffloadError('DISPOSED', 'The group has been closed');
    return new Call(this.#home, `${method}()`);
  }

  #nodeOf(call: Call, data: unknown): Node {
    if (!OwnArray.is(data)) throw wrongType(call.what('data'), 'an NDArray or a DeviceBuffer', data);
    return call.node(data);
  }

  #peer(call: Call, given: unknown): number {
    const peer = call.integer(given, 'rank', 0, this.size - 1);
    if (peer === this.rank)
      throw new RangeError(`${call.what('rank')} must be another than this one, ${peer}`);
    return peer;
  }

  #streamOf(call: Call, options: On | undefined) {
    const { queue } = resolveWait(this.#rank.runtime, call.name, options, ON_KEYS);
    return options?.stream === undefined ? undefined : queue;
  }

  #collective(
    kind: Request['kind'],
    keys: readonly ('op' | 'root')[],
    data: unknown,
    options: unknown,
  ): unknown {
    const requestOf = (call: Call, { op, root = 0 }: { op?: unknown; root?: unknown }): Request => ({
      kind,
      op: keys.includes('op') ? (call.choice(op, 'op', OPS) ?? 'sum') : undefined,
      root: keys.includes('root') ? call.integer(root, 'root', 0, this.size - 1) : undefined,
    });
    if (DeviceBuffer.is(data)) {
      return rejecting(() => {
        const call = this.#begin(kind);
        const given = options as (ReduceOptions & BufferOptions) | undefined;
        const { queue } = resolveWait(this.#rank.runtime, call.name, given, [...keys, 'into', ...ON_KEYS]);
        return collectiveOfBuffer(this.#rank, call, requestOf(call, given ?? {}), queue, data, given?.into);
      });
    }
    const call = this.#begin(kind);
    const node = this.#nodeOf(call, data);
    if (keys.length === 0 && options !== undefined)
      throw wrongType(call.what('options'), 'left out for an array', options);
    const request = requestOf(call, call.options(options, keys));
    return admit(this.#rank.runtime.scheduler, () =>
      call.array(collectiveOfNode(this.#rank, call, request, node)),
    );
  }
}
