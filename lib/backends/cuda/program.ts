import type { LinkInput } from '../../addon/cuda.js';
import { HOST_CALLS_GLOBAL, type Image, type Program, type Span } from '../../base/backend.js';
import { finishAll } from '../../base/cleanup.js';
import { OffloadError } from '../../base/errors.js';
import type { GlobalLayout, KernelLayout, ParameterLayout } from '../../base/signature.js';
import { cacheKey, type DiskCache } from '../../compile/cache/disk-cache.js';
import { type CheckedImage, checkImage, describeSymbol } from '../../compile/image/image.js';
import { machineCodeOf, withImageFacts, withMachineCodeFacts } from '../../compile/image/image-facts.js';
import { withTypes } from '../../compile/signature/declared-type.js';
import { asBuffer } from '../../compile/source/text.js';
import { shareStandardOutput } from '../standard-output.js';
import type { Context } from './context.js';
import {
  deviceRuntimes,
  lacksDeviceRuntime,
  mayLaunchKernels,
  withoutDeviceRuntime,
} from './device-runtime.js';
import { CudaKernel } from './kernel.js';
import { mayPrint } from './printed-output.js';
import { INVALID_VALUE, NOT_FOUND, NOT_SUPPORTED, OUT_OF_MEMORY, SUCCESS } from './status.js';

/** CUjitInputType values. */
const INPUT_KINDS = { cubin: 0, ptx: 1, fatbin: 2, library: 4 };

/** The driver gives every allocation at least this alignment; a global has only its own. */
const FULL_ALIGNMENT = 256;

/** Raise this when the same inputs would give a different entry. */
const LINK_CACHE_VERSION = 4;

export type LinkCache = DiskCache<{ readonly log: string; readonly kernels: KernelLayout[] | undefined }>;

interface LinkPart {
  readonly image: CheckedImage;
  readonly label: string;
}

interface Loadable {
  readonly image: CheckedImage;
  readonly log: string;
  readonly fromCache: boolean;
}

export class CudaProgram implements Program {
  readonly kernels: readonly CudaKernel[];
  readonly globalNames: readonly string[];
  readonly structs: Program['structs'];
  readonly log: string;
  readonly fromCache: boolean;
  readonly #context: Context;
  readonly #module: number;
  readonly #globals: readonly GlobalLayout[];

  constructor(context: Context, module: number, kernels: CudaKernel[], { image, log, fromCache }: Loadable) {
    this.kernels = kernels;
    this.structs = image.structs;
    this.log = log;
    this.fromCache = fromCache;
    this.#context = context;
    this.#module = module;
    this.#globals = image.globals;
    // The driver cannot list the globals of an image that only it can read, but it can look one up.
    const isHidden = !image.kernels && this.global(HOST_CALLS_GLOBAL) !== undefined;
    this.globalNames = isHidden ? [HOST_CALLS_GLOBAL] : image.globals.map((global) => global.name);
  }

