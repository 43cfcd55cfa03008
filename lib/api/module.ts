import { type InspectOptions, inspect } from 'node:util';
import type { BackendKernel, Program } from '../base/backend.js';
import { checkDType, checkText, describe, listNames } from '../base/check.js';
import { releaseNow, releaseWhenCollected } from '../base/cleanup.js';
import { type DType, elementSize } from '../base/dtype.js';
import { disposedError, OffloadError } from '../base/errors.js';
import { identities, show } from '../base/handle.js';
import type { FieldTypes } from '../base/signature.js';
import type { Supervision } from '../runtime/commands/supervision.js';
import type { Launchable } from '../runtime/launch/launch.js';
import { LoadedProgram } from '../runtime/launch/loaded-program.js';
import { bindingsOf, checkValueTypes, findMismatch } from '../runtime/launch/parameters.js';
import { Allocation, Region } from '../runtime/memory/allocation.js';
import type { Runtime, Session } from '../runtime/runtime.js';
import { DeviceBuffer } from './buffer.js';
import { Kernel, type KernelHome, type Signature, type ValueSignature } from './kernel.js';
import { Struct } from './struct.js';

export function notFound(kind: string, name: string, names: readonly string[], hint = ''): OffloadError {
  const known = listNames(names);
  return new OffloadError('NOT_FOUND', `The module has no ${kind} ${describe(name)}; it has ${known}${hint}`);
}

const withoutSpaces = (name: string) => name.replace(/\s+/g, '');

export interface ModuleParts {
  readonly home: KernelHome;
  readonly program: Program;
  /** What launches of one of the program's kernels need, besides its parameters. */
  launchable(kernel: BackendKernel): Omit<Launchable, 'bindings'>;
  /** An empty buffer. A launch that reads it overlaps with no other work on the module. */
  readonly turn: DeviceBuffer<'u8'>;
}

const newIdentity = identities('Module');

/**
 * Compiled code on a device. Its kernels and globals keep it alive.
 *
 * @example
 * ```ts
 * using module = await gpu.compile(new URL('kernels.cu', import.meta.url));
 * console.log(module.kernelNames); // => [ 'saxpy' ]
 * ```
 */
export class Module implements Disposable {
  /** @internal */
  readonly identity = newIdentity();
  readonly #session: Session;
  readonly #loaded: LoadedProgram;
  /** Not part of `#loaded`, where a handler that refers to the module would keep it from collection. */
  readonly #supervision: Supervision | undefined;

