import type { BackendKernel, Triple } from '../../base/backend.js';
import type { KernelAttributes } from '../../base/description.js';
import {
  CONTEXT,
  KERNEL,
  type LaunchPacket,
  pointerOffsets,
  QUEUE,
  SHARED_BYTES,
} from '../../base/launch-packet.js';
import { writeInt64 } from '../../base/scalar.js';
import type { KernelLayout } from '../../base/signature.js';
import type { Context } from './context.js';
import type { CompiledKernel } from './entries.js';
import type { FaultSource } from './faults.js';
import { LIMITS, residentBlocks } from './limits.js';

/** Large enough to spread a block's fixed cost, and small enough for its fibers' stacks to stay in the cache. */
const PREFERRED_BLOCK_SIZE = 256;
const FIELDS_PER_GUARD = 3;

/** Where a kernel is. */
export interface KernelPlace {
  readonly module: number;
  readonly index: number;
  readonly names: FaultSource['names'];
  readonly mapped: FaultSource['module'];
}

export class HostKernel implements BackendKernel {
  readonly layout: KernelLayout;
  readonly attributes: KernelAttributes;
  readonly id: number;
  readonly #context: Context;
  readonly #place: KernelPlace;
  readonly #pointerOffsets: readonly number[];
  readonly #guards: Float64Array;

  constructor(
    context: Context,
    { layout, maxThreadsPerBlock, staticSharedBytes }: CompiledKernel,
    place: KernelPlace,
  ) {
    this.layout = layout;
    this.attributes = Object.freeze({
      maxThreadsPerBlock,
      preferredBlockSize: Math.min(PREFERRED_BLOCK_SIZE, maxThreadsPerBlock),
      registers: 0,
      staticSharedBytes,
      maxDynamicSharedBytes: Math.max(0, LIMITS.maxSharedBytes - staticSharedBytes),
      localBytes: 0,
    });
    this.id = context.addKernel({ layout, names: place.names, module: place.mapped });
    this.#context = context;
    this.#place = place;
    this.#pointerOffsets = pointerOffsets(layout.parameters);
    this.#guards = new Float64Array(FIELDS_PER_GUARD * this.#pointerOffsets.length);
  }

  residentBlocks([x, y, z]: Readonly<Triple>, sharedBytes: number): number {
    return residentBlocks(
      x * y * z,
      this.attributes.staticSharedBytes + sharedBytes,
      this.#context.calls.cores(),
    );
  }

  launch(queue: number, { bytes, header, values, pointers }: LaunchPacket): void {
    header[CONTEXT] = this.#place.module;
    header[KERNEL] = this.#place.index;
    header[QUEUE] = this.id;
    const { mapped } = this.#place;
    const plan = mapped && this.#context.checker?.plan(mapped, pointers, header[SHARED_BYTES] as number);
    const guards = this.#guards;
    let count = 0;
    for (let index = 0; index < pointers.length; index++) {
      const span = pointers[index];
      if (span === undefined) continue;
      const { memory, allocationBytes } = span;
      writeInt64(values, this.#pointerOffsets[index] as number, memory + span.offset);
      if (allocationBytes === undefined || memory === 0) continue;
      const start = FIELDS_PER_GUARD * count++;
      guards[start] = memory;
      guards[start + 1] = allocationBytes;
      guards[start + 2] = index;
    }
    this.#context.calls.launch(
      this.#context.device,
      queue,
      bytes,
      guards,
      count,
      this.layout.syncsGrid === true,
      plan,
    );
  }
}