  global(name: string): Span | undefined {
    const context = this.#context;
    const symbol = this.#globals.find((global) => global.name === name)?.symbol ?? name;
    const out: number[] = [];
    const status = context.calls.cuModuleGetGlobal(context.handle, this.#module, symbol, out);
    if (status === NOT_FOUND || status === INVALID_VALUE) return undefined;
    context.check('cuModuleGetGlobal', status);
    const [address = 0, byteLength = 0] = out;
    const offset = address % FULL_ALIGNMENT;
    return { memory: address - offset, offset, byteLength };
  }

  /** It waits for running kernels, but without the driver's lock, so other work need not be held back. */
  unload(): Promise<void> {
    const context = this.#context;
    const { background } = context.calls;
    return finishAll([
      ...this.kernels.map((kernel) => () => kernel.release()),
      async () =>
        context.check('cuModuleUnload', await background.cuModuleUnload(context.handle, this.#module)),
    ]);
  }
}

/** For images that only the driver can read. It needs a driver for CUDA 12.4. */
function askDriverForKernels(context: Context, module: number): KernelLayout[] {
  const { calls, handle } = context;
  const [count, functions]: [number[], number[]] = [[], []];
  const status = calls.cuModuleGetFunctionCount(handle, module, count);
  if (status === NOT_SUPPORTED) {
    throw new OffloadError(
      'UNSUPPORTED',
      `A compressed fatbin needs a driver for CUDA 12.4, and this one is for ${context.facts.info.driverVersion}. ` +
        'Rebuild it with nvcc --no-compress.',
    );
  }
  context.check('cuModuleGetFunctionCount', status);
  if (!count[0]) return [];
  context.check(
    'cuModuleEnumerateFunctions',
    calls.cuModuleEnumerateFunctions(handle, module, count[0], functions),
  );

  return functions.map((kernel) => {
    const symbols: string[] = [];
    context.check('cuFuncGetName', calls.cuFuncGetName(handle, kernel, symbols));
    const parameters: ParameterLayout[] = [];
    for (const out: number[] = []; ; ) {
      const found = calls.cuFuncGetParamInfo(handle, kernel, parameters.length, out);
      if (found === INVALID_VALUE) break;
      context.check('cuFuncGetParamInfo', found);
      parameters.push({ offset: out[0] as number, size: out[1] as number });
    }
    const symbol = symbols[0] as string;
    const { name, types } = describeSymbol(symbol);
    return { symbol, name, parameters: withTypes(parameters, types) };
  });
}

async function resolveKernels(context: Context, module: number, image: CheckedImage): Promise<CudaKernel[]> {
  const kernels: CudaKernel[] = [];
  const cubin = await machineCodeOf(image, context.facts.target);
  const traits = { mayPrint: mayPrint(image), mayLaunchKernels: mayLaunchKernels(cubin ?? image.bytes) };
  const layouts =
    image.kernels ??
    (await withImageFacts(askDriverForKernels(context, module), [image], context.facts.target));
  for (const layout of withMachineCodeFacts(layouts, cubin)) {
    // With lazy loading, this is where the kernel's code reaches the device.
    const out: number[] = [];
    const status = await context.calls.background.cuModuleGetFunction(
      context.handle,
      module,
      layout.symbol,
      out,
    );
    context.check('cuModuleGetFunction', status, { lead: `Cannot load the kernel ${layout.name}` });
    kernels.push(new CudaKernel(context, out[0] as number, layout, traits));
  }
  return kernels;
}

const joinLogs = (...logs: string[]) => logs.filter(Boolean).join('\n');

/** Kernels from a compiler, a cache or a recent bundle have their facts already. */
async function withKnownKernels(context: Context, loadable: Loadable): Promise<Loadable> {
  const { image } = loadable;
  if (!image.kernels || image.kernels.every(({ globals }) => globals)) return loadable;
  const kernels = await withImageFacts(image.kernels, [image], context.facts.target);
  return { ...loadable, image: { ...image, kernels } };
}

export async function loadProgram(
  context: Context,
  given: Loadable,
  label: string,
  cache?: LinkCache,
): Promise<CudaProgram> {
  const compiled = await withKnownKernels(context, given);
  if (compiled.image.needsLink) {
    const linked = await linkOrFetch(context, [{ image: compiled.image, label }], cache);
    // The linker keeps each kernel's layout, but knows nothing of the types that the compiler gave.
    const { kernels = linked.image.kernels, structs } = compiled.image;
    const image = { ...linked.image, kernels, structs };
    return loadProgram(context, { ...compiled, image, log: joinLogs(compiled.log, linked.log) }, label);
  }
  if (mayPrint(compiled.image)) await shareStandardOutput();
  const { background } = context.calls;
  return context.exclusive(async () => {
    const { status, call, log, module } = await background.cuModuleLoadDataEx(
      context.handle,
      compiled.image.bytes,
    );
    context.check(call, status, { lead: `Cannot load ${label}`, log });
    try {
      const kernels = await resolveKernels(context, module, compiled.image);
      return new CudaProgram(context, module, kernels, { ...compiled, log: joinLogs(compiled.log, log) });
    } catch (error) {
      await background.cuModuleUnload(context.handle, module);
      throw error;
    }
  });
}

/** Only the linker can tell what a compressed image lacks, so the device runtime is added when it asks. */
async function linkWithRuntime(context: Context, inputs: readonly LinkInput[], lead: string) {
  const attempt = (...others: LinkInput[]) =>
    context.calls.background.link(context.handle, [...inputs, ...others]);
  const alone = await attempt();
  if (alone.status === SUCCESS || !lacksDeviceRuntime(alone.log)) return alone;
  let refusal: typeof alone | undefined;
  for await (const library of deviceRuntimes(lead, context.facts.target, alone.log)) {
    const result = await attempt({ kind: INPUT_KINDS.library, ...library });
    if (result.status === SUCCESS) return result;
    refusal ??= result;
  }
  return refusal ?? alone;
}

async function link(context: Context, parts: readonly LinkPart[]): Promise<Loadable> {
  const inputs = parts.map(({ image, label }) => ({
    kind: INPUT_KINDS[image.format],
    name: label,
    bytes: image.bytes,
  }));
  const lead = `Cannot link ${parts.map((part) => part.label).join(', ')}`;
  const { status, call, log, cubin } = await linkWithRuntime(context, inputs, lead);
  if (status !== SUCCESS) {
    throw context.failure(call, status, {
      lead,
      log,
      code: status === OUT_OF_MEMORY ? 'OUT_OF_MEMORY' : 'LINK_FAILED',
    });
  }
  const image = checkLinked(context, cubin);
  const sources = parts.map((part) => part.image);
  const kernels = image.kernels && (await withImageFacts(image.kernels, sources, context.facts.target));
  return { image: { ...image, kernels }, log, fromCache: false };
}

/** Turns PTX into a cubin, off the JS thread. Undefined if the driver does not, for whatever reason. */
export async function assemble(context: Context, ptx: Uint8Array): Promise<Uint8Array | undefined> {
  const input = { kind: INPUT_KINDS.ptx, name: 'the compiled PTX', bytes: ptx };
  const { status, cubin } = await context.calls.background.link(context.handle, [input]);
  return status === SUCCESS ? cubin : undefined;
}

function checkLinked(context: Context, cubin: Uint8Array): CheckedImage {
  return {
    ...withoutDeviceRuntime(checkImage(cubin, context.facts.target, 'the linked image')),
    needsLink: false,
  };
}

/** Linking a compiler's runtime library takes seconds. */
async function linkOrFetch(
  context: Context,
  parts: readonly LinkPart[],
  cache: LinkCache | undefined,
): Promise<Loadable> {
  if (!cache) return link(context, parts);
  const { info, target } = context.facts;
  const key = await cacheKey([
    ['cuda link', LINK_CACHE_VERSION],
    [info.name, target.major, target.minor, target.driverVersion],
    parts.map(({ image }) => asBuffer(image.bytes).toString('base64')),
  ]);
  const entry = await cache.get(key);
  if (entry) {
    const { kernels, log } = entry.metadata;
    return { image: { ...checkLinked(context, entry.bytes), kernels }, log, fromCache: true };
  }
  const linked = await link(context, parts);
  await cache.set(key, {
    metadata: { log: linked.log, kernels: linked.image.kernels },
    bytes: linked.image.bytes,
  });
  return linked;
}

export async function loadImages(
  context: Context,
  images: readonly Image[],
  cache?: LinkCache,
): Promise<CudaProgram> {
  const parts = images.map(({ bytes, label }) => ({
    image: withoutDeviceRuntime(checkImage(bytes, context.facts.target, label)),
    label,
  }));
  const [only] = parts;
  if (only && parts.length === 1 && !only.image.needsLink)
    return loadProgram(context, { image: only.image, log: '', fromCache: false }, only.label);
  return loadProgram(context, await linkOrFetch(context, parts, cache), 'the linked image');
}
