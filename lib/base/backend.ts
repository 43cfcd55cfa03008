// What the runtime needs from a kind of device. A backend holds mechanism; ordering, pooling and checks are the runtime's.

import type { DeviceInfo, DeviceLimits, KernelAttributes } from './description.js';
import type { OffloadError } from './errors.js';
import type { LaunchPacket } from './launch-packet.js';
import type { Libraries } from './library.js';
import type { Sharing } from './sharing.js';
import type { CompileRequest, KernelLayout, KnownKernel, PrebuiltImage } from './signature.js';
import type { Span, SpanOwner } from './span.js';
import type { Textures } from './texture.js';
import type { StructDefinition } from './value-layout.js';

export type { Span };

/** A point in a queue. */
export interface DriverEvent {
  isDone(): boolean;
  /** Waits without using the JS thread, and keeps Node alive meanwhile. */
  wait(): Promise<void>;
  /** Both events are timed and done. */
  millisecondsSince(start: DriverEvent): number;
  /** Allowed at any time, even during `wait`. */
  release(): void;
}

/** An in-order device queue. No method blocks, provided that the backend is `accepting`. */
export interface DriverQueue {
  /** The driver's name for it. */
  readonly handle: number;
  /**
   * Says that the user has `handle`, and may capture a graph on it. Record an event next: it lets waits for the
   * work so far end during such a capture.
   */
  readonly lend?: (() => void) | undefined;
  /** `address` lies in memory from `allocateHost`, here and in `download`. */
  upload(target: Span, address: number): void;
  download(source: Span, address: number): void;
  copy(target: Span, source: Span): void;
  /** Copies `count` rows like the given ones at once. False if it cannot, and they must go one by one. */
  readonly copyRows?:
    | ((target: Span, targetPitch: number, source: Span, sourcePitch: number, count: number) => boolean)
    | undefined;
  /** The backend `reaches` the owner of the source, and that one can wait for this queue's events. */
  readonly copyFromPeer?: ((target: Span, source: Span, owner: Backend) => void) | undefined;
  /** The pattern has 1, 2, 4 or 8 bytes, and the target is aligned to it. */
  fill(target: Span, pattern: DataView): void;
  /** The backend keeps nothing of the packet. `isAlone` says that none of its other queues has work. */
  launch(kernel: BackendKernel, packet: LaunchPacket, isAlone?: boolean): void;
  /**
   * Whether the launch may be held back for a chain: the driver has no reason to refuse it, and no other code
   * uses the queue. A queue has all three of these methods or none.
   */
  mayChain?(kernel: BackendKernel, packet: LaunchPacket): boolean;
  /** Quick. The chain keeps the packets, and reads them at each launch. Undefined if the driver refuses. */
  buildChain?(launches: readonly LaunchStep[]): BackendChain | undefined;
  /** False if the driver refuses, and then none of the kernels runs. */
  launchChain?(chain: BackendChain): boolean;
  /** Only while no other queue has work. False if it declines, and then nothing is done. */
  roundTrip?(trip: RoundTrip): boolean;
  /** Present if the backend has `buildGraph`. */
  readonly launchGraph?: ((graph: BackendGraph) => void) | undefined;
  recordEvent(timed: boolean): DriverEvent;
  waitFor(event: DriverEvent): void;
  /** Allowed when the backend is not `accepting`. */
  isIdle(): boolean;
  /** The queue is idle. */
  release(): void;
}

export interface LaunchStep {
  readonly kind: 'launch';
  readonly kernel: BackendKernel;
  readonly packet: LaunchPacket;
}

/** `address` is in pinned memory. */
export interface UploadStep {
  readonly kind: 'upload';
  readonly target: Span;
  readonly address: number;
}

export interface DownloadStep {
  readonly kind: 'download';
  readonly source: Span;
  readonly address: number;
}

