// The mock driver's calls. Each returns nothing for success, and throws a Refusal otherwise.

import { isPromise } from 'node:util/types';
import type { ContextCalls, DeviceCalls, Out } from '../addon/cuda.js';
import { MAX_SHARED_BYTES, type MockDevice } from './mock-device.js';
import { MockStream } from './mock-engine.js';
import { blocksPerMultiprocessor } from './mock-launches.js';
import type { MockBlock, MockMemoryKind } from './mock-memory.js';
import type { MockState } from './mock-state.js';
import { nameOfStatus, Refusal } from './mock-status.js';

type WithoutStatus<Calls> = {
  [Name in keyof Calls]: Calls[Name] extends (...args: infer Args) => number
    ? (...args: Args) => void
    : never;
};

/** The context has been looked up, and is healthy. */
export type InDevice<Calls> = {
  [Name in keyof Calls]: Calls[Name] extends (context: number, ...args: infer Args) => number
    ? (device: MockDevice, ...args: Args) => void
    : never;
};

const DISABLE_TIMING = 2;
const LARGEST_STACK = 512 * 1024;
const HOST_MEMORY = 2 ** 34;
const ON_DEVICE: readonly MockMemoryKind[] = ['device', 'shared', 'managed', 'global'];
const ON_HOST: readonly MockMemoryKind[] = ['pinned', 'managed'];

export function answer<T>(out: Out<T>, ...values: T[]): void {
  out.splice(0, out.length, ...values);
}

export function demand(condition: unknown, misuse?: string): asserts condition {
  if (!condition) throw new Refusal('CUDA_ERROR_INVALID_VALUE', misuse);
}

export function deviceCalls(state: MockState, version: number): WithoutStatus<DeviceCalls> {
  return {
    cuInit() {
      if (state.devices.length === 0) throw new Refusal('CUDA_ERROR_NO_DEVICE');
    },
    cuDriverGetVersion: (out) => answer(out, version),
    cuGetErrorName(status, out) {
      const name = nameOfStatus(status);
      demand(name);
      answer(out, name);
    },
    cuGetErrorString(status, out) {
      const name = nameOfStatus(status);
      demand(name);
      const thrown = state.devices.find(({ engine }) => engine.fault === status)?.engine.thrown;
      answer(
        out,
        thrown
          ? `a kernel threw ${thrown}`
          : name.slice('CUDA_ERROR_'.length).replaceAll('_', ' ').toLowerCase(),
      );
    },
    cuDeviceGetCount: (out) => answer(out, state.devices.length),
    cuDeviceGet: (ordinal, out) => answer(out, state.device(ordinal).ordinal),
    cuDeviceGetAttribute(attribute, ordinal, out) {
      const value = state.device(ordinal).attributes[attribute];
      demand(value !== undefined);
      answer(out, value);
    },
    cuDeviceCanAccessPeer: (ordinal, peer, out) =>
      answer(out, Number(state.device(ordinal).hasPeerAccess && state.device(peer).hasPeerAccess)),
    cuDeviceTotalMem: (ordinal, out) => answer(out, state.device(ordinal).totalMemory),
    cuDevicePrimaryCtxGetState: (ordinal, out) => answer(out, 0, state.device(ordinal).retains > 0 ? 1 : 0),
    cuDevicePrimaryCtxRetain(ordinal, out) {
      const device = state.device(ordinal);
      device.retains++;
      answer(out, state.contextOf(device));
    },
    cuDevicePrimaryCtxRelease: (ordinal) => state.inContext(state.contextOf(state.device(ordinal))).release(),
  };
}

export function freeBytes({ memory }: MockState, device: MockDevice): number {
  if (device.isExhausted) return 0;
  // Shared memory counts once, however often it is mapped.
  const counted = new Set<unknown>();
  let free = device.totalMemory;
  for (const { device: owner, kind, size, buffer } of memory.blocks) {
    if (owner !== device.ordinal || counted.has(buffer)) continue;
    if (kind === 'shared') counted.add(buffer);
    if (kind === 'device' || kind === 'array' || kind === 'shared') free -= size;
  }
  return free;
}

