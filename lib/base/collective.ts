// What a group of ranks needs from whatever carries its data.

import type { DType } from './dtype.js';
import type { Span } from './span.js';

/** How the ranks' elements are combined. */
export type ReduceOp = 'sum' | 'prod' | 'min' | 'max' | 'mean';

/** One rank's side of an operation that all of its ranks have agreed on. */
export interface Collective {
  readonly kind:
    | 'allReduce'
    | 'reduce'
    | 'broadcast'
    | 'allGather'
    | 'reduceScatter'
    | 'allToAll'
    | 'send'
    | 'receive';
  /** If there is an `op`, it is no 16-bit integer, a mean is of floats, and a `min` or a `max` is of integers. */
  readonly dtype: DType;
  /** The elements that go from one rank to one other. */
  readonly count: number;
  readonly op?: ReduceOp | undefined;
  /** The root, or the other end of a message. */
  readonly peer?: number | undefined;
}

/**
 * They are separate, or else in place: the same bytes, or the smaller is this rank's part of the larger. `allToAll` is
 * never in place. A rank that only gives or only takes has the same span for both.
 */
export interface Ends {
  readonly source: Span;
  readonly target: Span;
}

export interface Communicator {
  /** Rank 0 makes it, and the others get it from there. */
  makeId(): Promise<Uint8Array>;
  /** Every rank calls it at about the same time. */
  connect(id: Uint8Array): Promise<void>;
  /** One call at a time, on an idle queue. However it settles, the device is done with the memory by then. */
  run(collective: Collective, ends: Ends, queue: { readonly handle: number }): Promise<void>;
  /** Makes what is pending reject, and frees everything. It never rejects, and is harmless when repeated. */
  close(): Promise<void>;
}

export interface Seat {
  readonly rank: number;
  readonly size: number;
  /** In milliseconds. */
  readonly timeout: number;
}

export interface NetworkInterface {
  readonly name: string;
  readonly isIPv6: boolean;
}

export interface CollectiveLibrary {
  /** Loads it. It gives a name for the device, which no two ranks of a group may have in common. */
  open(): Promise<string>;
  /** It is open. The result listens on that interface alone. */
  communicator(seat: Seat, network: NetworkInterface): Communicator;
}
