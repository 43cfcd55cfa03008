import { getSystemErrorName } from 'node:util';
import type { HostCalls, ProgramOutcome } from '../../addon/host.js';
import { fileFrom } from '../../base/environment.js';
import { OffloadError } from '../../base/errors.js';
import { runProgram } from '../programs.js';

const REMEDY =
  'The host device compiles kernels with g++ 11 or clang++ 13 (17 on arm64), or later. Install one ' +
  '(apt-get install g++, dnf install gcc-c++), or set CXX to its path, in quotes if that has spaces.';

/** The first versions that have the `retain` attribute. */
const OLDEST = { gcc: 11, clang: 13 };
/** Before it, a branch after a thread-local access can go the wrong way (llvm/llvm-project#39850). */
const OLDEST_CLANG_ON_ARM = 17;

export interface Toolchain {
  /** The compiler, with the flags that suit it and this processor. */
  readonly command: readonly string[];
  /** Its predefined macros, which tell its version and every processor feature that it may use. */
  readonly fingerprint: string;
  readonly isClang: boolean;
  /** The major one. */
  readonly version: number;
  /** The options with which no product is fused with a sum. */
  readonly unfused: readonly string[];
}

/** Splits at spaces outside quotes. Nothing is expanded. */
export function splitCommand(text: string): string[] {
  const words = text.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'));
}

export async function runCompiler(
  calls: HostCalls,
  command: readonly string[],
  scratch?: string,
): Promise<ProgramOutcome> {
  const outcome = await runProgram(calls, command, scratch);
  if (outcome.errno === 0) return outcome;
  const status = getSystemErrorName(-outcome.errno);
  throw new OffloadError('NO_COMPILER', `Cannot run ${JSON.stringify(command[0])} (${status}). ${REMEDY}`, {
    status,
  });
}

async function inspect(calls: HostCalls, setting: string): Promise<Toolchain> {
  const [program = '', ...flags] = splitCommand(setting);
  const command = [fileFrom(program), ...flags];
  const listMacros = (tuning: string[]) =>
    runCompiler(calls, [...command, ...tuning, '-dM', '-E', '-x', 'c++', '/dev/null']);
  // Not every processor's compiler knows the flag.
  const tuned = await listMacros(['-march=native']);
  const { status, output } = tuned.status === 0 ? tuned : await listMacros([]);
  const macro = (name: string) => Number(new RegExp(`^#define ${name} (\\d+)`, 'm').exec(output)?.[1] ?? 0);
  const isClang = macro('__clang__') === 1;
  const oldestClang = macro('__aarch64__') ? OLDEST_CLANG_ON_ARM : OLDEST.clang;
  const version = macro(isClang ? '__clang_major__' : '__GNUC__');
  if (status !== 0 || version < (isClang ? oldestClang : OLDEST.gcc)) {
    const log = status === 0 ? undefined : output;
    throw new OffloadError(
      'NO_COMPILER',
      `${JSON.stringify(setting)} is not a usable C++ compiler. ${REMEDY}`,
      { log },
    );
  }
  if (tuned.status === 0) command.push('-march=native');
  if (isClang) command.push('-Wno-pass-failed', '-Wno-unknown-pragmas');
  else command.push('-fno-extern-tls-init', '-fno-gnu-unique');
  // Outside loops, GCC 12's vectoriser drops the rounding in `(double)(float)x`.
  if (!isClang) command.push('-fno-tree-slp-vectorize');
  if (!isClang && macro('__x86_64__')) command.push('-mtls-dialect=gnu2');
  // Fibers jump to addresses that are not marked as targets.
  if (macro('__x86_64__')) command.push('-fcf-protection=none');
  const unfused = ['-ffp-contract=off'];
  // GCC's vectoriser ignores that where sums and differences alternate, as in a complex product.
  if (!isClang && macro('__x86_64__')) unfused.push('-mno-fma', '-mno-fma4', '-mno-avx512f');
  return { command, fingerprint: output.split('\n').sort().join('\n'), isClang, version, unfused };
}

const known = new Map<string, Promise<Toolchain>>();

/** `CXX`, else `c++`. A failure is not kept, so that installing a compiler needs no restart. */
export function findToolchain(calls: HostCalls): Promise<Toolchain> {
  const setting = process.env.CXX?.trim() || 'c++';
  let toolchain = known.get(setting);
  if (!toolchain) {
    toolchain = inspect(calls, setting);
    known.set(setting, toolchain);
    toolchain.catch(() => known.delete(setting));
  }
  return toolchain;
}
