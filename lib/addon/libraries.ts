/**
 * - A number is an integer or an address.
 * - Bytes are copied at the call, and the function gets the address of the copy.
 * - An address with a stride moves on by that many bytes each time that the call is repeated.
 */
export type ForeignArgument = number | Uint8Array | { readonly address: number; readonly stride: number };

/** A call of a C or Fortran function that has up to 24 parameters, all of them integers or pointers. */
export interface ForeignCall {
  /** Its address. */
  readonly function: number;
  readonly arguments: readonly ForeignArgument[];
  /** How many times to make it. */
  readonly count: number;
}

export interface OpenedLibrary {
  /** Why the file cannot be used; empty if it can. */
  readonly error: string;
  /** The file that the loader resolved. */
  readonly path: string;
  /** The address of each symbol. */
  readonly functions: readonly number[];
}

/** `status` is an `ncclResult_t`, -1 if the communicator was aborted, or -2 if time ran out. Any but 0 aborts it. */
export interface NcclOutcome {
  readonly status: number;
  /** NCCL's last error. */
  readonly message: string;
  /** The `ncclComm_t`. */
  readonly handle: number;
}

/** Non-blocking communicators. Their waits are on other threads, and take a timeout in milliseconds. */
export interface NcclCalls {
  /**
   * The first call in a process sets each `NAME=value` in its environment, and unsets each bare `NAME`. Every call
   * gives the first one's settings.
   */
  configure(settings: readonly string[]): string[];
  /** The functions are `ncclCommInitRankConfig`, `ncclCommGetAsyncError`, `ncclGetLastError` and `ncclCommAbort`. */
  create(context: number, functions: readonly number[]): object;
  connect(
    communicator: object,
    id: Uint8Array,
    size: number,
    rank: number,
    timeout: number,
  ): Promise<NcclOutcome>;
  /** Makes all the calls on one thread, and waits until their work is on its stream. */
  submit(communicator: object, calls: readonly ForeignCall[], timeout: number): Promise<NcclOutcome>;
  /** Waits until the stream is idle, or its device has faulted. */
  finish(communicator: object, stream: number, timeout: number): Promise<NcclOutcome>;
  /** Ends its waits and its kernels, and frees it. Harmless when repeated, and done anyway if this thread ends. */
  abort(communicator: object): Promise<void>;
}

/** The vendors' numerical libraries. The calls run in a CUDA context, and stop at the first status that is not 0. */
export interface LibraryCalls {
  /** By path or by soname. It is never closed. */
  open(file: string, symbols: readonly string[]): Promise<OpenedLibrary>;
  call(context: number, call: ForeignCall): number;
  /** `cells` is what the arguments that were bytes hold afterwards. */
  callInBackground(context: number, call: ForeignCall): Promise<{ status: number; cells: Uint8Array[] }>;
  /** Calls `create(&handle)`. If this thread ends first, `destroy(handle)` is called once its work has ended. */
  create(context: number, create: number, destroy: number): Promise<{ status: number; handle: number }>;
  destroy(context: number, destroy: number, handle: number): Promise<number>;
  readonly nccl: NcclCalls;
}
