import type { DeviceBuffer } from '../api/buffer.js';
import { Device } from '../api/device.js';
import { Module, notFound } from '../api/module.js';
import { type ImageSource, readImage } from '../api/sources.js';
import { checkOptions, checkText, wrongType } from '../base/check.js';
import type { DType } from '../base/dtype.js';
import { disposedError, hasCode, OffloadError } from '../base/errors.js';
import { identities } from '../base/handle.js';
import type { ImageTarget } from '../compile/architecture.js';
import { checkSignature } from '../runtime/launch/parameters.js';
import { Constructors } from './constructors.js';
import type { CompiledRegion, RegionInfo } from './contents.js';
import { addressRuleOf } from './conventions.js';
import { hardwareOf, writeEnvironment } from './device-environment.js';
import { readEvidence } from './evidence.js';
import { readContents } from './read.js';
import { type RegionHome, type RegionSignature, TargetRegion } from './region.js';
import { readSettings } from './settings.js';
import { type Evidence, findRegionMismatch, isScalar } from './slots.js';
import { Stacks } from './stacks.js';

export interface LoadOptions {
  /** Where `OMP_NUM_TEAMS` and the other variables are read from, in place of `process.env`. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
}

const shortName = ({ name, line, symbol }: RegionInfo) => (line === undefined ? symbol : `${name}:${line}`);

function checkRegionSignature(signature: unknown): void {
  checkSignature(signature);
  for (const [index, type] of signature.entries()) {
    if (isScalar(type) || type.endsWith('*')) continue;
    throw wrongType(`signature[${index}]`, "a scalar or a pointer (a struct is a 'const void*')", type);
  }
}

const newIdentity = identities('OffloadImage');

/** The device code of an OpenMP or OpenACC program, loaded and ready to run. */
export class OffloadImage implements Disposable {
  /** @internal */
  readonly identity = newIdentity();
  readonly #module: Module;
  readonly #home: RegionHome;
  readonly #regions: readonly CompiledRegion[];
  readonly #evidence: ReadonlyMap<CompiledRegion, Evidence>;
  readonly #constructors: Constructors;
  #isDisposed = false;