/** A launch, with what brings its small inputs and takes its results back. A fill here is of zeros. */
export interface RoundTrip {
  readonly kind: 'round trip';
  readonly before: readonly (UploadStep | Extract<GraphStep, { kind: 'fill' }>)[];
  readonly launch: LaunchStep;
  readonly after: readonly DownloadStep[];
}

/** A sequence of kernels that one queue launches together, each time with any arguments. */
export interface BackendChain {
  /** Allowed while launches of it are pending, and after its kernels have been unloaded. */
  release(): void;
}

/** What a graph can hold. */
export type GraphStep =
  | LaunchStep
  | { readonly kind: 'copy'; readonly target: Span; readonly source: Span }
  | { readonly kind: 'fill'; readonly target: Span; readonly pattern: DataView };

export interface BackendGraph {
  /** None of its launches is pending. */
  destroy(): Promise<void>;
}

export type Triple = [x: number, y: number, z: number];

/** Runs all the threads of a launch. A pointer arrives as a typed array that ends where its allocation does. */
export type KernelFunction = (
  launch: { readonly grid: Readonly<Triple>; readonly block: Readonly<Triple> },
  ...args: unknown[]
) => void;

/** Every device with clusters can run one of this many blocks. */
export const PORTABLE_CLUSTER = 8;

export interface BackendKernel {
  readonly layout: KernelLayout;
  readonly attributes: KernelAttributes;
  /** Present if it takes no other block. */
  readonly requiredBlock?: readonly number[] | undefined;
  /** Present if the device has clusters. A kernel may declare their shape, or only that its launches must give one. */
  readonly clusters?:
    | { readonly declared: Readonly<Triple> | undefined; readonly areNeeded: boolean }
    | undefined;
  /** How many of its blocks the device can run at once, in whole clusters. Present if the backend can tell. */
  residentBlocks?(
    block: Readonly<Triple>,
    sharedBytes: number,
    cluster: Readonly<Triple> | undefined,
  ): number;
  /** Throws for misuse that only the backend knows of, so that it is reported even if the launch must queue. */
  check?(packet: LaunchPacket): void;
}

/** The global that gpu-offload/host-calls.h defines. A program that has it lists it in `globalNames`. */
export const HOST_CALLS_GLOBAL = 'gpu_offload_host_calls';

export interface Program {
  readonly kernels: readonly BackendKernel[];
  readonly globalNames: readonly string[];
  /** Absent where the compiler does not tell them. */
  readonly structs?: readonly StructDefinition[] | undefined;
  readonly log: string;
  readonly fromCache: boolean;
  global(name: string): Span | undefined;
  /** None of its work is pending. */
  unload(): Promise<void>;
}

export interface Image {
  readonly bytes: Uint8Array;
  /** What messages call it. */
  readonly label: string;
}

export interface DeviceMemory {
  /** Undefined when the device is out of memory. May block. */
  allocate(bytes: number): number | undefined;
  /** One call at a time, during which `allocate` may be called. */
  allocateInBackground(bytes: number): Promise<number | undefined>;
  /** May block until the whole device is idle. */
  free(memory: number): void;
  freeInBackground(memory: number): Promise<void>;
  memoryInfo(): { free: number; total: number };
}

export type HostMemoryKind = 'pinned' | 'managed';

/** Memory that both sides can reach. Its address is also its device handle if it is managed, or `packsArguments`. */
export interface HostBlock {
  readonly address: number;
  /** Allowed after the backend has closed, since an ArrayBuffer can outlive its device. */
  free(): Promise<void>;
}

