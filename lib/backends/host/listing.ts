// The first pass: an unoptimised object with a section for each function and variable tells what a source holds.

import { OffloadError } from '../../base/errors.js';
import type { GlobalLayout } from '../../base/signature.js';
import type { InitialAddress, Variable } from '../../compile/facts/code.js';
import { ImageFault } from '../../compile/image/contents.js';
import { type Elf, type ElfSection, type ElfSymbol, readElf, readUint64 } from '../../compile/image/elf.js';
import { CONSTANT_POOL } from '../../compile/readers/gimple-operands.js';
import { describeSymbol } from '../../compile/signature/declared-type.js';
import { type Needs, needsOf } from './needs.js';

const SHT_RELA = 4;
const RELA_SIZE = 24;
const RELA_SYMBOL_OFFSET = 12;
const SHF_WRITE = 1;
const SHF_GNU_RETAIN = 0x200000;
export const STT_OBJECT = 1;
const STT_FUNC = 2;
const STT_SECTION = 3;
export const STT_TLS = 6;

const INSTANCE_SECTION = '.gpu_offload.instance.';
/** How errors in the `kernels` option are attributed. */
export const INSTANCE_FILE = 'the kernels option';

export const OWN_SYMBOL =
  /__gpu_offload|^_TLS_MODULE_BASE_$|^_ZL\d+(?:threadIdx|blockIdx|blockDim|gridDim)(?:$|\.)/;
/** The constructors that -fsanitize=thread adds, which are in no dump. */
const SANITIZER_START = /^(?:_sub_I_00099_|tsan\.module_ctor)/;
/** Statics of functions, guards, virtual tables, members of templates, and the compiler's own labels. */
const UNNAMEABLE_VARIABLE = /^_Z[ZGT]|\./;
/** A constant of the user's, outside any class: it has internal linkage, and no reserved name. */
const PLAIN_CONSTANT = /^_Z(?!.*__)(?:L|N(?:\d+\w+?)L)\d/;
/** The functions that give variables their first values. */
const STARTUP = /__static_initialization_and_destruction|^__cxx_global_var_init|^_GLOBAL__sub_I/;
/** Those that host code launches through CUB or Thrust. */
const LIBRARY_KERNEL = /^_ZN(?:3cub|6thrust)\d/;

export interface ListedKernel {
  readonly symbol: string;
  readonly name: string;
  /** Whether `name` is from the `kernels` option. */
  readonly isRequested: boolean;
  readonly staticSharedBytes: number;
  /** The symbols of the variables that make that up. */
  readonly shared?: readonly string[];
}

export interface SizedGlobal extends GlobalLayout {
  readonly size: number;
  /** Whether it is `__constant__`. */
  readonly isConstant?: boolean;
}

/** What the kernels can reach, for comparing with what a GPU allows. */
export interface Inventory {
  readonly kernels: readonly ElfSymbol[];
  readonly functions: readonly ElfSymbol[];
  readonly variables: readonly ElfSymbol[];
  readonly shared: readonly ElfSymbol[];
  /** The variables that code initialises. */
  readonly startedVariables: readonly ElfSymbol[];
  /** The symbols that the object does not define, each with a function that uses it. */
  readonly imports: ReadonlyMap<string, string>;
  /** The symbols of all `__constant__` variables. */
  readonly constants: ReadonlySet<string>;
  readonly constantBytes: number;
}

export interface Listing {
  readonly kernels: readonly ListedKernel[];
  readonly globals: readonly SizedGlobal[];
  /** The symbols of `extern __shared__` arrays. */
  readonly dynamicShared: readonly string[];
  readonly needs: Needs;
}

/** What a compiler's dump of the functions leaves out. */
export interface ModuleSymbols {
  /** The globals, others that can be written, and the constants that hold addresses. */
  readonly variables: readonly Variable[];
  /** For each function, all of its symbols. A constructor has two, and GCC puts a thunk with its target. */
  readonly aliases: readonly (readonly string[])[];
}

/** Follows the source. Each instance gets a section, whose one relocation leads to its symbol. */
export function listingSource(instances: readonly string[]): string {
  const lines = instances.map(
    (name, index) =>
      `#line ${index + 1} "${INSTANCE_FILE}"\n` +
      `__attribute__((__used__, __section__("${INSTANCE_SECTION}${index}"))) auto __gpu_offload_instance${index} = &${name};`,
  );
  return `${lines.join('\n')}\n`;
}

