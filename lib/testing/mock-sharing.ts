// The mock driver's shared memory. Its bytes are a SharedArrayBuffer, which other threads' mocks can map.

import type { SharedMemoryCalls } from '../addon/cuda.js';
import { answer, demand, freeBytes, type InDevice } from './mock-calls.js';
import { soil } from './mock-memory.js';
import type { MockState } from './mock-state.js';
import { Refusal } from './mock-status.js';

const GRANULARITY = 2 * 2 ** 20;

export function sharedMemoryCalls(state: MockState): InDevice<SharedMemoryCalls> {
  const { memory, exchange } = state;
  return {
    cuMemGetAllocationGranularity: (_device, _ordinal, out) => answer(out, GRANULARITY),
    cuMemCreate(device, _ordinal, bytes, out) {
      demand(bytes > 0 && bytes % GRANULARITY === 0, 'shared memory is not a whole number of pages');
      if (bytes > freeBytes(state, device)) throw new Refusal('CUDA_ERROR_OUT_OF_MEMORY');
      const buffer = new SharedArrayBuffer(bytes);
      soil(buffer);
      answer(out, exchange.open(buffer));
    },
    cuMemMap(device, _ordinal, descriptor, bytes, isWritable, out) {
      const buffer = exchange.bytesOf(descriptor);
      demand(buffer?.byteLength === bytes, 'a descriptor was mapped with another size, or is closed');
      const block = memory.allocate('shared', device.ordinal, bytes, buffer);
      block.isReadOnly = !isWritable;
      answer(out, block.address);
    },
    cuMemUnmap(_device, address, bytes) {
      const block = memory.find(address, bytes);
      demand(block.kind === 'shared' && block.size === bytes, `${block.kind} memory was unmapped wrongly`);
      state.checkUnused(block, 'memory was unmapped');
      memory.free(block);
    },
  };
}
