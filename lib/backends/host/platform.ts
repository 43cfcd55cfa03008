import { readFile } from 'node:fs/promises';
import { totalmem } from 'node:os';
import type { Addon } from '../../addon/load.js';
import type { Backend, BackendOptions, Platform } from '../../base/backend.js';
import { outOfRange } from '../../base/check.js';
import type { DeviceInfo } from '../../base/description.js';
import { OffloadError } from '../../base/errors.js';
import { hostAccess } from '../host-access.js';
import { HostBackend } from './backend.js';
import { HostCompiler } from './compiler.js';
import { findLapack, lapackSolver } from './lapack.js';
import { DEFAULT_HEAP_BYTES, LIMITS } from './limits.js';

export type HostAddon = Pick<Addon, 'support' | 'host' | 'vendorLibraries' | 'sharing'>;

async function describeProcessor(cores: number): Promise<DeviceInfo> {
  // os.cpus() reads the same file, but on the JS thread, and slowly on a large machine.
  const facts = await readFile('/proc/cpuinfo', 'utf8').catch(() => '');
  const fact = (name: string) => new RegExp(`^${name}\\s*: (.+)`, 'm').exec(facts)?.[1]?.trim();
  return Object.freeze({
    id: 'host:0',
    backend: 'host',
    index: 0,
    name: fact('model name') ?? `${process.arch} processor`,
    vendor: fact('vendor_id') ?? 'unknown',
    driverVersion: process.versions.node,
    totalMemory: Math.min(totalmem(), process.constrainedMemory() || Infinity),
    multiprocessors: cores,
    properties: Object.freeze({
      architecture: process.arch,
      unifiedAddressing: true,
      concurrentManagedAccess: true,
    }),
  });
}

export class HostPlatform implements Platform {
  readonly #addon: HostAddon;
  #info: Promise<DeviceInfo> | undefined;

  constructor(addon: HostAddon) {
    this.#addon = addon;
  }

  async list(): Promise<DeviceInfo[]> {
    return [await this.#describe()];
  }

  async open(
    index: number,
    { stackSize = 0, heapSize = DEFAULT_HEAP_BYTES, check = false, cacheDir }: BackendOptions,
  ): Promise<Backend> {
    if (index !== 0)
      throw new OffloadError('NO_DEVICE', `There is no host:${index}; this machine has only host:0`);
    if (stackSize > LIMITS.stackSize)
      throw outOfRange('stackSize', `at most ${LIMITS.stackSize} on host:0`, stackSize);
    return new HostBackend({
      calls: this.#addon.host,
      sharing: this.#addon.sharing,
      info: await this.#describe(),
      limits: { ...LIMITS, heapSize },
      host: hostAccess(this.#addon.support),
      compiler: new HostCompiler(this.#addon.host, cacheDir, check),
      isChecked: check,
      libraries: { solver: lapackSolver(await findLapack(this.#addon.vendorLibraries)) },
    });
  }

  #describe(): Promise<DeviceInfo> {
    this.#info ??= describeProcessor(this.#addon.host.cores());
    return this.#info;
  }
}
