// CUDA IPC would expose a buffer's neighbours, and end with its exporter. The virtual memory API does neither.

import type { CudaCalls, Out, Status } from '../../addon/cuda.js';
import type { Exchange, Sharing } from '../../base/sharing.js';
import type { Context } from './context.js';
import { OUT_OF_MEMORY } from './status.js';

export class CudaSharing implements Sharing {
  readonly device: string;
  readonly exchange: Exchange;
  readonly #context: Context;
  readonly #calls: CudaCalls;
  readonly #handle: number;
  #granularity: number | undefined;

  constructor(context: Context, exchange: Exchange) {
    const { info, handle } = context.facts;
    // CUDA_VISIBLE_DEVICES gives each process its own numbers.
    this.device = String(info.properties.uuid ?? info.id);
    this.exchange = exchange;
    this.#context = context;
    this.#calls = context.calls;
    this.#handle = handle;
  }

  granularity(): number {
    this.#granularity ??= this.#now('cuMemGetAllocationGranularity', (context, out) =>
      this.#calls.cuMemGetAllocationGranularity(context, this.#handle, out),
    );
    return this.#granularity ?? 1;
  }

  create(bytes: number): number | undefined {
    return this.#now('cuMemCreate', (context, out) =>
      this.#calls.cuMemCreate(context, this.#handle, bytes, out),
    );
  }

  createInBackground(bytes: number): Promise<number | undefined> {
    return this.#exclusively('cuMemCreate', (context, out) =>
      this.#calls.background.cuMemCreate(context, this.#handle, bytes, out),
    );
  }

  map(descriptor: number, bytes: number, isWritable: boolean): number | undefined {
    return this.#now('cuMemMap', (context, out) =>
      this.#calls.cuMemMap(context, this.#handle, descriptor, bytes, Number(isWritable), out),
    );
  }

  mapInBackground(descriptor: number, bytes: number, isWritable: boolean): Promise<number | undefined> {
    return this.#exclusively('cuMemMap', (context, out) =>
      this.#calls.background.cuMemMap(context, this.#handle, descriptor, bytes, Number(isWritable), out),
    );
  }

  release(descriptor: number, memory: number, bytes: number): void {
    this.exchange.close(descriptor);
    this.#now('cuMemUnmap', (context) => this.#calls.cuMemUnmap(context, memory, bytes));
  }

  /** Both take one turn, so that an allocation which follows finds the memory free. */
  async releaseInBackground(descriptor: number, memory: number, bytes: number): Promise<void> {
    await this.#exclusively('cuMemUnmap', async (context) => {
      await this.exchange.closeInBackground(descriptor);
      return this.#calls.background.cuMemUnmap(context, memory, bytes);
    });
  }

  #now(call: string, make: (context: number, out: Out) => Status): number | undefined {
    const out: Out = [];
    return this.#result(call, make(this.#context.handle, out), out);
  }

  #exclusively(
    call: string,
    start: (context: number, out: Out) => Promise<Status>,
  ): Promise<number | undefined> {
    const out: Out = [];
    return this.#context.exclusive(async () =>
      this.#result(call, await start(this.#context.handle, out), out),
    );
  }

  #result(call: string, status: Status, out: Out): number | undefined {
    if (status === OUT_OF_MEMORY) return undefined;
    this.#context.check(call, status, { lead: `Cannot share memory of ${this.#context.facts.info.id}` });
    return out[0];
  }
}
