// What the checker needs to know of a linked module. It is kept in the cache with it.

import { isAbsolute } from 'node:path';
import { type Lines, readLines } from '../../../compile/dwarf/lines.js';
import { ImageFault } from '../../../compile/image/contents.js';
import { type ElfSymbol, readElf } from '../../../compile/image/elf.js';
import { Pace } from '../../../compile/pace.js';
import type { SourceTree } from '../../../compile/source/includes.js';
import { LIMITS } from '../limits.js';
import { isWritable, OWN_SYMBOL, STT_OBJECT, STT_TLS } from '../listing.js';
import type { Needs } from '../needs.js';

const MODULE_SYMBOL = '__gpu_offload_module';
const ANCHOR_SYMBOL = '_ZN13__gpu_offloadL7checkerE';
/** Says whether a variable has been constructed. Every thread that passes the declaration looks. */
const GUARD = /^_ZGV|^__tls_guard/;
/** Sections that the compiler's code may read, and that hold no variable which can change. */
const CONSTANT_SECTION = /^\.(?:rodata|data\.rel\.ro)$/;
/** `tile[0][i]` is how some kernels take an array of rows as one row. */
const FLAT_INDEX = /\[\s*0\s*\]\s*\[/;

export interface Variable {
  /** Undefined for what is not the user's, and so not checked. */
  readonly symbol?: string | undefined;
  readonly offset: number;
  /** 0 for `extern __shared__`. */
  readonly bytes: number;
}

/** Offsets are from the module's export, except that those of `shared` are from its anchor. */
export interface ModuleMap {
  readonly code: Variable;
  readonly globals: readonly Variable[];
  readonly shared: readonly Variable[];
  /** Only the user's, by offset in `code`. */
  readonly lines: Lines;
  /** In order. Their files are not told apart. */
  readonly flatLines: readonly number[];
}

function flatLinesOf({ source, fileName, headers }: SourceTree): number[] {
  const own = source.slice(source.indexOf(`#line 1 "${fileName}"`)).replace(/.*\n/, '');
  const numbers = [own, ...headers.values()].flatMap((text) =>
    text.split('\n').flatMap((line, index) => (FLAT_INDEX.test(line) ? [index + 1] : [])),
  );
  return numbers.sort((a, b) => a - b);
}

/** Where the compiler found files for itself, those outside `ownFolders` count as the user's. */
export async function mapModule(
  library: Buffer,
  tree: SourceTree,
  ownFolders: readonly string[],
  { fence }: Needs,
): Promise<ModuleMap> {
  const elf = readElf(library);
  const addressOf = (wanted: string) => {
    const symbol = elf.symbols.find(({ name }) => name === wanted);
    if (!symbol) throw new ImageFault(`it lacks the symbol ${wanted}`);
    return symbol.value;
  };
  const [origin, anchor] = [addressOf(MODULE_SYMBOL), addressOf(ANCHOR_SYMBOL)];
  const variableFrom =
    (start: number) =>
    ({ name, value, size }: ElfSymbol): Variable => ({
      symbol: OWN_SYMBOL.test(name) || GUARD.test(name) ? undefined : name,
      offset: value - start,
      // An `extern __shared__` array that has a size needs no `sharedBytes`.
      bytes: size || (fence || OWN_SYMBOL.test(name) ? 0 : LIMITS.maxSharedBytes),
    });
  const [code, ...constants] = [/^\.text$/, CONSTANT_SECTION]
    .flatMap((pattern) => elf.sections.filter(({ name }) => pattern.test(name)))
    .map(({ address, size }) => ({ offset: address - origin, bytes: size }));
  if (!code) throw new ImageFault('it has no code');
  const globals = elf.symbols.filter(
    ({ type, size, section }) =>
      type === STT_OBJECT && size > 0 && isWritable(section) && !CONSTANT_SECTION.test(section?.name ?? ''),
  );

  const { files, stretches } = await readLines(elf, new Pace());
  const isUsers = files.map((file) => {
    if (file === tree.fileName || tree.headers.has(file)) return true;
    // `#line` may give any name, and ours are in angle brackets.
    if (!isAbsolute(file)) return /^[^<]/.test(file);
    return !tree.isComplete && !ownFolders.some((folder) => file.startsWith(folder));
  });
  const start = origin + code.offset;
  return {
    code,
    globals: [...constants, ...globals.map(variableFrom(origin))],
    shared: elf.symbols.filter(({ type }) => type === STT_TLS).map(variableFrom(anchor)),
    lines: {
      files,
      stretches: stretches
        .filter(([, , file, line]) => isUsers[file] && line > 0)
        .map(([from, to, file, line]) => [from - start, to - start, file, line]),
    },
    flatLines: flatLinesOf(tree),
  };
}
