import { type InspectOptions, inspect } from 'node:util';
import { checkOptions, checkRecord, checkSignal, describe, unknownKey, wrongType } from '../base/check.js';
import type { KernelAttributes } from '../base/description.js';
import type { ArrayFor, DType, ScalarFor } from '../base/dtype.js';
import { disposedError } from '../base/errors.js';
import { identities, show } from '../base/handle.js';
import type { ParameterType, Pointee, ValueType } from '../base/signature.js';
import { fillCommand } from '../runtime/commands/command.js';
import { rejecting } from '../runtime/graph/recording.js';
import { type ArrayArgument, aliasGroupsOf } from '../runtime/launch/alias-groups.js';
import { type Extent, maxResidentBlocks, type Shape } from '../runtime/launch/geometry.js';
import { type Launchable, LaunchBuilder } from '../runtime/launch/launch.js';
import type { KernelParameter, ParameterBinding } from '../runtime/launch/parameters.js';
import { enqueueRun } from '../runtime/launch/run.js';
import { IN_BYTES } from '../runtime/launch/struct-arguments.js';
import { returnOutput } from '../runtime/mapping/constructs.js';
import type { Allocation, Region } from '../runtime/memory/allocation.js';
import { Job } from '../runtime/queue/job.js';
import type { Runtime } from '../runtime/runtime.js';
import { arrayArgument, findMapped, type MappedArgument } from './array-argument.js';
import { type ArrayInput, isArrayInput, lendArrays } from './array-input.js';
import { DeviceBuffer } from './buffer.js';
import { Output } from './output.js';
import { type On, Stream, type Wait } from './stream.js';
import { Texture } from './texture.js';

interface BlockOptions {
  /** The size of the kernel's `extern __shared__` array. */
  sharedBytes?: number | undefined;
  /** The shape of a cluster, in blocks. `threads` is rounded up to whole clusters. */
  cluster?: Extent | undefined;
}

export type LaunchConfig = Shape & BlockOptions & On;

/** Without a stream, the call borrows one, so concurrent calls overlap. */
export type RunConfig = Shape & BlockOptions & Wait;

/** An object or a tuple, for a struct or a vector whose fields are checked at the call. */
export type PlainValue =
  { readonly [field: string]: unknown } | (object & { readonly [Symbol.toStringTag]?: never });

/** What `launch` takes for a parameter. A struct or a vector may also be given as its bytes. */
export type LaunchArgument<P> = P extends `${string}*`
  ? DeviceBuffer<Pointee<P>> | null | (P extends `const ${string}` ? ArrayInput<Pointee<P>> : never)
  : P extends DType
    ? ScalarFor<P>
    : P extends 'bool'
      ? boolean
      : P extends 'local'
        ? number
        : P extends 'texture' | 'surface'
          ? Texture
          :
              | ArrayBufferView
              | (P extends string ? PlainValue : { readonly [K in keyof P]: LaunchArgument<P[K]> });

/** What `run` takes for a parameter. */
export type RunArgument<P> =
  | LaunchArgument<P>
  | (P extends `const ${string}*`
      ? ArrayFor<Pointee<P>>
      : P extends `${string}*`
        ? ArrayFor<Pointee<P>> | Output<ArrayFor<Pointee<P>>>
        : P extends string
          ? never
          : { readonly [K in keyof P]: RunArgument<P[K]> });

/** The types of a kernel's parameters, in order. */
export type Signature = readonly ParameterType[];

/** A signature that may spell out structs and vectors. */
export type ValueSignature = readonly ValueType[];

/** What a kernel needs of its module. */
export interface KernelHome {
  readonly runtime: Runtime;
  /** Stands for the module's code, and is disposed with it. */
  readonly code: Allocation;
  /** Held so that it is not collected before its kernels are. */
  readonly module: object;
  /** Set if the kernel is all there is of it, and is disposed of by itself. */
  readonly isLone?: boolean | undefined;
}

const LAUNCH_KEYS = ['threads', 'grid', 'block', 'sharedBytes', 'cluster', 'stream'];
const RUN_KEYS = [...LAUNCH_KEYS, 'signal'];

