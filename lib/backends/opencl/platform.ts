import type { Addon } from '../../addon/load.js';
import type { Backend, BackendOptions, Platform } from '../../base/backend.js';
import type { DeviceInfo } from '../../base/description.js';
import { hasCode, OffloadError } from '../../base/errors.js';
import { hostAccess } from '../host-access.js';
import { OpenClBackend } from './backend.js';
import { Context } from './context.js';
import { type DeviceFacts, discover } from './discovery.js';

export type OpenClAddon = Pick<Addon, 'support' | 'opencl'>;

/** The devices of all of the loader's platforms, numbered together. */
export class OpenClPlatform implements Platform {
  readonly #addon: OpenClAddon;
  #devices: Promise<DeviceFacts[]> | undefined;

  constructor(addon: OpenClAddon) {
    this.#addon = addon;
  }

  async list(): Promise<DeviceInfo[]> {
    try {
      return (await this.#discover()).map(({ info }) => info);
    } catch (error) {
      if (hasCode(error, 'NO_DEVICE')) return [];
      throw error;
    }
  }

  async open(index: number, options: BackendOptions): Promise<Backend> {
    const devices = await this.#discover();
    const facts = devices[index];
    if (!facts) {
      const known = devices.map(({ info }) => `${info.id} (${info.name})`).join(', ');
      throw new OffloadError('NO_DEVICE', `There is no opencl:${index}; this machine has ${known}`);
    }
    for (const option of ['stackSize', 'heapSize'] as const) {
      if (options[option] === undefined) continue;
      throw new OffloadError(
        'UNSUPPORTED',
        `${facts.info.id} takes no ${option}: OpenCL has no such setting`,
      );
    }
    const context = await Context.create(this.#addon.opencl, facts);
    return new OpenClBackend(context, hostAccess(this.#addon.support), options.cacheDir);
  }

  /** A failure is not remembered, so the next call tries again. */
  #discover(): Promise<DeviceFacts[]> {
    this.#devices ??= discover(this.#addon.opencl).catch((error: unknown) => {
      this.#devices = undefined;
      throw error;
    });
    return this.#devices;
  }
}
