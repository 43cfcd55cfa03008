// The constructors and destructors of clang's C++ device globals.

import type { Device } from '../api/device.js';
import type { Module, ModuleParts } from '../api/module.js';
import type { Stream } from '../api/stream.js';
import { asAdmitted } from '../runtime/queue/backpressure.js';
import { adapt } from './adapter.js';
import { WORD_SIZE } from './slots.js';

type Phase = 'init' | 'fini';

const ONE_THREAD = { grid: 1, block: 1 };

const trailingNumber = (symbol: string) => Number(/(\d+)(?:_[cd]tor)?$/.exec(symbol)?.[1] ?? 0);

/** Each launch takes the module's turn, so it follows every region that was started before it. */
export class Constructors {
  readonly #device: Device;
  readonly #module: Module;
  readonly #parts: ModuleParts;
  readonly #hostOrder: readonly string[];

  constructor(device: Device, module: Module, parts: ModuleParts, hostOrder: readonly string[]) {
    this.#device = device;
    this.#module = module;
    this.#parts = parts;
    this.#hostOrder = hostOrder;
  }

  async construct(): Promise<void> {
    using stream = this.#device.stream();
    this.#launchEach('init', stream);
    this.#launchList('init', stream);
    await stream.synchronize();
  }

  /** It is never refused for want of room, since there is no second try. */
  destroy(): void {
    asAdmitted(this.#parts.home.runtime.scheduler, () => {
      this.#launchEach('fini');
      this.#launchList('fini');
    });
  }

  /** Up to clang 17, each is a kernel. Without the host's list, their lines give the order. */
  #launchEach(phase: Phase, stream?: Stream): void {
    const pattern = phase === 'init' ? /^__omp_offloading_.*_l\d+_ctor$/ : /^__omp_offloading_.*_l\d+_dtor$/;
    const rank = (symbol: string) => this.#hostOrder.indexOf(symbol);
    const symbols = this.#parts.program.kernels
      .map(({ layout }) => layout.symbol)
      .filter((symbol) => pattern.test(symbol))
      .sort((a, b) => rank(a) - rank(b) || trailingNumber(a) - trailingNumber(b));
    for (const symbol of phase === 'init' ? symbols : symbols.reverse()) {
      const kernel = adapt(this.#parts, symbol, symbol, {
        signature: ['const void*'],
        stores: [],
        parameters: [],
      });
      kernel.launch({ ...ONE_THREAD, stream }, this.#parts.turn);
    }
  }

  /**
   * From clang 18, one kernel walks an array of function pointers. NVIDIA's linker does not build that array,
   * so each pointer is a global whose name ends in its priority.
   */
  #launchList(phase: Phase, stream?: Stream): void {
    const module = this.#module;
    const symbol = `nvptx$device$${phase}`;
    const pointers = this.#parts.program.globalNames
      .filter((name) => name.startsWith(`__${phase}_array_object_`))
      .sort((a, b) => trailingNumber(a) - trailingNumber(b));
    if (pointers.length === 0 || !module.kernelNames.includes(symbol)) return;

    using list = this.#device.allocUnsafe('u64', pointers.length);
    for (const [index, name] of pointers.entries()) {
      module.global(name, 'u64').copyTo(list.subarray(index, index + 1), { stream });
    }
    const kernel = adapt(this.#parts, symbol, symbol, {
      signature: ['const u64*', 'u64*', 'u64*'],
      stores: [
        { into: 1, offset: 0, word: { argument: 0 } },
        { into: 2, offset: 0, word: { argument: 0, plus: pointers.length * WORD_SIZE } },
      ],
      parameters: [],
    });
    const bound = (which: string) => module.global(`__${phase}_array_${which}`, 'u64').subarray(0, 1);
    kernel.launch({ ...ONE_THREAD, stream }, list, bound('start'), bound('end'));
  }
}
