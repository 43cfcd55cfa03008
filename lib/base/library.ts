// What the runtime and the arrays need from the vendors' numerical libraries.

import type { CollectiveLibrary } from './collective.js';
import type { Span } from './span.js';

/** Stands for the backend's own `DriverQueue`. */
export interface LibraryQueue {
  readonly handle: number;
}

/** One kind and shape of work for a library. It can be done any number of times, on any of the backend's queues. */
export interface LibraryTask {
  /** For traces and `explain`. */
  readonly name: string;
  /** Undefined until it is prepared, if only the library can tell. */
  readonly workspaceBytes: number | undefined;
  /**
   * Opens the library and asks it whatever is slow to ask. A failure is not remembered. Undefined only if that is done
   * and `send` would take the work, since `run` can still fail for want of memory.
   */
  prepare(): Promise<void> | undefined;
  /**
   * Adds the work to the queue. False if that could block, and then nothing has been done. `memory` is the arrays,
   * and then the workspace. Absent if it always could.
   */
  send?(queue: LibraryQueue, memory: readonly Span[]): boolean;
  /**
   * Does the work from another thread, and settles once the device has ended it. The queue is idle, and gets nothing
   * else meanwhile. Present unless `send` never declines.
   */
  run?(queue: LibraryQueue, memory: readonly Span[]): Promise<void>;
}

/** Whether it is installed is settled when the device opens. It is itself opened by the first task to be prepared. */
export interface Library<Request> {
  /** Undefined if it is installed. Otherwise why not, and how to get it. */
  readonly problem: string | undefined;
  task(request: Request): LibraryTask;
}

export type SolverDType = 'f32' | 'f64' | 'c64' | 'c128';

/**
 * One of LAPACK's routines, for each of a stack of column-major matrices that have no padding. Every array has a part
 * for each matrix, and the last is the `i32` status. The sizes are at least 1, and the matrices are finite.
 */
export type SolverRequest = { readonly dtype: SolverDType; readonly count: number; readonly n: number } & (
  | /** Arrays: `a` of n × n, and n pivots. */ { readonly routine: 'getrf' }
  /** Arrays: those of `getrf`, and `b` of n × k. */
  | { readonly routine: 'getrs'; readonly k: number }
  /** Arrays: `a` of n × n. */
  | { readonly routine: 'potrf'; readonly isUpper: boolean }
  /** Arrays: `a` of m × n, and min(m, n) factors. */
  | { readonly routine: 'geqrf'; readonly m: number }
  /** Arrays: `a` of m × n, and k factors, where m ≥ n ≥ k. */
  | { readonly routine: 'orgqr'; readonly m: number; readonly k: number }
  /** Arrays: `a` of n × n, whose lower triangle is read, and n real values. */
  | { readonly routine: 'syevd'; readonly hasVectors: boolean }
  /** Arrays: `a` of m × n where m ≥ n, n real values, `u`, and `vt` of n × n. `u` has no, n or m columns by `job`. */
  | { readonly routine: 'gesvd'; readonly m: number; readonly job: 'N' | 'S' | 'A' }
);

/** With no more elements than this in a matrix, every size and workspace fits the libraries' 32-bit integers. */
export const MOST_SOLVER_ELEMENTS = 1e9;

/**
 * `count` products of an m × k matrix and a k × n one, all row-major with no padding. The arrays are `a`, `b` and the
 * result, and each has under 2³¹ elements. 16-bit floats are added up in `f32`.
 */
export interface GemmRequest {
  readonly dtype: SolverDType | 'f16' | 'bf16';
  readonly count: number;
  readonly m: number;
  readonly n: number;
  readonly k: number;
  /** Whether the operand is one matrix, which serves for every product. */
  readonly sharesA: boolean;
  readonly sharesB: boolean;
  /** Whether `f32` factors may be rounded to TF32. */
  readonly allowsTf32: boolean;
}

export interface GemmLibrary extends Library<GemmRequest> {
  /** Whether it has products of this type on this device. */
  supports(dtype: string): dtype is GemmRequest['dtype'];
}

/**
 * `count` Fourier transforms, with no scaling. The arrays are the input and the result. Beside a real side, the complex
 * one has `floor(length / 2) + 1` points for each signal. `c2r` spoils its input, which must be real where a real
 * signal's spectrum is.
 */
export interface FourierRequest {
  readonly kind: 'c2c' | 'r2c' | 'c2r';
  readonly isDouble: boolean;
  readonly length: number;
  readonly count: number;
  /** Only for `c2c`: whether the signals are the columns of a row-major matrix, and not its rows. */
  readonly isInterleaved: boolean;
  /** Whether the exponent is positive. It is for every `c2r`, and for no `r2c`. */
  readonly isInverse: boolean;
}

/** A member is absent where the kind of device has no such library at all. */
export interface Libraries {
  readonly solver?: Library<SolverRequest>;
  readonly gemm?: GemmLibrary;
  readonly fourier?: Library<FourierRequest>;
  readonly collectives?: CollectiveLibrary;
}
