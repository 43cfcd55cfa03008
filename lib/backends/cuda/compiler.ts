import { NVRTC_ERROR_COMPILATION, type NvrtcCalls, type NvrtcOutput } from '../../addon/nvrtc.js';
import { OffloadError } from '../../base/errors.js';
import type { CompileRequest, KernelLayout, KnownKernel } from '../../base/signature.js';
import { type CacheKey, cacheKey, DiskCache } from '../../compile/cache/disk-cache.js';
import { InFlight } from '../../compile/cache/in-flight.js';
import { spell } from '../../compile/flags.js';
import { mostAccesses } from '../../compile/image/access-count.js';
import { type CheckedImage, checkImage, type ImageTarget } from '../../compile/image/image.js';
import { withImageFacts } from '../../compile/image/image-facts.js';
import { kernelBodies } from '../../compile/image/ptx.js';
import { withKnownSignature } from '../../compile/signature/known-kernel.js';
import { standardLibrary } from '../../compile/source/standard-headers.js';
import type { ProgramRunner } from '../programs.js';
import { type Assembler, assembleWithEntryWaits, waitsOnEntry } from './entry-wait.js';
import { openToolkit, type Toolkit } from './nvrtc-library.js';
import { type ProgramCompiler, prepareProgram } from './nvrtc-program.js';
import { withSignatures } from './nvrtc-signatures.js';
import { withStructs } from './nvrtc-structs.js';
import { areUnchanged, type Compilers, type NvccInputs, translate, type Unit } from './translation.js';

/** Raise this when the same program would give different metadata. */
const METADATA_VERSION = 8;
/** Counting only allows a short cut, which is not worth holding the JS thread for. */
const LONGEST_COUNTED_PTX = 256 * 1024;

export interface CompiledImage {
  /** Parameters have `declared` types unless C++ cannot name the kernel, and names where the source shows them. */
  readonly image: CheckedImage & { readonly kernels: KernelLayout[] };
  /** Warnings, kept with the cached image. */
  readonly log: string;
  readonly fromCache: boolean;
}

export interface BuiltImage extends CompiledImage {
  /** As the compiler gave it. */
  readonly ptx: Uint8Array;
  /** False if a later pass failed for a passing reason, such as lack of memory, which must not outlive the process. */
  readonly isFinal: boolean;
  readonly nvccInputs: NvccInputs | undefined;
}

type Description = Pick<CompiledImage['image'], 'kernels' | 'structs'>;

interface Metadata extends Description {
  readonly log: string;
  readonly nvccInputs: NvccInputs | undefined;
}

interface Job extends Unit {
  readonly known: KnownKernel | undefined;
}

/** A kernel that was asked for by name goes by exactly that spelling. */
function underRequestedNames(
  kernels: readonly KernelLayout[],
  { program, label }: Job,
  { loweredNames, log }: NvrtcOutput,
): KernelLayout[] {
  const requested = program.nameExpressions.map((name, index) => {
    const kernel = kernels.find(({ symbol }) => symbol === loweredNames[index]);
    if (kernel) return { ...kernel, name };
    const message = `Cannot compile ${label}: ${name}, in the kernels option, is not a __global__ function`;
    throw new OffloadError('COMPILE_FAILED', message, { log });
  });
  return [...kernels.filter(({ symbol }) => !loweredNames.includes(symbol)), ...requested];
}

async function prepareJob(request: CompileRequest, target: ImageTarget, toolkit: Toolkit): Promise<Job> {
  const { fileName: label, known } = request;
  const [prepared, standard] = await Promise.all([
    prepareProgram(request, target, toolkit),
    standardLibrary(),
  ]);
  return { ...prepared, label, target, toolkit, standard, known, isGenerated: known !== undefined };
}

async function describeKernels(
  compiler: ProgramCompiler,
  { program, tree, target, known }: Job,
  kernels: readonly KernelLayout[],
  image: CheckedImage,
): Promise<Description> {
  if (known) return { kernels: kernels.map((kernel) => withKnownSignature(kernel, known)), structs: [] };
  const typed = await withSignatures(compiler, program, kernels);
  const texts = [tree.source, ...tree.headers.values()];
  const laidOut = await withStructs(compiler, program, texts, typed, image.globals.length > 0);
  return {
    kernels: await withImageFacts(laidOut?.kernels ?? typed, [image], target),
    structs: laidOut?.structs,
  };
}

