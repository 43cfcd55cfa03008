/// <reference lib="esnext.disposable" preserve="true" />

import type { DeviceInfo } from './base/description.js';
import type { Device } from './device.js';
import type { OpenOptions } from './machine.js';

export type { DeviceInfo, DeviceLimits, KernelAttributes } from './base/description.js';
export type { DType, TypedArray } from './base/dtype.js';
export { type ErrorCode, OffloadError } from './base/errors.js';
export type { ParameterType } from './base/signature.js';
export type { ManagedBuffer, PinnedArray } from './core/allocate.js';
export type { DeviceBuffer } from './core/buffer.js';
export { type Output, output } from './core/host-arguments.js';
export type { Kernel, LaunchConfig, RunConfig } from './core/kernel.js';
export type {
  Association,
  EnterClauses,
  ExitClauses,
  MapClauses,
  Mapping,
  UpdateClauses,
} from './core/mapping.js';
export type { Module } from './core/module.js';
export type { KernelParameter } from './core/parameters.js';
export type { Rect, RectSide } from './core/rect.js';
export type { CompileOptions, ImageSource } from './core/sources.js';
export type { Event, On, Stream, Wait } from './core/stream.js';
export type { Device, MemoryUsage } from './device.js';
export type { OpenOptions } from './machine.js';
export type { Bundle, BundleContents } from './ops/bundle.js';
export type { Elementwise, ElementwiseSpec } from './ops/elementwise.js';
export type { Graph } from './ops/graph.js';
export type { Reduction, ReductionSpec } from './ops/reduction.js';
export type { KernelSummary, TraceSummary } from './trace/history.js';
export type { Trace } from './trace/trace.js';

/** Most of the library lies behind this import, so that importing the package stays quick. */
const thisMachine = async () => (await import('./this-machine.js')).thisMachine();

/** Every device on this machine. A missing driver just means fewer of them. */
export async function listDevices(): Promise<DeviceInfo[]> {
  return (await thisMachine()).list();
}

/**
 * Opens `'cuda'`, `'cuda:1'`, `'opencl'`, `'opencl:1'` or `'host'`. With no selector it opens
 * `GPU_OFFLOAD_DEVICE`, else `'cuda'`. `'auto'` does too, but takes `'host'` where there is no CUDA device.
 */
export async function openDevice(selector?: string, options?: OpenOptions): Promise<Device> {
  return (await thisMachine()).open(selector, options);
}