interface Reference {
  /** In the section that makes it. */
  readonly offset: number;
  readonly target: ElfSymbol;
}

type References = Map<ElfSection | undefined, Reference[]>;

function referencesBySection({ sections, symbols }: Elf): References {
  const entries = sections
    .filter(({ type }) => type === SHT_RELA)
    .map(({ info, bytes }) => {
      const references = Array.from({ length: bytes.length / RELA_SIZE }, (_, index) => {
        const target = symbols[bytes.readUInt32LE(index * RELA_SIZE + RELA_SYMBOL_OFFSET)];
        if (!target) throw new ImageFault('a relocation names no symbol');
        return { offset: readUint64(bytes, index * RELA_SIZE), target };
      });
      return [sections[info], references] as const;
    });
  return new Map(entries);
}

function reachedFrom(kernels: readonly ElfSymbol[], references: References): Set<ElfSymbol> {
  // Iterating a Set also visits what is added meanwhile.
  const reached = new Set(kernels);
  for (const { section } of reached)
    for (const { target } of references.get(section) ?? []) reached.add(target);
  return reached;
}

function isShared({ type, name, isDefined }: ElfSymbol): boolean {
  return type === STT_TLS && isDefined && !OWN_SYMBOL.test(name);
}

function sharedReachedFrom(kernel: ElfSymbol, references: References) {
  const shared = [...reachedFrom([kernel], references)].filter(isShared);
  return { staticSharedBytes: totalSize(shared), shared: shared.map(({ name }) => name) };
}

function totalSize(symbols: readonly ElfSymbol[]): number {
  return symbols.reduce((bytes, { size }) => bytes + size, 0);
}

/** A function is then a kernel, and a variable is `__constant__`. */
function isRetained({ section }: ElfSymbol): boolean {
  return ((section?.flags ?? 0) & SHF_GNU_RETAIN) !== 0;
}

/** A relocation names a local symbol by its section, so these are found by theirs. */
function definedAmong({ symbols }: Elf, targets: Iterable<ElfSymbol>): ElfSymbol[] {
  const sections = new Set([...targets].map(({ section }) => section));
  return symbols.filter(({ section, type }) => section && sections.has(section) && type !== STT_SECTION);
}

export function isWritable(section: ElfSection | undefined): boolean {
  return (
    section !== undefined && (section.flags & SHF_WRITE) !== 0 && !section.name.startsWith('.data.rel.ro')
  );
}

/** A `const` variable counts if a kernel uses it. */
function globalsOf(elf: Elf, reached: Iterable<ElfSymbol>): ElfSymbol[] {
  const used = new Set(definedAmong(elf, reached));
  return elf.symbols.filter((symbol) => {
    const { type, name, section } = symbol;
    if (type !== STT_OBJECT || OWN_SYMBOL.test(name) || UNNAMEABLE_VARIABLE.test(name)) return false;
    const isPlain = isRetained(symbol) || PLAIN_CONSTANT.test(name);
    return isWritable(section) || (isPlain && used.has(symbol) && section?.name.startsWith('.rodata'));
  });
}

function kernelsIn({ symbols }: Elf): ElfSymbol[] {
  return symbols.filter(
    (symbol) =>
      symbol.type === STT_FUNC &&
      isRetained(symbol) &&
      !SANITIZER_START.test(symbol.name) &&
      !LIBRARY_KERNEL.test(symbol.name),
  );
}