function checkConfig(method: 'launch()' | 'run()', config: unknown): void {
  if (typeof config !== 'object' || config === null || ArrayBuffer.isView(config)) {
    checkRecord(`The first argument of ${method}, its launch config,`, config);
  }
  // Searching the lists would take longer than all the other checks together.
  for (const key in config) {
    if (key === 'threads' || key === 'grid' || key === 'block' || key === 'stream' || key === 'sharedBytes')
      continue;
    if (key === 'cluster' || (key === 'signal' && method === 'run()')) continue;
    checkRecord(`The first argument of ${method}, its launch config,`, config);
    throw unknownKey(method, key, method === 'run()' ? RUN_KEYS : LAUNCH_KEYS);
  }
}

function notABuffer({ what, pointer }: ParameterBinding, value: unknown): TypeError {
  const expected = pointer?.dtype ? `a buffer of ${pointer.dtype}` : 'a buffer';
  if (!ArrayBuffer.isView(value) && !(value instanceof Output)) return wrongType(what, expected, value);
  return new TypeError(`${what} must be ${expected}, but got ${describe(value)}; upload() it, or use run()`);
}

const newIdentity = identities('Kernel');

/**
 * A compiled kernel. Every call checks its arguments against the kernel's parameters.
 *
 * @example
 * ```ts
 * const saxpy = module.kernel('saxpy', ['i32', 'f32', 'const f32*', 'f32*']);
 * await saxpy.run({ threads: n }, n, 2, x, y);
 * console.log(y); // => Float32Array(3) [ 12, 24, 36 ]
 * ```
 */
export class Kernel<S extends ValueSignature = Signature> {
  /** @internal */
  readonly identity = newIdentity();
  readonly #home: KernelHome;
  readonly #launchable: Launchable;
  readonly #bindings: readonly ParameterBinding[];
  /** Taken out while in use, since a getter in the caller's arguments could launch this kernel too. */
  #builder: LaunchBuilder | undefined;

  /** @internal */
  constructor(home: KernelHome, launchable: Launchable) {
    this.#home = home;
    this.#launchable = launchable;
    this.#bindings = launchable.bindings;
  }

  get name(): string {
    return this.#launchable.kernel.layout.name;
  }

  get parameters(): readonly KernelParameter[] {
    return this.#bindings.map((binding) => binding.description);
  }

  get attributes(): KernelAttributes {
    return this.#launchable.kernel.attributes;
  }

