import { DeviceBuffer } from '../../api/buffer.js';
import { Device } from '../../api/device.js';
import { resolveWait, type Wait } from '../../api/stream.js';
import { releaseWhenCollected } from '../../base/cleanup.js';
import type { TypedArray } from '../../base/dtype.js';
import { copyCommand } from '../../runtime/commands/command.js';
import { rejecting } from '../../runtime/graph/recording.js';
import { hasPendingWrite } from '../../runtime/hazards/array-history.js';
import { Allocation, Region } from '../../runtime/memory/allocation.js';
import { type HostRange, hostRangeOf, isManaged } from '../../runtime/memory/host-range.js';
import { allocateWaiting } from '../../runtime/memory/new-buffer.js';
import { Job } from '../../runtime/queue/job.js';
import type { Runtime, Session } from '../../runtime/runtime.js';
import { enqueueUpload } from '../../runtime/transfer/transfer.js';
import { type ArrayDType, itemSize, storedTypeOf } from '../elements/dtypes.js';
import { NO_INPUTS, Node, STORED } from '../graph/node.js';
import { type Shape, sizeOf } from '../graph/shape.js';
import { STORAGE_ALIGNMENT, Storage } from '../graph/storage.js';
import { Walk } from '../graph/walk.js';
import { currentRequest } from '../scope.js';
import { Bounds } from './bounds.js';
import { download, downloadBytes } from './download.js';
import { Evaluator } from './evaluator.js';
import { explain } from './explain.js';
import { queueBehind, Runner } from './runner.js';
import { load } from './settling.js';
import { isInSharedMemory, shareableCopy } from './sharing.js';
import { Summaries } from './summaries.js';
import { baseOf, type Elements, elementsOf, withoutReshapes } from './views.js';

const isLendable = (node: Node) =>
  node.size === 0 || (elementsOf(node)?.region.offset ?? 1) % STORAGE_ALIGNMENT === 0;

function stored(dtype: ArrayDType, shape: Shape, fill: (bytes: number) => Storage): Node {
  const node = new Node(dtype, shape, STORED);
  if (node.size > 0) node.storage = fill(node.byteLength);
  return node;
}

/** What `eval` stores. A view of most of its base needs no memory, and a smaller one must not keep the base alive. */
function targetOf(node: Node): Node {
  const base = baseOf(node);
  // Others may write that, so even a view of all of it gets a copy.
  if (isInSharedMemory(base)) return node;
  const isData = base.step.kind !== 'scalar' && base.step.kind !== 'iota';
  const isShared = base.isStored ? 2 * node.size > base.size : isData && node.size >= base.size;
  return isShared ? base : withoutReshapes(node);
}

/** Evaluates one open device's nodes. Every method throws, or rejects, if the device is closed or lost. */
export class Engine {
  readonly #session: Session;
  readonly #runtime: Runtime;
  readonly #runner: Runner;
  readonly #evaluator: Evaluator;
  readonly #bounds: Bounds;
  readonly #summaries: Summaries;

  constructor(device: Device) {
    this.#session = Device.sessionOf(device);
    this.#runtime = this.#session.runtime;
    this.#runner = new Runner(this.#runtime);
    this.#evaluator = new Evaluator(this.#runtime, this.#runner);
    this.#summaries = new Summaries(this.#runtime.pool.capacity);
    this.#bounds = new Bounds(this.#runtime.pool.capacity);
  }

