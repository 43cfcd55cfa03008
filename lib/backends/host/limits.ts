/** Those of a recent CUDA GPU, so that a launch that is valid here is valid there. */
export const LIMITS = {
  maxThreadsPerBlock: 1024,
  maxBlock: [1024, 1024, 64],
  maxGrid: [2 ** 31 - 1, 65535, 65535],
  warpSize: 32,
  maxSharedBytes: 227 * 1024,
  /** CUDA's most. Untouched stack costs nothing here, so every thread gets it. */
  stackSize: 512 * 1024,
} as const;

export const DEFAULT_HEAP_BYTES = 8 * 2 ** 20;
