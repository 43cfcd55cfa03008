import type { CheckCalls, CheckPlan, HostFinding } from './host-check.js';
import type { ForeignCall } from './libraries.js';

declare const deviceBrand: unique symbol;

/** One open. It stops when it is collected or its thread ends, and frees all that it holds. */
export interface HostDevice {
  readonly [deviceBrand]: true;
}

/** `FaultKind` of the kernels' headers, by value. */
export const FAULT_KINDS = [
  'assertion',
  'trap',
  'divisionByZero',
  'deadlock',
  'badFree',
  'badAddress',
  'badArithmetic',
  'badInstruction',
  'writeBefore',
  'writeAfter',
  'noMemory',
  'gridDeadlock',
  'badSurfaceAccess',
  'described',
] as const;

export interface HostFault {
  /** An index into `FAULT_KINDS`. */
  readonly kind: number;
  /** The id in the launch's packet, or 0. */
  readonly kernel: number;
  readonly block?: readonly number[];
  readonly thread?: readonly number[];
  /** Empty where unknown, as `text` is. */
  readonly file: string;
  readonly line: number;
  readonly text: string;
  readonly parameter: number;
  /** The address that faulted, or the offset of a stray write from the start of its buffer. */
  readonly position: number;
  /** If the checker has found the cause, it takes the place of all the above. */
  readonly finding?: HostFinding;
}

export interface ProgramOutcome {
  /** Why the program did not start, or 0. */
  readonly errno: number;
  readonly status: number;
  readonly output: string;
}

/** A point is a queue and a count of its commands. Addresses are 0 when out of memory. */
export interface HostCalls extends CheckCalls<HostDevice> {
  /** Runs a program with no shell. Each entry of `environment` is `NAME=value`. */
  run(command: readonly string[], environment: readonly string[]): Promise<ProgramOutcome>;
  cores(): number;
  /** Memory that belongs to no device. */
  map(bytes: number): Promise<number>;
  unmap(address: number, bytes: number): Promise<void>;

  open(heapBytes: number, isChecked: boolean): HostDevice;
  /** The device is quiet. */
  close(device: HostDevice): Promise<void>;
  allocate(device: HostDevice, bytes: number): number;
  /** It is freed as other blocks are. */
  mapShared(device: HostDevice, descriptor: number, bytes: number, isWritable: boolean): number;
  free(device: HostDevice, address: number): void;
  freeInBackground(device: HostDevice, address: number): Promise<void>;
  load(device: HostDevice, library: Uint8Array): Promise<number>;
  addressIn(module: number, index: number): number;
  unload(device: HostDevice, module: number): Promise<void>;

  addQueue(device: HostDevice): number;
  copy(device: HostDevice, queue: number, target: number, source: number, bytes: number): void;
  /** Repeats the 8 bytes of two little-endian words. */
  fill(device: HostDevice, queue: number, target: number, bytes: number, low: number, high: number): void;
  /**
   * The packet starts with the module, the kernel's index in it, and an id for faults. Each guard is a block's
   * address, the bytes of it in use, and a parameter's index.
   */
  launch(
    device: HostDevice,
    queue: number,
    packet: Uint8Array,
    guards: Float64Array,
    guardCount: number,
    isCooperative: boolean,
    plan: CheckPlan | undefined,
  ): void;
  /** The queue's thread makes the calls, and ignores their results. */
  callLibrary(device: HostDevice, queue: number, call: ForeignCall): void;
  /** Returns the point's count. A timed point is kept until `forgetTime`. */
  mark(device: HostDevice, queue: number, timed: boolean): number;
  waitFor(device: HostDevice, queue: number, otherQueue: number, count: number): void;
  /** Undefined once the device has stopped. */
  hasReached(device: HostDevice, queue: number, count: number): boolean | undefined;
  millisecondsBetween(
    device: HostDevice,
    startQueue: number,
    startCount: number,
    endQueue: number,
    endCount: number,
  ): number;
  forgetTime(device: HostDevice, queue: number, count: number): void;
  /** Also resolves if the device stops. */
  whenReached(device: HostDevice, queue: number, count: number): Promise<void>;
  /** Resolves when no thread is working for the device. */
  whenQuiet(device: HostDevice): Promise<void>;
  /** Resolves on a fault or on closing. It does not keep Node alive. */
  whenStopped(device: HostDevice): Promise<void>;
  fault(device: HostDevice): HostFault | undefined;
}
