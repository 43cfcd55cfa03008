import { type InspectOptions, inspect } from 'node:util';
import {
  checkAttached,
  checkDType,
  checkFlag,
  checkInteger,
  checkOptions,
  describeArrayFor,
  outOfRange,
  wrongType,
} from '../base/check.js';
import { type Releasable, releaseNow } from '../base/cleanup.js';
import {
  type ArrayFor,
  arrayFits,
  type DType,
  dtypeOfArray,
  elementSize,
  type NewArrays,
  type ScalarFor,
  type TypedArray,
} from '../base/dtype.js';
import { disposedError } from '../base/errors.js';
import { isHalfType } from '../base/half.js';
import { guardElements, identities, show } from '../base/handle.js';
import { SCALAR_WRITERS } from '../base/scalar.js';
import { copyCommand, fillCommand } from '../runtime/commands/command.js';
import { Failure } from '../runtime/failure.js';
import { rejecting } from '../runtime/graph/recording.js';
import { PooledAllocation, type Region } from '../runtime/memory/allocation.js';
import { deviceBytesOf, type HostRange, hostRangeOf } from '../runtime/memory/host-range.js';
import { Job } from '../runtime/queue/job.js';
import type { Runtime, Session } from '../runtime/runtime.js';
import { share } from '../runtime/sharing/share.js';
import type { ShareToken } from '../runtime/sharing/token.js';
import { arrayToFill, populateNewArray, warmNewArray } from '../runtime/transfer/new-array.js';
import { copyBetweenDevices } from '../runtime/transfer/peer-copy.js';
import { enqueueDownload, enqueueUpload } from '../runtime/transfer/transfer.js';
import { DeviceBuffer as StandIn } from './buffer-stand-in.js';
import { foreignError, type On, resolveOn, resolveWait, Stream, WAIT_KEYS, type Wait } from './stream.js';

/** What a buffer of this type copies from and to. For `f16` and `bf16`, a `Float32Array` is converted. */
export type CopiedArray<T extends DType> = ArrayFor<T> | (T extends 'f16' | 'bf16' ? Float32Array : never);

/** Checks an array that is copied to or from elements of `dtype`. */
export function copiedRange(runtime: Runtime, what: string, array: unknown, dtype: DType): HostRange {
  const isConverted = isHalfType(dtype) && dtypeOfArray(array) === 'f32';
  if (!isConverted && !arrayFits(array, dtype))
    throw wrongType(what, describeArrayFor(dtype) + (isHalfType(dtype) ? ', or a Float32Array' : ''), array);
  checkAttached(what, array as TypedArray);
  const range = hostRangeOf(array as TypedArray, what, runtime.backend);
  return isConverted ? { ...range, halfType: dtype } : range;
}

export interface ShareOptions {
  /** Lets those who attach it write it too. */
  writable?: boolean | undefined;
}

export function isSharedAsWritable(options: ShareOptions | undefined): boolean {
  checkOptions('share()', options, ['writable']);
  return checkFlag('writable', options?.writable);
}

const READ_KEYS = ['into', ...WAIT_KEYS];

const newIdentity = identities('DeviceBuffer');

/**
 * Elements in device memory. Work on it is ordered across streams, so no call needs a wait before it.
 *
 * @example
 * ```ts
 * using buffer = await gpu.upload(Int32Array.of(1, 2, 3));
 * buffer.subarray(1).fill(7);
 * console.log(await buffer.read()); // => Int32Array(3) [ 1, 7, 7 ]
 * ```
 */
export class DeviceBuffer<T extends DType = DType> implements Disposable {
  /** @internal */
  readonly identity = newIdentity();
  readonly #session: Session;
  readonly #dtype: T;
  readonly #region: Region;
  /** What owns the memory, if this is only a view of it. The reference keeps the owner from collection. */
  readonly #owner: object | undefined;
  #isDisposed = false;

  /** @internal */
  constructor(session: Session, dtype: T, region: Region, owner?: object) {
    this.#session = session;
    this.#dtype = dtype;
    this.#region = region;
    this.#owner = owner;
  }

  /** @internal */
  static is(value: unknown): value is DeviceBuffer {
    return typeof value === 'object' && value !== null && #region in value;
  }

  /** @internal Whether the value is an undisposed buffer for this very region, and so of its type and device. */
  static standsFor(value: unknown, region: Region): boolean {
    return (
      DeviceBuffer.is(value) &&
      value.#region === region &&
      !value.#isDisposed &&
      !region.allocation.isDisposed
    );
  }

