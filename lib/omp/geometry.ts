// How many blocks and threads a region gets. In every request, 0 or less means "not given".

import type { Triple } from '../base/backend.js';
import { wrongType } from '../base/check.js';

/** In a generic region one thread runs the serial code and wakes the others; in SPMD, all run everything. */
export type ExecutionMode = 'generic' | 'spmd' | 'generic-spmd';

export interface Hardware {
  readonly maxBlocks: number;
  readonly maxThreads: number;
  readonly warpSize: number;
  readonly multiprocessors: number;
  readonly threadsPerMultiprocessor: number;
  readonly registersPerMultiprocessor: number;
}

/** `OMP_NUM_TEAMS`, `OMP_TEAM_LIMIT` and `OMP_TEAMS_THREAD_LIMIT`. */
export interface TeamVariables {
  readonly numTeams: number;
  readonly teamLimit: number;
  readonly threadLimit: number;
}

export interface TeamRequest {
  readonly numTeams: number;
  readonly threadLimit: number;
  readonly tripCount: number;
}

export interface KernelLimits {
  readonly maxThreadsPerBlock: number;
  /** For each thread. */
  readonly registers: number;
}

export interface Geometry {
  readonly grid: Triple;
  readonly block: Triple;
}

export const CLANG_DEFAULT_THREADS = 128;
/** The device runtime's arrays have room for no more. */
const CLANG_MOST_THREADS = 1024;

/** GCC compiles for this warp size, whatever the device says. */
const GCC_WARP = 32;
const GCC_DEFAULT_WARPS = 8;
const GCC_MOST_WARPS = 32;
export const GCC_STACK_BYTES_PER_WARP = 128 * 1024;

/** A worker wider than a warp needs a barrier of its own, and the block keeps one of the 16. */
const MOST_WIDE_WORKERS = 15;
/** No CUDA device holds more on a multiprocessor. */
const MOST_RESIDENT_BLOCKS = 32;

const firstGiven = (...values: number[]) => values.find((value) => value > 0) ?? 0;
const asCap = (value: number) => (value > 0 ? value : Infinity);

/** How many blocks of this size the whole device can hold at once. */
export function residentBlocks(hardware: Hardware, registers: number, threads: number): number {
  const fit = Math.min(
    hardware.registersPerMultiprocessor / (registers * threads),
    hardware.threadsPerMultiprocessor / threads,
    MOST_RESIDENT_BLOCKS,
  );
  return Math.max(1, Math.floor(fit)) * hardware.multiprocessors;
}

export interface ClangKernel {
  readonly mode: ExecutionMode;
  readonly maxThreadsPerBlock: number;
  /** For when nothing else gives a count. */
  readonly defaultTeams: number;
}

/** Capping the grid is safe, since a region's loops stride over the iterations that are left. */
export function clangGeometry(
  hardware: Hardware,
  variables: TeamVariables,
  { mode, maxThreadsPerBlock, defaultTeams }: ClangKernel,
  request: TeamRequest,
): Geometry {
  if (!['generic', 'spmd', 'generic-spmd'].includes(mode)) throw wrongType('mode', 'an execution mode', mode);
  // In generic mode, the last warp holds only the team's main thread.
  const mainWarp = mode === 'generic' ? hardware.warpSize : 0;
  if (asCap(variables.threadLimit) <= mainWarp) {
    throw new RangeError(
      `OMP_TEAMS_THREAD_LIMIT is ${variables.threadLimit}, which leaves a generic-mode region no workers: ` +
        `its main thread takes ${mainWarp}`,
    );
  }
  const threads = Math.min(
    request.threadLimit > 0 ? request.threadLimit + mainWarp : CLANG_DEFAULT_THREADS,
    asCap(variables.threadLimit),
    hardware.maxThreads,
    CLANG_MOST_THREADS,
    maxThreadsPerBlock,
  );
  const forLoop = mode === 'spmd' ? Math.ceil(request.tripCount / threads) : request.tripCount;
  const teams = firstGiven(request.numTeams, variables.numTeams, forLoop, defaultTeams);
  return {
    grid: [Math.min(teams, asCap(variables.teamLimit), hardware.maxBlocks), 1, 1],
    block: [threads, 1, 1],
  };
}

