export type BackendName = 'cuda' | 'opencl' | 'host';

/** What a device is. */
export interface DeviceInfo {
  /** The full selector, such as `cuda:0`. */
  readonly id: string;
  readonly backend: BackendName;
  readonly index: number;
  readonly name: string;
  readonly vendor: string;
  /** For CUDA, the newest version that the driver supports, such as `13.0`. */
  readonly driverVersion: string;
  /** In bytes. */
  readonly totalMemory: number;
  readonly multiprocessors: number;
  /** CUDA only, such as `9.0`. */
  readonly computeCapability?: string;
  /** Everything else that the driver reports. What it does not know is left out. */
  readonly properties: Readonly<Record<string, string | number | boolean>>;
}

/** What an open device allows. Sizes are in bytes. */
export interface DeviceLimits {
  readonly maxThreadsPerBlock: number;
  readonly maxBlock: readonly [x: number, y: number, z: number];
  readonly maxGrid: readonly [x: number, y: number, z: number];
  readonly warpSize: number;
  /** Static and dynamic shared memory together, for one block. */
  readonly maxSharedBytes: number;
  /** For each thread, as the driver granted it. */
  readonly stackSize: number;
  /** For `malloc` in kernels, as the driver granted it. */
  readonly heapSize: number;
  /** `Infinity` unless one was set. */
  readonly memoryLimit: number;
}

/** What a compiled kernel uses and allows. */
export interface KernelAttributes {
  readonly maxThreadsPerBlock: number;
  /** The block size that keeps the most threads resident. */
  readonly preferredBlockSize: number;
  readonly registers: number;
  readonly staticSharedBytes: number;
  /** The most that a launch's `sharedBytes` can be. */
  readonly maxDynamicSharedBytes: number;
  /** For each thread. */
  readonly localBytes: number;
}
