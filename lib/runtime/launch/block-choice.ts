// The block for a launch that gives only `threads`. A sum that halves its block, as textbooks write it, drops elements
// unless the block is a power of two.

import type { BackendKernel, Triple } from '../../base/backend.js';
import type { DeviceInfo, DeviceLimits } from '../../base/description.js';
import { powerOfTwoFrom, roundUp } from '../../base/size-class.js';

export interface BlockTarget {
  readonly info: Pick<DeviceInfo, 'multiprocessors'>;
  readonly limits: Pick<DeviceLimits, 'maxBlock' | 'maxGrid' | 'warpSize'>;
}

/** Smaller blocks run into the limit on resident blocks before the one on resident threads. */
const SMALLEST_SPREAD_BLOCK = 128;
/** With more for each thread, it may be the registers that limit a block, and no launch bound. */
const MOST_REGISTERS_OF_FULL_BLOCK = 64;
/** In bytes, as of a `float4`. */
const WIDEST_ELEMENT = 16;

const clamp = (value: number, most: number) => Math.max(1, Math.min(Math.floor(value), most));

/** The nearest divisor at or below `wanted` unless it is under `least`, and then the nearest above, if there is one. */
function divisorNear(count: number, wanted: number, least: number, most: number): number {
  let below = wanted;
  while (count % below > 0) below--;
  for (let above = wanted + 1; below < least && above <= most; above++) if (count % above === 0) return above;
  return below;
}

/** Whether its code or its attributes name the block that it is written for, where that may be no power of two. */
function isWrittenForOneSize({ attributes, layout, requiredBlock }: BackendKernel): boolean {
  const { maxThreadsPerBlock: most, registers } = attributes;
  const hasOddBound = most !== powerOfTwoFrom(most) && registers <= MOST_REGISTERS_OF_FULL_BLOCK;
  return hasOddBound || requiredBlock !== undefined || layout.fixedBlockAxes?.[0] === true;
}

/** A divisor, since the registers that serve the preferred block then serve as many threads. */
function powerOfTwoWithin(preferred: number): number {
  const divisor = preferred & -preferred;
  return Math.max(divisor, Math.min(SMALLEST_SPREAD_BLOCK, powerOfTwoFrom(preferred + 1) / 2));
}

/**
 * Along an axis whose index the kernel never checks, the block divides the threads, so that none is spare. If no
 * block keeps the grid within its limits, the caller's check says so.
 */
export function chooseBlock(
  kernel: BackendKernel,
  { info, limits }: BlockTarget,
  threads: Triple,
  dynamicSharedBytes: number,
  block: Triple,
): void {
  const { attributes, layout } = kernel;
  const { warpSize, maxBlock, maxGrid } = limits;
  const total = threads[0] * threads[1] * threads[2];
  if (layout.isOneBlock && total > 0 && total <= attributes.maxThreadsPerBlock) {
    const warps = total === threads[0] && !layout.unguardedAxes?.[0] ? roundUp(total, warpSize) : threads[0];
    block[0] = clamp(Math.min(warps, attributes.maxThreadsPerBlock), maxBlock[0]);
    block[1] = clamp(threads[1], maxBlock[1]);
    block[2] = clamp(threads[2], maxBlock[2]);
    return;
  }
  const warps = roundUp(threads[0], warpSize);
  const sharedBytes = attributes.staticSharedBytes + dynamicSharedBytes;
  const hasTileForWarps =
    sharedBytes > 0 && sharedBytes % warps === 0 && sharedBytes <= WIDEST_ELEMENT * warps;
  const mayHalve = total === threads[0] && !layout.unguardedAxes?.[0] && !isWrittenForOneSize(kernel);
  let size = mayHalve ? powerOfTwoWithin(attributes.preferredBlockSize) : attributes.preferredBlockSize;
  // A small launch in large blocks would leave multiprocessors idle.
  while (size > SMALLEST_SPREAD_BLOCK && total < size * info.multiprocessors)
    size = roundUp(size / 2, warpSize);

  const least = (axis: 0 | 1 | 2) => Math.max(1, Math.ceil(threads[axis] / maxGrid[axis]));
  const settle = (axis: 0 | 1 | 2, wanted: number, others: number, leastQuick = 1) => {
    const most = clamp(attributes.maxThreadsPerBlock / others, maxBlock[axis]);
    const length = clamp(Math.max(wanted, least(axis)), most);
    if (!layout.unguardedAxes?.[axis] || total === 0) return length;
    return divisorNear(threads[axis], length, Math.max(least(axis), leastQuick), most);
  };

  // Up to a warp runs along x, for coalesced access; y and z come next, and x takes what they leave.
  const row = clamp(threads[0], Math.min(warpSize, size));
  block[1] = settle(1, Math.min(threads[1], size / row), least(0) * least(2));
  block[2] = settle(2, Math.min(threads[2], size / (row * block[1])), least(0) * block[1]);
  const layer = block[1] * block[2];
  const room = Math.floor(size / layer);
  const wholeWarps = room >= warpSize ? room - (room % warpSize) : row;
  const wanted =
    mayHalve && !hasTileForWarps ? Math.min(size, powerOfTwoFrom(warps)) : Math.min(wholeWarps, warps);
  block[0] = settle(0, wanted, layer, row / layer);
}

/** A kernel that is written for another block would leave elements out, or repeat them. */
export function checkChosenBlock(
  { attributes, layout }: BackendKernel,
  { limits }: BlockTarget,
  threads: Triple,
  block: Triple,
): void {
  const { name, fixedBlockAxes } = layout;
  if (!fixedBlockAxes || threads.includes(0)) return;
  // A kernel that bounds its block is most likely written for that bound.
  const most = attributes.maxThreadsPerBlock;
  const suitsBound = most < limits.maxBlock[0] && (block[0] === most || block[0] >= threads[0]);
  const isGuessed = (axis: 0 | 1 | 2) => fixedBlockAxes[axis] && threads[axis] > 1;
  const axis = isGuessed(0) && !suitsBound ? 'x' : isGuessed(1) ? 'y' : isGuessed(2) && 'z';
  if (!axis) return;
  throw new RangeError(
    `${name} reads blockIdx.${axis} but never blockDim.${axis}, so it seems to be written for one size of block, which ` +
      'cannot be told from its code. Give that block, as in { threads, block }',
  );
}