  /** How many such blocks the device runs at once. A kernel that synchronises its grid can have no more. */
  maxResidentBlocks(config: { block: Extent } & BlockOptions): number {
    checkRecord('The argument of maxResidentBlocks()', config);
    checkOptions('maxResidentBlocks()', config, ['block', 'sharedBytes', 'cluster']);
    const { runtime, code } = this.#home;
    return runtime.callNow(() => {
      if (code.isDisposed) throw this.#refusal(0);
      return maxResidentBlocks(this.#launchable.kernel, runtime.backend, config);
    });
  }

  /** Queues the kernel and returns at once. Pointer arguments are device buffers, or `NDArray`s if they are `const`. */
  launch(config: LaunchConfig, ...args: { -readonly [I in keyof S]: LaunchArgument<S[I]> }): void {
    checkConfig('launch()', config);
    const { threads, grid, block, sharedBytes = 0, cluster, stream } = config;
    const { runtime } = this.#home;
    const queue = stream === undefined ? undefined : Stream.queueOf(stream, runtime);
    runtime.checkAlive();
    const builder = this.#takeBuilder();
    builder.geometry.set(threads, grid, block, sharedBytes, cluster);
    this.#bind(builder, args, undefined);
    builder.enqueue(queue ?? runtime.defaultQueue);
    this.#builder = builder;
  }

  /**
   * Copies typed arrays in, runs the kernel, and copies back those that it may write. Buffers and mapped arrays are
   * used where they are. Leave an array of more than 64 KiB unchanged until the promise settles.
   */
  run(config: RunConfig, ...args: { -readonly [I in keyof S]: RunArgument<S[I]> }): Promise<void> {
    return rejecting(() => {
      checkConfig('run()', config);
      const { runtime } = this.#home;
      const builder = this.#takeBuilder();
      builder.geometry.set(
        config.threads,
        config.grid,
        config.block,
        config.sharedBytes ?? 0,
        config.cluster,
      );
      const signal = checkSignal(config.signal);
      const chosenQueue = Stream.queueOf(config.stream, runtime);
      runtime.checkOpen();
      const copied: ArrayArgument[] = [];
      const mapped: MappedArgument[] = [];
      this.#bind(builder, args, (array) => {
        const found = findMapped(runtime, array);
        if (!found) return void copied.push(array);
        builder.point(array.index, found.region);
        mapped.push(found);
      });
      const groups = aliasGroupsOf(copied);

      return Job.start(chosenQueue ?? runtime.borrowQueue(groups.length > 0), signal, (job) => {
        for (const { region } of mapped) {
          const isInput = mapped.some((other) => other.isCopiedIn && other.region.overlaps(region));
          if (!isInput) job.queue.enqueue(fillCommand(region), job);
        }
        enqueueRun(runtime, job, builder, groups, !chosenQueue, () => {
          for (const { entry, range, isCopiedIn } of mapped)
            if (!isCopiedIn) returnOutput(runtime, job, entry, range);
        });
        this.#builder = builder;
      });
    });
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptions): string {
    const { runtime, code } = this.#home;
    const [name, parameters, device] = [this.name, this.#declarations(), runtime.backend.info.id];
    return show(this, { name, parameters, device, disposed: code.isDisposed || undefined }, options);
  }

  get [Symbol.toStringTag](): string {
    return 'Kernel';
  }

  #takeBuilder(): LaunchBuilder {
    const builder = this.#builder ?? new LaunchBuilder(this.#launchable, this.#home.runtime.backend);
    this.#builder = undefined;
    return builder;
  }

  /** Checks and stores every argument. Typed arrays that are not empty go to `takeArray`, or are refused without it. */
  #bind(
    builder: LaunchBuilder,
    given: unknown[],
    takeArray: ((array: ArrayArgument) => void) | undefined,
  ): void {
    const bindings = this.#bindings;
    let args = given;
    if (this.#home.code.isDisposed || args.length !== bindings.length) throw this.#refusal(args.length);
    const { slots, structs } = builder;
    // The fields' getters may dispose of anything, so they run before the checks.
    if (structs !== undefined) {
      structs.store(args);
      if (this.#home.code.isDisposed) throw this.#refusal(bindings.length);
    }
    const { pointers } = builder.packet;
    const checksExtents = builder.geometry.unguardedRequest !== undefined;
    for (let index = 0; index < slots.length; index++) {
      const binding = slots[index] as ParameterBinding;
      const value = args[index];
      if (binding.write !== undefined) builder.setValue(binding, index, value);
      else if (binding.pointer === undefined || value === IN_BYTES) continue;
      else if (checksExtents || !DeviceBuffer.standsFor(value, pointers[index] as Region)) {
        if (isArrayInput(value)) args = lendArrays(this.#home.runtime, slots, args);
        this.#bindPointer(builder, index, args[index], takeArray);
      }
    }
  }

  #bindPointer(
    builder: LaunchBuilder,
    index: number,
    value: unknown,
    takeArray: ((array: ArrayArgument) => void) | undefined,
  ): void {
    const { runtime } = this.#home;
    const binding = builder.slots[index] as ParameterBinding;
    if (binding.pointer?.handle) {
      const region = Texture.handleFor(value, runtime, binding.pointer.handle, binding.what);
      if (region !== builder.packet.pointers[index]) builder.point(index, region);
      return;
    }
    if (DeviceBuffer.is(value)) {
      const region = DeviceBuffer.regionOf(value, runtime, binding.pointer?.dtype, binding.what);
      builder.checkExtent(binding, region.byteLength);
      builder.point(index, region);
      return;
    }
    builder.point(index, undefined);
    if (value === null) return;
    if (!takeArray) throw notABuffer(binding, value);
    const array = arrayArgument(runtime, binding, index, value);
    builder.checkExtent(binding, array.range.byteLength);
    if (array.range.byteLength > 0) takeArray(array);
  }

  #declarations(): string[] {
    return this.parameters.map(({ type, name }) => (name ? `${type} ${name}` : type));
  }

  #refusal(given: number): Error {
    const { code, isLone } = this.#home;
    if (code.isDisposed) return disposedError(`${isLone ? 'The kernel' : 'The module of'} ${this.name}`);
    const { length } = this.#bindings;
    const list = this.#declarations().join(', ');
    const count = `${length} argument${length === 1 ? '' : 's'}`;
    return new TypeError(`${this.name}(${list}) takes ${count} after the launch config, but got ${given}`);
  }
}
