// What running a routine may do. Each effect is a number, so that a set of them passes cheaply to its callers.

import { TEXTURE_USES } from '../../base/texture.js';
import type { Region } from './value.js';

// Each of these three is followed by the same for y and z.
/** The index is compared, clamped or masked. */
export const CHECKS_AXIS = 0;
/** Such a check can stop a store that other threads would see, or goes into its address. */
export const GUARDS_AXIS = 3;
/** The index goes into the address of a store to a buffer or a variable. */
export const STORES_BY_AXIS = 6;
/** It stores where other threads would see, or ends the thread. */
export const ACTS = 9;
export const CALLS_UNSEEN = 10;
export const READS_UNKNOWN = 11;
export const WRITES_UNKNOWN = 12;
export const READS_THREAD = 13;
export const READS_GRID = 14;
// These two are likewise followed by the same for y and z.
export const READS_BLOCK_INDEX = 15;
/** The block's or the grid's. With either, a kernel can suit any block. */
export const READS_SIZE = 18;
const FIRST_USE = 21;

/**
 * A parameter is `kept` when its address is put in memory that other kernels use too. It is `lost` when its address
 * goes anywhere that is followed by guesswork or not at all, so that a store through it could be missed.
 */
const USES = ['read', 'written', 'kept', 'lost', ...TEXTURE_USES] as const;
export type Use = (typeof USES)[number];

export function effectOf(use: Use, region: Region): number {
  return FIRST_USE + region.id * USES.length + USES.indexOf(use);
}

/** Undefined for an effect that is not a use of a region. */
export function useIn(effect: number): { use: Use; regionId: number } | undefined {
  const code = effect - FIRST_USE;
  if (code < 0) return undefined;
  return { use: USES[code % USES.length] as Use, regionId: Math.floor(code / USES.length) };
}