function memoryCalls(state: MockState) {
  const { memory } = state;
  const allocate = (kind: MockMemoryKind, device: MockDevice, bytes: number, out: Out) => {
    demand(bytes > 0, 'an allocation has no bytes');
    if (bytes > (kind === 'device' ? freeBytes(state, device) : HOST_MEMORY)) {
      throw new Refusal('CUDA_ERROR_OUT_OF_MEMORY');
    }
    answer(out, memory.allocate(kind, device.ordinal, bytes).address);
  };
  const free = (kinds: readonly MockMemoryKind[], device: MockDevice, address: number) => {
    const block = memory.find(address, 0);
    demand(block.address === address && kinds.includes(block.kind), `${block.kind} memory was freed wrongly`);
    if (block.isExposed) state.misuses.push('memory was freed under a live ArrayBuffer');
    state.checkUnused(block, 'memory was freed');
    device.engine.drainNow();
    memory.free(block);
  };
  const locate = (kinds: readonly MockMemoryKind[], address: number, bytes: number): MockBlock => {
    const block = memory.find(address, bytes);
    demand(kinds.includes(block.kind), `${block.kind} memory was used as ${kinds[0]} memory`);
    return block;
  };
  const locateTarget: typeof locate = (...args) => {
    const block = locate(...args);
    demand(!block.isReadOnly, 'read-only memory was written');
    return block;
  };
  const copier =
    (to: readonly MockMemoryKind[], from: readonly MockMemoryKind[]) =>
    (device: MockDevice, target: number, source: number, bytes: number, stream: number) => {
      const uses = [locateTarget(to, target, bytes), locate(from, source, bytes)];
      state.submit(device, stream, {
        uses,
        run: () => memory.bytes(target, bytes).set(memory.bytes(source, bytes)),
      });
    };
  const setter =
    (Elements: Uint8ArrayConstructor | Uint16ArrayConstructor | Uint32ArrayConstructor) =>
    (device: MockDevice, target: number, value: number, count: number, stream: number) => {
      demand(target % Elements.BYTES_PER_ELEMENT === 0, 'a memset is misaligned');
      const block = locateTarget(ON_DEVICE, target, count * Elements.BYTES_PER_ELEMENT);
      const run = () => new Elements(block.buffer as ArrayBuffer, target - block.address, count).fill(value);
      state.submit(device, stream, { uses: [block], run });
    };

  return {
    cuMemGetInfo: (device, out) => answer(out, freeBytes(state, device), device.totalMemory),
    cuMemAlloc: (device, bytes, out) => allocate('device', device, bytes, out),
    cuMemAllocManaged: (device, bytes, _flags, out) => allocate('managed', device, bytes, out),
    cuMemHostAlloc: (device, bytes, _flags, out) => allocate('pinned', device, bytes, out),
    cuMemFree: (device, address) => free(['device', 'managed'], device, address),
    cuMemFreeHost: (device, address) => free(['pinned'], device, address),
    cuMemcpyHtoDAsync: copier(ON_DEVICE, ON_HOST),
    cuMemcpyDtoHAsync: copier(ON_HOST, ON_DEVICE),
    cuMemcpyDtoDAsync: copier(ON_DEVICE, ON_DEVICE),
    cuMemcpyPeerAsync(device, target, targetContext, source, sourceContext, bytes, stream) {
      const owner = state.inContext(sourceContext);
      demand(
        state.inContext(targetContext) === device && memory.find(source, bytes).device === owner.ordinal,
        'a peer copy names the wrong context',
      );
      demand(owner === device || device.peers.has(owner), 'a peer copy was made without peer access');
      copier(ON_DEVICE, ON_DEVICE)(device, target, source, bytes, stream);
    },
    cuMemcpy2DAsync(device, target, targetPitch, source, sourcePitch, width, height, stream) {
      demand(width <= Math.min(targetPitch, sourcePitch), 'rows are wider than their pitch');
      const extent = (pitch: number) => (height - 1) * pitch + width;
      const uses = [
        locateTarget(ON_DEVICE, target, extent(targetPitch)),
        locate(ON_DEVICE, source, extent(sourcePitch)),
      ];
      const run = () => {
        for (let row = 0; row < height; row++) {
          memory
            .bytes(target + row * targetPitch, width)
            .set(memory.bytes(source + row * sourcePitch, width));
        }
      };
      state.submit(device, stream, { uses, run });
    },
    cuMemsetD8Async: setter(Uint8Array),
    cuMemsetD16Async: setter(Uint16Array),
    cuMemsetD32Async: setter(Uint32Array),
    cuMemsetD2D32Async(device, target, pitch, value, width, height, stream) {
      demand(target % 4 === 0 && pitch % 4 === 0 && pitch >= width * 4, 'a 2D memset is misaligned');
      const block = locateTarget(ON_DEVICE, target, (height - 1) * pitch + width * 4);
      const run = () => {
        const words = new Uint32Array(
          block.buffer,
          target - block.address,
          ((height - 1) * pitch) / 4 + width,
        );
        for (let row = 0; row < words.length; row += pitch / 4) words.fill(value, row, row + width);
      };
      state.submit(device, stream, { uses: [block], run });
    },
  } satisfies Partial<InDevice<ContextCalls>>;
}

