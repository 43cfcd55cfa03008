/** Those of a recent CUDA GPU, so that a launch that is valid here is valid there. */
export const LIMITS = {
  maxThreadsPerBlock: 1024,
  maxBlock: [1024, 1024, 64],
  maxGrid: [2 ** 31 - 1, 65535, 65535],
  warpSize: 32,
  maxSharedBytes: 227 * 1024,
  staticSharedBytes: 48 * 1024,
  constantBytes: 64 * 1024,
  parameterBytes: 32764,
  /** CUDA's most. Untouched stack costs nothing here, so every thread gets it. */
  stackSize: 512 * 1024,
} as const;

export const TEXTURE_LIMITS = {
  texture: [[131072], [131072, 65536], [16384, 16384, 16384]],
  surface: [[32768], [131072, 65536], [16384, 16384, 16384]],
  linear: 2 ** 28,
} as const;

export const DEFAULT_HEAP_BYTES = 8 * 2 ** 20;

/** What one multiprocessor of that GPU holds. Each block also takes 1 KiB of the shared memory. */
const RESIDENT = { blocks: 16, threads: 2048, sharedBytes: 228 * 1024, reservedBytes: 1024 };
/** So that a grid which suits a small GPU runs however few cores there are. */
const LEAST_MULTIPROCESSORS = 16;

/** The blocks of a cooperative launch. Each takes a native thread. */
export function residentBlocks(threads: number, sharedBytes: number, cores: number): number {
  const { warpSize } = LIMITS;
  const each = Math.min(
    RESIDENT.blocks,
    RESIDENT.threads / (Math.ceil(threads / warpSize) * warpSize),
    RESIDENT.sharedBytes / (sharedBytes + RESIDENT.reservedBytes),
  );
  return Math.floor(each) * Math.max(LEAST_MULTIPROCESSORS, cores);
}
