// What a backend offers for memory that other threads and processes can map. Such memory is known by a
// descriptor, and lasts while anyone has that open or has it mapped.

/** Sends descriptors to whoever of this user knows a secret, for as long as any holder lives. */
export interface Exchange {
  /** Those who fetch it get the key too. */
  serve(descriptor: number, secret: string, key: string): void;
  /** Rejects with NOT_FOUND if nobody holds it. This thread then serves it too. */
  fetch(secret: string): Promise<{ descriptor: number; key: string }>;
  /** Stops serving it. Closing does too. */
  withdraw(descriptor: number): void;
  /** May block, since it may free the memory. */
  close(descriptor: number): void;
  closeInBackground(descriptor: number): Promise<void>;
}

/** As in `DeviceMemory`, each call may block and has a twin that does not. Undefined means out of memory. */
export interface Sharing {
  /** Names the device in the same way in every process. */
  readonly device: string;
  readonly exchange: Exchange;
  /** Sizes are multiples of this. */
  granularity(): number;
  /** Gives a descriptor. The contents are arbitrary. */
  create(bytes: number): number | undefined;
  createInBackground(bytes: number): Promise<number | undefined>;
  map(descriptor: number, bytes: number, isWritable: boolean): number | undefined;
  mapInBackground(descriptor: number, bytes: number, isWritable: boolean): Promise<number | undefined>;
  /** Closes the descriptor, and unmaps the memory, which no work is using. */
  release(descriptor: number, memory: number, bytes: number): void;
  releaseInBackground(descriptor: number, memory: number, bytes: number): Promise<void>;
}