/** An OpenMP thread is a warp here. Each costs a stack, so there are no more teams than can run at once. */
export function gccOpenMpGeometry(
  hardware: Hardware,
  variables: TeamVariables,
  kernel: KernelLimits,
  request: TeamRequest,
): Geometry {
  const warps = Math.min(
    firstGiven(request.threadLimit, GCC_DEFAULT_WARPS),
    asCap(variables.threadLimit),
    Math.floor(kernel.maxThreadsPerBlock / GCC_WARP),
    GCC_MOST_WARPS,
  );
  if (warps < 1) {
    throw new RangeError(
      `The kernel allows ${kernel.maxThreadsPerBlock} threads, and a team needs ${GCC_WARP}`,
    );
  }
  const teams = Math.min(
    asCap(firstGiven(request.numTeams, variables.numTeams, request.tripCount)),
    asCap(variables.teamLimit),
    residentBlocks(hardware, kernel.registers, GCC_WARP * warps),
  );
  return { grid: [teams, 1, 1], block: [GCC_WARP, warps, 1] };
}

/** Each triple is gangs, workers and vector length. */
export interface AccRequest {
  readonly compiled: Readonly<Triple>;
  readonly requested: Readonly<Triple>;
  /** `GOMP_OPENACC_DIM`. */
  readonly defaults: Readonly<Triple>;
  readonly maxThreadsPerBlock: number;
  /** The launch that fills the device with blocks of at most `limit` threads, if that is known. */
  readonly occupancy: (limit: number) => { blocks: number; threads: number } | undefined;
}

/** The code is specialised for the dimensions that it was compiled with, so those win. */
export function gccOpenAccGeometry(hardware: Hardware, request: AccRequest): Geometry {
  const { compiled, requested, defaults, maxThreadsPerBlock } = request;
  const fixed = (axis: 0 | 1 | 2) => firstGiven(compiled[axis], requested[axis]);
  const best = request.occupancy(asCap(fixed(1) * fixed(2)));

  const vector = firstGiven(fixed(2), defaults[2], GCC_WARP);
  if (vector % GCC_WARP !== 0) {
    throw new RangeError(`The vector length must be a multiple of ${GCC_WARP}, but is ${vector}`);
  }
  const workersThatFit = Math.floor(maxThreadsPerBlock / vector);
  const mostWorkers = vector > GCC_WARP ? MOST_WIDE_WORKERS : Infinity;
  const usualWorkers = firstGiven(defaults[1], Math.floor((best?.threads ?? hardware.maxThreads) / vector));
  const workers = firstGiven(fixed(1), Math.min(usualWorkers, workersThatFit, mostWorkers), 1);
  if (workers > workersThatFit) {
    throw new RangeError(
      `${workers} workers of vector length ${vector} are too many threads: the region allows ` +
        `${maxThreadsPerBlock}. Lower workers, num_workers or vector_length`,
    );
  }
  if (workers > mostWorkers) {
    throw new RangeError(
      `${workers} workers of vector length ${vector} need too many barriers. ` +
        `Use at most ${MOST_WIDE_WORKERS} workers, or a vector length of ${GCC_WARP}`,
    );
  }
  const usualGangs = best
    ? 2 * best.blocks * Math.floor(best.threads / GCC_WARP)
    : Math.floor(hardware.threadsPerMultiprocessor / hardware.maxThreads) * hardware.multiprocessors;
  return { grid: [firstGiven(fixed(0), defaults[0], usualGangs, 1), 1, 1], block: [vector, workers, 1] };
}
