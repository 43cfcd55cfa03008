import type { BackendKernel, Launch, Queue, Triple } from '../base/backend.js';
import { checkAttached, outOfRange, wrongType } from '../base/check.js';
import type { Region } from './allocation.js';
import { DeviceBuffer } from './buffer.js';
import type { Lane, Progress } from './lane.js';
import { Operation } from './operation.js';
import type { Pointer, Slot } from './parameters.js';
import type { Runtime } from './runtime.js';

/** Large argument lists fill the driver's queue sooner. */
const ARGUMENT_BYTES_PER_ENTRY = 2048;

/** One kernel launch. A kernel reuses the object for as long as its launches go straight to the driver. */
export class KernelLaunch extends Operation implements Launch {
  readonly grid: Triple = [0, 0, 0];
  readonly block: Triple = [0, 0, 0];
  sharedBytes = 0;
  readonly values: DataView;
  readonly pointers: (Region | undefined)[] = [];
  readonly #kernel: BackendKernel;
  readonly #module: Region;
  #readCount = 0;
  #writeCount = 0;

  /** `module` stands for the kernel's code and globals, which every launch reads. */
  constructor(lane: Lane, kernel: BackendKernel, module: Region, argumentBytes: number) {
    super(lane, undefined, [], []);
    this.entries = 1 + Math.floor(argumentBytes / ARGUMENT_BYTES_PER_ENTRY);
    this.isOpenEnded = true;
    this.values = new DataView(new ArrayBuffer(Math.ceil(argumentBytes / 4) * 4));
    this.#kernel = kernel;
    this.#module = module;
  }

  protected override get overwrites(): boolean {
    return false;
  }

  /** Checks and stores every argument. Pointer arguments that are neither buffers nor null go to `other`. */
  bind(
    runtime: Runtime,
    slots: readonly Slot[],
    args: readonly unknown[],
    other: (slot: Slot, index: number, value: unknown) => void,
  ): void {
    this.reads[0] = this.#module;
    this.#readCount = 1;
    this.#writeCount = 0;
    for (let index = 0; index < slots.length; index++) {
      const slot = slots[index] as Slot;
      const value = args[index];
      if (slot.write) {
        slot.write(this.values, slot.offset, value, slot.what);
      } else if (!slot.pointer) {
        this.#storeBytes(slot, value);
      } else if (DeviceBuffer.is(value)) {
        this.point(slot, index, DeviceBuffer.regionOf(value, runtime, slot.pointer.dtype, slot.what));
      } else {
        this.pointers[index] = undefined;
        if (value !== null) other(slot, index, value);
      }
    }
    // Setting an array's length is slow even when it does not change.
    if (this.reads.length !== this.#readCount) this.reads.length = this.#readCount;
    if (this.writes.length !== this.#writeCount) this.writes.length = this.#writeCount;
  }

  point(slot: Slot, index: number, region: Region): void {
    const { alignment, isConst } = slot.pointer as Pointer;
    checkAlignment(slot, alignment, region.offset);
    this.pointers[index] = region;
    if (isConst) this.reads[this.#readCount++] = region;
    else this.writes[this.#writeCount++] = region;
  }

  protected submit(queue: Queue): Progress {
    if (this.grid[0] * this.grid[1] * this.grid[2] > 0) queue.launch(this.#kernel, this);
    return 'done';
  }

  #storeBytes({ what, offset, description: { size } }: Slot, value: unknown): void {
    if (!ArrayBuffer.isView(value))
      throw wrongType(what, `a typed array or DataView of ${size} bytes`, value);
    checkAttached(what, value);
    if (value.byteLength !== size) throw outOfRange(what, `${size} bytes long`, value.byteLength);
    new Uint8Array(this.values.buffer).set(new Uint8Array(value.buffer, value.byteOffset, size), offset);
  }
}

export function checkAlignment(slot: Slot, alignment: number, offset: number): void {
  if (offset % alignment === 0) return;
  throw new RangeError(
    `${slot.what} must start at a multiple of ${alignment} bytes, but starts at byte ${offset}`,
  );
}
