export interface ExposedMemory {
  readonly buffer: ArrayBuffer;
  /** Resolves once no ArrayBuffer refers to the memory. It does not keep Node alive. */
  readonly released: Promise<void>;
}

/** Copies a prefix, stopping soon after the budget is spent, and returns its length. */
type ArrayCopy = (array: Uint8Array, address: number, threads: number, budgetMicroseconds: number) => number;

/** Host memory calls that every backend shares. */
export interface SupportCalls {
  copyFromArray: ArrayCopy;
  copyIntoArray: ArrayCopy;
  addressOf(array: Uint8Array): number;
  /** Blocks the calling thread. False if devices cannot work meanwhile, as the mock's cannot. */
  sleep(microseconds: number): boolean;
  zero(address: number, bytes: number): Promise<void>;
  /** The buffer holds only zeros, and nothing touches or detaches it until the promise resolves. */
  populate(buffer: ArrayBuffer, threads: number): Promise<void>;
  expose(address: number, bytes: number): ExposedMemory;
  /** False if the buffer refuses. */
  detach(buffer: ArrayBuffer): boolean;
  /** Waits for this thread's background calls to leave vendor code, and starts no more. */
  prepareForExit(): void;
  /** While armed, `prepareForExit` and a worker's end set the 32-bit word at `address` to 1 before they wait. */
  raiseAtExit(address: number, isArmed: boolean): void;
}
