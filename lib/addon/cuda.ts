import type { KernelLayout } from '../base/signature.js';

/** A CUresult. */
export type Status = number;

/** Receives a call's outputs, in the order of its C parameters. */
export type Out<T = number> = T[];

/** Calls that need no context. Each can also run in the background. */
export interface DeviceCalls {
  cuInit(flags: number): Status;
  cuDriverGetVersion(out: Out): Status;
  cuGetErrorName(status: Status, out: Out<string>): Status;
  cuGetErrorString(status: Status, out: Out<string>): Status;
  cuDeviceGetCount(out: Out): Status;
  cuDeviceGet(ordinal: number, out: Out): Status;
  cuDeviceGetAttribute(attribute: number, device: number, out: Out): Status;
  cuDeviceCanAccessPeer(device: number, peer: number, out: Out): Status;
  cuDeviceTotalMem(device: number, out: Out): Status;
  cuDevicePrimaryCtxGetState(device: number, out: Out): Status;
  cuDevicePrimaryCtxRetain(device: number, out: Out): Status;
  cuDevicePrimaryCtxRelease(device: number): Status;
}

/** Calls that bind `context` first, and disturb no capture on another stream. Each can also run in the background. */
export interface ContextCalls {
  cuCtxGetLimit(context: number, limit: number, out: Out): Status;
  cuCtxSetLimit(context: number, limit: number, value: number): Status;
  cuCtxEnablePeerAccess(context: number, peerContext: number, flags: 0): Status;
  cuMemGetInfo(context: number, out: Out): Status;
  cuMemAlloc(context: number, bytes: number, out: Out): Status;
  cuMemAllocManaged(context: number, bytes: number, flags: number, out: Out): Status;
  cuMemFree(context: number, address: number): Status;
  cuMemHostAlloc(context: number, bytes: number, flags: number, out: Out): Status;
  cuMemFreeHost(context: number, address: number): Status;
  cuMemcpyHtoDAsync(context: number, target: number, source: number, bytes: number, stream: number): Status;
  cuMemcpyDtoHAsync(context: number, target: number, source: number, bytes: number, stream: number): Status;
  cuMemcpyDtoDAsync(context: number, target: number, source: number, bytes: number, stream: number): Status;
  cuMemcpyPeerAsync(
    context: number,
    target: number,
    targetContext: number,
    source: number,
    sourceContext: number,
    bytes: number,
    stream: number,
  ): Status;
  /** Between device addresses. */
  cuMemcpy2DAsync(
    context: number,
    target: number,
    targetPitch: number,
    source: number,
    sourcePitch: number,
    width: number,
    height: number,
    stream: number,
  ): Status;
  cuMemsetD8Async(context: number, target: number, value: number, count: number, stream: number): Status;
  cuMemsetD16Async(context: number, target: number, value: number, count: number, stream: number): Status;
  cuMemsetD32Async(context: number, target: number, value: number, count: number, stream: number): Status;
  cuMemsetD2D32Async(
    context: number,
    target: number,
    pitch: number,
    value: number,
    width: number,
    height: number,
    stream: number,
  ): Status;
  cuStreamCreate(context: number, flags: number, out: Out): Status;
  cuStreamDestroy(context: number, stream: number): Status;
  cuStreamQuery(context: number, stream: number): Status;
  cuStreamSynchronize(context: number, stream: number): Status;
  /** Gives a CUstreamCaptureStatus, which is 0 unless the stream is in a capture. */
  cuStreamIsCapturing(context: number, stream: number, out: Out): Status;
  cuStreamWaitEvent(context: number, stream: number, event: number, flags: number): Status;
  cuEventCreate(context: number, flags: number, out: Out): Status;
  cuEventDestroy(context: number, event: number): Status;
  cuEventRecord(context: number, event: number, stream: number): Status;
  cuEventQuery(context: number, event: number): Status;
  cuEventSynchronize(context: number, event: number): Status;
  cuEventElapsedTime(context: number, start: number, end: number, out: Out): Status;
  cuGraphLaunch(context: number, graph: number, stream: number): Status;
  cuGraphDestroy(context: number, graph: number): Status;
  cuGraphExecDestroy(context: number, graph: number): Status;
  cuModuleUnload(context: number, module: number): Status;
  cuModuleGetFunction(context: number, module: number, symbol: string, out: Out): Status;
  cuModuleGetGlobal(context: number, module: number, symbol: string, out: Out): Status;
  cuModuleGetFunctionCount(context: number, module: number, out: Out): Status;
  cuFuncGetName(context: number, kernel: number, out: Out<string>): Status;
  cuFuncGetParamInfo(context: number, kernel: number, index: number, out: Out): Status;
  cuFuncGetAttribute(context: number, attribute: number, kernel: number, out: Out): Status;
  cuFuncSetAttribute(context: number, kernel: number, attribute: number, value: number): Status;
  cuArrayDestroy(context: number, array: number): Status;
  cuTexObjectDestroy(context: number, texture: number): Status;
  cuSurfObjectDestroy(context: number, surface: number): Status;
  cuOccupancyMaxActiveBlocksPerMultiprocessor(
    context: number,
    kernel: number,
    threads: number,
    sharedBytes: number,
    out: Out,
  ): Status;
  cuOccupancyMaxPotentialBlockSize(
    context: number,
    kernel: number,
    sharedBytesCallback: 0,
    sharedBytes: number,
    blockLimit: number,
    out: Out,
  ): Status;
}

