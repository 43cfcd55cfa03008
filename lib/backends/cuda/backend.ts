import type { Status } from '../../addon/cuda.js';
import type {
  Backend,
  BackendGraph,
  BackendObserver,
  DriverQueue,
  GraphStep,
  HostAccess,
  HostBlock,
  HostMemoryKind,
  Image,
  KernelFunction,
  Program,
} from '../../base/backend.js';
import { finishAll } from '../../base/cleanup.js';
import type { DeviceInfo } from '../../base/description.js';
import { OffloadError } from '../../base/errors.js';
import { HandlePool } from '../../base/handle-pool.js';
import type { Exchange } from '../../base/sharing.js';
import type { CompileRequest, KnownKernel, PrebuiltImage } from '../../base/signature.js';
import type { ImageTarget } from '../../compile/architecture.js';
import type { CheckedImage } from '../../compile/image/image.js';
import { choosePrebuilt } from '../../compile/image/prebuilt.js';
import type { CudaCompiler } from './compiler.js';
import type { Context } from './context.js';
import type { GrantedLimits } from './context-limits.js';
import { Events, mayBeCapturing } from './events.js';
import { buildGraph } from './graph.js';
import { CudaLibraries, type FoundLibraries } from './libraries.js';
import { reaches } from './peers.js';
import { type LinkCache, loadImages, loadProgram } from './program.js';
import { CudaQueue, type QueueParts } from './queue.js';
import { RoundTrips } from './round-trip.js';
import { CudaSharing } from './sharing.js';
import { OUT_OF_MEMORY } from './status.js';
import { CudaTextures } from './textures.js';
import { WordCopy } from './word-copy.js';

const NON_BLOCKING = 1;
const PORTABLE_AND_MAPPED = 3;
const ATTACH_GLOBAL = 1;
/** Making a stream takes microseconds, but now and then waits for every running kernel. So they come in batches. */
const STREAMS_PER_BATCH = 9;
const MOST_IDLE_STREAMS = 64;

export interface CudaSetup {
  /** Retained for this backend, which releases it. */
  readonly context: Context;
  readonly granted: GrantedLimits;
  readonly host: HostAccess;
  readonly exchange: Exchange;
  readonly compiler: CudaCompiler;
  readonly linkCache: LinkCache;
  /** The mock has none. */
  readonly libraries: FoundLibraries | undefined;
  /** Only the mock has it. Loaded, the image has one kernel, which runs the function. */
  readonly imageOfFunction:
    | ((known: KnownKernel, run: KernelFunction, target: ImageTarget) => CheckedImage)
    | undefined;
  readonly onClose: () => void;
}

export class CudaBackend implements Backend, QueueParts {
  readonly info: DeviceInfo;
  readonly limits: Backend['limits'];
  readonly host: HostAccess;
  readonly packsArguments = true;
  readonly isSimulated: boolean | undefined;
  readonly context: Context;
  readonly streams: HandlePool;
  readonly liveStreams = new Set<number>();
  readonly events: Events;
  readonly textures: CudaTextures;
  readonly sharing: CudaSharing;
  readonly loadFunction: Backend['loadFunction'];
  readonly libraries: CudaLibraries | undefined;
  wordCopy: WordCopy | undefined;
  roundTrips: RoundTrips | undefined;
  readonly #setup: CudaSetup;
  /** For the queues that cannot have a stream of their own, as on a full device. They only lose overlap. */
  #sharedStream = 0;
  #observer: BackendObserver | undefined;

  constructor(setup: CudaSetup) {
    const { context, imageOfFunction } = setup;
    this.info = context.facts.info;
    this.limits = { ...context.facts.limits, ...setup.granted };
    this.host = setup.host;
    this.isSimulated = context.calls.isSimulated;
    this.context = context;
    this.streams = new HandlePool((stream) => {
      this.liveStreams.delete(stream);
      context.calls.cuStreamDestroy(context.handle, stream);
    }, MOST_IDLE_STREAMS);
    this.events = new Events(context);
    this.textures = new CudaTextures(context);
    this.sharing = new CudaSharing(context, setup.exchange);
    this.loadFunction =
      imageOfFunction &&
      ((known, run) => {
        const image = imageOfFunction(known, run, context.facts.target);
        return loadProgram(context, { image, log: '', fromCache: false }, known.name);
      });
    this.libraries = setup.libraries && new CudaLibraries(setup.libraries, context, () => this.drain());
    this.#setup = setup;
  }

  get accepting(): boolean {
    return this.context.isAccepting;
  }

  get handles(): Backend['handles'] {
    return { context: this.context.handle, device: this.context.facts.handle };
  }

  reaches(owner: Backend): boolean {
    return (
      owner instanceof CudaBackend &&
      owner.context.calls.launcher === this.context.calls.launcher &&
      reaches(this.context, owner.context)
    );
  }

  /** Makes streams and loads the copy kernel now, since later on both could have to wait for running kernels. */
  async prepare(): Promise<void> {
    this.#sharedStream = await this.context.exclusive(() => this.#addStreams());
    // It is only a short cut, and needs the driver's PTX compiler, which can be missing or switched off.
    this.wordCopy = await WordCopy.load(this.context).catch(() => undefined);
    this.roundTrips = this.wordCopy && new RoundTrips(this.context, this.wordCopy);
    if (this.context.lost) throw this.context.lost;
  }

