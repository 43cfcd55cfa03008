// Launches and inline PTX may come from macros and from the toolkit's headers, so a source that has them is
// preprocessed once, and rewritten. Every pass then reads the prelude, and after it that text.

import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOnly } from '../../compile/source/text.js';
import { rewrite } from './rewriting.js';
import type { Toolchain } from './toolchain.js';

export const EXPANDED_FILE = 'expanded.h';
export const PREPROCESSED_FILE = 'preprocessed.ii';

/** GCC would put a line marker around each use of a system header's macro, which parts a kept one from its arguments. */
export function preprocessingOptions({ isClang }: Toolchain): string[] {
  return ['-E', '-dD', ...(isClang ? [] : ['-ftrack-macro-expansion=0'])];
}

/** The prelude's macros that are left for each pass to expand in its own way, or for the rewriting to see. */
const KEPT = new Set([
  ...['__global__', '__device__', '__constant__', '__managed__', '__shared__', '__launch_bounds__'],
  ...['__noinline__', 'alignas', 'asm', '__asm__'],
]);
const START = '__gpu_offload_source_starts';

/** Stands between the prelude and the source when that is preprocessed. */
export const DIVIDER = `${[...KEPT].map((name) => `#undef ${name}\n#define ${name} ${name}\n`).join('')}${START}\n`;

const DIRECTIVE = /^#(?: (\d+) (".*")([ \d]*)|(define|undef) (\w+).*)$/gm;
/** By its end, since compilers escape the rest of a path in their own ways. */
const OWN_FILE = /\/native\/host\/include\/|\/standard\/cuComplex\.h/;
/** From a mark to a function's body, or to the end of a declaration that has none. */
const MARKED =
  /\b(?:__(?:device|constant|managed|global)__|constexpr)\b(?:[^;{=]{0,2000}=[^;]{0,2000}|[^;{]{0,2000})/g;
/** A parameter list or an initialiser, neither of which declares a variable of the module. */
const NOT_DECLARED = /(?<!__|alignas)\((?!\s*\*).*|=[^,]*/gs;

export interface Expansion {
  /** The preprocessor's warnings. */
  readonly log: string;
  /** By the index that the rewritten code gives each. */
  readonly refusals: readonly string[];
  /** The names that are declared with a mark, such as `__device__`, and a few more. */
  readonly marked: ReadonlySet<string>;
  /** True only if nvcc would keep a function or a variable of this name from kernels. */
  isHostOnly(name: string): boolean;
  /** The installed headers that were read. */
  readonly files: readonly string[];
}

/**
 * The text is expanded already, so definitions are taken out of it. The user's own are given again at its end, for the
 * `kernels` option and launch bounds. An `#undef` stays, since the name may be one of the prelude's macros.
 */
function withoutDefinitions(text: string, folder: string) {
  const definitions = new Map<string, string>();
  const files = new Set<string>();
  let isSystem = false;
  const body = text.replace(DIRECTIVE, (whole, line, file, flags, directive, name) => {
    if (line) {
      isSystem = flags.includes('3');
      if (flags.includes('1') && !file.includes(folder)) files.add(file.slice(1, -1).replace(/\\(.)/g, '$1'));
      return `# ${line} ${file}${isSystem ? ' 3' : ''}`;
    }
    if (KEPT.has(name)) return '';
    definitions.delete(name);
    if (directive === 'undef') return whole;
    if (!isSystem) definitions.set(name, `#undef ${name}\n${whole}\n`);
    return '';
  });
  return { body, definitions: [...definitions.values()].join(''), files };
}

/** Makes `EXPANDED_FILE` from `PREPROCESSED_FILE`. As Latin-1, bytes stay as they are. */
export async function expand(folder: string, log: string): Promise<Expansion> {
  const whole = await readFile(join(folder, PREPROCESSED_FILE), 'latin1');
  const start = whole.indexOf(START) + START.length;
  const { body, definitions, files } = withoutDefinitions(whole.slice(start), folder);
  const code = codeOnly(body);
  const { text, refusals, hasLaunch } = rewrite(body, code, (file) => OWN_FILE.test(file));
  await writeFile(join(folder, EXPANDED_FILE), `${text}\n${definitions}`, 'latin1');
  const decoded = (latin1: string) => Buffer.from(latin1, 'latin1').toString();
  const namesIn = (texts: readonly string[]) => new Set(texts.flatMap((each) => each.match(/\w+/g) ?? []));
  const declarations = code.match(MARKED) ?? [];
  // The built-in functions have no marks.
  const ownParts = () =>
    whole.split(/^(?=# \d)/m).filter((part) => OWN_FILE.test(part.split('\n', 1)[0] as string));
  const mayBeDevices = hasLaunch ? namesIn([...declarations, ...ownParts()]) : undefined;
  return {
    log,
    isHostOnly: (name) => /^(?!_Z)\w+$/.test(name) && mayBeDevices?.has(name) === false,
    refusals: refusals.map(decoded),
    marked: namesIn(declarations.map((declaration) => declaration.replace(NOT_DECLARED, ''))),
    files: [...files].map(decoded),
  };
}
