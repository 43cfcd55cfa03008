import type { Tiling } from './texture.js';

/** One use of some memory, as by a buffer. */
export interface SpanOwner {
  readonly memory: number;
  /** Set if it is a block of the pool. */
  readonly byteLength: number | undefined;
}

/** Bytes of one device allocation. `memory` is the backend's handle, or 0 if there are no bytes. */
export interface Span {
  readonly memory: number;
  readonly offset: number;
  readonly byteLength: number;
  /** The size that the whole allocation was asked for with, if it has its block to itself. */
  readonly allocationBytes?: number | undefined;
  readonly allocation?: SpanOwner | undefined;
  /** Set if `memory` is that of a texture which the driver lays out itself. Only copies are given such a span. */
  readonly tiled?: Tiling | undefined;
}
