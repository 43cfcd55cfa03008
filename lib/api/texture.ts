import { type InspectOptions, inspect } from 'node:util';
import { checkDType, checkTypedArray, wrongType } from '../base/check.js';
import { releaseNow, releaseWhenCollected } from '../base/cleanup.js';
import { type DType, dtypeOfArray, type NewArrays, type TypedArray } from '../base/dtype.js';
import { disposedError, OffloadError } from '../base/errors.js';
import { identities, show } from '../base/handle.js';
import type { HandleKind, TextureDType, TextureLimits } from '../base/texture.js';
import { copyCommand } from '../runtime/commands/command.js';
import { rejecting } from '../runtime/graph/recording.js';
import type { TextureHandle } from '../runtime/launch/parameters.js';
import type { Region } from '../runtime/memory/allocation.js';
import { allocateWaiting } from '../runtime/memory/new-buffer.js';
import { HandleRegion, TextureAllocation } from '../runtime/memory/texture-allocation.js';
import { Job } from '../runtime/queue/job.js';
import type { Runtime, Session } from '../runtime/runtime.js';
import { type CopiedArray, copiedRange, DeviceBuffer } from './buffer.js';
import { foreignError, resolveWait, WAIT_KEYS, type Wait } from './stream.js';
import {
  checkLength,
  FORMAT_KEYS,
  handleKindFor,
  readFormat,
  type TextureOptions,
} from './texture-format.js';

const TEXTURE_KEYS = [...FORMAT_KEYS, 'dtype', ...WAIT_KEYS];

const newIdentity = identities('Texture');

/**
 * Texels in device memory, for a kernel's `cudaTextureObject_t` or `cudaSurfaceObject_t`. Work on it is ordered as
 * work on a buffer is.
 */
export class Texture<T extends TextureDType = TextureDType> implements Disposable {
  /** @internal */
  readonly identity = newIdentity();
  readonly #session: Session;
  readonly #allocation: TextureAllocation;
  readonly #limits: TextureLimits;
  /** Its elements in order. Nothing but copies can use this. */
  readonly #elements: DeviceBuffer<T>;
  readonly #handles: Readonly<Record<HandleKind, Region>>;
  /** The handles of the parameters that it is known to fit. */
  readonly #fitted = new WeakMap<TextureHandle, Region>();
  /** `tex1Dfetch` reads memory that a surface cannot write, so the first of the two rules the other out. */
  #role: 'fetch' | 'surface' | undefined;

