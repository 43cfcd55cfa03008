// What a GPU's compilers refuse and a C++ compiler takes. Only code that a kernel can reach counts, since a file's
// host code is free to do these things.

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { OffloadError } from '../../base/errors.js';
import type { ElfSymbol } from '../../compile/image/elf.js';
import { summarizeErrors } from '../../compile/log-summary.js';
import { describeSymbol } from '../../compile/signature/declared-type.js';
import type { CompiledKernel } from './entries.js';
import { excess, refusal } from './errors.js';
import type { Dump } from './facts.js';
import { boundsInIr, boundsInObject } from './launch-bounds.js';
import { LIMITS } from './limits.js';
import type { Inventory } from './listing.js';
import type { SourceMarks } from './source-marks.js';
import { builtInNames } from './workspace.js';

/** Has each variable-length array call a function, by which it shows in the first pass's object. */
export const RESTRICTION_OPTIONS = ['-fsanitize=vla-bound', '-fstack-usage'];
const VARIABLE_LENGTH = /^__ubsan_handle_vla_bound/;

/** Without scopes or template arguments. */
function bareName(symbol: string): string {
  const local = /^_ZZ.*E(\d+)(\w+)$/.exec(symbol);
  if (local) return (local[2] as string).slice(0, Number(local[1]));
  return /(\w*)(?:<|$)/.exec(describeSymbol(symbol).name.replace(/^.*::(?=[^<>]*(?:<|$))/, ''))?.[1] ?? '';
}

/** A line of `-fstack-usage` has GCC's declaration of a function or Clang's symbol for it, and then its bytes. */
function largeFrames(stackUsage: string, functions: readonly ElfSymbol[]): string[] {
  return [...stackUsage.matchAll(/^(.*)\t(\d{6,})\t/gm)].flatMap(([, spelling = '', bytes]) => {
    const isSpelled = ({ name }: ElfSymbol) =>
      spelling.endsWith(`:${name}`) || /(\w+)\(/.exec(spelling)?.[1] === bareName(name);
    const found = Number(bytes) > LIMITS.stackSize && functions.find(isSpelled);
    return found
      ? excess(`${bareName(found.name)} uses`, Number(bytes), 'local memory', LIMITS.stackSize)
      : [];
  });
}

interface Evidence {
  readonly inventory: Inventory;
  readonly marks: SourceMarks;
  /** The names in the built-in headers, among which are the C library's functions that a GPU has too. */
  readonly builtIns: ReadonlySet<string>;
  readonly stackUsage: string;
}

/** Marks are read from text that has not been preprocessed, so each needs a symbol to bear it out. */
function checkSource({ inventory, marks, builtIns, stackUsage }: Evidence, label: string): void {
  const { functions, shared, startedVariables, imports, constantBytes } = inventory;
  const marked = (symbols: readonly ElfSymbol[], names: ReadonlySet<string>) =>
    names.size === 0 ? [] : symbols.map(({ name }) => bareName(name)).filter((name) => names.has(name));
  const isMissing = (name: string) =>
    !/^_|^pthread_self$|^mem(?:cpy|move|set)$/.test(name) &&
    !builtIns.has(name) &&
    !builtIns.has(name.replace(/f$/, ''));
  const statics = startedVariables.filter(({ name }) => name.startsWith('_ZZ'));
  const reasons = [
    ...marked(shared, marks.sizedByWarp).map(
      (name) => `the size of ${name} uses warpSize, which on a GPU is not a constant. Write 32`,
    ),
    ...marked(shared, marks.initializedShared).map(
      (name) => `the __shared__ variable ${name} has an initializer. Assign to it in the kernel`,
    ),
    ...marked(shared, marks.threadLocal).map(
      (name) => `${name} is thread_local, which device code cannot use`,
    ),
    ...marked(statics, marks.initialized).map(
      (name) => `the initializer of ${name} is not a constant, as that of a variable on a GPU must be`,
    ),
    ...[...imports].flatMap(([name, caller]) =>
      VARIABLE_LENGTH.test(name) ? `${bareName(caller)} has an array whose size is not a constant` : [],
    ),
    ...excess('it has', constantBytes, '__constant__ memory', LIMITS.constantBytes),
    ...largeFrames(stackUsage, functions),
  ];
  if (reasons.length > 0) throw refusal(label, [...new Set(reasons)]);
  const missing = [...imports.keys()].filter(isMissing);
  if (missing.length === 0) return;
  const lines = missing.map((name) => `a kernel uses ${name}, which neither the source nor a GPU defines`);
  throw new OffloadError('LINK_FAILED', summarizeErrors(`Cannot link ${label}:`, lines, []));
}

/** A GPU's compiler turns such a store into a trap. That the code may write the variable is not enough to tell. */
function checkStores(
  kernels: readonly CompiledKernel[],
  { constants }: Inventory,
  marks: SourceMarks,
  label: string,
): void {
  const reasons = kernels.flatMap(({ layout: { name, globals = [] } }) =>
    globals
      .filter(
        ({ symbol, isWritten }) => isWritten && constants.has(symbol) && marks.isAssigned(bareName(symbol)),
      )
      .map(({ symbol }) => `${name} writes to ${bareName(symbol)}, which is __constant__`),
  );
  if (reasons.length > 0) throw refusal(label, reasons);
}

interface FirstPass {
  readonly label: string;
  readonly folder: string;
  readonly dump: Dump;
}

/** Refuses what the first pass can show. The result does the rest, for kernels with their facts, and gives them their bounds. */
export async function restrictions(
  inventory: Inventory,
  marks: SourceMarks,
  { label, folder, dump }: FirstPass,
) {
  // A compiler writes no stack usage for a source with no functions, and a failed dump is no error.
  const textOf = (path: string) => readFile(path, 'utf8').catch(() => '');
  const [builtIns, stackUsage] = await Promise.all([builtInNames(), textOf(join(folder, 'module.su'))]);
  checkSource({ inventory, marks, builtIns, stackUsage }, label);
  const bounds = dump.isLlvm ? boundsInIr(await textOf(dump.path)) : boundsInObject(inventory.kernels);
  return (kernels: readonly CompiledKernel[]): CompiledKernel[] => {
    checkStores(kernels, inventory, marks, label);
    return kernels.map((kernel) => ({
      ...kernel,
      maxThreadsPerBlock: Math.min(bounds.get(kernel.layout.symbol) || Infinity, kernel.maxThreadsPerBlock),
    }));
  };
}
