// The ways of making a buffer. Their arguments are checked here.

import type { HostMemoryKind } from '../base/backend.js';
import { checkDType, checkFlag, checkInteger, checkTypedArray } from '../base/check.js';
import { releaseWhenCollected } from '../base/cleanup.js';
import { ARRAY_CLASSES, type ArrayTypes, type DType, elementSize, type TypedArray } from '../base/dtype.js';
import { Region } from '../runtime/memory/allocation.js';
import { deviceBytesOf } from '../runtime/memory/host-range.js';
import { allocateNow, allocateShareableNow, allocateWaiting } from '../runtime/memory/new-buffer.js';
import type { Session } from '../runtime/runtime.js';
import { attach } from '../runtime/sharing/share.js';
import { readToken, type ShareToken } from '../runtime/sharing/token.js';
import { copiedRange, DeviceBuffer } from './buffer.js';
import { type On, resolveOn, resolveWait, WAIT_KEYS, type Wait } from './stream.js';

const ALLOC_KEYS = ['stream', 'shareable'];
const ALLOC_ASYNC_KEYS = [...WAIT_KEYS, 'shareable'];
const UPLOAD_KEYS = ['dtype', ...ALLOC_ASYNC_KEYS];

export interface Shareable {
  /** Gives the buffer memory of its own, so that `share` can hand it to other threads and processes. */
  shareable?: boolean | undefined;
}

/** A typed array in page-locked memory, which copies at the bus's speed. Disposal detaches it. */
export interface PinnedArray<T extends DType = DType> extends Disposable {
  readonly array: ArrayTypes[T];
  dispose(): void;
}

/** A buffer that is also a typed array. Wait for the kernels that use it before touching the array. */
export type ManagedBuffer<T extends DType = DType> = DeviceBuffer<T> & { readonly array: ArrayTypes[T] };

function byteLengthOf(dtype: DType, length: number): number {
  return elementSize(checkDType(dtype)) * checkInteger('length', length);
}

function bufferOwning<T extends DType>(session: Session, dtype: T, region: Region): DeviceBuffer<T> {
  const buffer = new DeviceBuffer(session, dtype, region);
  releaseWhenCollected(buffer, region.allocation);
  return buffer;
}

export function allocate<T extends DType>(
  session: Session,
  dtype: T,
  length: number,
  options: (On & Shareable) | undefined,
  isZeroed: boolean,
): DeviceBuffer<T> {
  const { runtime } = session;
  const queue = resolveOn(runtime, 'alloc()', options, ALLOC_KEYS);
  const isShareable = checkFlag('shareable', options?.shareable);
  const bytes = byteLengthOf(dtype, length);
  return bufferOwning(
    session,
    dtype,
    runtime.callNow(() =>
      isShareable
        ? allocateShareableNow(runtime, queue, bytes)
        : allocateNow(runtime, queue, bytes, isZeroed),
    ),
  );
}

export function allocateAsync<T extends DType>(
  session: Session,
  dtype: T,
  length: number,
  options: (Wait & Shareable) | undefined,
): Promise<DeviceBuffer<T>> {
  const { queue, signal } = resolveWait(session.runtime, 'allocAsync()', options, ALLOC_ASYNC_KEYS);
  const isShareable = checkFlag('shareable', options?.shareable);
  const bytes = byteLengthOf(dtype, length);
  const wrap = (region: Region) => bufferOwning(session, dtype, region);
  return allocateWaiting(session.runtime, queue, signal, { bytes, isShareable, wrap });
}

export function upload(
  session: Session,
  array: TypedArray,
  options: (Wait & Shareable & { dtype?: DType | undefined }) | undefined,
): Promise<DeviceBuffer> {
  const { runtime } = session;
  const { queue, signal } = resolveWait(runtime, 'upload()', options, UPLOAD_KEYS);
  const what = 'The array given to upload()';
  const given = options?.dtype;
  const isShareable = checkFlag('shareable', options?.shareable);
  const own = checkTypedArray(what, array);
  const dtype = given === undefined ? own : checkDType(given);
  const source = copiedRange(runtime, what, array, dtype);
  const wrap = (region: Region) => bufferOwning(session, dtype, region);
  return allocateWaiting(runtime, queue, signal, { bytes: deviceBytesOf(source), source, isShareable, wrap });
}

export function attachBuffer<T extends DType>(
  session: Session,
  given: ShareToken<T>,
): Promise<DeviceBuffer<T>> {
  const token = readToken('The token given to attach()', given);
  return attach(session.runtime, token, (region) => bufferOwning(session, token.dtype as T, region));
}

/** The result is not released when it is collected: the array may outlive it, and has a safety net of its own. */
function allocateHost<T extends DType, R>(
  session: Session,
  kind: HostMemoryKind,
  dtype: T,
  length: number,
  wrap: (array: ArrayTypes[T], region: Region) => R,
): Promise<R> {
  const { runtime } = session;
  return runtime.call(async () => {
    const bytes = byteLengthOf(dtype, length);
    const { buffer, allocation } = await runtime.hostMemory.allocate(kind, bytes, session);
    return wrap(new ARRAY_CLASSES[dtype](buffer), new Region(allocation, 0, bytes));
  });
}

export function allocatePinned<T extends DType>(
  session: Session,
  dtype: T,
  length: number,
): Promise<PinnedArray<T>> {
  return allocateHost(session, 'pinned', dtype, length, (array, region) => {
    const dispose = () => region.allocation.release();
    return Object.freeze({ array, dispose, [Symbol.dispose]: dispose });
  });
}

export function allocateManaged<T extends DType>(
  session: Session,
  dtype: T,
  length: number,
): Promise<ManagedBuffer<T>> {
  return allocateHost(session, 'managed', dtype, length, (array, region) => {
    const buffer = new DeviceBuffer(session, dtype, region);
    return Object.defineProperty(buffer, 'array', { value: array, enumerable: true }) as ManagedBuffer<T>;
  });
}
