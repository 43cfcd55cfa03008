import { setImmediate } from 'node:timers/promises';
import {
  type CudaCalls,
  type GraphNode,
  type KernelNode,
  type LaunchAttribute,
  type LinkInput,
  NODE_HANDLE,
  NODE_HEADER_BYTES,
  NODE_IS_CHANGED,
  nodeRecordBytes,
  type Out,
} from '../addon/cuda.js';
import type { NvrtcCalls } from '../addon/nvrtc.js';
import type { SharingCalls } from '../addon/sharing.js';
import type { SupportCalls } from '../addon/support.js';
import type { CudaAddon } from '../backends/cuda/platform.js';
import { ARGUMENT_BYTES, CONTEXT, HEADER_BYTES, KERNEL, QUEUE } from '../base/launch-packet.js';
import type { ValueType } from '../base/signature.js';
import { answer, contextCalls, demand, deviceCalls } from './mock-calls.js';
import { MockDevice, type MockDeviceSpec } from './mock-device.js';
import { nodeWork } from './mock-graphs.js';
import { headerOf, imageOfFunction, kernelWork, link, loadModule, shapeOf } from './mock-images.js';
import { COPY_WORDS, type MockKernel } from './mock-kernels.js';
import { activeClusters } from './mock-launches.js';
import { MockNvrtc } from './mock-nvrtc.js';
import { sharedMemoryCalls } from './mock-sharing.js';
import { MockState } from './mock-state.js';
import { Refusal, STATUS, type StatusName } from './mock-status.js';
import { textureCalls } from './mock-textures.js';

export interface MockOptions {
  devices?: readonly MockDeviceSpec[] | undefined;
  /** Such as 13000. */
  driverVersion?: number | undefined;
  /** Chooses among the legal orders of work. */
  seed?: number | undefined;
  nvrtc?: NvrtcCalls | undefined;
}

/** Measured on driver 580: these hold the context's lock, which blocks any thread that submits work. */
const LOCKING =
  /^cu(Mem(Alloc|HostAlloc|Free|FreeHost)|Array(3DCreate|Destroy)|ModuleLoadDataEx|StreamCreate|CtxSetLimit)$/;
/** And these wait for every running kernel. A new stream does so only now and then. */
const DRAINING = /^cu(MemFree(Host)?|ArrayDestroy|Module(LoadDataEx|Unload)|CtxSetLimit|StreamSynchronize)$/;

/** The driver's calls that the addon makes within a function of another name. */
const INNER_CALLS = ['cuGraphInstantiate', 'cuLinkComplete'];

/** A node's handle is its template's, times this, plus its index. */
const NODES_PER_TEMPLATE = 64;

/** The addon, simulated: a stateful driver with real bytes, whose work ends later and in any legal order. */
export class MockAddon implements CudaAddon {
  readonly support: SupportCalls;
  readonly cuda: CudaCalls;
  readonly nvrtc: NvrtcCalls;
  readonly sharing: SharingCalls;
  readonly state: MockState;
  /** The name of every driver call made, in order. */
  readonly calls: string[] = [];
  /** Off, it is a driver that cannot change a graph's arguments, so each launch is one call of `cuLaunchKernel`. */
  updatesGraphs = true;
  /** The files that `open` accepts. Undefined for any. */
  libraries: readonly string[] | undefined;
  #faults: { matches: (call: string) => boolean; status: number; skip: number }[] = [];

  constructor({
    devices = [{}],
    driverVersion = 13000,
    seed = 1,
    nvrtc = new MockNvrtc(),
  }: MockOptions = {}) {
    this.state = new MockState(
      devices.map((spec, ordinal) => new MockDevice(ordinal, spec, driverVersion, seed)),
    );
    this.state.kernels.set('offload_copy_words', COPY_WORDS);
    this.support = this.state.memory.support();
    this.sharing = this.state.exchange;
    this.nvrtc = nvrtc;
    this.cuda = this.#driver(driverVersion);
  }

  readonly imageOfFunction: CudaAddon['imageOfFunction'] = (known, run, target) =>
    imageOfFunction(this.state, known, run, target);

  /** Runs a function in place of every kernel of that name. */
  define<const S extends readonly ValueType[]>(name: string, signature: S, run: MockKernel<S>): void {
    this.state.kernels.set(name, { signature, run: run as MockKernel });
  }

