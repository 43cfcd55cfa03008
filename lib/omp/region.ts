import type { Kernel, RunArgument } from '../api/kernel.js';
import type { ModuleParts } from '../api/module.js';
import type { Wait } from '../api/stream.js';
import { checkInteger, checkOptions, checkRecord } from '../base/check.js';
import type { KernelAttributes } from '../base/description.js';
import { identities } from '../base/handle.js';
import type { ParameterType } from '../base/signature.js';
import { rejecting } from '../runtime/graph/recording.js';
import { whenSettled } from '../runtime/queue/outcome.js';
import { adapt } from './adapter.js';
import type { ClangRegion, CompiledRegion, GccOpenAccRegion, RegionInfo } from './contents.js';
import { type Convention, conventionOf, isExclusive } from './conventions.js';
import {
  CLANG_DEFAULT_THREADS,
  clangGeometry,
  GCC_STACK_BYTES_PER_WARP,
  type Geometry,
  gccOpenAccGeometry,
  gccOpenMpGeometry,
  type Hardware,
  residentBlocks,
  type TeamRequest,
} from './geometry.js';
import { inOrder, signatureOf } from './named-arguments.js';
import type { Settings } from './settings.js';
import type { Slot } from './slots.js';
import type { Stacks } from './stacks.js';

/** A struct goes by address, as `'const void*'`. */
export type RegionParameterType = Exclude<ParameterType, 'bytes' | 'local' | 'texture' | 'surface'>;

export type RegionSignature = readonly RegionParameterType[];

/** One of a region's arguments by name. */
export interface RegionParameter {
  readonly name: string;
  readonly type: RegionParameterType;
}

/** What `run` takes after its config: arguments in the order of the signature, or without one an object. */
export type RegionArguments<S extends RegionSignature | undefined> = S extends RegionSignature
  ? { -readonly [I in keyof S]: RunArgument<S[I]> }
  : [args?: Readonly<Record<string, RunArgument<RegionParameterType>>>];

/** The first three are OpenMP's and the others OpenACC's. 0 leaves the choice to the library. */
export interface RegionConfig extends Wait {
  /** The most teams. */
  numTeams?: number | undefined;
  /** The most OpenMP threads in a team. */
  threadLimit?: number | undefined;
  /** The iterations of the distributed loop, which size the launch when `numTeams` does not. */
  tripCount?: number | undefined;
  gangs?: number | undefined;
  workers?: number | undefined;
  vector?: number | undefined;
}

/** The CUDA launch that a region becomes. */
export interface RegionGeometry {
  readonly grid: readonly [x: number, y: number, z: number];
  readonly block: readonly [x: number, y: number, z: number];
}

/** What a region needs of its image. */
export interface RegionHome {
  readonly parts: ModuleParts;
  readonly hardware: Hardware;
  readonly settings: Settings;
  readonly stacks: Stacks;
}

const KEYS = {
  openmp: ['numTeams', 'threadLimit', 'tripCount', 'stream', 'signal'],
  openacc: ['gangs', 'workers', 'vector', 'stream', 'signal'],
};

function count(config: RegionConfig, key: Exclude<keyof RegionConfig, keyof Wait>): number {
  const value = config[key];
  return value === undefined ? 0 : checkInteger(key, value);
}

function teamRequest(config: RegionConfig): TeamRequest {
  return {
    numTeams: count(config, 'numTeams'),
    threadLimit: count(config, 'threadLimit'),
    tripCount: count(config, 'tripCount'),
  };
}

const newIdentity = identities('TargetRegion');

/** A compiled `target` or `acc` construct, with the types of its arguments. */
export class TargetRegion<S extends RegionSignature | undefined = RegionSignature> {
  /** @internal */
  readonly identity = newIdentity();
  readonly #home: RegionHome;
  readonly #region: CompiledRegion;
  /** Undefined if arguments go by name. */
  readonly #signature: RegionSignature | undefined;
  /** Empty without debug information. */
  readonly #slots: readonly Slot[];
  readonly #convention: Convention;
  readonly #kernel: Kernel;

  /** @internal */
  constructor(
    home: RegionHome,
    region: CompiledRegion,
    signature: RegionSignature | undefined,
    slots: readonly Slot[],
  ) {
    this.#home = home;
    this.#region = region;
    this.#signature = signature;
    this.#slots = slots;
    this.#convention = conventionOf(region, signature ?? signatureOf(slots), slots);
    const names = slots.map((slot) => (slot.holds === 'nothing' ? '' : slot.name));
    this.#kernel = adapt(home.parts, region.info.symbol, region.info.name, this.#convention, names);
  }

  get info(): RegionInfo {
    return this.#region.info;
  }

