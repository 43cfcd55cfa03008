/// <reference lib="esnext.disposable" preserve="true" />

import type { Device } from './api/device.js';
import type { OpenOptions } from './api/machine.js';
import type { DeviceInfo } from './base/description.js';

export type { ManagedBuffer, PinnedArray, Shareable } from './api/allocate.js';
export { type CopiedArray, DeviceBuffer, type ShareOptions } from './api/buffer.js';
export type { Bundle, BundleContents } from './api/bundle.js';
export type { Device, MemoryUsage } from './api/device.js';
export type { Elementwise, ElementwiseSpec } from './api/elementwise.js';
export type { Graph } from './api/graph.js';
export type {
  Kernel,
  LaunchArgument,
  LaunchConfig,
  RunArgument,
  RunConfig,
  Signature,
  ValueSignature,
} from './api/kernel.js';
export type { OpenOptions } from './api/machine.js';
export type {
  Association,
  EnterClauses,
  ExitClauses,
  MapClauses,
  Mapping,
  UpdateClauses,
} from './api/mapping.js';
export type { Module } from './api/module.js';
export { type Output, output } from './api/output.js';
export type { Rect, RectSide } from './api/rect.js';
export type { Reduction, ReductionSpec } from './api/reduction.js';
export type { CompileOptions, ImageSource } from './api/sources.js';
export type { Event, On, Stream, Wait } from './api/stream.js';
export type { Struct, StructField } from './api/struct.js';
export type { Texture } from './api/texture.js';
export type { TextureOptions } from './api/texture-format.js';
export type {
  ConstPointer,
  Dim3,
  KernelFunction,
  KernelParameterType,
  MathExtras,
  Pointer,
  Thread,
} from './api/thread.js';
export type { Trace } from './api/trace.js';
export type { KernelOptions, TypeScriptKernel } from './api/typescript-kernel.js';
export type { DeviceInfo, DeviceLimits, KernelAttributes } from './base/description.js';
export type { ArrayFor, DType, DTypeOf, NewArrays, ScalarFor, TypedArray } from './base/dtype.js';
export { type ErrorCode, OffloadError } from './base/errors.js';
export type { FieldTypes, ParameterType, ValueType } from './base/signature.js';
export type { AddressMode, TextureDType } from './base/texture.js';
export type { KernelParameter } from './runtime/launch/parameters.js';
export type { ShareToken } from './runtime/sharing/token.js';
export type { KernelSummary, TraceSummary } from './trace/history.js';

/** Most of the library lies behind this import, so that importing the package stays quick. */
const thisMachine = async () => (await import('./api/this-machine.js')).thisMachine();

/**
 * Every device on this machine. A missing driver just means fewer of them.
 *
 * @example
 * ```ts
 * const devices = await listDevices();
 * console.log(devices.some(({ id }) => id === 'host:0')); // => true
 * ```
 */
export async function listDevices(): Promise<DeviceInfo[]> {
  return (await thisMachine()).list();
}

/**
 * Opens `'cuda'`, `'cuda:1'`, `'opencl'`, `'opencl:1'` or `'host'`. With no selector it opens
 * `GPU_OFFLOAD_DEVICE`, else `'cuda'`. `'auto'` does too, but takes `'host'` where there is no CUDA device.
 *
 * @example
 * ```ts
 * await using gpu = await openDevice('auto', { memoryLimit: 2 ** 30 });
 * console.log(gpu.limits.memoryLimit); // => 1073741824
 * ```
 */
export async function openDevice(selector?: string, options?: OpenOptions): Promise<Device> {
  return (await thisMachine()).open(selector, options);
}
