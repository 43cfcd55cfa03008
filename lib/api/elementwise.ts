import type { BackendName } from '../base/description.js';
import { identities } from '../base/handle.js';
import type { ParameterType } from '../base/signature.js';
import { Dialect, packLength } from '../codegen/dialect.js';
import { ELEMENTWISE_KERNEL, elementwiseSource } from '../codegen/elementwise-source.js';
import { checkSnippet } from '../codegen/snippet.js';
import { checkSpec, type NamedTypes, type Variables, variablesOf } from '../codegen/spec.js';
import { rejecting } from '../runtime/graph/recording.js';
import { returnOutput } from '../runtime/mapping/constructs.js';
import { Job } from '../runtime/queue/job.js';
import { enqueuePipeline } from '../runtime/transfer/pipeline.js';
import {
  type Buffers,
  type BuffersOrArrays,
  type Inputs,
  resolveArguments,
  type Scalars,
} from './generated-arguments.js';
import { GeneratedKernel } from './generated-kernel.js';
import type { LaunchArgument } from './kernel.js';
import type { Module } from './module.js';
import { type On, resolveBorrowing, resolveOn, type Wait } from './stream.js';

const BLOCK_SIZE = 256;
/** Chunks of this many elements keep a buffer's alignment, which spares OpenCL a copy. */
const GRANULE = 256;

export interface ElementwiseSpec<
  S extends NamedTypes = NamedTypes,
  I extends NamedTypes = NamedTypes,
  O extends NamedTypes = NamedTypes,
> {
  readonly scalars?: S | undefined;
  readonly in?: I | undefined;
  /** A name that is also in `in` is updated in place. */
  readonly out: O;
  /** Statements that set one element of each output. They see every name, and the index `i`. */
  readonly body: string;
}

const newIdentity = identities('Elementwise');

/** A kernel that computes each element of its outputs from the same element of its inputs. */
export class Elementwise<
  S extends NamedTypes = NamedTypes,
  I extends NamedTypes = NamedTypes,
  O extends NamedTypes = NamedTypes,
> implements Disposable
{
  /** @internal */
  readonly identity = newIdentity();
  readonly #module: Module;
  readonly #generated: GeneratedKernel;
  readonly #packLength: number;
  readonly #block: number;

  /** @internal `elementsPerThread` is what the module's code was generated with. */
  constructor(module: Module, variables: Variables, elementsPerThread = packLength(variables.arrays)) {
    this.#module = module;
    this.#generated = new GeneratedKernel(module, ELEMENTWISE_KERNEL, variables);
    this.#packLength = elementsPerThread;
    this.#block = Math.min(BLOCK_SIZE, this.#generated.kernel.attributes.maxThreadsPerBlock);
  }

  /** Queues the kernel and returns at once. Its arrays are device buffers, and its inputs may be `NDArray`s. */
  launch(args: Scalars<S> & Inputs<I, Buffers<I>> & Buffers<O>, options?: On): void {
    const generated = this.#generated;
    resolveOn(generated.runtime, 'launch()', options);
    const { values, length } = resolveArguments(generated, 'launch()', args);
    const config = { threads: this.#threadsFor(length), block: this.#block, stream: options?.stream };
    generated.kernel.launch(config, length, 0, ...(values as LaunchArgument<ParameterType>[]));
  }

  /** Also takes typed arrays, of any size. Leave those of more than 64 KiB unchanged until the promise settles. */
  run(args: Scalars<S> & Inputs<I, BuffersOrArrays<I>> & BuffersOrArrays<O>, options?: Wait): Promise<void> {
    return rejecting(() => {
      const generated = this.#generated;
      const { runtime } = generated;
      const { queue, signal } = resolveBorrowing(runtime, 'run()', options);
      const { operands, scalars, length } = resolveArguments(generated, 'run()', args);
      return Job.start(queue, signal, (job) =>
        enqueuePipeline(runtime, job, operands, length, {
          granule: GRANULE,
          workspace: [],
          compute: (chunk) => generated.enqueue(chunk, scalars, this.#threadsFor(chunk.count), this.#block),
          finish: () => {
            for (const { mapped, isRead } of operands)
              if (mapped && !isRead) returnOutput(runtime, job, mapped.entry, mapped.range);
          },
        }),
      );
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
    return 'Elementwise';
  }

  #threadsFor(length: number): number {
    return Math.ceil(length / this.#packLength);
  }
}

/** Checks a spec, and gives the source to compile for it. */
export function describeElementwise(
  backend: BackendName,
  spec: unknown,
): { source: string; variables: Variables } {
  checkSpec('elementwise()', spec, ['scalars', 'in', 'out', 'body']);
  const variables = variablesOf(spec);
  if (!variables.arrays.some((array) => array.isWritten))
    throw new TypeError('spec.out must name at least one array');
  const body = checkSnippet('body', spec.body, 'statements');
  return { variables, source: elementwiseSource(new Dialect(backend), variables, body) };
}
