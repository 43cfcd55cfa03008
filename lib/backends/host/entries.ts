// The second pass: code appended to the source gives each kernel a thread loop, and spells out its layout.

import type { KernelLayout } from '../../base/signature.js';
import { ImageFault } from '../../compile/image/contents.js';
import { readElf } from '../../compile/image/elf.js';
import type { KernelDeclaration } from '../../compile/signature/declarations.js';
import { describeSymbol, withTypes } from '../../compile/signature/declared-type.js';
import { demangle } from '../../compile/signature/mangled.js';
import {
  declarationsOf,
  PROBE_SOURCE,
  readProbe,
  sourceName,
  withNames,
} from '../../compile/signature/probe.js';
import { excess, refusal } from './errors.js';
import { LIMITS } from './limits.js';
import type { ListedKernel, Listing, SizedGlobal } from './listing.js';

export interface CompiledKernel {
  readonly layout: KernelLayout;
  readonly maxThreadsPerBlock: number;
  readonly staticSharedBytes: number;
}

/** In the order of the module's table of addresses. */
export interface Contents {
  readonly kernels: readonly CompiledKernel[];
  readonly globals: readonly SizedGlobal[];
}

interface Entry extends ListedKernel {
  /** Reaches the kernel from global scope. */
  readonly path: string;
  readonly isOverloaded: boolean;
  readonly declarations: readonly KernelDeclaration[];
}

const kernelFile = ({ symbol }: Entry) => `<kernel ${symbol}>`;
const globalFile = ({ symbol }: SizedGlobal) => `<global ${symbol}>`;

function addressExpression({ path, symbol, isOverloaded }: Entry): string {
  const types = isOverloaded ? demangle(symbol)?.parameters?.map(({ text }) => text) : undefined;
  return types
    ? `static_cast<void (*)(${types.join(', ')})>(&::${path})`
    : `&::${path.replace(/^\s*::/, '')}`;
}

/** Mirrors runtime/module.h. */
const FENCE_BYTES = 4096;

/** All `extern __shared__` arrays start at the same address, which C++ cannot say. */
function dynamicSharedSource(symbols: readonly string[]): string {
  const lines = [
    '.pushsection .tbss,"awT",%nobits',
    '.balign 1024',
    ...[...symbols, '__gpu_offload_dynamic_shared'].flatMap((symbol) => [
      `.globl "${symbol}"`,
      `.hidden "${symbol}"`,
      `"${symbol}":`,
    ]),
    `.zero ${LIMITS.maxSharedBytes + FENCE_BYTES}`,
    '.popsection',
  ];
  return symbols.length > 0 ? `__asm(${JSON.stringify(lines.join('\n'))});` : '';
}

/** A `const` variable can be written from outside. One writable part makes the linker give all constants such pages. */
const WRITABLE_CONSTANTS = `__asm(${JSON.stringify('.pushsection .rodata.gpu_offload,"awR",%progbits\n.byte 0\n.popsection')});`;

export class Entries {
  #entries: readonly Entry[];
  readonly #dynamicShared: readonly string[];
  #globals: readonly SizedGlobal[];