/** Moves bytes between JavaScript and host blocks. */
export interface HostAccess {
  /** Both copies stop after about a slice of time, and return how many leading bytes they moved. */
  copyFromArray(array: Uint8Array, address: number): number;
  copyIntoArray(array: Uint8Array, address: number): number;
  /** Where the array's first byte is. It tells whether two ArrayBuffers are over the same memory. */
  addressOf(array: Uint8Array): number;
  /** Blocks the JS thread while devices work. False if they cannot get on until the event loop does. */
  sleep(microseconds: number): boolean;
  zero(address: number, bytes: number): Promise<void>;
  /** Maps the pages of a new, zeroed buffer, which nothing may touch or detach meanwhile. */
  populate(buffer: ArrayBuffer): Promise<void>;
  /** `released` resolves once no ArrayBuffer refers to the memory, which a transfer can delay for good. */
  expose(address: number, bytes: number): { buffer: ArrayBuffer; released: Promise<void> };
  /** True if the memory is now out of JavaScript's reach. */
  detach(buffer: ArrayBuffer): boolean;
  /** While armed, the 32-bit word at `address` is set to 1 if this JS thread ends, however it ends. */
  raiseAtExit(address: number, isArmed: boolean): void;
}

export interface BackendObserver {
  /** The backend is about to stop `accepting`. A backend without chains need not say so. */
  onPausing(): void;
  onAccepting(): void;
  onLost(error: OffloadError): void;
}

/** What a backend cannot tell from the spans that it is given. */
export interface MemoryObserver {
  /** The user has its address. */
  onExposed(owner: SpanOwner): void;
  /** It has gone back to the pool, and all the work given before that has been submitted. */
  onFreed(owner: SpanOwner): void;
}

export interface Backend extends DeviceMemory {
  readonly info: DeviceInfo;
  readonly limits: Omit<DeviceLimits, 'memoryLimit'>;
  readonly host: HostAccess;
  /**
   * Whether kernels can point at any multiple of 256 bytes within a block, or into a pinned block. The small
   * arrays of a `run` then share one.
   */
  readonly packsArguments: boolean;
  /** Set if other code runs in place of its kernels, so that theirs proves nothing. */
  readonly isSimulated?: boolean | undefined;
  /** False while a background call holds the driver's lock, when submitting work would block. */
  readonly accepting: boolean;
  readonly handles: { readonly context: number; readonly device: number };
  readonly textures?: Textures | undefined;
  readonly libraries?: Libraries | undefined;
  readonly sharing?: Sharing | undefined;
  /** Present if it checks what kernels do. */
  readonly memoryObserver?: MemoryObserver | undefined;
  /** Whether its queues can read another backend's memory. The answer may turn true later. */
  reaches?(owner: Backend): boolean;
  observe(observer: BackendObserver): void;
  /** A promise when a new queue must be made, which can block. */
  takeQueue(): DriverQueue | Promise<DriverQueue>;
  /** Undefined when out of memory. */
  allocateHost(kind: HostMemoryKind, bytes: number): Promise<HostBlock | undefined>;
  /** The steps run one after another. Their memory and kernels outlast the result. Undefined if they must be replayed. */
  buildGraph?(steps: readonly GraphStep[]): Promise<BackendGraph | undefined>;
  compile(request: CompileRequest): Promise<Program>;
  load(images: readonly Image[]): Promise<Program>;
  /** Loads the one of these that suits the device best. Present if it runs a bundle's code. */
  loadPrebuilt?(images: readonly PrebuiltImage[], label: string): Promise<Program>;
  /** Present if its kernels are JavaScript, as the mock's are. */
  readonly loadFunction?: ((known: KnownKernel, run: KernelFunction) => Promise<Program>) | undefined;
  /** Waits for all work on the device, for when the queues' own state is no longer known. */
  drain(): Promise<void>;
  /** Device memory is freed and programs are unloaded first. Releases every queue and event. */
  close(): Promise<void>;
}

export interface BackendOptions {
  readonly stackSize: number | undefined;
  readonly heapSize: number | undefined;
  readonly pendingLaunches?: number | undefined;
  readonly check?: boolean | undefined;
  readonly cacheDir: string;
}

/** One kind of device. `open` fails with NO_DEVICE, and `list` is empty, where the machine has none. */
export interface Platform {
  list(): Promise<DeviceInfo[]>;
  open(index: number, options: BackendOptions): Promise<Backend>;
}
