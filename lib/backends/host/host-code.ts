// A source's host code is compiled, since that instantiates its kernels, and then left out by the linker.

import { readElf, readUint64, SECTION_HEADER_SIZE } from '../../compile/image/elf.js';
import { describeSymbol } from '../../compile/signature/declared-type.js';
import { refusal } from './errors.js';
import type { Expansion } from './expansion.js';
import { type Inventory, type Listing, readInventory } from './listing.js';

const SHF_EXCLUDE = 0x80000000;
const SECTION_TABLE_AT = 0x28;
const FLAGS_AT = 8;

const CONSTRUCTOR_LIST = /^\.(?:init_array|fini_array|ctors|dtors)\b/;
/** Outside any class or namespace. */
const PLAIN_SYMBOL = /^(?:_ZL?\d|[A-Za-z])/;

const nameOf = (symbol: string) => describeSymbol(symbol).name;
const lastName = (symbol: string) => nameOf(symbol).split('<', 1)[0]?.split('::').at(-1) ?? '';

/** A whole program's listing, less the host's variables. It refuses kernels that use the host's part, as nvcc does. */
export function devicePart(
  listing: Listing,
  { functions, variables }: Inventory,
  { marked, isHostOnly }: Expansion,
  label: string,
): Listing {
  const writable = variables.filter(({ section }) =>
    /^\.(?:bss|data)(?!\.rel\.ro)/.test(section?.name ?? ''),
  );
  const reasons = [...functions, ...writable]
    .filter(({ name }) => PLAIN_SYMBOL.test(name) && isHostOnly(lastName(name)))
    .map(({ name }) => `a kernel uses ${nameOf(name)}, which a file with host code must mark __device__`);
  if (reasons.length > 0) throw refusal(label, reasons);
  const used = new Set(variables.map(({ name }) => name));
  const globals = listing.globals.filter(({ symbol }) => used.has(symbol) || marked.has(lastName(symbol)));
  return { ...listing, globals };
}

/** The variables that kernels use and that code would initialise at loading, if only with a constructor that does nothing. */
export function initializedVariables({ startedVariables }: Inventory): string[] {
  return startedVariables.map(({ name }) => name).filter((name) => !name.startsWith('_ZZ'));
}

/** That code never runs. The object is optimised, so only an empty constructor leaves a variable zero and untouched. */
export function checkUninitialized(object: Buffer, variables: readonly string[], label: string): void {
  const zeroed = readElf(object).symbols.filter(({ section }) => section?.name.startsWith('.bss'));
  const untouched = new Set(zeroed.map(({ name }) => name));
  for (const name of initializedVariables(readInventory(object))) untouched.delete(name);
  const reasons = variables
    .filter((name) => !untouched.has(name))
    .map(
      (name) => `${nameOf(name)} needs code to initialize it, which a variable that kernels use cannot have`,
    );
  if (reasons.length > 0) throw refusal(label, reasons);
}

/** Has the linker pass over the object's lists of constructors and destructors. */
export function excludeInitializers(object: Buffer): void {
  const lists = readElf(object).sections.flatMap(({ name }, index) =>
    CONSTRUCTOR_LIST.test(name) ? index : [],
  );
  for (const index of lists) {
    const flags = readUint64(object, SECTION_TABLE_AT) + index * SECTION_HEADER_SIZE + FLAGS_AT;
    object.writeUInt32LE((object.readUInt32LE(flags) | SHF_EXCLUDE) >>> 0, flags);
  }
}
