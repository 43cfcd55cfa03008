import { devNull } from 'node:os';
import { Device } from '../api/device.js';
import { Machine, type OpenOptions } from '../api/machine.js';
import { Stream } from '../api/stream.js';
import { CudaPlatform } from '../backends/cuda/platform.js';
import type { DriverQueue } from '../base/backend.js';
import { checkInteger, checkOptions, checkText, formatBytes, wrongType } from '../base/check.js';
import { ignore } from '../base/cleanup.js';
import type { DeviceInfo } from '../base/description.js';
import type { ValueType } from '../base/signature.js';
import { command } from '../runtime/commands/command.js';
import { checkValueTypes } from '../runtime/launch/parameters.js';
import { MockAddon } from './mock-addon.js';
import { checkDeviceSpec, type MockDevice, type MockDeviceSpec } from './mock-device.js';
import type { MockKernel } from './mock-kernels.js';
import { STATUS, type StatusName } from './mock-status.js';

export interface MockMachineOptions {
  /** One default GPU if left out. An empty list is a machine whose driver finds none. */
  devices?: readonly MockDeviceSpec[] | undefined;
  /** Chooses among the legal orders in which streams make progress. */
  seed?: number | undefined;
}

/**
 * Simulated GPUs under the real library, with JavaScript functions as kernels. It needs no native build.
 *
 * @example
 * ```ts
 * import { MockMachine } from 'gpu-offload/testing';
 *
 * const machine = new MockMachine();
 * await using gpu = await machine.openDevice();
 * machine.exhaustMemory(gpu);
 * await gpu.upload(new Float32Array(8)).catch((error) => console.log(error.code)); // => OUT_OF_MEMORY
 * ```
 */
export class MockMachine {
  readonly #addon: MockAddon;
  readonly #machine: Machine;
  readonly #opened = new Set<Device>();

  constructor(options?: MockMachineOptions) {
    checkOptions('MockMachine', options, ['devices', 'seed']);
    const { devices = [{}], seed = 1 } = options ?? {};
    if (!Array.isArray(devices)) throw wrongType('devices', 'an array', devices);
    devices.forEach(checkDeviceSpec);
    this.#addon = new MockAddon({ devices, seed: checkInteger('seed', seed) });
    // So `calls` and `failNext` mean the same for a kernel's first launch as for its thousandth.
    this.#addon.updatesGraphs = false;
    this.#machine = new Machine({ cuda: new CudaPlatform(this.#addon) });
  }

  /** The name of every driver call so far, such as `cuLaunchKernel`. */
  get calls(): readonly string[] {
    return [...this.#addon.calls];
  }

  /** Stands in for the package's function of this name, and can be passed on alone. */
  readonly listDevices = (): Promise<DeviceInfo[]> => this.#machine.list();

  /** Likewise. It ignores `GPU_OFFLOAD_DEVICE`, and writes no cache unless given a `cacheDir`. */
  readonly openDevice = async (selector = 'cuda', options?: OpenOptions): Promise<Device> => {
    const device = await this.#machine.open(selector, options, { device: undefined, cacheDir: devNull });
    this.#opened.add(device);
    return device;
  };

  /** Runs `run` once for each launch of any kernel of that name. The signature says how to decode its arguments. */
  defineKernel<const S extends readonly ValueType[]>(name: string, signature: S, run: MockKernel<S>): void {
    checkText('The name of a kernel', name);
    checkValueTypes(signature);
    if (typeof run !== 'function') throw wrongType(`The body of ${name}`, 'a function', run);
    this.#addon.define(name, signature, run);
  }

  /** Fails the next driver call of that name, or with `'*'` the next of any. */
  failNext(call: string, status: StatusName = 'CUDA_ERROR_UNKNOWN'): void {
    if (call !== '*' && !this.#addon.hasCall(call))
      throw wrongType('call', "a driver call's name or '*'", call);
    if (!Object.hasOwn(STATUS, status))
      throw wrongType('status', `one of ${Object.keys(STATUS).join(', ')}`, status);
    this.#addon.failNext(call, status);
  }

  /** Until the returned function is called, the GPU has no free memory. What the pool has cached still serves. */
  exhaustMemory(device: Device): () => void {
    const gpu = this.#gpuOf(device);
    gpu.isExhausted = true;
    return () => {
      gpu.isExhausted = false;
    };
  }

  /** Faults the GPU for good, as a kernel's illegal address does. */
  lose(device: Device): void {
    this.#gpuOf(device).engine.fail(STATUS.CUDA_ERROR_ILLEGAL_ADDRESS);
    try {
      Device.probe(device);
    } catch {
      // That call met the fault, so every open of this GPU now knows of it.
    }
  }

  /** Until the returned function is called, a stream's later work does not run, or none on a whole GPU does. */
  hold(target: Stream | Device): () => void {
    if (!(target instanceof Stream)) return this.#gpuOf(target).engine.pause();
    const queue = Stream.ownQueue(target);
    const owner = [...this.#opened].find((device) => device.info === queue.backend.info);
    if (!owner) throw wrongType('The stream', 'one of a device that this machine opened', target);
    const gpu = this.#gpuOf(owner);
    let release = ignore;
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    const run = ({ handle }: DriverQueue) =>
      this.#addon.state.submit(gpu, handle, { uses: [], run: () => released });
    queue.enqueue(command({ kind: 'host step', run, fail: ignore }, undefined, { isOpenEnded: true }));
    return release;
  }

  /** Describes the buffers of open devices that have not been disposed. */
  leaks(): string[] {
    return [...this.#opened].flatMap((device) => {
      const bytes = Device.bytesHeld(device);
      return bytes > 0
        ? [`${device.info.id} has ${formatBytes(bytes)} of buffers that are not disposed`]
        : [];
    });
  }

  #gpuOf(device: Device): MockDevice {
    if (!this.#opened.has(device)) throw wrongType('device', 'one that this machine opened', device);
    return this.#addon.state.device(device.info.index);
  }
}