  constructor({ kernels, globals, dynamicShared }: Listing, declarations: readonly KernelDeclaration[]) {
    const paths = kernels.map((kernel) => sourceName(kernel, declarations));
    this.#entries = kernels.map((kernel, index) => {
      const path = paths[index] as string;
      const isOverloaded = !kernel.isRequested && paths.indexOf(path) !== paths.lastIndexOf(path);
      return { ...kernel, path, isOverloaded, declarations: declarationsOf(path, declarations) };
    });
    this.#globals = globals;
    this.#dynamicShared = dynamicShared;
  }

  /** Expressions for the kernels. */
  get addresses(): string[] {
    return this.#entries.map(addressExpression);
  }

  get source(): string {
    const addresses = [
      ...this.#entries.map((_, index) => `(void*)&__gpu_offload_entry${index}::__run,`),
      ...this.#globals.map(
        (global) => `#line 1 "${globalFile(global)}"\n(void*)__builtin_addressof(::${global.name}),`,
      ),
    ];
    return [
      PROBE_SOURCE,
      dynamicSharedSource(this.#dynamicShared),
      ...this.#entries.map((entry, index) => this.#entrySource(entry, index)),
      WRITABLE_CONSTANTS,
      'const __gpu_offload::Extent __gpu_offload::__constants[] = {',
      ...this.#globals.flatMap((global) =>
        global.isConstant
          ? `#line 1 "${globalFile(global)}"\n{(void*)__builtin_addressof(::${global.name}), ${global.size}},`
          : [],
      ),
      '{}};',
      'static void* const __gpu_offload_addresses[] = {',
      ...addresses,
      '#line 1 "<module>"\nnullptr};',
      'extern "C" __attribute__((__visibility__("default"))) const __gpu_offload::__module __gpu_offload_module =',
      '    __gpu_offload::__module_with(__gpu_offload_addresses);\n',
    ].join('\n');
  }

  /**
   * Leaves out what a failed compilation shows to have no name at global scope: a private variable, or an instance for
   * a local type. False if there was none.
   */
  dropUnreachable(log: string): boolean {
    const count = this.#globals.length + this.#entries.length;
    this.#globals = this.#globals.filter((global) => !log.includes(globalFile(global)));
    const isUnnamed = (entry: Entry) =>
      !entry.isRequested && /<|^_Z/.test(entry.path) && log.includes(kernelFile(entry));
    this.#entries = this.#entries.filter((entry) => !isUnnamed(entry));
    return this.#globals.length + this.#entries.length < count;
  }

  read(object: Buffer, label: string): Contents {
    const sizeBySymbol = new Map(readElf(object).symbols.map(({ name, size }) => [name, size]));
    const symbols = [...sizeBySymbol.keys()];
    const numbers = new Map<number, number[]>();
    const probes = new Map<number, string>();
    for (const symbol of symbols.filter((name) => /^_ZN13__gpu_offload(?:9__numbers|7__types)I/.test(name))) {
      const [first, second] = demangle(symbol)?.templateArguments ?? [];
      if (second) probes.set(Number(second.text), symbol);
      else if (first?.kind === 'pack') {
        const [index = 0, ...rest] = first.parts.map(({ text }) => Number(text));
        numbers.set(index, rest);
      }
    }
    const kernels = this.#entries.map((entry, index) => {
      const { symbol, name, staticSharedBytes } = entry;
      const places = numbers.get(index);
      if (!places || places.length % 2 !== 0 || !places.every((number) => number >= 0)) {
        throw new ImageFault(`it does not give the layout of ${name}`);
      }
      const sizes = places.splice(places.length / 2);
      const untyped = sizes.map((size, at) => ({ offset: places[at] as number, size }));
      // As on a GPU, shared memory that the optimiser has done away with does not count.
      const sharedBytes = (entry.shared ?? []).reduce((sum, each) => sum + (sizeBySymbol.get(each) ?? 0), 0);
      const parameterBytes = (places.at(-1) ?? 0) + (sizes.at(-1) ?? 0);
      const reasons = [
        ...excess(`${name} uses`, sharedBytes, 'static shared memory', LIMITS.staticSharedBytes),
        ...excess(`${name} has`, parameterBytes, 'parameters', LIMITS.parameterBytes),
      ];
      if (reasons.length > 0) throw refusal(label, reasons);
      // NVRTC cannot probe an overload, and a signature that picks one must do so on both devices.
      const types =
        (entry.isOverloaded ? undefined : readProbe(probes.get(index) ?? '')) ?? describeSymbol(symbol).types;
      return {
        layout: { symbol, name, parameters: withNames(withTypes(untyped, types), entry.declarations) },
        maxThreadsPerBlock: LIMITS.maxThreadsPerBlock,
        staticSharedBytes: staticSharedBytes > LIMITS.staticSharedBytes ? sharedBytes : staticSharedBytes,
      };
    });
    return { kernels, globals: this.#globals };
  }

  #entrySource(entry: Entry, index: number): string {
    const address = addressExpression(entry);
    return `#line 1 "${kernelFile(entry)}"
constexpr auto __gpu_offload_address${index} = ${address};
#line 1 "<entry points>"
using __gpu_offload_entry${index} = __gpu_offload::__entry<${address}>;
__attribute__((__used__)) static auto __gpu_offload_layout${index} =
    __gpu_offload_entry${index}::__layout<${index}>;
__attribute__((__used__)) static auto __gpu_offload_types${index} =
    &__gpu_offload::__types<decltype(__gpu_offload::__describe(${address})), ${index}>;`;
  }
}
