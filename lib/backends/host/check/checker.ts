// Tells the addon's checker what memory there is. A block of the pool becomes a new buffer when work first names its new owner.

import type { HostCalls, HostDevice } from '../../../addon/host.js';
import { BufferKind, type CheckPlan } from '../../../addon/host-check.js';
import type { MemoryObserver, Span } from '../../../base/backend.js';
import type { SpanOwner } from '../../../base/span.js';
import type { ModuleMap } from './module-map.js';

/** A module that has been loaded at an address. */
export interface MappedModule {
  readonly address: number;
  readonly map: ModuleMap;
  /** As for a `KnownKernel`. */
  readonly readsPadding: boolean;
}

export class Checker implements MemoryObserver {
  readonly #calls: HostCalls;
  readonly #device: HostDevice;
  readonly #owners = new Map<number, SpanOwner>();
  /** What each block's new owner finds in it. A texture's spans start inside their block, and so are not here. */
  readonly #blocks = new Map<number, number>();

  constructor(calls: HostCalls, device: HostDevice) {
    this.#calls = calls;
    this.#device = device;
  }

  /** Any kernel may use all of it. */
  addOpen(memory: number, bytes: number): void {
    this.#blocks.set(memory, BufferKind.unwritten);
    this.#add(memory, bytes, BufferKind.open);
  }

  /** JavaScript can write it unseen. */
  addWritten(memory: number, bytes: number): void {
    this.#add(memory, bytes, BufferKind.written);
  }

  /** So can another thread or process, whoever owns it here. */
  addShared(memory: number, bytes: number): void {
    this.#blocks.set(memory, BufferKind.written);
    this.addWritten(memory, bytes);
  }

  remove(memory: number): void {
    this.#blocks.delete(memory);
    this.#owners.delete(memory);
    this.#calls.forgetBuffer(this.#device, memory);
  }

  addModule({ address, map }: MappedModule): void {
    for (const { symbol, offset, bytes } of map.globals)
      this.#add(address + offset, bytes, symbol ? BufferKind.open : BufferKind.ignored);
  }

  removeModule({ address, map }: MappedModule): void {
    for (const { offset } of map.globals) this.remove(address + offset);
  }

  /** Work that names the span is about to be submitted. */
  use({ memory, allocation, allocationBytes }: Span): void {
    const kind = this.#blocks.get(memory);
    if (allocationBytes === undefined || kind === undefined) return;
    // Memory that a call has to itself has no owner, and all of it has been uploaded.
    if (!allocation) this.addWritten(memory, allocationBytes);
    else if (this.#owners.get(memory) !== allocation) this.#add(memory, allocationBytes, kind, allocation);
  }

  onExposed(owner: SpanOwner): void {
    if (this.#blocks.has(owner.memory) && owner.byteLength !== undefined)
      this.#add(owner.memory, owner.byteLength, BufferKind.open, owner);
  }

  onFreed(owner: SpanOwner): void {
    if (this.#owners.get(owner.memory) === owner) this.#calls.retireBuffer(this.#device, owner.memory);
  }

  plan(
    { address, map, readsPadding }: MappedModule,
    pointers: readonly (Span | undefined)[],
    sharedBytes: number,
  ): CheckPlan {
    for (const span of pointers) if (span) this.use(span);
    return {
      code: address + map.code.offset,
      codeBytes: map.code.bytes,
      variables: map.shared.flatMap(({ symbol, offset, bytes }) =>
        symbol ? [offset, bytes || sharedBytes, 1] : [offset, bytes, 0],
      ),
      flatLines: map.flatLines,
      readsPadding,
      views: pointers.flatMap((span, index) =>
        span ? [index, span.memory + span.offset, span.byteLength] : [],
      ),
    };
  }

  #add(memory: number, bytes: number, kind: number, owner?: SpanOwner): void {
    if (owner) this.#owners.set(memory, owner);
    else this.#owners.delete(memory);
    this.#calls.addBuffer(this.#device, memory, bytes, kind);
  }
}