  /** Copies at the call. The array has the `storedTypeOf(dtype)`, and as many elements as the shape needs. */
  copyArray(array: TypedArray, dtype: ArrayDType, shape: Shape): Node {
    this.#runtime.checkUsable();
    this.#storeSummaries();
    const given = hostRangeOf(array, 'The array given to asarray()', this.#runtime.backend);
    if (given.byteLength === 0) return new Node(dtype, shape, STORED);
    // One that an earlier call has yet to write is not copied, so that the upload follows that call.
    if (hasPendingWrite(given) || (isManaged(given) && given.allocation?.history.hasPendingWrite))
      return stored(dtype, shape, () => this.#uploadNow(given));
    const copy = Buffer.allocUnsafeSlow(given.byteLength);
    copy.set(new Uint8Array(given.buffer, given.byteOffset, given.byteLength));
    const source = hostRangeOf(copy, given.label, this.#runtime.backend);
    const node = new Node(dtype, shape, { kind: 'stored', load: this.#uploadNow.bind(this, source) });
    load(node);
    return node;
  }

  /** Likewise, without holding the event loop. */
  upload(array: TypedArray, dtype: ArrayDType, shape: Shape, signal: AbortSignal | undefined): Promise<Node> {
    return this.allocate(dtype, shape, signal, array);
  }

  /** Waits for memory if it must. Without an array it holds zeros, for `setPart` to replace. */
  allocate(
    dtype: ArrayDType,
    shape: Shape,
    signal: AbortSignal | undefined,
    array?: TypedArray,
  ): Promise<Node> {
    const runtime = this.#runtime;
    runtime.checkUsable();
    this.#storeSummaries();
    const source = array && hostRangeOf(array, 'The array given to upload()', runtime.backend);
    const wrap = (region: Region) => stored(dtype, shape, () => new Storage(region));
    return allocateWaiting(runtime, runtime.borrowQueue(), signal, {
      bytes: sizeOf(shape) * itemSize(dtype),
      source,
      request: currentRequest(),
      wrap,
    });
  }

  /** Sets elements from `start` on, in a node from `allocate` that nobody has seen yet. The part is not empty. */
  setPart(
    target: Node,
    start: number,
    part: Uint8Array | Node,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    const runtime = this.#runtime;
    runtime.checkUsable();
    const region = (target.storage as Storage).region.part(start * itemSize(target.dtype), part.byteLength);
    if (!(part instanceof Node)) {
      return Job.start(runtime.borrowQueue(false), signal, (job) => {
        enqueueUpload(job, region, hostRangeOf(part, 'A part of the array', runtime.backend));
        job.seal();
      });
    }
    return this.#withElements(part, (elements) => {
      const { region: source, base } = elements as Elements;
      return Job.start(
        queueBehind([base.storage as Storage]) ?? runtime.borrowQueue(false),
        signal,
        (job) => {
          job.queue.enqueue(copyCommand(region, source), job);
          job.seal();
        },
      );
    });
  }

  /** Throws unless arrays of these sizes in bytes would fit together, with nothing else in memory. */
  checkCouldHold(sizes: readonly number[]): void {
    const { pool } = this.#runtime;
    this.#runtime.checkUsable();
    if (!pool.couldEverHold(sizes.filter((bytes) => bytes > 0)))
      throw pool.outOfMemory(sizes.reduce((total, bytes) => total + bytes, 0));
  }

  /** Copies the buffer, or with `transfer` takes it over and disposes of it. It checks the buffer's device. */
  fromBuffer(buffer: DeviceBuffer, shape: Shape, transfer: boolean): Node {
    this.#runtime.checkUsable();
    const region = DeviceBuffer.regionOf(buffer, this.#runtime, undefined, 'The buffer given to asarray()');
    this.#storeSummaries();
    const node = stored(buffer.dtype, shape, () => {
      const taken = transfer ? DeviceBuffer.takeOver(buffer) : undefined;
      return taken ? Storage.takenOver(region, taken) : this.#copy(region, []);
    });
    if (transfer) buffer.dispose();
    return node;
  }

  /** For each node that the user gets an array for, once that has retained it. A graph past its bounds is evaluated. */
  noteArray(node: Node): void {
    const runtime = this.#runtime;
    if (node.size === 0) node.redefine(STORED, NO_INPUTS);
    else if (this.#bounds.isPassedBy(node) && runtime.isUsable && !runtime.scheduler.recording)
      this.#evaluator.store([node]);
    else this.#summaries.note(node);
  }

  evaluate(nodes: readonly Node[]): void {
    this.#runtime.checkUsable();
    this.#evaluator.store(nodes.map(targetOf));
    this.#storeSummaries();
  }

  /** For work that reads them later. Those that come from shared memory are evaluated now, before it can change. */
  evaluateIfChanging(nodes: readonly Node[]): void {
    for (const node of nodes)
      if (!node.isStored && new Walk([node]).leaves.some(isInSharedMemory)) this.evaluate([node]);
  }

  /** Evaluates it, and settles as a read would. */
  async evaluated(node: Node, signal: AbortSignal | undefined): Promise<void> {
    this.evaluate([node]);
    if (node.size === 0) await download(this.#runtime, node, undefined, undefined, signal);
    else
      await this.#withElements(targetOf(node), (elements) =>
        downloadBytes(this.#runtime, elements, 1, signal),
      );
  }

  /** A copy of its elements, as memory has them. */
  readBytes(node: Node, signal: AbortSignal | undefined): Promise<Uint8Array> {
    this.#runtime.checkUsable();
    return this.#withElements(node, (elements) =>
      downloadBytes(this.#runtime, elements, node.byteLength, signal),
    );
  }

  /** A new flat array, as `NDArray.read` gives it. It checks the options, which messages say are of `method`. */
  read(node: Node, method: string, options: Wait | undefined): Promise<TypedArray> {
    return rejecting(() => {
      const { queue, signal } = resolveWait(this.#runtime, method, options);
      this.#runtime.checkAlive();
      const chosen = options?.stream === undefined ? undefined : queue;
      return this.#withElements(node, (elements) => download(this.#runtime, node, elements, chosen, signal));
    });
  }

  /** A copy, of the `storedTypeOf` the node. */
  toBuffer(node: Node): DeviceBuffer {
    this.#runtime.checkUsable();
    const copy = this.#withElements(node, (elements) => elements && this.#checkedCopy(elements));
    const region = copy?.handOver() ?? new Region(new Allocation(), 0, 0);
    const buffer = new DeviceBuffer(this.#session, storedTypeOf(node.dtype), region);
    releaseWhenCollected(buffer, region.allocation);
    return buffer;
  }

  /** A new node with the same elements, in memory that can be shared. It fails as a read would. */
  shareableCopy(node: Node): Promise<Node> {
    this.#runtime.checkUsable();
    this.#storeSummaries();
    return this.#withElements(node, (elements) => shareableCopy(this.#runtime, node, elements));
  }

  /** Their elements, for work that only reads them and is enqueued before the caller yields. Nobody disposes of them. */
  lend(nodes: readonly Node[]): DeviceBuffer[] {
    this.#runtime.checkUsable();
    // Unlike a read, a launch is likely to be repeated, so a view that is out of order keeps its copy.
    // A view that gets a copy moves the views of it too, so they are looked at again.
    while (!nodes.every(isLendable))
      this.#evaluator.store(nodes.map((node) => (isLendable(node) ? baseOf(node) : withoutReshapes(node))));
    return nodes.map((node) => {
      const elements = node.size > 0 ? elementsOf(node) : undefined;
      if (elements && !elements.verdict)
        return new DeviceBuffer(
          this.#session,
          storedTypeOf(node.dtype),
          elements.region,
          elements.base.storage,
        );
      const copy = this.toBuffer(node);
      queueMicrotask(() => copy.dispose());
      return copy;
    });
  }

  explain(nodes: readonly Node[]): string {
    return explain(this.#evaluator.preview(nodes.map(targetOf)));
  }

  #uploadNow(source: HostRange): Storage {
    const enqueue = ([block]: readonly Region[], _: unknown, job?: Job) =>
      enqueueUpload(job as Job, block as Region, source);
    return this.#runner.run({
      sizes: [source.byteLength],
      results: 1,
      inputs: [],
      needsJob: true,
      enqueue,
    })[0] as Storage;
  }

  #storeSummaries(): void {
    for (const node of this.#summaries.takeDue()) this.#evaluator.store([node]);
  }

  /** Undefined stands for no elements. A view that is out of order is copied for as long as `use` enqueues work. */
  #withElements<T>(node: Node, use: (elements: Elements | undefined) => T): T {
    if (node.size === 0) return use(undefined);
    const elements = elementsOf(node);
    if (elements) return use(elements);
    const base = baseOf(node);
    const isOwn = !base.isStored && base.inputs.length > 0 && base.size >= node.size;
    const target = (
      isOwn ? withoutReshapes(node) : new Node(node.dtype, node.shape, { kind: 'reshape' }, [node])
    ).retain();
    try {
      this.#evaluator.store([target]);
      return use(elementsOf(isOwn ? node : target));
    } finally {
      target.release();
    }
  }

  /** What uses the copy fails if the verdict is bad. */
  #checkedCopy({ region, base, verdict }: Elements): Storage {
    return this.#copy(region, [base.storage as Storage], verdict?.passing());
  }

  #copy(source: Region, inputs: readonly Storage[], awaited?: Promise<unknown>): Storage {
    const [copy] = this.#runner.run({
      sizes: [source.byteLength],
      results: 1,
      inputs,
      awaited,
      needsJob: inputs.length === 0,
      enqueue: ([block], enqueue) => enqueue(copyCommand(block as Region, source)),
    });
    return copy as Storage;
  }
}