  /** Fails one call of that name, or of any with `'*'`, after letting `skip` of them through. */
  failNext(call: string, status: StatusName = 'CUDA_ERROR_UNKNOWN', skip = 0): void {
    this.#faults.push({ matches: (name) => call === '*' || call === name, status: STATUS[status], skip });
  }

  hasCall(name: string): boolean {
    const { cuda } = this;
    if (INNER_CALLS.includes(name)) return true;
    return /^cu[A-Z]/.test(name) && [cuda, cuda.background, cuda.launcher].some((calls) => name in calls);
  }

  /** Withdraws the faults that have not happened, and says how many there were. */
  clearFaults(): number {
    return this.#faults.splice(0).length;
  }

  #attempt(name: string, body: () => unknown): number {
    if (!name.startsWith('cuGetError')) {
      this.calls.push(name);
      const fault = this.#faults.find((candidate) => candidate.matches(name) && candidate.skip-- === 0);
      this.#faults = this.#faults.filter((candidate) => candidate !== fault);
      if (fault) return fault.status;
    }
    try {
      const status = body();
      return typeof status === 'number' ? status : 0;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.misuse) this.state.misuses.push(`${name}: ${error.misuse}`);
      return error.status;
    }
  }

  #inContext(name: string, context: number, body: (device: MockDevice) => void): number {
    return this.#attempt(name, () => {
      const device = this.state.inContext(context);
      if (!device.engine.fault) body(device);
      return device.engine.fault;
    });
  }

  async #inBackground<T>(name: string, context: number, call: () => T): Promise<T> {
    const device = this.state.devices.find((candidate) => this.state.contextOf(candidate) === context);
    const locks = device && LOCKING.test(name);
    if (locks) device.lockedBy = name;
    await setImmediate();
    if (DRAINING.test(name)) await device?.engine.until(() => device.engine.isIdle);
    if (locks) device.lockedBy = undefined;
    return call();
  }

  #driver(version: number): CudaCalls {
    const { state } = this;
    type Call = (...args: never[]) => unknown;
    const now: Record<string, Call> = {};
    const background: Record<string, Call> = {};
    const expose = (name: string, call: (first: number, ...rest: never[]) => number) => {
      now[name] = call;
      background[name] = (first: number, ...rest: never[]) =>
        this.#inBackground(name, first, () => call(first, ...rest));
    };
    for (const [name, call] of Object.entries<(first: never, ...rest: never[]) => void>(
      deviceCalls(state, version),
    )) {
      expose(name, (first, ...rest) => this.#attempt(name, () => void call(first as never, ...rest)));
    }
    for (const [name, call] of Object.entries<(device: MockDevice, ...rest: never[]) => void>({
      ...contextCalls(state),
      ...sharedMemoryCalls(state),
      ...textureCalls(state),
    })) {
      expose(name, (context, ...rest) => this.#inContext(name, context, (device) => call(device, ...rest)));
    }
    return {
      ...now,
      ...this.#otherCalls(),
      isSimulated: true,
      describeKernel: (kernel, { parameters }) => this.state.describe(kernel, parameters),
      background: { ...background, ...this.#compositeCalls() },
    } as CudaCalls;
  }

  #otherCalls() {
    const { state } = this;
    const launch = (packet: Uint8Array, attributes?: readonly LaunchAttribute[]) => {
      const context = headerOf(packet)[CONTEXT] as number;
      return this.#inContext(attributes ? 'cuLaunchKernelEx' : 'cuLaunchKernel', context, (device) => {
        state.submit(
          device,
          headerOf(packet)[QUEUE] as number,
          kernelWork(state, device, packet, attributes),
        );
      });
    };
    return {
      open: async (file: string) => {
        const isFound = this.libraries?.includes(file) ?? true;
        return isFound
          ? { path: file, error: '' }
          : { path: '', error: `${file}: cannot open shared object file` };
      },
      cuDeviceGetName: (ordinal: number, out: Out<string>) =>
        this.#attempt('cuDeviceGetName', () => answer(out, state.device(ordinal).name)),
      cuDeviceGetUuid: (ordinal: number, out: Out<Uint8Array>) =>
        this.#attempt('cuDeviceGetUuid', () => answer(out, new Uint8Array(16).fill(ordinal))),
      cuModuleEnumerateFunctions: (context: number, module: number, count: number, out: Out) =>
        this.#inContext('cuModuleEnumerateFunctions', context, (device) =>
          answer(out, ...[...state.get('module', device, module).kernels.values()].slice(0, count)),
        ),
      launcher: {
        cuLaunchKernel: launch,
        cuLaunchKernelEx: launch,
        cuOccupancyMaxActiveClusters: (
          packet: Uint8Array,
          attributes: readonly LaunchAttribute[],
          out: Out,
        ) => {
          const header = headerOf(packet);
          return this.#inContext('cuOccupancyMaxActiveClusters', header[CONTEXT] as number, (device) => {
            const kernel = state.get('function', device, header[KERNEL] as number);
            answer(out, activeClusters(device, kernel, shapeOf(kernel, header, attributes)));
          });
        },
        lastPacket: undefined,
        launchAgain: () => launch(this.cuda.launcher.lastPacket as Uint8Array) || undefined,
        buildKernelGraph: (context: number, nodes: readonly KernelNode[], out: Out) => {
          if (!this.updatesGraphs) return STATUS.CUDA_ERROR_NOT_SUPPORTED;
          return this.#inContext('cuGraphInstantiate', context, (device) => {
            const work = nodes.map((node) => nodeWork(state, device, node));
            const kernels = nodes.map(({ packet }) => headerOf(packet)[KERNEL] as number);
            const template = state.create('template', device, kernels);
            const handles = nodes.map((_, index) => template * NODES_PER_TEMPLATE + index);
            answer(out, template, state.create('graph', device, work), ...handles);
          });
        },
        updateKernelNodes: (records: Uint8Array, executable: number, context: number) => {
          for (let start = 0; start < records.length; ) {
            const header = new Float64Array(records.buffer, start, NODE_HEADER_BYTES / 8);
            const rest = records.subarray(start + NODE_HEADER_BYTES);
            const packet = rest.subarray(0, HEADER_BYTES + (headerOf(rest)[ARGUMENT_BYTES] as number));
            const status =
              header[NODE_IS_CHANGED] &&
              this.#setNode(context, executable, header[NODE_HANDLE] as number, packet);
            if (status) return status;
            header[NODE_IS_CHANGED] = 0;
            start += nodeRecordBytes(packet.length);
          }
          return 0;
        },
      },
      watchEvent: async (context: number, handle: number) => {
        const device = state.inContext(context);
        const event = state.get('event', device, handle);
        event.watchers++;
        await device.engine.until(() => event.recorded?.state === 'done');
        await setImmediate();
        event.watchers--;
        return this.cuda.cuEventQuery(context, handle);
      },
    };
  }

  #setNode(context: number, executable: number, node: number, packet: Uint8Array): number {
    const { state } = this;
    return this.#inContext('cuGraphExecKernelNodeSetParams', context, (device) => {
      const graph = state.get('graph', device, executable);
      const kernels = state.get('template', device, Math.floor(node / NODES_PER_TEMPLATE));
      const index = node % NODES_PER_TEMPLATE;
      demand(kernels[index] === headerOf(packet)[KERNEL], 'a node was given another kernel');
      graph[index] = kernelWork(state, device, packet);
    });
  }

  #compositeCalls() {
    return {
      cuModuleLoadDataEx: (context: number, image: Uint8Array) => {
        const result = { status: 0, call: 'cuModuleLoadDataEx', log: '', module: 0 };
        return this.#inBackground(result.call, context, () => {
          result.status = this.#inContext(result.call, context, (device) => {
            result.module = loadModule(this.state, device, image);
          });
          return result;
        });
      },
      buildGraph: (context: number, nodes: readonly GraphNode[]) => {
        const result = { status: 0, call: 'cuGraphInstantiate', graph: 0 };
        return this.#inBackground(result.call, context, () => {
          result.status = this.#inContext(result.call, context, (device) => {
            result.graph = this.state.create(
              'graph',
              device,
              nodes.map((node) => nodeWork(this.state, device, node)),
            );
          });
          return result;
        });
      },
      link: (context: number, inputs: readonly LinkInput[]) => {
        const result = { status: 0, call: 'cuLinkComplete', log: '', cubin: new Uint8Array(0) as Uint8Array };
        return this.#inBackground(result.call, context, () => {
          result.status = this.#inContext(result.call, context, (device) => {
            Object.assign(result, link(device, inputs));
            if (result.cubin.length === 0) throw new Refusal('CUDA_ERROR_UNKNOWN');
          });
          return result;
        });
      },
    };
  }
}