  /** @internal The buffer's bytes, if `runtime` may use them and they hold `dtype`. */
  static regionOf(buffer: DeviceBuffer, runtime: Runtime, dtype: DType | undefined, what: string): Region {
    const own = buffer.#session.runtime;
    if (own !== runtime) throw foreignError(what, own, runtime);
    if (buffer.#isDisposed || buffer.#region.allocation.isDisposed) throw disposedError(what);
    if (dtype !== undefined && buffer.#dtype !== dtype) {
      throw new TypeError(`${what} must be a buffer of ${dtype}, but got one of ${buffer.#dtype}`);
    }
    return buffer.#region;
  }

  /** @internal A hold on its memory that outlasts its disposal. Undefined if anything else could still change that. */
  static takeOver(buffer: DeviceBuffer): Releasable | undefined {
    const { allocation } = buffer.#region;
    if (buffer.#owner || !(allocation instanceof PooledAllocation) || allocation.isShared) return undefined;
    allocation.hold();
    let isHeld = true;
    return {
      release() {
        if (isHeld) allocation.letGo();
        isHeld = false;
      },
    };
  }

  get dtype(): T {
    return this.#dtype;
  }

  /** In elements. */
  get length(): number {
    return this.#region.byteLength / elementSize(this.#dtype);
  }

  get byteLength(): number {
    return this.#region.byteLength;
  }

  /**
   * For other native code: the driver's name for the memory, and where in it the buffer starts. From then on,
   * the memory is not reused until all the work given before its disposal has ended.
   */
  get handle(): { memory: bigint; offset: number } {
    const { memory, offset, allocation } = this.#usableRegion();
    this.#session.runtime.expose(allocation);
    return { memory: BigInt(memory), offset };
  }

  /**
   * A view of some elements. A negative index counts from the end, as a typed array's does, but one
   * out of range is an error.
   */
  subarray(start = 0, end = this.length): DeviceBuffer<T> {
    const length = this.#region.byteLength / elementSize(this.#dtype);
    const resolve = (what: string, index: number) =>
      checkInteger(what, index, -length, length) < 0 ? length + index : index;
    const [first, last] = [resolve('start', start), resolve('end', end)];
    if (last < first) throw outOfRange('end', `no earlier than start (${start})`, end);
    const size = elementSize(this.#dtype);
    return this.#view(this.#dtype, this.#usableRegion().part(first * size, (last - first) * size));
  }

  /** The same bytes as another element type. */
  view<U extends DType>(dtype: U): DeviceBuffer<U> {
    const size = elementSize(checkDType(dtype));
    const region = this.#usableRegion();
    if (region.offset % size !== 0 || region.byteLength % size !== 0) {
      throw new RangeError(
        `A view of ${dtype} needs an offset and a size that are multiples of ${size} bytes, ` +
          `but got ${region.byteLength} bytes at offset ${region.offset}`,
      );
    }
    return this.#view(dtype, region.part(0, region.byteLength));
  }

  /** Copies in an array of the same length. Leave one of more than 64 KiB unchanged until the promise settles. */
  write(array: CopiedArray<T>, options?: Wait): Promise<void> {
    return rejecting(() => {
      const { runtime } = this.#session;
      const { queue, signal } = resolveWait(runtime, 'write()', options);
      const source = this.#matchingRange('The array given to write()', array);
      const region = this.#usableRegion().checkWritable('The buffer');
      return Job.start(queue, signal, (job) => {
        enqueueUpload(job, region, source);
        job.seal();
      });
    });
  }

  /** Copies the elements into `into`, which has the same length, or into a new array. */
  read<A extends CopiedArray<T>>(options: { into: A } & Wait): Promise<A>;
  read(options?: { into?: undefined } & Wait): Promise<NewArrays[T]>;
  read(options?: { into?: TypedArray | undefined } & Wait): Promise<TypedArray> {
    return rejecting(() => {
      const { runtime } = this.#session;
      const { queue, signal } = resolveWait(runtime, 'read()', options, READ_KEYS);
      const region = this.#usableRegion();
      const into = options?.into;
      const isNew = into === undefined;
      const array = isNew ? arrayToFill(this.#dtype, this.length) : into;
      const target = this.#matchingRange('The array given to read()', array);
      const mirror = isNew ? undefined : runtime.mappings.mirrorOf(target);
      return Job.start(queue, signal, (job) => {
        job.result = array;
        if (isNew) populateNewArray(job, target);
        enqueueDownload(job, region, target);
        if (mirror) enqueueUpload(job, mirror, { ...target, halfType: undefined });
        job.seal();
        if (isNew) warmNewArray(target);
      });
    });
  }

  /**
   * Copies to a buffer of the same type and length that does not overlap this one. It may belong to another
   * device, and the stream to either.
   */
  copyTo(target: DeviceBuffer<T>, options?: On): void {
    const what = 'The target of copyTo()';
    if (!DeviceBuffer.is(target)) throw wrongType(what, 'a DeviceBuffer', target);
    const [runtime, receiver] = [this.#session.runtime, target.#session.runtime];
    const placer = Stream.belongsTo(options?.stream, runtime) ? runtime : receiver;
    const queue = resolveOn(placer, 'copyTo()', options);
    const from = this.#usableRegion();
    const to = DeviceBuffer.regionOf(target, receiver, this.#dtype, what).checkWritable(what);
    if (to.byteLength !== from.byteLength) throw this.#wrongLength(what, target.length);
    if (to.overlaps(from)) throw new RangeError(`${what} overlaps its source`);
    if (receiver !== runtime) for (const side of [runtime, receiver]) side.checkUsable();
    runtime.checkAlive();
    if (from.byteLength === 0) return;
    const side = (owner: Runtime, region: Region) => ({
      runtime: owner,
      region,
      queue: owner === placer ? queue : owner.borrowQueue(false),
    });
    if (receiver === runtime) queue.enqueue(copyCommand(to, from));
    else copyBetweenDevices(side(receiver, to), side(runtime, from));
  }

  /** Sets every element. For `f16` and `bf16`, the value is a number, not bits. */
  fill(value: ScalarFor<T>, options?: On): void {
    const { runtime } = this.#session;
    const queue = resolveOn(runtime, 'fill()', options);
    const pattern = new DataView(new ArrayBuffer(elementSize(this.#dtype)));
    SCALAR_WRITERS[this.#dtype](pattern, 0, value, `The value to fill ${this.#dtype} with`);
    const region = this.#usableRegion().checkWritable('The buffer');
    runtime.checkAlive();
    if (region.byteLength > 0) queue.enqueue(fillCommand(region, pattern));
  }

  /**
   * A token for `attach`, once the work so far on the buffer has ended. The buffer was made `shareable`, or is
   * attached. The token is good for as long as anyone holds the memory.
   */
  share(options?: ShareOptions): Promise<ShareToken<T>> {
    return rejecting(() => {
      const { runtime } = this.#session;
      const writable = isSharedAsWritable(options);
      runtime.checkOpen();
      const region = this.#usableRegion();
      if (!region.allocation.own)
        throw new TypeError('Only a buffer that was made with { shareable: true } can be shared');
      if (writable) region.checkWritable('The buffer');
      return share(runtime, region, { dtype: this.#dtype, writable });
    });
  }

  /** Safe while work is using it. Disposing of a view leaves its parent and other views usable. */
  dispose(): void {
    this.#isDisposed = true;
    if (!this.#owner) releaseNow(this.#region.allocation);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptions): string {
    const { dtype, length } = this;
    const disposed = this.#isDisposed || this.#region.allocation.isDisposed || undefined;
    return show(this, { dtype, length, device: this.#session.runtime.backend.info.id, disposed }, options);
  }

  get [Symbol.toStringTag](): string {
    return 'DeviceBuffer';
  }

  #usableRegion(): Region {
    const { runtime } = this.#session;
    runtime.checkNotClosed();
    if (runtime.scheduler.lost && this.#region.allocation.isDisposed)
      throw Failure.tell(runtime.scheduler.lost);
    return DeviceBuffer.regionOf(this, runtime, undefined, 'The buffer');
  }

  #view<U extends DType>(dtype: U, region: Region): DeviceBuffer<U> {
    return new DeviceBuffer(this.#session, dtype, region, this.#owner ?? this);
  }

  #matchingRange(what: string, array: unknown): HostRange {
    const range = copiedRange(this.#session.runtime, what, array, this.#dtype);
    if (deviceBytesOf(range) !== this.#region.byteLength)
      throw this.#wrongLength(what, (array as TypedArray).length);
    return range;
  }

  #wrongLength(what: string, length: number): RangeError {
    return new RangeError(
      `${what} must have the buffer's length, ${this.length}, but has ${length}; use subarray() to copy a part`,
    );
  }
}

guardElements(DeviceBuffer.prototype, 'A buffer', 'read()', 'subarray(), write() and fill()');
StandIn.prototype = DeviceBuffer.prototype;