async function build(compilers: Compilers, job: Job, assemble?: Assembler): Promise<BuiltImage> {
  const { program, label, target } = job;
  const { output, compiler, nvccInputs } = await translate(compilers, job);
  const bytes = output.cubin.length > 0 ? output.cubin : output.ptx;
  if (bytes.length === 0) {
    const message = `Cannot compile ${label}: with these flags NVRTC gives neither a cubin nor PTX`;
    throw new OffloadError('COMPILE_FAILED', message, { log: output.log });
  }
  const image = checkImage(bytes, target, label);
  const short = output.ptx.length <= LONGEST_COUNTED_PTX ? output.ptx : new Uint8Array();
  const waiting = assemble && (await assembleWithEntryWaits(image, short, program.options, target, assemble));
  const bodies = kernelBodies(waiting?.ptx ?? short);
  const counted = (waiting?.image ?? image).kernels?.map((kernel) => {
    const body = bodies.get(kernel.symbol);
    return body ? { ...kernel, mostAccesses: mostAccesses(body), waitsOnEntry: waitsOnEntry(body) } : kernel;
  });
  const named = underRequestedNames(counted ?? [], job, output);
  let isFinal = true;
  const watched: ProgramCompiler = {
    async compile(again) {
      const outcome = await compiler.compile(again);
      isFinal &&= outcome.status === 0 || outcome.status === NVRTC_ERROR_COMPILATION;
      return outcome;
    },
  };
  const description = await describeKernels(watched, job, named, { ...image, ptx: output.ptx });
  return {
    image: { ...(waiting?.image ?? image), ...description },
    log: output.log,
    fromCache: false,
    ptx: output.ptx,
    isFinal,
    nvccInputs,
  };
}

/** Compiles with no device and no cache. `target` need only be one that can run the result. */
export async function compileAhead(
  compilers: Compilers,
  toolkit: Toolkit,
  request: CompileRequest,
  target: ImageTarget,
): Promise<BuiltImage> {
  return build(compilers, await prepareJob(request, target, toolkit));
}

/** Turns CUDA C++ into a checked image with exact kernel signatures, through a disk cache. */
export class CudaCompiler {
  readonly #compilers: Compilers & { readonly nvrtc: NvrtcCalls };
  readonly #cache: DiskCache<Metadata>;
  readonly #inFlight = new InFlight<CompiledImage>();
  readonly #assemble: Assembler | undefined;
  #toolkit: Promise<Toolkit> | undefined;

  /** Without `assemble`, kernels wait on entry only if their source says so. Without `runner`, nvcc is not used. */
  constructor(nvrtc: NvrtcCalls, cacheDir: string, assemble?: Assembler, runner?: ProgramRunner) {
    this.#compilers = { nvrtc, runner };
    this.#assemble = assemble;
    this.#cache = new DiskCache(cacheDir);
  }

  async compile(request: CompileRequest, target: ImageTarget): Promise<CompiledImage> {
    // The headers are read while NVRTC is opened.
    const [toolkit] = await Promise.all([this.#openToolkit(target), standardLibrary()]);
    const job = await prepareJob(request, target, toolkit);
    if (!job.isCacheable) return build(this.#compilers, job, this.#assemble);

    const key = await cacheKey([
      ['cuda', METADATA_VERSION],
      [target.major, target.minor, target.driverVersion],
      [toolkit.fingerprint, job.standard.digest],
      [Object.values(job.program), job.nvccFlags.map(spell)],
      Object.values(job.known ?? {}),
    ]);
    return this.#inFlight.share(key, () => this.#fetchOrBuild(key, job));
  }

  /** A failure is not kept, so that installing NVRTC needs no restart. */
  #openToolkit(target: ImageTarget): Promise<Toolkit> {
    this.#toolkit ??= openToolkit(this.#compilers.nvrtc, target).catch((error: unknown) => {
      this.#toolkit = undefined;
      throw error;
    });
    return this.#toolkit;
  }

  async #fetchOrBuild(key: CacheKey, job: Job): Promise<CompiledImage> {
    const entry = await this.#cache.get(key);
    const inputs = entry?.metadata.nvccInputs;
    if (entry && (!inputs || (await areUnchanged(inputs, job.toolkit)))) {
      const { log, nvccInputs: _, ...description } = entry.metadata;
      return {
        image: { ...checkImage(entry.bytes, job.target, job.label), ...description },
        log,
        fromCache: true,
      };
    }
    const { image, log, isFinal, nvccInputs } = await build(this.#compilers, job, this.#assemble);
    const { kernels, structs, bytes } = image;
    if (isFinal) await this.#cache.set(key, { metadata: { kernels, structs, log, nvccInputs }, bytes });
    return { image, log, fromCache: false };
  }
}