function streamCalls(state: MockState) {
  const ready = (isReady: boolean) => {
    if (!isReady) throw new Refusal('CUDA_ERROR_NOT_READY');
  };
  return {
    cuStreamCreate: (device, _flags, out) => answer(out, state.create('stream', device, new MockStream())),
    cuStreamDestroy(device, stream) {
      state.get('stream', device, stream);
      state.objects.delete(stream);
    },
    cuStreamQuery: (device, stream) => ready(state.get('stream', device, stream).depth === 0),
    cuStreamSynchronize(device, stream) {
      if (state.get('stream', device, stream).depth > 0) device.engine.drainNow();
    },
    cuStreamIsCapturing(device, stream, out) {
      state.get('stream', device, stream);
      answer(out, 0);
    },
    cuStreamWaitEvent(device, stream, event) {
      // An event of any context will do.
      const { recorded } = state.get('event', state.objects.get(event)?.device ?? device, event);
      state.submit(device, stream, { uses: [], after: recorded });
    },
    cuEventCreate(device, flags, out) {
      const event = { isTimed: !(flags & DISABLE_TIMING), recorded: undefined, watchers: 0 };
      answer(out, state.create('event', device, event));
    },
    cuEventDestroy(device, event) {
      demand(
        state.get('event', device, event).watchers === 0,
        'an event was destroyed while a thread watched it',
      );
      state.objects.delete(event);
    },
    cuEventRecord(device, handle, stream) {
      const event = state.get('event', device, handle);
      demand(event.watchers === 0, 'an event was recorded again while a thread watched it');
      event.recorded = state.submit(device, stream, { uses: [] });
    },
    cuEventQuery: (device, event) =>
      ready((state.get('event', device, event).recorded?.state ?? 'done') === 'done'),
    cuEventSynchronize(device, event) {
      if ((state.get('event', device, event).recorded?.state ?? 'done') !== 'done') device.engine.drainNow();
    },
    cuEventElapsedTime(device, start, end, out) {
      const [from = 0, to = 0] = [start, end].map((handle) => {
        const { isTimed, recorded } = state.get('event', device, handle);
        if (!isTimed || !recorded) throw new Refusal('CUDA_ERROR_INVALID_HANDLE', 'the event has no time');
        ready(recorded.state === 'done');
        return recorded.endedAt;
      });
      answer(out, to - from);
    },
  } satisfies Partial<InDevice<ContextCalls>>;
}

