// The compiler's options, for each pass and for what a module needs.

import { join } from 'node:path';
import type { Needs } from './needs.js';
import type { Toolchain } from './toolchain.js';
import { HEADER_FOLDER } from './workspace.js';

export const COMMON_OPTIONS = [
  ...['-std=c++17', '-nostdinc', '-fPIC', '-fvisibility=hidden', '-ftls-model=local-dynamic'],
  ...['-fno-exceptions', '-fno-rtti', '-fno-threadsafe-statics', '-fno-stack-protector'],
  // Kernels are listed from the object's machine code, which -flto in CXX would leave out.
  '-fno-lto',
  // So that what kernels reach can be told from the rest.
  ...['-ffunction-sections', '-fdata-sections'],
  // The prelude defines its own.
  ...['-fno-builtin-printf', '-fno-builtin-malloc', '-fno-builtin-free'],
  ...['lrint', 'lround', 'llrint', 'llround'].flatMap((name) => [
    `-fno-builtin-${name}`,
    `-fno-builtin-${name}f`,
  ]),
  // What kernels written for nvcc take for granted.
  ...['-fsigned-char', '-fno-strict-aliasing', '-Wno-narrowing', '-ffp-contract=fast'],
  ...['-fno-math-errno', '-fno-trapping-math', '-fdiagnostics-color=never'],
];

export const LISTING_OPTIONS = ['-O0', '-D__GPU_OFFLOAD_LISTING__'];

/** Has each access call a function of `runtime/hooks.h`. Volatile ones have functions of their own. */
export function hookOptions({ isClang }: Toolchain, hasAtomics = false): string[] {
  const llvm = [
    'distinguish-volatile=1',
    'instrument-func-entry-exit=0',
    `instrument-atomics=${Number(hasAtomics)}`,
  ];
  // Clang would leave out a read that a write to the same place follows.
  if (isClang)
    return [
      '-fsanitize=thread',
      ...[...llvm, 'instrument-read-before-write=1'].flatMap((option) => ['-mllvm', `-tsan-${option}`]),
    ];
  const parameters = ['tsan-distinguish-volatile=1', 'tsan-instrument-func-entry-exit=0'];
  return ['-fsanitize=thread', '-Wno-tsan', ...parameters.map((parameter) => `--param=${parameter}`)];
}

/** Both compilers would leave out a class whose constructor or virtual table is not in the object. */
export function structOptions({ isClang }: Toolchain): string[] {
  return ['-w', '-g', '-gdwarf-4', isClang ? '-fstandalone-debug' : '-femit-class-debug-always'];
}

/** Unoptimised code keeps the source's order and its calls, which are how lanes tell who is behind. */
function lockstepOptions(toolchain: Toolchain): string[] {
  return [
    ...['-O0', '-fno-omit-frame-pointer', '-D__GPU_OFFLOAD_LOCKSTEP__'],
    `-fsanitize-coverage=trace-pc${toolchain.isClang ? ',bb,no-prune' : ''}`,
  ];
}

/** What a build is for, besides running. */
export interface Purpose {
  readonly isDebug: boolean;
  readonly isChecked: boolean;
}

/** The only version of which line tables are read. The assembler needs telling too. */
export const LINE_TABLE_OPTION = '-gdwarf-4';

/** Reports need each access to keep its own line and its callers, and none to be made that the source does not make. */
function checkOptions({ isClang }: Toolchain, isDebug: boolean): string[] {
  const checks = isClang ? 'alignment,array-bounds' : 'alignment,bounds,object-size';
  const gcc = [
    'crossjumping',
    'tree-tail-merge',
    'ipa-icf',
    'tree-loop-im',
    'hoist-adjacent-loads',
    'code-hoisting',
    'tree-cselim',
    'tree-sink',
    'thread-jumps',
    'reorder-blocks-and-partition',
  ];
  const clang = [
    'enable-tail-merge=0',
    'tail-dup-placement=0',
    'jump-threading-threshold=0',
    'simplifycfg-hoist-common=0',
    'simplifycfg-sink-common=0',
  ];
  return [
    ...[
      '-D__GPU_OFFLOAD_CHECKED__',
      `-fsanitize=${checks}`,
      `-fsanitize-recover=${checks}`,
      '-fdata-sections',
    ],
    ...[
      '-fno-omit-frame-pointer',
      '-fno-optimize-sibling-calls',
      '-fno-builtin-memcpy',
      '-fno-builtin-memset',
    ],
    ...[LINE_TABLE_OPTION, ...(isDebug ? [] : ['-g1'])],
    ...(isClang
      ? ['-fdebug-compilation-dir=/', ...clang.flatMap((option) => ['-mllvm', `-${option}`])]
      : ['-freorder-blocks-algorithm=simple', ...gcc.map((name) => `-fno-${name}`)]),
  ];
}

/** The first pass has already given the warnings. */
export function finalOptions(toolchain: Toolchain, needs: Needs, { isDebug, isChecked }: Purpose): string[] {
  return [
    ...['-w', '-fsanitize=integer-divide-by-zero', '-fno-sanitize-recover=all'],
    // On a GPU, a function that lacks its `return` still returns. GCC's option has that side effect.
    toolchain.isClang ? '-fno-strict-return' : '-fsanitize=unreachable',
    ...(isDebug ? ['-O0', '-g', '-fno-omit-frame-pointer'] : [isChecked ? '-O2' : '-O3']),
    ...(isChecked ? checkOptions(toolchain, isDebug) : []),
    ...(isChecked || needs.lockstep ? hookOptions(toolchain, isChecked) : []),
    ...(needs.alignment && !isChecked
      ? ['-fsanitize=alignment', '-fsanitize-recover=alignment', '-D__GPU_OFFLOAD_ALIGNED__']
      : []),
    ...(needs.fence && !isChecked ? ['-D__GPU_OFFLOAD_SHARED_FENCE__'] : []),
    ...(needs.lockstep ? lockstepOptions(toolchain) : []),
  ];
}

/** With -Bsymbolic a module uses its own `operator new`, not Node's. It keeps only what its one export can reach. */
export function linkOptions({ isDebug, isChecked }: Purpose): string[] {
  // On AArch64, libgcc's atomics ask the C library which instructions the processor has.
  const libraries = ['-lm', '-lc', '-lgcc', '-lc'];
  return [
    '-shared',
    ...(isChecked ? ['-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset'] : []),
    ...(isDebug || isChecked ? [] : ['-s']),
    '-nodefaultlibs',
    '-Wl,-z,defs,-Bsymbolic,--gc-sections',
    '-Xlinker',
    `--version-script=${join(HEADER_FOLDER, 'exports.ld')}`,
    ...libraries,
  ];
}