export function readInventory(object: Buffer): Inventory {
  const elf = readElf(object);
  const references = referencesBySection(elf);
  const targetsOf = ({ section }: ElfSymbol) => references.get(section)?.map(({ target }) => target) ?? [];
  const kernels = kernelsIn(elf);
  const reached = definedAmong(elf, reachedFrom(kernels, references));
  const names = new Set(elf.symbols.map(({ name }) => name));
  const started = new Set(
    definedAmong(elf, elf.symbols.filter(({ name }) => STARTUP.test(name)).flatMap(targetsOf)),
  );
  const hasGuard = ({ name }: ElfSymbol) => names.has(name.replace(/^_ZZ|^/, '_ZGVZ'));
  const functions = reached.filter(({ type }) => type === STT_FUNC);
  const constants = elf.symbols.filter((symbol) => symbol.type === STT_OBJECT && isRetained(symbol));
  const imports = functions.flatMap((caller) =>
    targetsOf(caller).flatMap(({ isDefined, type, name }) =>
      isDefined || type === STT_TLS ? [] : [[name, caller.name] as const],
    ),
  );
  return {
    kernels,
    functions,
    variables: reached.filter(({ type }) => type === STT_OBJECT),
    shared: reached.filter(isShared),
    startedVariables: reached.filter(
      (symbol) => symbol.section?.name.startsWith('.bss') && (started.has(symbol) || hasGuard(symbol)),
    ),
    imports: new Map(imports),
    constants: new Set(constants.map(({ name }) => name)),
    constantBytes: totalSize(constants),
  };
}

export function readListing(object: Buffer, instances: readonly string[], label: string): Listing {
  const elf = readElf(object);
  const references = referencesBySection(elf);
  const kernels = kernelsIn(elf);
  const requested = instances.map((name, index) => {
    const holder = elf.sections.find((section) => section.name === INSTANCE_SECTION + index);
    // A relocation names a local function by its section.
    const kernel = kernels.find(({ section }) => section === references.get(holder)?.[0]?.target.section);
    if (kernel) return { kernel, name, isRequested: true };
    throw new OffloadError(
      'COMPILE_FAILED',
      `Cannot compile ${label}: ${name}, in the kernels option, is not a __global__ function`,
    );
  });
  const others = kernels
    .filter((kernel) => !requested.some((each) => each.kernel === kernel))
    .map((kernel) => ({ kernel, name: describeSymbol(kernel.name).name, isRequested: false }));
  return {
    kernels: [...others, ...requested].map(({ kernel, ...naming }) => ({
      ...naming,
      symbol: kernel.name,
      ...sharedReachedFrom(kernel, references),
    })),
    globals: globalsOf(elf, reachedFrom(kernels, references)).map((global) => ({
      symbol: global.name,
      name: describeSymbol(global.name).name,
      size: global.size,
      isConstant: isRetained(global),
    })),
    dynamicShared: elf.symbols
      .filter(({ type, isDefined, name }) => type === STT_TLS && !isDefined && !OWN_SYMBOL.test(name))
      .map(({ name }) => name),
    needs: needsOf(reachedFrom(kernels, references)),
  };
}

export function readSymbols(object: Buffer): ModuleSymbols {
  const elf = readElf(object);
  const references = referencesBySection(elf);
  const owners = new Map<ElfSection | undefined, ElfSymbol[]>();
  for (const symbol of elf.symbols) {
    if (!symbol.section || (symbol.type !== STT_FUNC && symbol.type !== STT_OBJECT)) continue;
    const known = owners.get(symbol.section);
    if (known) known.push(symbol);
    else owners.set(symbol.section, [symbol]);
  }
  // A relocation names a local symbol by its section.
  const nameOf = ({ type, name, section }: ElfSymbol) =>
    type === STT_SECTION ? (owners.get(section)?.[0]?.name ?? CONSTANT_POOL) : name;
  const globals = new Set(globalsOf(elf, reachedFrom(kernelsIn(elf), references)));
  const variables: Variable[] = [];
  const aliases: string[][] = [];
  const pool: InitialAddress[] = [];
  for (const section of elf.sections) {
    const symbols = owners.get(section) ?? [];
    const addresses =
      references.get(section)?.map(({ offset, target }) => ({ offset, symbol: nameOf(target) })) ?? [];
    if (SANITIZER_START.test(symbols[0]?.name ?? '')) continue;
    if (symbols[0]?.type === STT_FUNC) aliases.push(symbols.map(({ name }) => name));
    else if (symbols.length === 0 && section.name.startsWith('.data')) {
      for (const { symbol } of addresses) pool.push({ offset: undefined, symbol });
    } else if (isWritable(section) || addresses.length > 0 || symbols.some((each) => globals.has(each))) {
      for (const { name } of symbols) {
        if (!OWN_SYMBOL.test(name))
          variables.push({ symbol: name, isConstant: !isWritable(section), addresses });
      }
    }
  }
  return { variables: [...variables, { symbol: CONSTANT_POOL, isConstant: true, addresses: pool }], aliases };
}