function moduleCalls(state: MockState) {
  const found = <T>(value: T | undefined): T => {
    if (value === undefined) throw new Refusal('CUDA_ERROR_NOT_FOUND');
    return value;
  };
  return {
    cuModuleUnload(device, handle) {
      const module = state.get('module', device, handle);
      state.checkUnused(module, 'a module was unloaded');
      for (const { block } of module.globals.values()) state.memory.free(block);
      for (const owned of [...module.kernels.values(), handle]) state.objects.delete(owned);
    },
    cuModuleGetFunction: (device, module, symbol, out) =>
      answer(out, found(state.get('module', device, module).kernels.get(symbol))),
    cuModuleGetGlobal(device, module, symbol, out) {
      const { block } = found(state.get('module', device, module).globals.get(symbol));
      answer(out, block.address, block.size);
    },
    cuModuleGetFunctionCount: (device, module, out) =>
      answer(out, state.get('module', device, module).kernels.size),
    cuFuncGetName: (device, kernel, out) => answer(out, state.get('function', device, kernel).layout.symbol),
    cuFuncGetParamInfo(device, kernel, index, out) {
      const parameter = state.get('function', device, kernel).layout.parameters[index];
      demand(parameter);
      answer(out, parameter.offset, parameter.size);
    },
    cuFuncGetAttribute(device, attribute, kernel, out) {
      const {
        maxDynamicSharedBytes,
        needsClusters,
        cluster: [x, y, z] = [],
      } = state.get('function', device, kernel);
      const values = {
        0: 1024,
        4: 32,
        8: maxDynamicSharedBytes,
        10: Number(needsClusters),
        11: x,
        12: y,
        13: z,
      };
      answer(out, values[attribute as keyof typeof values] ?? 0);
    },
    cuFuncSetAttribute(device, kernel, attribute, value) {
      if (attribute === 14) {
        state.get('function', device, kernel).allowsLargeClusters = value !== 0;
        return;
      }
      demand(attribute === 8 && value <= MAX_SHARED_BYTES, 'a kernel asked for too much shared memory');
      state.get('function', device, kernel).maxDynamicSharedBytes = value;
    },
    cuOccupancyMaxActiveBlocksPerMultiprocessor(device, kernel, threads, sharedBytes, out) {
      const isAllowed = sharedBytes <= state.get('function', device, kernel).maxDynamicSharedBytes;
      answer(out, isAllowed ? blocksPerMultiprocessor(device, threads, sharedBytes) : 0);
    },
    cuOccupancyMaxPotentialBlockSize(device, kernel, _callback, _sharedBytes, _blockLimit, out) {
      state.get('function', device, kernel);
      answer(out, 2 * (device.attributes[16] as number), 1024);
    },
  } satisfies Partial<InDevice<ContextCalls>>;
}

export function contextCalls(
  state: MockState,
): InDevice<Omit<ContextCalls, `cu${'Array' | `${string}Object`}Destroy`>> {
  return {
    cuCtxGetLimit: (device, limit, out) => answer(out, device.limits[limit] as number),
    cuCtxSetLimit(device, limit, value) {
      demand(limit !== 0 || value <= LARGEST_STACK);
      device.limits[limit] = Math.ceil(value / 16) * 16;
    },
    cuCtxEnablePeerAccess(device, peerContext) {
      const peer = state.inContext(peerContext);
      demand(device.hasPeerAccess && peer.hasPeerAccess, 'these devices have no peer access');
      if (device.peers.has(peer)) throw new Refusal('CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED');
      device.peers.add(peer);
    },
    cuGraphLaunch(device, handle, stream) {
      const graph = state.get('graph', device, handle);
      const nodes = [...graph];
      // Only a node that gives a promise makes it wait for the event loop, which a blocking call cannot do.
      const run = (first = 0): unknown => {
        for (let index = first; index < nodes.length; index++) {
          const result = nodes[index]?.run?.();
          if (isPromise(result)) return result.then(() => run(index + 1));
        }
        return undefined;
      };
      state.submit(device, stream, { uses: [...new Set(nodes.flatMap((node) => node.uses))], run });
    },
    cuGraphDestroy(device, handle) {
      state.get('template', device, handle);
      state.objects.delete(handle);
    },
    cuGraphExecDestroy(device, handle) {
      // The driver lets its pending launches end.
      state.get('graph', device, handle);
      state.objects.delete(handle);
    },
    ...memoryCalls(state),
    ...streamCalls(state),
    ...moduleCalls(state),
  };
}