  /** @internal */
  constructor(
    module: Module,
    home: RegionHome,
    evidence: ReadonlyMap<CompiledRegion, Evidence>,
    constructors: Constructors,
  ) {
    this.#module = module;
    this.#home = home;
    this.#regions = [...evidence.keys()];
    this.#evidence = evidence;
    this.#constructors = constructors;
    for (const { info } of this.#regions) Object.freeze(info);
  }

  get regions(): RegionInfo[] {
    return this.#regions.map(({ info }) => info);
  }

  /** Warnings and notes from the linker. */
  get log(): string {
    return this.#module.log;
  }

  /** Whether GCC's objects were linked before, and the result came from the disk cache. */
  get fromCache(): boolean {
    return this.#module.fromCache;
  }

  /**
   * Finds a region by its function's name, by `name:line`, or by its symbol. Its `run` takes arguments by name, which
   * needs a program that was built with `-g`.
   */
  region(name: string): TargetRegion<undefined>;
  /** A signature gives the types in the order that the compiler chose. It is checked as far as the file allows. */
  region<const S extends RegionSignature>(name: string, signature: S): TargetRegion<S>;
  region(name: string, signature?: RegionSignature): unknown {
    checkText('The name of a region', name);
    if (signature !== undefined) checkRegionSignature(signature);
    this.#home.parts.home.runtime.checkUsable();
    if (this.#isDisposed) throw disposedError('The image');
    const region = this.#find(name);
    const evidence = this.#evidence.get(region) as Evidence;
    const { slots } = evidence;
    if (!signature && typeof slots === 'string')
      throw new TypeError(`${name} needs a signature, such as ['i32', 'f32*'], since ${slots}`);
    const mismatch = signature && findRegionMismatch(name, signature, evidence, addressRuleOf(region));
    if (mismatch) throw new TypeError(mismatch);
    return new TargetRegion(
      this.#home,
      region,
      signature && [...signature],
      typeof slots === 'string' ? [] : slots,
    );
  }

  /** A `declare target` variable. Work on it is ordered with all of the image's regions. */
  global<T extends DType>(name: string, dtype: T): DeviceBuffer<T> {
    return this.#module.global(name, dtype);
  }

  /** Regions already started still run, and then the destructors of device globals. */
  dispose(): void {
    if (this.#isDisposed) return;
    this.#isDisposed = true;
    try {
      this.#constructors.destroy();
    } catch (error) {
      // A closed or lost device has taken the globals with it.
      if (!hasCode(error, 'DISPOSED') && !hasCode(error, 'DEVICE_LOST')) throw error;
    } finally {
      this.#module.dispose();
    }
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  get [Symbol.toStringTag](): string {
    return 'OffloadImage';
  }

  #find(name: string): CompiledRegion {
    const matches = this.#regions.filter(({ info }) =>
      [info.name, info.symbol, shortName(info)].includes(name),
    );
    const [region, ...others] = matches;
    if (!region) throw notFound('region', name, [...new Set(this.regions.map((info) => info.name))]);
    if (others.length === 0) return region;
    const shortNames = new Set(matches.map(({ info }) => shortName(info)));
    const choices =
      shortNames.size === matches.length ? [...shortNames] : matches.map(({ info }) => info.symbol);
    throw new TypeError(`${name} has ${matches.length} regions; ask for one of ${choices.join(', ')}`);
  }
}

function targetOf({ info }: Device): ImageTarget {
  const [major = 0, minor = 0] = info.computeCapability?.split('.').map(Number) ?? [];
  const [release = 0, update = 0] = info.driverVersion.split('.').map(Number);
  return { major, minor, driverVersion: release * 1000 + update * 10 };
}

/**
 * Loads the device code of an executable or shared library from clang or GCC, or clang's PTX or cubin. The
 * host code is never run.
 *
 * @example
 * ```ts
 * // Needs a GPU, and a library that was built with OpenMP offloading.
 * import { openDevice } from 'gpu-offload';
 * import { loadImage } from 'gpu-offload/omp';
 *
 * await using gpu = await openDevice('cuda');
 * using image = await loadImage(gpu, new URL('libsaxpy.so', import.meta.url));
 * const [x, y] = [Float32Array.of(1, 2, 3), new Float32Array(3)];
 * await image.region('saxpy').run({ tripCount: 3 }, { n: 3, a: 2, x, y });
 * ```
 */
export async function loadImage(
  device: Device,
  source: ImageSource,
  options?: LoadOptions,
): Promise<OffloadImage> {
  if (!(device instanceof Device)) throw wrongType('device', 'a Device from openDevice()', device);
  checkOptions('loadImage()', options, ['env']);
  const { env = process.env } = options ?? {};
  if (typeof env !== 'object' || env === null) throw wrongType('env', 'an object', env);
  if (device.info.backend !== 'cuda') {
    throw new OffloadError(
      'UNSUPPORTED',
      `OpenMP and OpenACC images need a CUDA device, not ${device.info.id}`,
    );
  }
  Device.checkUsable(device);
  const settings = readSettings(env, device.limits);
  const image = await readImage(source, 'the image');
  const contents = readContents(image, targetOf(device));
  const { objects, hostOrder } = contents;
  const evidence = await readEvidence(contents);

  const module = await device.load(objects);
  try {
    const parts = Module.partsOf(module);
    const constructors = new Constructors(device, module, parts, hostOrder);
    await writeEnvironment(device, module, parts, settings);
    await constructors.construct();
    const home = { parts, settings, hardware: hardwareOf(device), stacks: new Stacks(device) };
    return new OffloadImage(module, home, evidence, constructors);
  } catch (error) {
    module.dispose();
    throw error;
  }
}