  /** @internal */
  constructor(session: Session, allocation: TextureAllocation, limits: TextureLimits) {
    this.#session = session;
    this.#allocation = allocation;
    this.#limits = limits;
    this.#elements = new DeviceBuffer(session, allocation.format.dtype as T, allocation.texels);
    this.#handles = {
      fetch: new HandleRegion(allocation, 'fetch'),
      texture: new HandleRegion(allocation, 'texture'),
      surface: new HandleRegion(allocation, 'surface'),
    };
    releaseWhenCollected(this, allocation);
  }

  /** @internal What a launch on `runtime` passes for the value, if that is a texture that fits the parameter. */
  static handleFor(value: unknown, runtime: Runtime, parameter: TextureHandle, what: string): Region {
    if (typeof value !== 'object' || value === null || !(#handles in value))
      throw wrongType(what, 'a texture from texture()', value);
    const own = value.#session.runtime;
    if (own !== runtime) throw foreignError(what, own, runtime);
    if (value.#allocation.isDisposed) throw disposedError(what);
    return value.#fitted.get(parameter) ?? value.#fit(parameter, what);
  }

  get dtype(): T {
    return this.#elements.dtype;
  }

  /** In texels, for each axis. */
  get size(): readonly number[] {
    return this.#allocation.format.size;
  }

  get channels(): 1 | 2 | 4 {
    return this.#allocation.format.channels;
  }

  /** Replaces every texel. Leave an array of more than 64 KiB unchanged until the promise settles. */
  write(source: CopiedArray<T> | DeviceBuffer<T>, options?: Wait): Promise<void> {
    return rejecting(() => {
      const what = 'The source of write()';
      this.#checkCopy(what, source);
      if (!DeviceBuffer.is(source)) return this.#elements.write(source, options);
      const { runtime } = this.#session;
      const { queue, signal } = resolveWait(runtime, 'write()', options);
      const region = DeviceBuffer.regionOf(source, runtime, this.dtype, what);
      return Job.start(queue, signal, (job) => {
        queue.enqueue(copyCommand(this.#allocation.texels, region), job);
        job.seal();
      });
    });
  }

  /** Copies the elements into `into`, which has as many, or into a new array. */
  read<A extends CopiedArray<T>>(options: { into: A } & Wait): Promise<A>;
  read(options?: { into?: undefined } & Wait): Promise<NewArrays[T]>;
  read(options?: { into?: TypedArray | undefined } & Wait): Promise<TypedArray> {
    return rejecting(() => {
      this.#checkCopy('The array given to read()', options?.into);
      return this.#elements.read(options as Wait | undefined);
    });
  }

  /** Safe while work is using it. */
  dispose(): void {
    releaseNow(this.#allocation);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptions): string {
    const { dtype, size, channels } = this;
    const disposed = this.#allocation.isDisposed || undefined;
    return show(
      this,
      { dtype, size, channels, device: this.#session.runtime.backend.info.id, disposed },
      options,
    );
  }

  get [Symbol.toStringTag](): string {
    return 'Texture';
  }

  #fit(parameter: TextureHandle, what: string): Region {
    const kind = handleKindFor(what, parameter, this.#allocation.format, this.#limits);
    if (!kind) {
      const { fetch, texture } = this.#handles;
      // On `host`, one handle serves both.
      if (fetch.memory === texture.memory) return texture;
      throw new TypeError(
        `${what} is one row, and the kernel's code does not show whether tex1Dfetch or tex1D reads it. A GPU needs ` +
          'other memory for each, so make the texture with fetch: true for the first, or fetch: false for the second',
      );
    }
    if (kind !== 'texture' && (this.#role ?? kind) !== kind) {
      throw new TypeError(
        `${what} does not fit: on a GPU, one texture cannot be both a surface and read with tex1Dfetch. Read it with tex1D or surf1Dread`,
      );
    }
    if (kind !== 'texture') this.#role = kind;
    this.#fitted.set(parameter, this.#handles[kind]);
    return this.#handles[kind];
  }

  /** The buffer's own checks would speak of a buffer. */
  #checkCopy(what: string, other: unknown): void {
    const { runtime } = this.#session;
    runtime.checkNotClosed();
    if (this.#allocation.isDisposed) throw disposedError('The texture');
    if (dtypeOfArray(other)) copiedRange(runtime, what, other, this.dtype);
    if (dtypeOfArray(other) || DeviceBuffer.is(other))
      checkLength(what, (other as TypedArray).length, this.#allocation.format);
  }
}

export function createTexture(
  session: Session,
  given: unknown,
  options: (TextureOptions & Wait & { dtype?: DType | undefined }) | undefined,
): Promise<Texture> {
  const { runtime } = session;
  const { textures, info } = runtime.backend;
  const { queue, signal } = resolveWait(runtime, 'texture()', options, TEXTURE_KEYS);
  if (!textures)
    throw new OffloadError('UNSUPPORTED', `${info.id} has no textures. Open a cuda or host device`);
  const what = 'The source of texture()';
  const isBuffer = DeviceBuffer.is(given);
  if (!isBuffer && !ArrayBuffer.isView(given)) throw wrongType(what, 'a typed array or a buffer', given);
  const own = isBuffer ? given.dtype : checkTypedArray(what, given);
  const dtype = options?.dtype === undefined ? own : checkDType(options.dtype);
  const source = isBuffer
    ? DeviceBuffer.regionOf(given, runtime, dtype, what)
    : copiedRange(runtime, what, given, dtype);
  const { limits } = textures;
  const texture = new TextureAllocation(
    runtime,
    textures,
    readFormat(dtype, (given as TypedArray).length, options ?? {}, limits),
  );
  const wrap = () => new Texture(session, texture, limits);
  return allocateWaiting(runtime, queue, signal, { bytes: texture.texels.byteLength, source, texture, wrap });
}
