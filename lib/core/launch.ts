import type { BackendKernel, Queue } from '../base/backend.js';
import { checkAttached, outOfRange, wrongType } from '../base/check.js';
import { HEADER_BYTES, LaunchPacket } from '../base/launch-packet.js';
import { writeInt64 } from '../base/scalar.js';
import type { Region } from './allocation.js';
import { DeviceBuffer } from './buffer.js';
import { LaunchGeometry } from './geometry.js';
import type { Lane, Progress } from './lane.js';
import { Operation } from './operation.js';
import type { Pointer, Slot } from './parameters.js';
import type { Runtime } from './runtime.js';

/** Large argument lists fill the driver's queue sooner. */
const ARGUMENT_BYTES_PER_ENTRY = 2048;

/**
 * One kernel launch. A kernel reuses the object once it has been submitted, and successive launches
 * mostly repeat their shape and buffers, so only what has changed is stored again.
 */
export class KernelLaunch extends Operation {
  readonly geometry: LaunchGeometry;
  readonly #packet: LaunchPacket;
  readonly #kernel: BackendKernel;
  readonly #slots: readonly Slot[];
  readonly #module: Region;
  /** Whether `reads` and `writes` are behind the pointers. */
  #isStale = true;

  /** `module` stands for the kernel's code and globals, which every launch reads. */
  constructor(runtime: Runtime, kernel: BackendKernel, slots: readonly Slot[], module: Region) {
    super(runtime.defaultLane, undefined, [], []);
    this.#packet = new LaunchPacket(kernel.layout);
    this.geometry = new LaunchGeometry(kernel, runtime.backend, this.#packet.header);
    this.entries = 1 + Math.floor(this.#packet.values.byteLength / ARGUMENT_BYTES_PER_ENTRY);
    this.isOpenEnded = true;
    this.overwrites = false;
    this.#kernel = kernel;
    this.#slots = slots;
    this.#module = module;
  }

  /** Checks and stores every argument. Pointer arguments that are neither buffers nor null go to `other`. */
  bind(
    runtime: Runtime,
    args: readonly unknown[],
    other: (slot: Slot, index: number, value: unknown) => void,
  ): void {
    const slots = this.#slots;
    const { values, pointers } = this.#packet;
    for (let index = 0; index < slots.length; index++) {
      const slot = slots[index] as Slot;
      const value = args[index];
      if (slot.write !== undefined) {
        slot.write(values, slot.offset, value, slot.what);
      } else if (slot.pointer === undefined) {
        this.#storeBytes(slot, value);
      } else if (DeviceBuffer.is(value)) {
        const region = DeviceBuffer.regionOf(value, runtime, slot.pointer.dtype, slot.what);
        if (region !== pointers[index]) this.point(slot, index, region);
      } else {
        this.point(slot, index, undefined);
        if (value !== null) other(slot, index, value);
      }
    }
  }

  point(slot: Slot, index: number, region: Region | undefined): void {
    if (region) checkAlignment(slot, (slot.pointer as Pointer).alignment, region.offset);
    else writeInt64(this.#packet.values, slot.offset, 0);
    this.#packet.pointers[index] = region;
    this.#isStale = true;
  }

  /**
   * The general path costs as much as a tenth of the driver's call. It has nothing to do when the lane is
   * clear and already has all the memory to itself, which is the usual case.
   */
  override issue(): boolean {
    if (this.#isStale) this.#listRegions();
    const { lane, reads, writes } = this;
    const queue = this.job ? undefined : lane.clearQueue();
    if (!queue || !areSettledOn(lane, reads) || !areSettledOn(lane, writes)) return super.issue();
    this.submit(queue);
    lane.noteIssuedDirectly(this);
    this.noteAccesses();
    return true;
  }

  protected submit(queue: Queue): Progress {
    if (!this.geometry.isEmpty) queue.launch(this.#kernel, this.#packet);
    return 'done';
  }

  #listRegions(): void {
    const { pointers } = this.#packet;
    const reads = [this.#module];
    const writes: Region[] = [];
    for (let index = 0; index < pointers.length; index++) {
      const region = pointers[index] as Region | undefined;
      if (region) (this.#slots[index]?.pointer?.isConst ? reads : writes).push(region);
    }
    this.reads = reads;
    this.writes = writes;
    this.#isStale = false;
  }

  #storeBytes({ what, offset, description: { size } }: Slot, value: unknown): void {
    if (!ArrayBuffer.isView(value))
      throw wrongType(what, `a typed array or DataView of ${size} bytes`, value);
    checkAttached(what, value);
    if (value.byteLength !== size) throw outOfRange(what, `${size} bytes long`, value.byteLength);
    this.#packet.bytes.set(new Uint8Array(value.buffer, value.byteOffset, size), HEADER_BYTES + offset);
  }
}

function areSettledOn(lane: Lane, regions: readonly Region[]): boolean {
  for (let index = 0; index < regions.length; index++) {
    const { usage, damage } = (regions[index] as Region).allocation;
    if (damage !== undefined || !usage.isOnlyOn(lane)) return false;
  }
  return true;
}

export function checkAlignment(slot: Slot, alignment: number, offset: number): void {
  if (offset % alignment === 0) return;
  throw new RangeError(
    `${slot.what} must start at a multiple of ${alignment} bytes, but starts at byte ${offset}`,
  );
}
