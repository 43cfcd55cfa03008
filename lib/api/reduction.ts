import type { Span } from '../base/backend.js';
import type { BackendName } from '../base/description.js';
import { ARRAY_CLASSES, type DType, elementSize } from '../base/dtype.js';
import { identities } from '../base/handle.js';
import { computedType, Dialect } from '../codegen/dialect.js';
import {
  PARTIALS_KERNEL,
  partialsOf,
  type ReductionParts,
  reductionSource,
  SEGMENTS_KERNEL,
  segmentLength,
} from '../codegen/reduction-source.js';
import { checkSnippet } from '../codegen/snippet.js';
import { checkSpec, checkType, type NamedTypes, variablesOf } from '../codegen/spec.js';
import { rejecting } from '../runtime/graph/recording.js';
import { Region } from '../runtime/memory/allocation.js';
import { type HostRange, hostRangeOf } from '../runtime/memory/host-range.js';
import { takeLease, withLease } from '../runtime/memory/scratch-lease.js';
import { Job } from '../runtime/queue/job.js';
import { enqueuePipeline } from '../runtime/transfer/pipeline.js';
import { enqueueDelivery, enqueueDownload } from '../runtime/transfer/transfer.js';
import {
  type Arguments,
  type BuffersOrArrays,
  type Inputs,
  resolveArguments,
  type Scalars,
} from './generated-arguments.js';
import { GeneratedKernel, type LaunchChunk } from './generated-kernel.js';
import type { Module } from './module.js';
import { resolveBorrowing, type Wait } from './stream.js';

const BLOCK_SIZE = 256;

export interface ReductionSpec<
  S extends NamedTypes = NamedTypes,
  I extends NamedTypes = NamedTypes,
  T extends DType = DType,
> {
  readonly scalars?: S | undefined;
  readonly in: I;
  /** The type that values are combined in. For `f16` and `bf16` that is `f32`. */
  readonly type: T;
  /** An expression of the names and the index `i`. With one input, it defaults to that input. */
  readonly map?: string | undefined;
  /** An associative and commutative expression of `a` and `b`. */
  readonly combine: string;
  /** The value that `combine` leaves the other unchanged with. */
  readonly identity: string;
}

export type ReductionResult<T extends DType> = T extends 'i64' | 'u64' ? bigint : number;

const newIdentity = identities('Reduction');

/** A kernel that combines the elements of arrays into one value, in an order that only their length sets. */
export class Reduction<
  S extends NamedTypes = NamedTypes,
  I extends NamedTypes = NamedTypes,
  T extends DType = DType,
