import { type InspectOptions, inspect } from 'node:util';
import type { Backend } from '../base/backend.js';
import { formatBytes } from '../base/check.js';
import { releaseWhenCollected } from '../base/cleanup.js';
import type { DeviceInfo, DeviceLimits } from '../base/description.js';
import type { ArrayFor, DType, DTypeOf, TypedArray } from '../base/dtype.js';
import type { OffloadError } from '../base/errors.js';
import { identities, show } from '../base/handle.js';
import type { TextureDType } from '../base/texture.js';
import { isBundle } from '../bundle/file.js';
import type { NamedTypes, NoNames } from '../codegen/spec.js';
import { Failure } from '../runtime/failure.js';
import { rejecting } from '../runtime/graph/recording.js';
import { Runtime, type Session } from '../runtime/runtime.js';
import type { ShareToken } from '../runtime/sharing/token.js';
import { Instruments } from '../trace/instruments.js';
import { logIfAsked } from '../trace/log.js';
import type { ProcessTrace } from '../trace/process-trace.js';
import {
  allocate,
  allocateAsync,
  allocateManaged,
  allocatePinned,
  attachBuffer,
  type ManagedBuffer,
  type PinnedArray,
  type Shareable,
  upload,
} from './allocate.js';
import type { CopiedArray, DeviceBuffer } from './buffer.js';
import { type Build, type Bundle, type BundleContents, loadBundle } from './bundle.js';
import { describeElementwise, Elementwise, type ElementwiseSpec } from './elementwise.js';
import { capture, type Graph } from './graph.js';
import {
  type Association,
  associate,
  type EnterClauses,
  type ExitClauses,
  enter,
  exit,
  isPresent,
  type MapClauses,
  type Mapping,
  map,
  type UpdateClauses,
  update,
} from './mapping.js';
import { Module } from './module.js';
import { copyRect, type Rect } from './rect.js';
import { describeReduction, Reduction, type ReductionSpec } from './reduction.js';
import { type CompileOptions, compileRequest, type ImageSource, readImages } from './sources.js';
import { type On, Stream, type Wait } from './stream.js';
import { createTexture, type Texture } from './texture.js';
import type { TextureOptions } from './texture-format.js';
import type { KernelFunction, KernelParameterType } from './thread.js';
import { Trace } from './trace.js';
import { checkKernelOptions, type KernelOptions, type TypeScriptKernel } from './typescript-kernel.js';

/** In bytes. The first four count this open of the device only. */
export interface MemoryUsage {
  /** Held by buffers and by small `run` calls in flight, rounded up to size classes. */
  readonly inUse: number;
  /** Kept for reuse, which includes what other `run` calls in flight are using. */
  readonly cached: number;
  /** The most that `inUse` has been. */
  readonly peak: number;
  /** Pinned host memory that plain arrays are copied through. */
  readonly staging: number;
  /** On the whole device, as the driver reports it. */
  readonly free: number;
  readonly total: number;
}

const newIdentity = identities('Device');

/**
 * One open of a device, with its own memory pool, limit and streams.
 *
 * @example
 * ```ts
 * using buffer = gpu.alloc('u8', 1024);
 * await gpu.synchronize();
 * console.log(gpu.memory().inUse >= buffer.byteLength); // => true
 * ```
 */
export class Device implements AsyncDisposable {
  /** @internal */
  readonly identity = newIdentity();
  readonly info: DeviceInfo;
  readonly limits: DeviceLimits;
  readonly #session: Session;
  readonly #runtime: Runtime;
  readonly #instruments: Instruments;

