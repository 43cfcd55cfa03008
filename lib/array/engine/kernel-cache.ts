import type { BackendKernel } from '../../base/backend.js';
import { ignore } from '../../base/cleanup.js';
import { compileKernel, type PrintedKernel } from '../../codegen/ir/compile.js';
import { LoadedProgram } from '../../runtime/launch/loaded-program.js';
import type { Runtime } from '../../runtime/runtime.js';

/** Each holds a module of the driver's. A program that needs more gets them from the disk cache again. */
const MOST_KERNELS = 2048;

export class CompiledKernel {
  /** Set once it has been compiled. */
  kernel: BackendKernel | undefined;
  /** Whether it has failed or been unloaded, and so has to be asked for again. */
  isStale = false;
  readonly ready: Promise<LoadedProgram>;

  constructor(runtime: Runtime, printed: PrintedKernel) {
    const { scheduler, backend } = runtime;
    const compile = async () => {
      scheduler.awaitedCompiles++;
      try {
        const program = await compileKernel(backend, {
          ...printed,
          known: { ...printed.known, readsPadding: true },
        });
        this.kernel = program.kernels[0];
        return new LoadedProgram(runtime, program);
      } finally {
        scheduler.awaitedCompiles--;
      }
    };
    this.ready = runtime.background(compile());
    this.ready.catch(() => {
      this.isStale = true;
    });
  }
}

/** One open device's generated kernels, by their code. */
export class KernelCache {
  readonly #runtime: Runtime;
  /** Oldest first. */
  readonly #kernels = new Map<string, CompiledKernel>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Starts compiling it if need be. Its launches must be enqueued before the caller yields. */
  get(printed: PrintedKernel): CompiledKernel {
    const known = this.#kernels.get(printed.key);
    if (known && !known.isStale) return known;
    const compiled = new CompiledKernel(this.#runtime, printed);
    this.#kernels.set(printed.key, compiled);
    if (this.#kernels.size > MOST_KERNELS) this.#dropOldest();
    return compiled;
  }

  /** A program is unloaded only after the work that has been given by then. */
  #dropOldest(): void {
    const [key, oldest] = this.#kernels.entries().next().value as [string, CompiledKernel];
    this.#kernels.delete(key);
    oldest.isStale = true;
    oldest.ready.then((program) => program.release(), ignore);
  }
}
