import { setImmediate } from 'node:timers/promises';
import { isSharedArrayBuffer } from 'node:util/types';
import type { SupportCalls } from '../addon/support.js';
import { addressOfShared } from './mock-shared-memory.js';
import { Refusal } from './mock-status.js';

export type MockMemoryKind = 'device' | 'shared' | 'array' | 'pinned' | 'managed' | 'global';

export interface MockBlock {
  readonly address: number;
  readonly size: number;
  readonly kind: MockMemoryKind;
  /** The ordinal of the device whose context owns it. */
  readonly device: number;
  buffer: ArrayBuffer | SharedArrayBuffer;
  /** Whether JavaScript outside the mock can reach the bytes. */
  isExposed: boolean;
  isReadOnly?: boolean;
}

/** Real addresses need more than 32 bits, so these do too. */
const FIRST_ADDRESS = 0x7f00_0000_0000;
const ALIGNMENT = 512;
const GARBAGE = 0xcd;
/** Larger blocks are left untouched, so that they cost no RAM. */
const LARGEST_SOILED = 16 * 2 ** 20;
/** The mock's copies stop early, as the real ones do when their time is up. */
const LONGEST_COPY = 3 * 2 ** 20;

export function soil(buffer: ArrayBufferLike): void {
  if (buffer.byteLength <= LARGEST_SOILED) new Uint8Array(buffer).fill(GARBAGE);
}

/** One address space for all devices and the host, as under unified addressing. Addresses are never reused. */
export class MockMemory {
  /** Sorted by address. */
  readonly blocks: MockBlock[] = [];
  #next = FIRST_ADDRESS;

  allocate(kind: MockMemoryKind, device: number, size: number, shared?: SharedArrayBuffer): MockBlock {
    const block = {
      address: this.#next,
      size,
      kind,
      device,
      buffer: shared ?? new ArrayBuffer(size),
      isExposed: false,
    };
    if (kind !== 'global' && !shared) soil(block.buffer);
    this.#next += (Math.ceil(size / ALIGNMENT) + 1) * ALIGNMENT;
    this.blocks.push(block);
    return block;
  }

  free(block: MockBlock): void {
    this.blocks.splice(this.blocks.indexOf(block), 1);
  }

  /** The block that holds the whole range. */
  find(address: number, size: number): MockBlock {
    let [low, high] = [0, this.blocks.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.blocks[middle] as MockBlock).address <= address) low = middle + 1;
      else high = middle;
    }
    const block = this.blocks[low - 1];
    if (block && address + size <= block.address + block.size) return block;
    throw new Refusal(
      'CUDA_ERROR_INVALID_VALUE',
      `${size} bytes at 0x${address.toString(16)} are not allocated`,
    );
  }

  bytes(address: number, size: number): Uint8Array {
    const block = this.find(address, size);
    return new Uint8Array(block.buffer, address - block.address, size);
  }

  /** The addon's host memory calls, over this address space. */
  support(): SupportCalls {
    return {
      copyFromArray: (array, address) => {
        const part = array.subarray(0, LONGEST_COPY);
        this.bytes(address, array.length).set(part);
        return part.length;
      },
      copyIntoArray: (array, address) => {
        const part = this.bytes(address, array.length).subarray(0, LONGEST_COPY);
        array.set(part);
        return part.length;
      },
      addressOf: ({ buffer, byteOffset }) =>
        isSharedArrayBuffer(buffer) ? addressOfShared(buffer) + byteOffset : 0,
      sleep: () => false,
      zero: async (address, size) => {
        this.bytes(address, size).fill(0);
      },
      populate: async (buffer) => {
        await setImmediate();
        new Uint8Array(buffer).fill(0);
      },
      expose: (address, size) => {
        const block = this.find(address, size);
        block.isExposed = true;
        // The block itself keeps the buffer alive, so it is never collected.
        return { buffer: block.buffer as ArrayBuffer, released: new Promise(() => {}) };
      },
      detach: (buffer) => {
        const block = this.blocks.find((candidate) => candidate.buffer === buffer);
        if (!block) return false;
        block.buffer = structuredClone(buffer, { transfer: [buffer] });
        block.isExposed = false;
        return true;
      },
      prepareForExit: () => {},
      // The mock's kernels end with their thread, so only the address is checked.
      raiseAtExit: (address) => void this.find(address, 4),
    };
  }
}
