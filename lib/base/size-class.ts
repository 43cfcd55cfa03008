/** Every block starts on such a boundary, and its size is a multiple of it. */
const BLOCK_ALIGNMENT = 256;

const CLASSES_PER_DOUBLING = 8;

export const roundUp = (value: number, multiple: number): number => Math.ceil(value / multiple) * multiple;

/** The least that is no smaller. */
export function powerOfTwoFrom(least: number): number {
  let power = 1;
  while (power < least) power *= 2;
  return power;
}

export function smallestBlock(bytes: number): number {
  return roundUp(bytes, BLOCK_ALIGNMENT);
}

/** Rounds up by at most an eighth, so that requests of similar sizes share blocks. */
export function sizeClass(bytes: number): number {
  let step = BLOCK_ALIGNMENT;
  while (step * 2 * CLASSES_PER_DOUBLING < bytes) step *= 2;
  return roundUp(bytes, step);
}