  /** @internal */
  constructor(
    backend: Backend,
    memoryLimit: number,
    onLost: ((error: OffloadError) => void) | undefined,
    trace: ProcessTrace | undefined,
  ) {
    this.info = backend.info;
    this.limits = Object.freeze({ ...structuredClone(backend.limits), memoryLimit });
    this.#runtime = new Runtime(backend, memoryLimit, onLost);
    this.#session = { runtime: this.#runtime };
    releaseWhenCollected(this.#session, this.#runtime);
    this.#instruments = new Instruments(this.#runtime);
    logIfAsked(this.#instruments, this.limits);
    trace?.record(this.#instruments);
  }

  /** @internal */
  static sessionOf(device: Device): Session {
    return device.#session;
  }

  /** @internal `inUse`, also of a lost device. */
  static bytesHeld(device: Device): number {
    return device.#runtime.pool.inUse;
  }

  /** @internal Makes a driver call, so that a fault is noticed, but does not count as hearing of it. */
  static probe(device: Device): void {
    device.#runtime.backend.memoryInfo();
  }

  /** @internal */
  static checkUsable(device: Device): void {
    device.#runtime.checkUsable();
  }

  /** The failure that made the device unusable, once one has been seen. */
  get lost(): OffloadError | undefined {
    this.#runtime.scheduler.refresh();
    return Failure.tell(this.#runtime.scheduler.lost) as OffloadError | undefined;
  }

  /** Compiles source text or a source file, or takes the result from the disk cache. */
  compile(source: string | URL, options?: CompileOptions): Promise<Module> {
    return this.#runtime.call(() => this.#compile(source, options));
  }

  /** Loads PTX, a cubin, a fatbin or a bundle, or links several images. It needs no toolkit. */
  load(images: ImageSource | readonly ImageSource[]): Promise<Module>;
  /** Loads a bundle. `C` is the type that `gpu-offload build` wrote beside it. */
  load<C extends BundleContents>(bundle: ImageSource): Promise<Bundle<C>>;
  load(images: ImageSource | readonly ImageSource[]): Promise<Module> {
    return this.#runtime.call(async () => {
      const read = await readImages(images);
      const build: Build = (name, make) => this.#instruments.build(name, make);
      if (read.some(({ bytes }) => isBundle(bytes))) return loadBundle(this.#session, build, read);
      const name = `load ${read.map(({ label }) => label).join(', ')}`;
      return new Module(this.#session, await build(name, () => this.#runtime.backend.load(read)));
    });
  }

  /**
   * Compiles a function into a kernel. It is given one argument for each type of the signature, and then its
   * {@link Thread}. It is read from its text, so it sees nothing outside itself but what `uses` lists.
   */
  kernel<const S extends readonly KernelParameterType[]>(
    signature: S,
    fn: KernelFunction<S>,
    options?: KernelOptions,
  ): Promise<TypeScriptKernel<S>> {
    return this.#runtime.call(async () => {
      const types = Array.isArray(signature) ? (signature.slice() as unknown as S) : signature;
      const checked = checkKernelOptions(fn, options);
      const { buildKernel } = await import('./build-kernel.js');
      const build: Build = (name, make) => this.#instruments.build(name, make);
      return buildKernel(this.#session, build, types, fn, checked);
    });
  }

  /** Compiles a kernel that runs `spec.body` for each element of its arrays. */
  elementwise<O extends NamedTypes, S extends NamedTypes = NoNames, I extends NamedTypes = NoNames>(
    spec: ElementwiseSpec<S, I, O>,
  ): Promise<Elementwise<S, I, O>> {
    return this.#runtime.call(async () => {
      const { source, variables } = describeElementwise(this.info.backend, spec);
      return new Elementwise(await this.#compile(source), variables);
    });
  }

  /** Compiles a kernel that maps each element of its arrays to a value, and combines those into one. */
  reduction<I extends NamedTypes, T extends DType, S extends NamedTypes = NoNames>(
    spec: ReductionSpec<S, I, T>,
  ): Promise<Reduction<S, I, T>> {
    return this.#runtime.call(async () => {
      const { source, parts } = describeReduction(this.info.backend, this.limits.maxThreadsPerBlock, spec);
      return new Reduction(await this.#compile(source), parts);
    });
  }

  /** A zero-filled buffer. */
  alloc<T extends DType>(dtype: T, length: number, options?: On & Shareable): DeviceBuffer<T> {
    return allocate(this.#session, dtype, length, options, true);
  }

  /** A buffer that holds whatever its memory last held. */
  allocUnsafe<T extends DType>(dtype: T, length: number): DeviceBuffer<T> {
    return allocate(this.#session, dtype, length, undefined, false);
  }

  /** A zero-filled buffer. Short of memory, it waits as `upload` does. */
  allocAsync<T extends DType>(
    dtype: T,
    length: number,
    options?: Wait & Shareable,
  ): Promise<DeviceBuffer<T>> {
    return rejecting(() => allocateAsync(this.#session, dtype, length, options));
  }

  /** A buffer with a copy of the array. Short of memory, it waits for some to come back. */
  upload<A extends TypedArray>(
    array: A,
    options?: { dtype?: undefined } & Wait & Shareable,
  ): Promise<DeviceBuffer<DTypeOf<A>>>;
  /** An `f16` or `bf16` buffer is made from a `Uint16Array` of bits, or from a `Float32Array` by rounding. */
  upload<T extends DType>(
    array: CopiedArray<NoInfer<T>>,
    options: { dtype: T } & Wait & Shareable,
  ): Promise<DeviceBuffer<T>>;
  upload(
    array: TypedArray,
    options?: { dtype?: DType | undefined } & Wait & Shareable,
  ): Promise<DeviceBuffer> {
    return rejecting(() => upload(this.#session, array, options));
  }

  /** A buffer over the memory that was shared, with no copy. It is read-only unless the token is `writable`. */
  attach<T extends DType>(token: ShareToken<T>): Promise<DeviceBuffer<T>> {
    return rejecting(() => attachBuffer(this.#session, token));
  }

  /** A texture with a copy of the array's or the buffer's elements. Short of memory, it waits as `upload` does. */
  texture<A extends ArrayFor<TextureDType>>(
    array: A,
    options?: TextureOptions & { dtype?: undefined } & Wait,
  ): Promise<Texture<DTypeOf<A> & TextureDType>>;
  texture<T extends TextureDType>(
    buffer: DeviceBuffer<T>,
    options?: TextureOptions & Wait,
  ): Promise<Texture<T>>;
  /** An `f16` texture is made from a `Uint16Array` of bits, or from a `Float32Array` by rounding. */
  texture<T extends TextureDType>(
    array: CopiedArray<NoInfer<T>>,
    options: TextureOptions & { dtype: T } & Wait,
  ): Promise<Texture<T>>;
  texture(
    source: TypedArray | DeviceBuffer,
    options?: TextureOptions & { dtype?: DType | undefined } & Wait,
  ): Promise<Texture> {
    return rejecting(() => createTexture(this.#session, source, options));
  }

  /** A zero-filled array that copies to and from this device at the bus's speed. */
  allocPinned<T extends DType>(dtype: T, length: number): Promise<PinnedArray<T>> {
    return allocatePinned(this.#session, dtype, length);
  }

  /** Zero-filled memory that migrates between host and device as each touches it. */
  allocManaged<T extends DType>(dtype: T, length: number): Promise<ManagedBuffer<T>> {
    return allocateManaged(this.#session, dtype, length);
  }

  /** Keeps arrays on the device until the result is disposed. `run` then uses those copies, and moves nothing. */
  map(clauses: MapClauses, options?: Wait): Promise<Mapping> {
    return rejecting(() => map(this.#session, clauses, options));
  }

  /** Maps arrays until a matching `exit`. */
  enter(clauses: EnterClauses, options?: Wait): Promise<void> {
    return rejecting(() => enter(this.#runtime, clauses, options));
  }

  /** Undoes an `enter`. Arrays that are not mapped are passed over. */
  exit(clauses: ExitClauses, options?: On): Promise<void> {
    return rejecting(() => exit(this.#runtime, clauses, options));
  }

  /** Copies mapped arrays, or parts of them. Arrays that are not mapped are passed over. */
  update(clauses: UpdateClauses, options?: Wait): Promise<void> {
    return rejecting(() => update(this.#runtime, clauses, options));
  }

  /** Whether all of the array lies in one mapping. */
  isPresent(array: TypedArray): boolean {
    return isPresent(this.#runtime, array);
  }

  /** Maps an array to a buffer of the same type and length, without copying. */
  associate<T extends DType>(array: ArrayFor<T>, buffer: DeviceBuffer<T>): Association {
    return associate(this.#runtime, array, buffer);
  }

  /** Copies a rectangle or a box between any two buffers or arrays. */
  copyRect(rect: Rect, options?: Wait): Promise<void> {
    return rejecting(() => copyRect(this.#runtime, rect, options));
  }

  /** The driver's context and device, for other native code. They are valid until `close`. */
  get handles(): { context: bigint; device: bigint } {
    this.#runtime.checkUsable();
    const { context, device } = this.#runtime.backend.handles;
    return { context: BigInt(context), device: BigInt(device) };
  }

  /** Records the launches, fills and copies that `record` makes, instead of running them. */
  capture(record: () => void): Graph {
    return capture(this.#session, record);
  }

  stream(): Stream {
    this.#runtime.checkAlive();
    return new Stream(this.#session);
  }

  /** Waits for the work given so far, on every stream. Rejects with the first failure that nothing was awaiting. */
  synchronize(): Promise<void> {
    return this.#runtime.synchronize();
  }

  /** Starts recording a timeline of this open's kernels, copies, compiles and memory. */
  trace(): Trace {
    this.#runtime.checkUsable();
    return new Trace(this.#instruments);
  }

  memory(): MemoryUsage {
    const { pool, scheduler, backend } = this.#runtime;
    const { inUse, cached, peak } = pool;
    const { free, total } = this.#runtime.callNow(() => backend.memoryInfo());
    return { inUse, cached, peak, staging: scheduler.staging.bytes, free, total };
  }

  /** Waits for the work given so far, then gives cached and staging memory back to the driver. */
  trim(): Promise<void> {
    const runtime = this.#runtime;
    return rejecting(() => {
      runtime.checkUsable();
      return runtime.guardDeviceWait(runtime.call(() => runtime.trim()));
    });
  }

  /**
   * Ends open mappings, waits for the work given so far, then frees everything that was made from this device.
   * Rejects with the first failure that nobody has been told of.
   */
  close(): Promise<void> {
    return this.#runtime.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptions): string {
    const { id, name, computeCapability, totalMemory } = this.info;
    const [memory, inUse] = [totalMemory, this.#runtime.pool.inUse].map(formatBytes);
    return show(this, { id, name, computeCapability, memory, inUse }, options);
  }

  get [Symbol.toStringTag](): string {
    return 'Device';
  }

  async #compile(source: string | URL, options?: CompileOptions): Promise<Module> {
    const request = await compileRequest(source, options);
    const compile = () => this.#runtime.backend.compile(request);
    return new Module(this.#session, await this.#instruments.build(`compile ${request.fileName}`, compile));
  }
}
