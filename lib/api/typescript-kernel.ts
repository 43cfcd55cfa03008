import type { Triple } from '../base/backend.js';
import { checkOptions, outOfRange, wrongType } from '../base/check.js';
import { rejecting } from '../runtime/graph/recording.js';
import { type Extent, readExtent } from '../runtime/launch/geometry.js';
import type { Launchable } from '../runtime/launch/launch.js';
import {
  Kernel,
  type LaunchArgument,
  type LaunchConfig,
  type RunArgument,
  type RunConfig,
  type Signature,
} from './kernel.js';
import { Module } from './module.js';
import type { On, Wait } from './stream.js';

const OPTION_KEYS = ['uses', 'block', 'checkBounds', 'name'];
const LONGEST_NAME = 128;

/** The options of `gpu.kernel`. */
export interface KernelOptions {
  /**
   * The functions and constants from outside that the kernel names, and those that they name, as in
   * `() => [helper, LIMIT]`. A constant that has changed by the time of a launch is a `TypeError`.
   */
  uses?: (() => readonly unknown[]) | undefined;
  /** The block of every launch. A kernel needs it for `shared`, `syncThreads` and the work that threads do together. */
  block?: Extent | undefined;
  /** With `false`, an index out of range is not caught, and may corrupt memory or lose the device. */
  checkBounds?: boolean | undefined;
  /** For messages, traces and profilers. It defaults to the function's name, or `kernel`. */
  name?: string | undefined;
}

/** How many threads a {@link TypeScriptKernel} starts: at most 2^31 - 1 along each axis. */
export type ThreadShape =
  | {
      /** Exactly this many, unless the threads of a block work together. Then it is rounded up to whole blocks. */
      threads: Extent;
      block?: Extent | undefined;
      grid?: undefined;
    }
  | {
      grid: Extent;
      /** It can be left out if the kernel was given one. */
      block?: Extent | undefined;
      threads?: undefined;
    };

export interface CheckedKernelOptions {
  readonly uses: unknown;
  readonly block: Triple | undefined;
  readonly checkBounds: boolean;
  readonly name: string;
}

const isName = (name: unknown): name is string =>
  typeof name === 'string' && /^[^\p{Cc}\p{Cs}]+$/u.test(name);

function nameOf(fn: unknown, given: unknown): string {
  if (given === undefined) {
    const own: unknown = typeof fn === 'function' && fn.name;
    return isName(own) && own.length <= LONGEST_NAME ? own : 'kernel';
  }
  if (!isName(given)) throw wrongType('name', 'some text without control characters', given);
  if (given.length > LONGEST_NAME) throw outOfRange('name', `at most ${LONGEST_NAME} characters`, given);
  return given;
}

/** The front end checks the function and `uses`. */
export function checkKernelOptions(fn: unknown, options: KernelOptions | undefined): CheckedKernelOptions {
  checkOptions('kernel()', options, OPTION_KEYS);
  const { uses, block, checkBounds = true, name } = options ?? {};
  if (typeof checkBounds !== 'boolean') throw wrongType('checkBounds', 'a boolean', checkBounds);
  const extent: Triple = [1, 1, 1];
  if (block !== undefined) readExtent('block', block, 1, extent);
  return { uses, block: block === undefined ? undefined : extent, checkBounds, name: nameOf(fn, name) };
}

/**
 * A kernel that was compiled from a function. An index out of range fails that launch with `OUT_OF_BOUNDS`.
 *
 * @example
 * ```ts
 * using square = await gpu.kernel(['f32*'], (x, { index }) => {
 *   x[index] = x[index] ** 2;
 * });
 * await square.run({ threads: x.length }, x);
 * console.log(x); // => Float32Array(3) [ 1, 4, 9 ]
 * ```
 */
export class TypeScriptKernel<S extends Signature = Signature> extends Kernel<S> implements Disposable {
  readonly #module: Module;
  readonly #source: string;
  readonly #checkUses: () => void;

  /** @internal */
  constructor(module: Module, launchable: Launchable, source: string, checkUses: () => void) {
    super({ ...Module.partsOf(module).home, isLone: true }, launchable);
    this.#module = module;
    this.#source = source;
    this.#checkUses = checkUses;
  }

  /** The generated code: CUDA C++, OpenCL C, or JavaScript on the mock. */
  get source(): string {
    return this.#source;
  }

  /** Queues the kernel and returns at once. Pointer arguments are device buffers, or `NDArray`s if they are `const`. */
  override launch(
    config: ThreadShape & On,
    ...args: { -readonly [I in keyof S]: LaunchArgument<S[I]> }
  ): void {
    this.#checkUses();
    super.launch(config as LaunchConfig, ...args);
  }

  /**
   * Copies typed arrays in, runs the kernel, and copies back those that are not `const`. If it fails, they are left
   * as they were. Leave an array of more than 64 KiB unchanged until the promise settles.
   */
  override run(
    config: ThreadShape & Wait,
    ...args: { -readonly [I in keyof S]: RunArgument<S[I]> }
  ): Promise<void> {
    return rejecting(() => {
      this.#checkUses();
      return super.run(config as RunConfig, ...args);
    });
  }

  /** Work already given still runs. */
  dispose(): void {
    this.#module.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
