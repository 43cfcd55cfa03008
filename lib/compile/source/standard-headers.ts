// Neither NVRTC nor the host device has a C or C++ library. What device code uses of one is in include/standard.

import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type CacheKey, cacheKey } from '../cache/disk-cache.js';
import { openFiles } from '../regular-file.js';
import type { SourceTree } from './includes.js';

const FOLDER = fileURLToPath(new URL('../../../include/standard', import.meta.url));

/** Gives the names that nvcc needs no include for. */
export const IMPLICIT_HEADER = '__implicit.h';
/** Gives `pow` nvcc's types under NVRTC. */
export const POW_HEADER = '__pow.h';

const words = (text: string) => text.trim().split(/\s+/);

/** By the header that has their contents. */
const ALIASES = {
  ...Object.fromEntries(
    words('float inttypes limits math stddef stdint stdio time').map((name) => [`${name}.h`, `c${name}`]),
  ),
  'assert.h': 'cassert',
  'stdlib.h': 'cstdlib malloc.h sys/types.h',
  'string.h': 'cstring memory.h',
  utility: 'initializer_list',
  '__compiler.h': 'cuda_runtime.h cuda_runtime_api.h',
};

/** The compiler has built in what device code uses of these. */
const COVERED = words('stdarg.h cstdarg stdbool.h cstdbool stdalign.h iso646.h ciso646 new');
const COVERED_TOOLKIT = words(`builtin_types.h device_atomic_functions.h device_functions.h driver_types.h
  device_launch_parameters.h math_functions.h vector_functions.h vector_types.h`);

/** Ours stand in for these only where the toolkit's are missing. */
const TOOLKIT = new Set([
  ...COVERED_TOOLKIT,
  ...words('cuda.h cuda_runtime.h cuda_runtime_api.h cuComplex.h math_constants.h'),
]);

/** Empty here, so that a file which includes one and uses nothing of it needs no host compiler. */
const HOST_ONLY = new Set(
  words(`any atomic bitset cctype cerrno cfenv charconv chrono clocale complex condition_variable csetjmp csignal cwchar
    deque exception execution filesystem forward_list fstream future iomanip ios iosfwd iostream istream
    iterator list locale map memory mutex numeric optional ostream queue random ratio regex set shared_mutex sstream
    stack stdexcept streambuf string string_view system_error thread tuple typeindex typeinfo unordered_map
    unordered_set valarray variant vector ctype.h errno.h fenv.h locale.h setjmp.h signal.h wchar.h dirent.h dlfcn.h
    fcntl.h getopt.h libgen.h omp.h pthread.h sched.h semaphore.h strings.h unistd.h sys/ioctl.h sys/mman.h
    sys/resource.h sys/stat.h sys/time.h sys/timeb.h sys/times.h sys/wait.h cuda_profiler_api.h`),
);

/** CUB's own header for all of it includes the algorithms that the host launches, which NVRTC refuses. */
const CUB = 'cub/cub.cuh';
const CUB_PARTS = {
  block:
    'adjacent_difference discontinuity exchange histogram load merge_sort radix_rank radix_sort reduce scan store',
  warp: 'exchange load merge_sort reduce scan store',
  thread: 'load operators reduce store',
};

function includesOfCub(): string {
  const includes = Object.entries(CUB_PARTS).flatMap(([level, parts]) =>
    words(parts).map((part) => `#include <cub/${level}/${level}_${part}.cuh>\n`),
  );
  return includes.join('');
}

export interface StandardLibrary {
  readonly headers: ReadonlyMap<string, string>;
  /** For cache keys. */
  readonly digest: CacheKey;
}

async function read(): Promise<StandardLibrary> {
  const files = (await readdir(FOLDER))
    .sort()
    .map(async (name) => [name, await openFiles.run(() => readFile(join(FOLDER, name), 'utf8'))] as const);
  const headers = new Map([
    ...[...COVERED, ...COVERED_TOOLKIT, ...HOST_ONLY].map((name) => [name, ''] as const),
    ...Object.entries(ALIASES).flatMap(([target, aliases]) =>
      words(aliases).map((name) => [name, `#include <${target}>\n`] as const),
    ),
    [CUB, includesOfCub()],
    ...(await Promise.all(files)),
  ]);
  return { headers, digest: await cacheKey([...headers]) };
}

let library: Promise<StandardLibrary> | undefined;

export function standardLibrary(): Promise<StandardLibrary> {
  library ??= read().catch((error: unknown) => {
    library = undefined;
    throw error;
  });
  return library;
}

export function isHostOnlyHeader(name: string): boolean {
  return HOST_ONLY.has(name);
}

/**
 * The headers to give a compiler for a tree. The toolkit's own may include any that has contents, but must not
 * find the empty ones, which they test for with `__has_include`.
 */
export function headersFor(
  { unresolved, isComplete }: Pick<SourceTree, 'unresolved' | 'isComplete'>,
  { headers }: StandardLibrary,
  hasToolkit: boolean,
): [name: string, text: string][] {
  const isWanted = (name: string) =>
    HOST_ONLY.has(name) || name === CUB
      ? !isComplete || unresolved.has(name)
      : !(hasToolkit && TOOLKIT.has(name));
  return [...headers].filter(([name]) => isWanted(name));
}

/** All that a compiler with the system's own libraries can lack. */
export function toolkitStandIns({ headers }: StandardLibrary): [name: string, text: string][] {
  return [...headers].filter(
    ([name]) => TOOLKIT.has(name) || ['__compiler.h', 'cuda_profiler_api.h'].includes(name),
  );
}

/** It starts only where a directive can, so that each line is read once. */
const TESTS_IMPLICIT_MACRO =
  /(?<![^\n]|\\\n)[ \t]*#[ \t]*(?:el)?if(?:\\\n|[^\n]){0,1000}\b(?:M_[A-Z12]\w*|U?(?:CHAR|SHRT|INT|L?LONG)_M(?:AX|IN)|CHAR_BIT|INFINITY|NAN|CUDART_VERSION|U?INT\w{1,9}_M(?:AX|IN)|SIZE_MAX|__WORDSIZE|_{0,2}BYTE_ORDER_{0,2}|__(?:linux|unix|x86_64|aarch64)__)\b/;

export function testsImplicitMacro({ source, headers }: Pick<SourceTree, 'source' | 'headers'>): boolean {
  return [source, ...headers.values()].some((text) => TESTS_IMPLICIT_MACRO.test(text));
}

/**
 * Whether to compile with the implicit header, in the order to try. Without it a source compiles sooner, and may
 * declare those names itself. But a condition on one of its macros fails silently, so then it comes first.
 */
export function implicitAttempts(tree: Pick<SourceTree, 'source' | 'headers'>): boolean[] {
  const isTested = testsImplicitMacro(tree);
  return [isTested, !isTested];
}
