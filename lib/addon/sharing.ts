export interface Fetched {
  /** 0, or EAGAIN if another attempt may succeed, or ECONNREFUSED if nobody holds the memory. */
  readonly errno: number;
  readonly descriptor: number;
  readonly key: string;
}

/** Passes descriptors of memory between threads and processes. Those of a thread that ends are closed. */
export interface SharingCalls {
  /** From now on, whoever of this user knows the name and the secret gets the descriptor and the key. Gives an errno. */
  serve(descriptor: number, name: string, secret: string, key: string): number;
  /** Asks any one holder. This process then serves the descriptor too. */
  fetch(name: string, secret: string, waitMilliseconds: number): Promise<Fetched>;
  /** Stops serving it. Closing does too. */
  withdraw(descriptor: number): void;
  /** May block, since it may free the memory. */
  close(descriptor: number): void;
  closeInBackground(descriptor: number): Promise<void>;
}

export interface HostSharingCalls extends SharingCalls {
  /** A descriptor of zeroed pages, or a negated errno. */
  createHostMemory(bytes: number): number;
}
