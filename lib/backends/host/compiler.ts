import type { HostCalls } from '../../addon/host.js';
import { hasCode, type OffloadError } from '../../base/errors.js';
import type { CompileRequest } from '../../base/signature.js';
import { type CacheKey, cacheKey, DiskCache } from '../../compile/cache/disk-cache.js';
import { InFlight } from '../../compile/cache/in-flight.js';
import { checkRequest } from '../../compile/request.js';
import { INCLUDE_VARIABLES } from '../programs.js';
import { build, type CompiledLibrary, type Metadata } from './build.js';
import { dialectsFor, GENERATED } from './dialect.js';
import { nearestError } from './errors.js';
import { type Job, prepare } from './job.js';
import { NO_NEEDS } from './needs.js';
import { finalOptions, LISTING_OPTIONS, linkOptions } from './options.js';
import { findToolchain } from './toolchain.js';
import { areUnchanged, findToolkit } from './toolkit.js';
import { builtInText } from './workspace.js';

/** Raise this when the generated code or the metadata changes. */
const FORMAT_VERSION = 10;

/** Turns CUDA C++ into a shared library with exact kernel signatures, through a disk cache. */
export class HostCompiler {
  readonly #calls: HostCalls;
  readonly #cache: DiskCache<Metadata>;
  readonly #isChecked: boolean;
  readonly #inFlight = new InFlight<CompiledLibrary>();

  constructor(calls: HostCalls, cacheDir: string, isChecked = false) {
    this.#isChecked = isChecked;
    this.#calls = calls;
    this.#cache = new DiskCache(cacheDir);
  }

  async compile(request: CompileRequest): Promise<CompiledLibrary> {
    checkRequest(request);
    const job = await prepare(request, await findToolchain(this.#calls), this.#isChecked);
    const { tree, toolchain } = job;
    if (!tree.isComplete) return this.#build(job);

    const key = await cacheKey([
      ['host', FORMAT_VERSION],
      [toolchain.command, toolchain.fingerprint, await builtInText()],
      INCLUDE_VARIABLES.map((name) => process.env[name] ?? ''),
      [
        job.options,
        LISTING_OPTIONS,
        finalOptions(toolchain, NO_NEEDS, job.purpose),
        linkOptions(job.purpose),
      ],
      [tree.source, [...tree.headers], job.instances],
      Object.values(job.known ?? {}),
    ]);
    return this.#inFlight.share(key, () => this.#fetchOrBuild(key, job));
  }

  async #fetchOrBuild(key: CacheKey, job: Job): Promise<CompiledLibrary> {
    const entry = await this.#cache.get(key);
    if (entry && (await areUnchanged(entry.metadata.installed, job.toolkits)))
      return {
        ...entry.metadata,
        bytes: entry.bytes,
        names: { realNames: job.tree.realNames },
        fromCache: true,
      };
    const library = await this.#build(job);
    const { kernels, globals, structs, log, installed, map, bytes } = library;
    await this.#cache.set(key, { metadata: { kernels, globals, structs, log, installed, map }, bytes });
    return library;
  }

  async #build(job: Job): Promise<CompiledLibrary> {
    const failures: OffloadError[] = [];
    let toolkit: string[] = [];
    for (const dialect of job.known ? [GENERATED] : dialectsFor(job.tree)) {
      if (dialect.library === 'system') toolkit = await findToolkit(job.toolkits);
      try {
        return await build(this.#calls, { ...job, dialect, toolkit });
      } catch (error) {
        if (!hasCode(error, 'COMPILE_FAILED') || error.log === undefined) throw error;
        failures.push(error);
      }
    }
    throw nearestError(failures, job.tree, toolkit.length > 0);
  }
}
