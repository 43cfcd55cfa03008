import type { Addon } from '../../addon/load.js';
import type { SharingCalls } from '../../addon/sharing.js';
import type { Backend, BackendOptions, Platform } from '../../base/backend.js';
import { ignore } from '../../base/cleanup.js';
import type { DeviceInfo } from '../../base/description.js';
import { hasCode, OffloadError } from '../../base/errors.js';
import { DiskCache } from '../../compile/cache/disk-cache.js';
import { exchangeOf } from '../exchange.js';
import { hostAccess } from '../host-access.js';
import { CudaBackend, type CudaSetup } from './backend.js';
import { CudaCompiler } from './compiler.js';
import { Context } from './context.js';
import { ContextLimits } from './context-limits.js';
import { type Driver, openDriver } from './driver.js';
import { findLibraries } from './libraries.js';
import { assemble } from './program.js';
import { describeDevice } from './properties.js';

export type CudaAddon = Pick<Addon, 'support' | 'cuda' | 'nvrtc'> & {
  readonly sharing: SharingCalls;
} & Partial<Pick<Addon, 'vendorLibraries' | 'host'> & Pick<CudaSetup, 'imageOfFunction'>>;

interface SharedDevice {
  readonly context: Context;
  readonly limits: ContextLimits;
}

export class CudaPlatform implements Platform {
  readonly #addon: CudaAddon;
  readonly #devices = new Map<number, Promise<SharedDevice>>();

  constructor(addon: CudaAddon) {
    this.#addon = addon;
  }

  async list(): Promise<DeviceInfo[]> {
    try {
      const driver = await openDriver(this.#addon.cuda);
      const devices = Array.from({ length: driver.deviceCount }, (_, index) => this.#device(driver, index));
      return (await Promise.all(devices)).map(({ context }) => context.facts.info);
    } catch (error) {
      if (hasCode(error, 'NO_DEVICE')) return [];
      throw error;
    }
  }

  async open(index: number, options: BackendOptions): Promise<Backend> {
    const driver = await openDriver(this.#addon.cuda);
    if (index >= driver.deviceCount) {
      const range = driver.deviceCount === 1 ? 'only cuda:0' : `cuda:0 to cuda:${driver.deviceCount - 1}`;
      throw new OffloadError('NO_DEVICE', `There is no cuda:${index}; this machine has ${range}`);
    }
    const { context, limits } = await this.#device(driver, index);
    const calls = this.#addon.vendorLibraries;
    const [libraries] = await Promise.all([
      calls && findLibraries(calls, context.facts.target),
      context.retain(),
    ]);
    let backend: CudaBackend | undefined;
    try {
      backend = new CudaBackend({
        context,
        granted: await limits.request(options),
        host: hostAccess(this.#addon.support),
        exchange: exchangeOf(this.#addon.sharing),
        compiler: new CudaCompiler(
          this.#addon.nvrtc,
          options.cacheDir,
          (ptx) => assemble(context, ptx),
          this.#addon.host,
        ),
        linkCache: new DiskCache(options.cacheDir),
        libraries,
        imageOfFunction: this.#addon.imageOfFunction,
        onClose: () => limits.withdraw(options),
      });
      await backend.prepare();
      return backend;
    } catch (error) {
      await (backend?.close() ?? context.release()).catch(ignore);
      throw error;
    }
  }

  /** A failure is not remembered, so the next open tries again. */
  #device(driver: Driver, index: number): Promise<SharedDevice> {
    let device = this.#devices.get(index);
    if (!device) {
      device = describeDevice(driver, index).then((facts) => {
        const context = new Context(driver.calls, facts);
        return { context, limits: new ContextLimits(context) };
      });
      this.#devices.set(index, device);
      device.catch(() => this.#devices.delete(index));
    }
    return device;
  }
}