/** These take the fields of the driver's structs. Only the copy does not run in the background. */
export interface TextureCalls {
  /** An axis that the array lacks has the size 0. */
  cuArray3DCreate(
    context: number,
    width: number,
    height: number,
    depth: number,
    format: number,
    channels: number,
    flags: number,
    out: Out,
  ): Status;
  /** `memory` is an array if `linearBytes` is 0, and otherwise an address. */
  cuTexObjectCreate(
    context: number,
    memory: number,
    linearBytes: number,
    format: number,
    channels: number,
    addressX: number,
    addressY: number,
    addressZ: number,
    filter: number,
    flags: number,
    out: Out,
  ): Status;
  cuSurfObjectCreate(context: number, array: number, out: Out): Status;
  /** Between a box of an array, and dense device or pinned memory. `x` and `width` are in bytes. */
  cuMemcpy3DAsync(
    context: number,
    array: number,
    isIntoArray: number,
    address: number,
    x: number,
    y: number,
    z: number,
    width: number,
    height: number,
    depth: number,
    stream: number,
  ): Status;
}

/** Each also makes the calls that go with the one that it is named after. All can run in the background. */
export interface SharedMemoryCalls {
  cuMemGetAllocationGranularity(context: number, device: number, out: Out): Status;
  /** Gives an exported descriptor, which alone holds the memory. `SharingCalls` closes it. */
  cuMemCreate(context: number, device: number, bytes: number, out: Out): Status;
  /** Imports the descriptor, and gives a new address that the device can reach. */
  cuMemMap(
    context: number,
    device: number,
    descriptor: number,
    bytes: number,
    isWritable: number,
    out: Out,
  ): Status;
  cuMemUnmap(context: number, address: number, bytes: number): Status;
}

export interface JitResult {
  readonly status: Status;
  /** The last call made. */
  readonly call: string;
  readonly log: string;
}

export interface LinkInput {
  /** A CUjitInputType. */
  readonly kind: number;
  readonly name: string;
  readonly bytes: Uint8Array;
}

/** CUlaunchAttributeID values. */
export const COOPERATIVE = 2;
export const CLUSTER_DIMENSION = 4;

/** An id, and then the first words of its value. */
export type LaunchAttribute = readonly [id: number, ...value: number[]];

export interface KernelNode {
  packet: Uint8Array;
  startsEarly: boolean;
  attributes: readonly LaunchAttribute[];
}