  /** What it takes by name. Empty without debug information. */
  get parameters(): RegionParameter[] {
    return this.#slots.flatMap((slot) =>
      slot.holds === 'nothing' ? [] : { name: slot.name, type: slot.type },
    );
  }

  get attributes(): KernelAttributes {
    return this.#kernel.attributes;
  }

  /** What `run` launches for this config, unless there is too little memory for GCC's stacks. */
  geometry(config: RegionConfig = {}): RegionGeometry {
    const region = this.#region;
    checkRecord(`The config of the region ${region.info.name}`, config);
    checkOptions(`The region ${region.info.name}`, config, KEYS[region.info.model]);
    if (region.convention === 'clang') return this.#clangGeometry(region, config);
    if (region.convention === 'gcc-openacc') return this.#openAccGeometry(region, config);
    const { hardware, settings } = this.#home;
    const request = { ...teamRequest(config), ...(!region.hasTeams && { numTeams: 1 }) };
    return gccOpenMpGeometry(hardware, settings.teams, this.attributes, request);
  }

  /** Takes typed arrays, buffers and scalars as `Kernel.run` does: by name, or in the order of its signature. */
  run(config: RegionConfig, ...given: RegionArguments<S>): Promise<void> {
    return rejecting(() => {
      const { grid, block } = this.geometry(config);
      const args = this.#inOrder(given);
      const { parts, settings, stacks } = this.#home;
      const { convention } = this.#region;
      const privateBlock = this.#convention.block(args);
      const lease =
        convention === 'gcc-openmp' ? stacks.lease(grid[0], block[1] * GCC_STACK_BYTES_PER_WARP) : undefined;
      const teams = lease?.teams ?? grid[0];
      if (settings.reportsLaunches) this.#report(teams, block);

      const sharedBytes = convention === 'clang' ? settings.sharedBytes : 0;
      const done = this.#kernel.run(
        { grid: teams, block, sharedBytes, stream: config.stream, signal: config.signal },
        ...(args as readonly RunArgument<ParameterType>[]),
        privateBlock,
        lease?.buffer ?? null,
        isExclusive(this.#region) ? parts.turn : null,
      );
      if (lease) whenSettled(done, lease.release);
      return done;
    });
  }

  get [Symbol.toStringTag](): string {
    return 'TargetRegion';
  }

  #inOrder(given: readonly unknown[]): readonly unknown[] {
    if (!this.#signature) return inOrder(this.info.name, this.#slots, given);
    const { length } = this.#signature;
    if (given.length === length) return given;
    throw new TypeError(
      `${this.info.name}(${this.#signature.join(', ')}) takes ${length} argument${length === 1 ? '' : 's'} ` +
        `after the config, but got ${given.length}`,
    );
  }

  #clangGeometry({ mode, environment, info }: ClangRegion, config: RegionConfig): Geometry {
    // Every team would run the whole of a region that has no teams construct.
    if (!environment && config.numTeams === undefined && config.tripCount === undefined) {
      throw new TypeError(
        `Before clang 18, an image does not say whether a region has teams. Give ${info.name} ` +
          'numTeams: 1 if it has none, and otherwise a tripCount or numTeams, which may be 0',
      );
    }
    const { hardware, settings } = this.#home;
    const { mostThreads = Infinity, mostTeams = Infinity } = environment ?? {};
    const { maxThreadsPerBlock, registers } = this.attributes;
    const kernel = {
      mode,
      maxThreadsPerBlock: Math.min(maxThreadsPerBlock, mostThreads),
      defaultTeams: residentBlocks(hardware, registers, CLANG_DEFAULT_THREADS),
    };
    const request = teamRequest(config);
    const numTeams =
      mostTeams === Infinity ? request.numTeams : Math.min(request.numTeams || Infinity, mostTeams);
    return clangGeometry(hardware, settings.teams, kernel, { ...request, numTeams });
  }

  #openAccGeometry({ compiled }: GccOpenAccRegion, config: RegionConfig): Geometry {
    const { hardware, settings } = this.#home;
    const { maxThreadsPerBlock, preferredBlockSize, registers } = this.attributes;
    return gccOpenAccGeometry(hardware, {
      compiled,
      requested: [count(config, 'gangs'), count(config, 'workers'), count(config, 'vector')],
      defaults: settings.accDimensions,
      maxThreadsPerBlock,
      occupancy(limit) {
        const threads = Math.min(limit, preferredBlockSize);
        return threads > 0 ? { threads, blocks: residentBlocks(hardware, registers, threads) } : undefined;
      },
    });
  }

  #report(blocks: number, [x, y]: RegionGeometry['block']): void {
    const { symbol, mode } = this.info;
    const suffix = mode ? ` in ${mode} mode` : '';
    process.stderr.write(`gpu-offload: ${symbol} gets ${blocks} blocks of ${x} x ${y} threads${suffix}\n`);
  }
}
