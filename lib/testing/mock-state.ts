import type { Triple } from '../base/backend.js';
import type { KernelLayout } from '../base/signature.js';
import type { TextureFormat } from '../base/texture.js';
import type { MockDevice } from './mock-device.js';
import type { MockStream, NewWork, Work } from './mock-engine.js';
import { MockExchange } from './mock-exchange.js';
import type { KernelDefinition } from './mock-kernels.js';
import { type MockBlock, MockMemory } from './mock-memory.js';
import { Refusal } from './mock-status.js';

export interface MockModule {
  readonly kernels: Map<string, number>;
  readonly globals: Map<string, { name: string; block: MockBlock }>;
}

export interface MockFunction {
  readonly module: MockModule;
  layout: KernelLayout;
  /** Set if it came with its image. Otherwise it is looked up by name at each launch. */
  readonly definition: KernelDefinition | undefined;
  maxDynamicSharedBytes: number;
  readonly syncsGrid: boolean;
  /** The shape that it declares. */
  readonly cluster: Triple | undefined;
  readonly needsClusters: boolean;
  allowsLargeClusters?: boolean;
}

export interface MockTexels {
  readonly block: MockBlock;
  readonly format: TextureFormat;
}

export interface MockEvent {
  readonly isTimed: boolean;
  recorded: Work | undefined;
  watchers: number;
}

interface Objects {
  stream: MockStream;
  event: MockEvent;
  graph: NewWork[];
  /** What an executable graph was made from. It lists each node's kernel. */
  template: number[];
  module: MockModule;
  function: MockFunction;
  array: MockTexels & { readonly isForSurfaces: boolean };
  texture: MockTexels;
  surface: MockTexels;
}

const FIRST_CONTEXT = 0x1000;
const FIRST_HANDLE = 0x5600_0000_0000;
/** The real driver blocks its caller at this many pending entries. */
const QUEUE_DEPTH = 1021;

/** What the mock driver knows. */
export class MockState {
  readonly devices: readonly MockDevice[];
  readonly memory = new MockMemory();
  readonly exchange = new MockExchange();
  readonly kernels = new Map<string, KernelDefinition>();
  /** By the bytes of an image that stands for a function. */
  readonly imageKernels = new WeakMap<Uint8Array, KernelDefinition>();
  /** Calls that a real driver would have refused, blocked on, or let corrupt memory. */
  readonly misuses: string[] = [];
  readonly objects = new Map<number, { kind: keyof Objects; device: MockDevice; value: unknown }>();
  #nextHandle = FIRST_HANDLE;

  constructor(devices: readonly MockDevice[]) {
    this.devices = devices;
  }

  device(ordinal: number): MockDevice {
    const device = this.devices[ordinal];
    if (!device) throw new Refusal('CUDA_ERROR_INVALID_DEVICE', `there is no device ${ordinal}`);
    return device;
  }

  contextOf(device: MockDevice): number {
    return FIRST_CONTEXT + device.ordinal;
  }

  inContext(context: number): MockDevice {
    const device = this.devices[context - FIRST_CONTEXT];
    if (!device?.retains) throw new Refusal('CUDA_ERROR_INVALID_CONTEXT', 'the context is not retained');
    return device;
  }

  create<K extends keyof Objects>(kind: K, device: MockDevice, value: Objects[K]): number {
    this.#nextHandle += 16;
    this.objects.set(this.#nextHandle, { kind, device, value });
    return this.#nextHandle;
  }

  get<K extends keyof Objects>(kind: K, device: MockDevice, handle: number): Objects[K] {
    const entry = this.objects.get(handle);
    if (entry?.kind === kind && entry.device === device) return entry.value as Objects[K];
    throw new Refusal('CUDA_ERROR_INVALID_HANDLE', `the ${kind} is not a live one of this context`);
  }

  /** Gives a loaded kernel the layouts of its structs, which its image does not hold. */
  describe(handle: number, described: KernelLayout['parameters']): void {
    const kernel = this.objects.get(handle)?.value as MockFunction;
    const parameters = kernel.layout.parameters.map((parameter, index) => {
      const declared = described[index]?.declared;
      return declared?.layout ? { ...parameter, declared } : parameter;
    });
    kernel.layout = { ...kernel.layout, parameters };
  }

  submit(device: MockDevice, handle: number, work: NewWork): Work {
    const stream = this.get('stream', device, handle);
    if (device.lockedBy) this.misuses.push(`work was submitted during ${device.lockedBy}, which would block`);
    if (stream.depth >= QUEUE_DEPTH)
      this.misuses.push('work was submitted to a full queue, which would block');
    return device.engine.add(stream, work);
  }

  checkUnused(resource: object, what: string): void {
    if (this.devices.some(({ engine }) => engine.isUsing(resource)))
      this.misuses.push(`${what} while pending work was using it`);
  }

  /** What is still allocated. A faulted context cannot free anything, so it is left out. */
  leaks(): string[] {
    const healthy = this.devices.filter((device) => !device.engine.fault);
    const descriptors = Array<string>(this.exchange.openCount).fill('a descriptor of shared memory');
    const owned = healthy.flatMap((device) => [
      ...this.memory.blocks
        .filter((block) => block.device === device.ordinal && block.kind !== 'global')
        .map((block) => `${block.size} bytes of ${block.kind} memory`),
      ...[...this.objects.values()]
        .filter((entry) => entry.device === device && entry.kind !== 'function')
        .map((entry) => `a ${entry.kind} handle`),
      ...(device.retains > 0 ? [`the context of device ${device.ordinal}`] : []),
    ]);
    return [...descriptors, ...owned];
  }
}