/** A launch, a copy on the device, or a fill of `height` rows of `width` elements of `size` bytes. */
export type GraphNode =
  | KernelNode
  | { target: number; source: number; bytes: number }
  | { target: number; value: number; size: number; width: number; height: number; pitch: number };

type InBackground<Calls> = {
  [Name in keyof Calls]: Calls[Name] extends (...args: infer Args) => Status
    ? (...args: Args) => Promise<Status>
    : never;
};

export interface BackgroundCalls
  extends InBackground<
    DeviceCalls & ContextCalls & SharedMemoryCalls & Omit<TextureCalls, 'cuMemcpy3DAsync'>
  > {
  cuModuleLoadDataEx(context: number, image: Uint8Array): Promise<JitResult & { module: number }>;
  /** Makes an executable graph in which each node follows the one before. `call` is the last call made. */
  buildGraph(
    context: number,
    nodes: readonly GraphNode[],
  ): Promise<{ status: Status; call: string; graph: number }>;
  /** One link state's whole life: create, add each input, complete, destroy. */
  link(context: number, inputs: readonly LinkInput[]): Promise<JitResult & { cubin: Uint8Array }>;
}

export interface Launcher {
  /** Takes the bytes of a LaunchPacket. */
  cuLaunchKernel(packet: Uint8Array): Status;
  /** The caller stores here what it last gave to cuLaunchKernel, which the addon still points into. */
  lastPacket: Uint8Array | undefined;
  /** cuLaunchKernel on `lastPacket` as it is now. Undefined for success. */
  launchAgain(): Status | undefined;
  cuLaunchKernelEx(packet: Uint8Array, attributes: readonly LaunchAttribute[]): Status;
  /** For a launch like the packet's, whose arguments it ignores. */
  cuOccupancyMaxActiveClusters(packet: Uint8Array, attributes: readonly LaunchAttribute[], out: Out): Status;
  /** Gives a graph of those launches in a row, its executable form, and then each node. Both graphs must be destroyed. */
  buildKernelGraph(context: number, nodes: readonly KernelNode[], out: Out): Status;
  /** cuGraphExecKernelNodeSetParams for each record that is marked as changed, up to a failure. It unmarks those that succeed. */
  updateKernelNodes(records: Uint8Array, executable: number, context: number): Status;
}

// The doubles that start a node's record. Its packet follows, padded to a multiple of 8 bytes.
export const NODE_HANDLE = 0;
export const NODE_IS_CHANGED = 1;
export const NODE_HEADER_BYTES = 16;

export const nodeRecordBytes = (packetBytes: number): number =>
  NODE_HEADER_BYTES + Math.ceil(packetBytes / 8) * 8;

/** The cu* calls. One that this driver lacks answers CUDA_ERROR_NOT_SUPPORTED. */
export interface CudaCalls
  extends DeviceCalls,
    ContextCalls,
    SharedMemoryCalls,
    Pick<TextureCalls, 'cuMemcpy3DAsync'> {
  /** The first library that opens serves the whole process. `error` is empty on success. */
  open(file: string): Promise<{ path: string; error: string }>;
  readonly background: BackgroundCalls;
  /** Set by the mock, whose kernels are JavaScript. */
  readonly isSimulated?: boolean;
  /** Likewise. It tells the mock what only the compiler knows of a loaded kernel, so that it can decode its structs. */
  describeKernel?(kernel: number, layout: KernelLayout): void;
  cuDeviceGetName(device: number, out: Out<string>): Status;
  cuDeviceGetUuid(device: number, out: Out<Uint8Array>): Status;
  cuModuleEnumerateFunctions(context: number, module: number, count: number, out: Out): Status;
  readonly launcher: Launcher;
  /** Resolves with the first status of cuEventQuery that is not CUDA_ERROR_NOT_READY. */
  watchEvent(context: number, event: number): Promise<Status>;
}