  /** @internal */
  constructor(session: Session, program: Program) {
    this.#session = session;
    this.#loaded = new LoadedProgram(session.runtime, program);
    this.#supervision = this.#loaded.isExclusive ? { supervisor: undefined } : undefined;
    releaseWhenCollected(this, this.#loaded);
  }

  /** @internal Throws if the module is no longer usable. Only one that makes host calls has a supervision. */
  static supervisionOf(module: Module): { runtime: Runtime; supervision: Supervision | undefined } {
    module.#checkUsable();
    return { runtime: module.#session.runtime, supervision: module.#supervision };
  }

  /** @internal For kernels with a calling convention of their own. */
  static partsOf(module: Module): ModuleParts {
    module.#checkUsable();
    const [session, loaded] = [module.#session, module.#loaded];
    return {
      home: module.#home(),
      launchable: (kernel) => module.#launchable(kernel),
      program: loaded.program,
      turn: new DeviceBuffer(
        session,
        'u8',
        new Region(new Allocation(0, loaded.history, true), 0, 0),
        module,
      ),
    };
  }

  get kernelNames(): string[] {
    return [...new Set(this.#loaded.program.kernels.map((kernel) => kernel.layout.name))];
  }

  /** Warnings and notes from the compiler and the linker. */
  get log(): string {
    return this.#loaded.program.log;
  }

  /** Whether it came from the disk cache. */
  get fromCache(): boolean {
    return this.#loaded.program.fromCache;
  }

  /**
   * A signature types `launch` and `run` statically and picks among overloads. It is checked against the
   * compiled kernel, and is required where the image does not give the parameters' types.
   */
  kernel<const S extends ValueSignature = Signature>(name: string, signature?: S): Kernel<S> {
    checkText('The name of a kernel', name);
    if (signature !== undefined) checkValueTypes(signature);
    this.#checkUsable();
    const kernel = this.#choose(name, signature);
    const bindings = bindingsOf(kernel.layout, signature);
    return new Kernel(this.#home(), { ...this.#launchable(kernel), bindings });
  }

  /** A `__device__` or `__constant__` variable. Work on it is ordered with all of the module's launches. */
  global<T extends DType>(name: string, dtype: T): DeviceBuffer<T> {
    checkText('The name of a global', name);
    const size = elementSize(checkDType(dtype));
    this.#checkUsable();
    const region = this.#session.runtime.callNow(() => this.#loaded.global(name));
    if (!region) throw notFound('global', name, this.#loaded.program.globalNames);
    if (region.byteLength % size !== 0 || region.offset % size !== 0) {
      throw new RangeError(
        `The global ${name} (${region.byteLength} bytes) is not whole, aligned elements of ${dtype}`,
      );
    }
    return new DeviceBuffer(this.#session, dtype, region, this);
  }

  /** A struct that the source defines, to turn objects into the bytes of a buffer or a global, and back. */
  struct<F extends FieldTypes = FieldTypes>(name: string): Struct<F> {
    checkText('The name of a struct', name);
    this.#checkUsable();
    const { structs } = this.#loaded.program;
    if (!structs) {
      throw new OffloadError(
        'UNSUPPORTED',
        `The module does not record structs such as ${describe(name)}. ` +
          'Only CUDA C++ from compile() or from a recent gpu-offload build does',
      );
    }
    const found = structs.find((each) => withoutSpaces(each.name) === withoutSpaces(name));
    if (found) return new Struct(found);
    const hint =
      '. Structs are recorded if a kernel takes one or a pointer to one, or the module has a variable';
    throw notFound(
      'struct',
      name,
      structs.map((each) => each.name),
      structs.length > 0 ? '' : hint,
    );
  }

  /** Launches already queued still run. */
  dispose(): void {
    const supervisor = this.#supervision?.supervisor;
    if (supervisor) this.#session.runtime.freeLater(async () => supervisor.dispose());
    releaseNow(this.#loaded);
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  [inspect.custom](_depth: number, options: InspectOptions): string {
    return show(
      this,
      { kernelNames: this.kernelNames, device: this.#session.runtime.backend.info.id },
      options,
    );
  }

  get [Symbol.toStringTag](): string {
    return 'Module';
  }

  #checkUsable(): void {
    this.#session.runtime.checkAlive();
    if (this.#loaded.isDisposed) throw disposedError('The module');
  }

  #home(): KernelHome {
    return { runtime: this.#session.runtime, code: this.#loaded, module: this };
  }

  #launchable(kernel: BackendKernel): Omit<Launchable, 'bindings'> {
    this.#checkUsable();
    const moduleAccesses = this.#session.runtime.callNow(() => this.#loaded.accessesOf(kernel));
    return { kernel, moduleAccesses, supervision: this.#supervision };
  }

  #choose(name: string, signature: ValueSignature | undefined): BackendKernel {
    const wanted = withoutSpaces(name);
    const named = this.#loaded.program.kernels.filter(
      ({ layout }) => layout.symbol === name || withoutSpaces(layout.name) === wanted,
    );
    // One instance can be listed under two spellings.
    const candidates = [...new Map(named.map((kernel) => [kernel.layout.symbol, kernel])).values()];
    if (candidates.length === 0) {
      const hint = name.includes('<')
        ? ". A template is built only for the instances in compile()'s kernels, or gpu-offload build's --kernel"
        : '';
      throw notFound('kernel', name, this.kernelNames, hint);
    }
    const refusal = candidates[0]?.layout.refusal;
    if (refusal) throw new OffloadError('UNSUPPORTED', refusal);
    const mismatches = candidates.map(({ layout }) => signature && findMismatch(layout, signature));
    const [kernel, ...others] = candidates.filter((_, index) => !mismatches[index]);
    if (!kernel) throw new TypeError(mismatches.join('. '));
    if (others.length > 0) {
      const symbols = [kernel, ...others].map(({ layout }) => layout.symbol).join(', ');
      throw new TypeError(`${name} is overloaded; pass a signature that fits only one, or one of ${symbols}`);
    }
    return kernel;
  }
}
