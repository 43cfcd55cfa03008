import { freemem } from 'node:os';
import type { HostCalls } from '../../addon/host.js';
import type { HostSharingCalls } from '../../addon/sharing.js';
import type {
  Backend,
  BackendObserver,
  DriverQueue,
  HostAccess,
  HostBlock,
  HostMemoryKind,
  MemoryObserver,
  Program,
} from '../../base/backend.js';
import type { DeviceInfo } from '../../base/description.js';
import { OffloadError } from '../../base/errors.js';
import type { Libraries } from '../../base/library.js';
import type { Sharing } from '../../base/sharing.js';
import type { CompileRequest } from '../../base/signature.js';
import { asBuffer } from '../../compile/source/text.js';
import { shareStandardOutput } from '../standard-output.js';
import type { HostCompiler } from './compiler.js';
import { Context } from './context.js';
import { loadProgram } from './program.js';
import { HostQueue } from './queue.js';
import { hostSharing } from './sharing.js';
import { hostTextures } from './textures.js';

/** The prelude's `printf` refers to this text, so only libraries that call it have it. */
const PRINTING_MARK = 'gpu-offload: this module prints';

export interface HostSetup {
  readonly calls: HostCalls;
  readonly info: DeviceInfo;
  readonly limits: Backend['limits'];
  readonly host: HostAccess;
  readonly compiler: HostCompiler;
  readonly libraries: Libraries;
  readonly sharing: HostSharingCalls;
  readonly isChecked: boolean;
}

export class HostBackend implements Backend {
  readonly info: DeviceInfo;
  readonly limits: Backend['limits'];
  readonly host: HostAccess;
  readonly libraries: Libraries;
  readonly sharing: Sharing;
  readonly memoryObserver: MemoryObserver | undefined;
  readonly textures = hostTextures(this);
  /** Each array needs a block to itself, for its guard bytes. */
  readonly packsArguments = false;
  readonly accepting = true;
  /** There is no driver whose objects other code could share. */
  readonly handles = { context: 0, device: 0 };
  readonly #context: Context;
  readonly #compiler: HostCompiler;
  readonly #idleQueues: DriverQueue[] = [];

  constructor({ calls, info, limits, host, compiler, libraries, sharing, isChecked }: HostSetup) {
    this.info = info;
    this.limits = limits;
    this.host = host;
    this.libraries = libraries;
    this.#context = new Context(calls, limits.heapSize, isChecked);
    this.sharing = hostSharing(this.#context, sharing, this);
    this.memoryObserver = this.#context.checker;
    this.#compiler = compiler;
  }

  observe(observer: BackendObserver): void {
    this.#context.observer = observer;
  }

  takeQueue(): DriverQueue {
    return this.#idleQueues.pop() ?? new HostQueue(this.#context, this.#idleQueues);
  }

  allocate(bytes: number): number | undefined {
    const { calls, device, checker } = this.#context;
    const memory = calls.allocate(device, bytes) || undefined;
    if (memory) checker?.addOpen(memory, bytes);
    return memory;
  }

  /** Mapping touches no page, so it needs no other thread. */
  async allocateInBackground(bytes: number): Promise<number | undefined> {
    return this.allocate(bytes);
  }

  free(memory: number): void {
    this.#context.checker?.remove(memory);
    this.#context.calls.free(this.#context.device, memory);
  }

  freeInBackground(memory: number): Promise<void> {
    this.#context.checker?.remove(memory);
    return this.#context.calls.freeInBackground(this.#context.device, memory);
  }

  memoryInfo(): { free: number; total: number } {
    const total = this.info.totalMemory;
    return { free: Math.min(freemem(), total), total };
  }

  async allocateHost(_: HostMemoryKind, bytes: number): Promise<HostBlock | undefined> {
    const { calls, device, checker } = this.#context;
    const address = bytes > this.info.totalMemory ? 0 : await calls.map(bytes);
    if (address === 0) return undefined;
    checker?.addWritten(address, bytes);
    const free = async () => {
      checker?.remove(address);
      // Waits on a lost device end at once, while its threads may still be using the block.
      if (calls.fault(device)) await calls.whenQuiet(device);
      await calls.unmap(address, bytes);
    };
    return { address, free };
  }

  async compile(request: CompileRequest): Promise<Program> {
    const library = await this.#compiler.compile(request);
    if (asBuffer(library.bytes).includes(PRINTING_MARK)) await shareStandardOutput();
    return loadProgram(this.#context, library, request);
  }

  async load(): Promise<Program> {
    throw new OffloadError(
      'UNSUPPORTED',
      `${this.info.id} cannot run images built for a GPU. Give the CUDA C++ source to compile(), or open a cuda device.`,
    );
  }

  drain(): Promise<void> {
    return this.#context.calls.whenQuiet(this.#context.device);
  }

  async close(): Promise<void> {
    await this.drain();
    await this.#context.calls.close(this.#context.device);
  }
}