  observe(observer: BackendObserver): void {
    this.#observer = observer;
    this.context.observers.add(observer);
  }

  takeQueue(): DriverQueue | Promise<DriverQueue> {
    const idle = this.streams.take();
    if (idle !== undefined) return new CudaQueue(this, idle);
    return this.context
      .exclusive(async () => new CudaQueue(this, this.streams.take() ?? (await this.#addStreams())))
      .catch(() => new CudaQueue(this, this.#sharedStream, true));
  }

  allocate(bytes: number): number | undefined {
    const { calls, handle } = this.context;
    const out: number[] = [];
    return this.#allocated('cuMemAlloc', calls.cuMemAlloc(handle, bytes, out), out);
  }

  allocateInBackground(bytes: number): Promise<number | undefined> {
    const { calls, handle } = this.context;
    return this.#allocateExclusively('cuMemAlloc', (out) => calls.background.cuMemAlloc(handle, bytes, out));
  }

  free(memory: number): void {
    const { calls, handle } = this.context;
    this.context.check('cuMemFree', calls.cuMemFree(handle, memory));
  }

  freeInBackground(memory: number): Promise<void> {
    return this.#freeExclusively('cuMemFree', memory);
  }

  memoryInfo(): { free: number; total: number } {
    const { calls, handle } = this.context;
    const out: number[] = [];
    this.context.check('cuMemGetInfo', calls.cuMemGetInfo(handle, out));
    return { free: out[0] as number, total: out[1] as number };
  }

  async allocateHost(kind: HostMemoryKind, bytes: number): Promise<HostBlock | undefined> {
    const { context } = this;
    const { calls, handle } = context;
    if (kind === 'managed' && !this.info.properties.concurrentManagedAccess) {
      // On such a device, touching the array while any kernel runs kills the process.
      throw new OffloadError(
        'UNSUPPORTED',
        `${this.info.id} cannot share managed memory with running JavaScript`,
      );
    }
    const address = await (kind === 'pinned'
      ? this.#allocateExclusively('cuMemHostAlloc', (out) =>
          calls.background.cuMemHostAlloc(handle, bytes, PORTABLE_AND_MAPPED, out),
        )
      : this.#allocateExclusively('cuMemAllocManaged', (out) =>
          calls.background.cuMemAllocManaged(handle, bytes, ATTACH_GLOBAL, out),
        ));
    if (address === undefined) return undefined;
    // Releasing the context would free the block under any ArrayBuffer that still refers to it.
    context.share();
    const call = kind === 'pinned' ? 'cuMemFreeHost' : 'cuMemFree';
    return {
      address,
      free: () => finishAll([() => this.#freeExclusively(call, address), () => context.release()]),
    };
  }

  buildGraph(steps: readonly GraphStep[]): Promise<BackendGraph | undefined> {
    return buildGraph(this.context, steps);
  }

  async compile(request: CompileRequest): Promise<Program> {
    const compiled = await this.#setup.compiler.compile(request, this.context.facts.target);
    return loadProgram(this.context, compiled, request.fileName, this.#setup.linkCache);
  }

  load(images: readonly Image[]): Promise<Program> {
    return loadImages(this.context, images, this.#setup.linkCache);
  }

  async loadPrebuilt(images: readonly PrebuiltImage[], label: string): Promise<Program> {
    const image = choosePrebuilt(images, this.context.facts.target, label);
    return loadProgram(this.context, { image, log: '', fromCache: false }, label, this.#setup.linkCache);
  }

  /** Synchronising the whole context would invalidate any capture in it, whatever this thread's capture mode. */
  async drain(): Promise<void> {
    const { context } = this;
    for (const stream of this.liveStreams) {
      if (!mayBeCapturing(context, stream))
        await context.calls.background.cuStreamSynchronize(context.handle, stream);
    }
  }

  close(): Promise<void> {
    if (this.#observer) this.context.observers.delete(this.#observer);
    return finishAll([
      () => this.events.unwatched(),
      () => this.libraries?.close(),
      () => this.wordCopy?.program.unload(),
      () =>
        this.context.exclusive(async () => {
          this.events.clear();
          this.streams.clear();
        }),
      this.#setup.onClose,
      () => this.context.release(),
    ]);
  }

  /** Makes a batch of streams. It returns one for the caller to use, and leaves the rest idle in the pool. */
  async #addStreams(): Promise<number> {
    const { calls, handle } = this.context;
    for (let made = 1; ; made++) {
      const out: number[] = [];
      this.context.check('cuStreamCreate', await calls.background.cuStreamCreate(handle, NON_BLOCKING, out));
      const stream = this.streams.adopt(out[0] as number);
      this.liveStreams.add(stream);
      if (made === STREAMS_PER_BATCH) return stream;
      this.streams.release(stream);
    }
  }

  #allocated(call: string, status: Status, out: number[]): number | undefined {
    if (status === OUT_OF_MEMORY) return undefined;
    this.context.check(call, status);
    return out[0];
  }

  #allocateExclusively(call: string, start: (out: number[]) => Promise<Status>): Promise<number | undefined> {
    const out: number[] = [];
    return this.context.exclusive(async () => this.#allocated(call, await start(out), out));
  }

  #freeExclusively(call: 'cuMemFree' | 'cuMemFreeHost', address: number): Promise<void> {
    const { context } = this;
    return context.exclusive(async () =>
      context.check(call, await context.calls.background[call](context.handle, address)),
    );
  }
}