> implements Disposable
{
  /** @internal */
  readonly identity = newIdentity();
  readonly #module: Module;
  readonly #parts: ReductionParts;
  readonly #segments: GeneratedKernel;
  readonly #partials: GeneratedKernel;
  readonly #resultSize: number;

  /** @internal */
  constructor(module: Module, parts: ReductionParts) {
    this.#module = module;
    this.#parts = parts;
    this.#segments = new GeneratedKernel(module, SEGMENTS_KERNEL, parts.variables);
    this.#partials = new GeneratedKernel(module, PARTIALS_KERNEL, partialsOf(parts.type));
    this.#resultSize = elementSize(computedType(parts.type));
  }

  /** Takes buffers, `NDArray`s, and typed arrays of any size. Leave those of more than 64 KiB unchanged until the promise settles. */
  run(args: Scalars<S> & Inputs<I, BuffersOrArrays<I>>, options?: Wait): Promise<ReductionResult<T>> {
    return rejecting(() => {
      const { queue, signal } = resolveBorrowing(this.#segments.runtime, 'run()', options);
      const resolved = resolveArguments(this.#segments, 'run()', args);
      return Job.start(queue, signal, (job) => this.#enqueue(job, resolved));
    });
  }

  /** Work already given still runs. */
  dispose(): void {
    this.#module.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  get [Symbol.toStringTag](): string {
    return 'Reduction';
  }

  #enqueue(job: Job, { operands, scalars, length }: Arguments): void {
    const { runtime } = this.#segments;
    const count = this.#segmentsIn(length);
    const bytes = count * this.#resultSize;
    const isOnDevice = length > 0 && operands.every(({ data }) => data instanceof Region);
    const isDirect = isOnDevice && runtime.backend.packsArguments;
    const lease = isDirect ? takeLease(runtime, this.#resultSize, count > 1 ? [bytes] : []) : undefined;
    if (lease) {
      // The last kernel writes the total to pinned memory, so nothing is left to download.
      const { staging, blocks } = lease;
      const partials = { memory: blocks[0]?.memory ?? staging, offset: 0, byteLength: bytes };
      const regions = [...operands.map(({ data }) => data as Region), partials];
      withLease(runtime, job, lease, () => {
        this.#reduceSegments({ job, first: 0, count: length, regions }, scalars);
        this.#reducePartials(job, count, partials, { ...partials, memory: staging });
        enqueueDelivery(job, staging, this.#resultOf(job));
      });
      return;
    }

    enqueuePipeline(runtime, job, operands, length, {
      granule: this.#parts.segmentLength,
      workspace: [bytes],
      compute: (chunk, workspace) =>
        this.#reduceSegments({ ...chunk, regions: [...chunk.regions, ...workspace] }, scalars),
      finish: (workspace) => {
        // The total replaces the first partial result, after a barrier that follows every read.
        const partials = workspace[0] as Region;
        this.#reducePartials(job, count, partials, partials);
        enqueueDownload(job, partials.part(0, this.#resultSize), this.#resultOf(job));
      },
    });
  }

  /** Empty input has one empty segment, whose result is the identity. */
  #segmentsIn(length: number): number {
    return Math.max(1, Math.ceil(length / this.#parts.segmentLength));
  }

  #reduceSegments(chunk: LaunchChunk, scalars: readonly unknown[]): void {
    const { blockSize } = this.#parts;
    this.#segments.enqueue(chunk, scalars, this.#segmentsIn(chunk.count) * blockSize, blockSize);
  }

  /** A single partial result is the total already. */
  #reducePartials(job: Job, count: number, partials: Span, total: Span): void {
    if (count === 1) return;
    const { blockSize } = this.#parts;
    const chunk = { job, first: 0, count, regions: [partials, total] };
    this.#partials.enqueue(chunk, [], blockSize, blockSize);
  }

  /** The bytes that the job takes its value from. */
  #resultOf(job: Job): HostRange {
    const result = new ARRAY_CLASSES[computedType(this.#parts.type)](new ArrayBuffer(this.#resultSize));
    job.readResult = () => result[0];
    return hostRangeOf(result, 'The result', job.queue.backend);
  }
}

/** Checks a spec, and gives the source to compile for it. */
export function describeReduction(
  backend: BackendName,
  maxThreadsPerBlock: number,
  spec: unknown,
): { source: string; parts: ReductionParts } {
  checkSpec('reduction()', spec, ['scalars', 'in', 'type', 'map', 'combine', 'identity']);
  const variables = variablesOf(spec);
  const [input, ...others] = variables.arrays;
  if (!input) throw new TypeError('spec.in must name at least one array');
  const blockSize = Math.min(BLOCK_SIZE, 2 ** Math.floor(Math.log2(maxThreadsPerBlock)));
  const parts = {
    variables,
    type: checkType('spec.type', spec.type),
    map: checkSnippet(
      'map',
      spec.map === undefined && others.length === 0 ? input.name : spec.map,
      'expression',
    ),
    combine: checkSnippet('combine', spec.combine, 'expression'),
    identity: checkSnippet('identity', spec.identity, 'expression'),
    blockSize,
    segmentLength: segmentLength(variables, blockSize),
  };
  // C leaves the conversion undefined, and devices differ.
  if (/^[iu]/.test(parts.type) && /^[-+(\s]*(INFINITY|NAN)[)\s]*$/.test(spec.identity as string))
    throw new TypeError(
      `spec.identity must be a value that ${parts.type} can hold, such as its least or greatest`,
    );
  return { parts, source: reductionSource(new Dialect(backend), parts) };
}
