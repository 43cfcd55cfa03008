import type { Addon } from './addon/load.js';
import { CudaPlatform } from './backends/cuda/platform.js';
import type { Platform } from './base/backend.js';
import { checkInteger, checkOptions, wrongType } from './base/check.js';
import { ignore } from './base/cleanup.js';
import type { BackendName, DeviceInfo } from './base/description.js';
import type { OffloadError } from './base/errors.js';
import { defaultCacheDir } from './compile/disk-cache.js';
import { checkPath } from './core/sources.js';
import { Device } from './device.js';

/** Sizes are in bytes. */
export interface OpenOptions {
  /** The most device memory that this open's pool may hold, in use or cached. */
  memoryLimit?: number | undefined;
  /** For each GPU thread. It belongs to the context, so opens of one device must not conflict. */
  stackSize?: number | undefined;
  /** For `malloc` in kernels. It belongs to the context, as `stackSize` does. */
  heapSize?: number | undefined;
  /** Where compiled code is kept. By default `GPU_OFFLOAD_CACHE_DIR`, else the user's cache folder. */
  cacheDir?: string | URL | undefined;
  /** Called once if the device becomes unusable. */
  onLost?: ((error: OffloadError) => void) | undefined;
}

const OPEN_KEYS = ['memoryLimit', 'stackSize', 'heapSize', 'cacheDir', 'onLost'];

function parseSelector(given: string | undefined): { name: BackendName | 'auto'; index: number } {
  const what = given === undefined ? 'GPU_OFFLOAD_DEVICE' : 'The device selector';
  const text: unknown = given === undefined ? process.env.GPU_OFFLOAD_DEVICE?.trim() || 'cuda' : given;
  const match = typeof text === 'string' ? /^(?:auto|(cuda)(?:\s*:\s*(\d{1,9}))?)$/i.exec(text.trim()) : null;
  if (!match) throw wrongType(what, "'cuda', 'cuda:N' or 'auto'", text);
  return {
    name: (match[1]?.toLowerCase() as BackendName | undefined) ?? 'auto',
    index: Number(match[2] ?? 0),
  };
}

function optionalSize(what: string, value: number | undefined): number | undefined {
  return value === undefined ? undefined : checkInteger(what, value, 1);
}

/** The devices that one addon, real or mock, can reach. */
export class Machine {
  readonly #platforms: Readonly<Record<BackendName, Platform>>;

  constructor(addon: Addon) {
    this.#platforms = { cuda: new CudaPlatform(addon) };
  }

  async list(): Promise<DeviceInfo[]> {
    return (await Promise.all(Object.values(this.#platforms).map((platform) => platform.list()))).flat();
  }

  async open(selector?: string, options?: OpenOptions): Promise<Device> {
    let choice = parseSelector(selector);
    if (choice.name === 'auto') choice = parseSelector(undefined);
    checkOptions('openDevice()', options, OPEN_KEYS);
    const { memoryLimit = Infinity, stackSize, heapSize, cacheDir, onLost = ignore } = options ?? {};
    if (memoryLimit !== Infinity) checkInteger('memoryLimit', memoryLimit, 1);
    if (typeof onLost !== 'function') throw wrongType('onLost', 'a function', onLost);

    const platform = this.#platforms[choice.name === 'auto' ? 'cuda' : choice.name];
    const backend = await platform.open(choice.index, {
      stackSize: optionalSize('stackSize', stackSize),
      heapSize: optionalSize('heapSize', heapSize),
      cacheDir: cacheDir === undefined ? defaultCacheDir() : checkPath('cacheDir', cacheDir),
    });
    return new Device(backend, memoryLimit, onLost);
  }
}
