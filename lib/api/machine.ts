import type { Backend, BackendOptions, Platform } from '../base/backend.js';
import { checkFlag, checkInteger, checkOptions, wrongType } from '../base/check.js';
import type { BackendName, DeviceInfo } from '../base/description.js';
import { hasCode, OffloadError } from '../base/errors.js';
import { defaultCacheDir } from '../compile/cache/disk-cache.js';
import { ProcessTrace } from '../trace/process-trace.js';
import { Device } from './device.js';
import { checkPath } from './sources.js';

/** Sizes are in bytes. */
export interface OpenOptions {
  /** The most device memory that this open's pool may hold, in use or cached. */
  memoryLimit?: number | undefined;
  /** For each GPU thread. It belongs to the context, so opens of one device must not conflict. */
  stackSize?: number | undefined;
  /** For `malloc` in kernels. It belongs to the context, as `stackSize` does. */
  heapSize?: number | undefined;
  /** On CUDA, how many launches by kernels can be outstanding. It belongs to the context too. The default is 2,048. */
  pendingLaunches?: number | undefined;
  /**
   * Has the `host` device look for bugs in kernels: bad addresses, races, uninitialised reads and divergent barriers.
   * `'auto'` then takes `host`. By default `GPU_OFFLOAD_CHECK`.
   */
  check?: boolean | undefined;
  /** Where compiled code is kept. By default `GPU_OFFLOAD_CACHE_DIR`, else the user's cache folder. */
  cacheDir?: string | URL | undefined;
  /** Called once if the device becomes unusable. */
  onLost?: ((error: OffloadError) => void) | undefined;
}

const OPEN_KEYS = ['memoryLimit', 'stackSize', 'heapSize', 'pendingLaunches', 'check', 'cacheDir', 'onLost'];

type Choice = { name: BackendName; index: number } | 'auto';

function parseSelector(what: string, text: unknown): Choice {
  const match =
    typeof text === 'string' ? /^(?:auto|(cuda|opencl|host)(?:\s*:\s*(\d{1,9}))?)$/i.exec(text.trim()) : null;
  if (!match) throw wrongType(what, "'cuda', 'cuda:N', 'opencl', 'opencl:N', 'host' or 'auto'", text);
  return match[1] ? { name: match[1].toLowerCase() as BackendName, index: Number(match[2] ?? 0) } : 'auto';
}

/** `'auto'` defers to the variable as no selector does, and what the variable names is never replaced. */
function choose(selector: unknown, variable: string | undefined, isChecked: boolean): Choice {
  const given = selector === undefined ? undefined : parseSelector('The device selector', selector);
  if (given && given !== 'auto') return given;
  const named = variable?.trim() ? parseSelector('GPU_OFFLOAD_DEVICE', variable) : given;
  if (named && named !== 'auto') return named;
  return isChecked ? { name: 'host', index: 0 } : (named ?? { name: 'cuda', index: 0 });
}

function wantsChecks(option: unknown, variable = ''): boolean {
  if (option !== undefined) return checkFlag('check', option);
  if (!/^[01]?$/.test(variable.trim())) throw wrongType('GPU_OFFLOAD_CHECK', '0 or 1', variable);
  return variable.trim() === '1';
}

const uncheckable = new Set<BackendName>();

/** The variable covers a whole process, which may have its reasons to open other devices too. */
function refuseChecks(name: BackendName, isAsked: boolean): void {
  const message =
    `Only the host device checks kernels, and ${name} was chosen. Open 'host' or 'auto', and leave ` +
    'GPU_OFFLOAD_DEVICE unset; or on a GPU, run node under compute-sanitizer.';
  if (isAsked) throw new OffloadError('UNSUPPORTED', message);
  if (!uncheckable.has(name)) process.emitWarning(message, { code: 'GPU_OFFLOAD_UNCHECKED' });
  uncheckable.add(name);
}

function defaultsFromEnvironment(): {
  device: string | undefined;
  check?: string | undefined;
  cacheDir: string;
} {
  return {
    device: process.env.GPU_OFFLOAD_DEVICE,
    check: process.env.GPU_OFFLOAD_CHECK,
    cacheDir: defaultCacheDir(),
  };
}

function optionalSize(what: string, value: number | undefined): number | undefined {
  return value === undefined ? undefined : checkInteger(what, value, 1);
}

/** The devices that some platforms, real or mock, can reach. */
export class Machine {
  readonly #platforms: Readonly<Partial<Record<BackendName, Platform>>>;

  constructor(platforms: Partial<Record<BackendName, Platform>>) {
    this.#platforms = platforms;
  }

  async list(): Promise<DeviceInfo[]> {
    return (await Promise.all(Object.values(this.#platforms).map((platform) => platform.list()))).flat();
  }

  async open(
    selector?: string,
    options?: OpenOptions,
    defaults = defaultsFromEnvironment(),
  ): Promise<Device> {
    checkOptions('openDevice()', options, OPEN_KEYS);
    const check = wantsChecks(options?.check, defaults.check);
    const choice = choose(selector, defaults.device, check);
    if (check && choice !== 'auto' && choice.name !== 'host')
      refuseChecks(choice.name, options?.check === true);
    const { memoryLimit = Infinity, stackSize, heapSize, pendingLaunches, cacheDir, onLost } = options ?? {};
    if (memoryLimit !== Infinity) checkInteger('memoryLimit', memoryLimit, 1);
    if (onLost !== undefined && typeof onLost !== 'function') throw wrongType('onLost', 'a function', onLost);

    const trace = await ProcessTrace.fromEnvironment();
    const backend = await this.#open(choice, {
      stackSize: optionalSize('stackSize', stackSize),
      heapSize: optionalSize('heapSize', heapSize),
      pendingLaunches: optionalSize('pendingLaunches', pendingLaunches),
      check,
      cacheDir: cacheDir === undefined ? defaults.cacheDir : checkPath('cacheDir', cacheDir),
    });
    return new Device(backend, memoryLimit, onLost, trace);
  }

  async #open(choice: Choice, options: BackendOptions): Promise<Backend> {
    if (choice !== 'auto') {
      const platform = this.#platforms[choice.name];
      if (!platform) throw new OffloadError('NO_DEVICE', `This machine has no ${choice.name} device`);
      return platform.open(choice.index, options);
    }
    try {
      return await this.#open({ name: 'cuda', index: 0 }, options);
    } catch (error) {
      if (!hasCode(error, 'NO_DEVICE') || !this.#platforms.host) throw error;
      return this.#platforms.host.open(0, options);
    }
  }
}
