// A request, made ready for the system's compiler.

import type { CompileRequest, KnownKernel } from '../../base/signature.js';
import { directivesOf, readFlags, valuesOf } from '../../compile/flags.js';
import { resolveIncludes, type SourceTree } from '../../compile/source/includes.js';
import { normalizeText } from '../../compile/source/text.js';
import { type Dialect, GENERATED } from './dialect.js';
import { translateFlags } from './flags.js';
import { COMMON_OPTIONS, type Purpose } from './options.js';
import { CLANG_SATURATION_OPTION } from './saturation.js';
import type { Toolchain } from './toolchain.js';
import { toolkitsAmong } from './toolkit.js';

export interface Job {
  readonly label: string;
  readonly toolchain: Toolchain;
  readonly tree: SourceTree;
  readonly options: readonly string[];
  readonly instances: readonly string[];
  readonly known: KnownKernel | undefined;
  readonly purpose: Purpose;
  /** Those of the user's folders that hold the toolkit's headers. */
  readonly toolkits: readonly string[];
  readonly dialect: Dialect;
  /** The folders of the toolkit's headers, for a whole program. */
  readonly toolkit: readonly string[];
}

/** The user's macros are part of the source, after the prelude, which they would otherwise change. */
export async function prepare(
  request: CompileRequest,
  toolchain: Toolchain,
  isChecked: boolean,
): Promise<Job> {
  const flags = readFlags(request.flags, request.fileName);
  const { options, isFused, isDebug } = translateFlags(flags, request.fileName);
  const defines = Object.entries(request.defines).map(([name, value]) => `#define ${name} ${value}`);
  const preamble = ['#line 1 "<options>"', ...defines, ...directivesOf(flags), '#include <assert.h>'];
  const includePaths = [...request.includePaths, ...valuesOf(flags, 'include-path')];
  const { toolkits, skips } = await toolkitsAmong(includePaths);
  const source = [...preamble, normalizeText(request.source)].join('\n');
  const tree = await resolveIncludes({ ...request, source, includePaths, skips });
  const lead = tree.source.split('\n', preamble.length).join('\n');
  const located = `${lead}\n#line 1 "${tree.fileName}"${tree.source.slice(lead.length)}`;
  // The compiler is shown the user's folders only when it may need a file that is not in the tree.
  const userFolders = tree.isComplete ? [] : [request.directory ?? [], includePaths].flat();
  return {
    label: request.fileName,
    toolchain,
    tree: { ...tree, source: located },
    options: [
      ...COMMON_OPTIONS,
      ...options,
      ...(toolchain.isClang && !request.known ? [CLANG_SATURATION_OPTION] : []),
      // Free to ignore traps, GCC turns a cast to an integer and back into `trunc`, which can give -0.
      ...(isFused ? [] : [...toolchain.unfused, '-ftrapping-math']),
      ...userFolders.flatMap((folder) => (toolkits.has(folder) ? ['-idirafter', folder] : [`-I${folder}`])),
      ...(tree.isComplete || request.directory ? [] : ['-iquote', process.cwd()]),
    ],
    instances: [...new Set(request.kernels)],
    known: request.known,
    toolkits: [...toolkits],
    dialect: GENERATED,
    toolkit: [],
    purpose: { isDebug, isChecked },
  };
}
