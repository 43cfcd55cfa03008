// The order in which a reduction combines its elements. It follows from the shape and the axes alone, so neither
// fusion, nor how the elements lie in memory, nor the device changes a sum.
//
// The reduced elements are numbered in row-major order, and dealt to the lanes a run at a time. In each round a lane
// combines its runs pairwise, and adds that to its total. The lanes' totals are then combined pairwise. A long
// reduction is cut into segments, whose results are reduced in turn, so a sum's error grows with the logarithm of its
// length.

import { powerOfTwoFrom } from '../../base/size-class.js';
import { WARP_SIZE } from '../../codegen/ir/kernel.js';
import { type Shape, sizeOf } from './shape.js';

export const BLOCK_SIZE = 256;
/** How many neighbours along the last axis a thread takes at once. Four of 32 bits are the widest access. */
export const PACK = 4;

/** A thread has this many loads of each input under way, to cover the memory's latency. */
const MOST_RUNS = 4;
/** Eight packs fill a cache line. */
const FEWEST_ROW_LANES = 8;
/** A row of up to this many rounds stays whole, so that what uses its result can share its kernel. */
const MOST_ROW_ROUNDS = 8;
const ROW_SEGMENT_ROUNDS = 4;
const COLUMN_SEGMENT_ROUNDS = 16;

export interface Order {
  /** Whether the last axis is reduced. Then neighbouring threads are lanes, and a run is a pack. */
  readonly isRow: boolean;
  /** How many elements go into each result. */
  readonly length: number;
  readonly lanes: number;
  /** For each lane, in each round. */
  readonly runs: number;
  readonly runLength: number;
  /** In each segment. */
  readonly rounds: number;
  readonly segments: number;
}

/** The axes are sorted, and none has a length under 2. */
export function orderOf(shape: Shape, axes: readonly number[]): Order {
  const length = sizeOf(axes.map((axis) => shape[axis] as number));
  const inner = sizeOf(shape.slice((axes.at(-1) as number) + 1));
  const isRow = inner === 1;
  const runLength = isRow ? PACK : 1;
  const allRuns = Math.ceil(length / runLength);
  const fewest = isRow ? Math.min(FEWEST_ROW_LANES, powerOfTwoFrom(allRuns)) : 1;
  const most = isRow ? BLOCK_SIZE : BLOCK_SIZE / Math.min(WARP_SIZE, powerOfTwoFrom(inner / PACK));
  const lanes = Math.min(most, Math.max(fewest, powerOfTwoFrom(allRuns / MOST_RUNS)));
  const runs = Math.min(MOST_RUNS, powerOfTwoFrom(allRuns / lanes));
  const allRounds = Math.ceil(allRuns / (lanes * runs));
  const segmentRounds = isRow ? ROW_SEGMENT_ROUNDS : COLUMN_SEGMENT_ROUNDS;
  const rounds = allRounds <= (isRow ? MOST_ROW_ROUNDS : segmentRounds) ? allRounds : segmentRounds;
  return { isRow, length, lanes, runs, runLength, rounds, segments: Math.ceil(allRounds / rounds) };
}
