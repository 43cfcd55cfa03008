import { pathToFileURL } from 'node:url';
import type { Device, DeviceBuffer, Module } from 'gpu-offload';
import { sourcePath } from '../paths.js';
import type { Request } from '../protocol.js';

export type Workload = (bench: Workbench, request: Request) => Promise<number[]>;
export type Workloads = Record<string, Workload>;

export const COMMON_KERNELS = pathToFileURL(sourcePath('kernels/common.cu'));

/** For the kernels that stride over an array of any length. */
export const STRIDING = { grid: 1024, block: 256 };

/** What the workloads share. Closing the device frees it all. */
export class Workbench {
  readonly #plainArrays = new Map<number, Uint32Array>();
  readonly #pinnedArrays = new Map<number, { readonly array: Uint32Array }>();

  static async create(gpu: Device, cacheDir: string | undefined): Promise<Workbench> {
    return new Workbench(gpu, await gpu.compile(COMMON_KERNELS), cacheDir);
  }

  private constructor(
    readonly gpu: Device,
    readonly module: Module,
    readonly cacheDir: string | undefined,
  ) {}

  /** The same array for each length, since faulting in or pinning a large one is slow. */
  async hostArray(memory: 'plain' | 'pinned', length: number): Promise<Uint32Array> {
    if (memory === 'plain') {
      const array = this.#plainArrays.get(length) ?? new Uint32Array(length);
      this.#plainArrays.set(length, array);
      return array;
    }
    const pinned = this.#pinnedArrays.get(length) ?? (await this.gpu.allocPinned('u32', length));
    this.#pinnedArrays.set(length, pinned);
    return pinned.array;
  }

  /** A new buffer that holds the pattern, with no work pending on it. */
  async patternBuffer(length: number): Promise<DeviceBuffer<'u32'>> {
    const buffer = this.gpu.alloc('u32', length);
    this.module.kernel('writePattern').launch(STRIDING, length, buffer);
    await this.gpu.synchronize();
    return buffer;
  }

  /** A new buffer that holds zeros, with no work pending on it. */
  async poisonedBuffer(length: number): Promise<DeviceBuffer<'u32'>> {
    const buffer = this.gpu.alloc('u32', length);
    await this.gpu.synchronize();
    return buffer;
  }

  /** Rejects unless the buffer holds the pattern. */
  async checkOnDevice(buffer: DeviceBuffer<'u32'>): Promise<void> {
    using total = this.gpu.alloc('u32', 1);
    this.module.kernel('countMatches').launch(STRIDING, buffer.length, buffer, total);
    const [matches] = await total.read();
    if (matches !== buffer.length)
      throw new Error(`Wrong result: ${matches} of ${buffer.length} elements match`);
  }
}
