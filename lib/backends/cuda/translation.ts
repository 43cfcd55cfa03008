// Which compiler reads a source. Only a compiler can tell what a source needs, so they are tried from the quickest:
// NVRTC, NVRTC with the names that nvcc gives unasked, then nvcc.

import { NVRTC_ERROR_COMPILATION, type NvrtcOutput } from '../../addon/nvrtc.js';
import type { ImageTarget } from '../../compile/architecture.js';
import { withRealNames } from '../../compile/source/includes.js';
import {
  headersFor,
  IMPLICIT_HEADER,
  implicitAttempts,
  POW_HEADER,
  type StandardLibrary,
  testsImplicitMacro,
} from '../../compile/source/standard-headers.js';
import { stampOf } from '../installations.js';
import type { ProgramRunner } from '../programs.js';
import { NvccCompiler } from './nvcc.js';
import { findNvcc, nvccSettings } from './nvcc-search.js';
import { compileError, errorAfterNvcc, errorLines, errorWithoutNvcc } from './nvrtc-errors.js';
import type { Toolkit } from './nvrtc-library.js';
import { compileProgram, type PreparedProgram, type ProgramCompiler } from './nvrtc-program.js';

export interface Compilers {
  readonly nvrtc: ProgramCompiler;
  /** Without it nvcc is never tried, as on the mock. */
  readonly runner?: ProgramRunner | undefined;
}

export interface Unit extends PreparedProgram {
  readonly label: string;
  readonly target: ImageTarget;
  readonly toolkit: Toolkit;
  readonly standard: StandardLibrary;
  /** It includes all that it uses, and has no host code. */
  readonly isGenerated: boolean;
}

/** What a result of nvcc's depends on beyond the cache's key, which is made before it is known to need nvcc. */
export interface NvccInputs {
  readonly settings: string;
  readonly files: readonly (readonly [path: string, stamp: string])[];
}

export interface Translation {
  readonly output: NvrtcOutput;
  /** Reads the program again in the same way. */
  readonly compiler: ProgramCompiler;
  readonly nvccInputs?: NvccInputs;
}

export async function areUnchanged({ settings, files }: NvccInputs, toolkit: Toolkit): Promise<boolean> {
  if (settings !== (await nvccSettings(toolkit))) return false;
  const stamps = await Promise.all(files.map(([path]) => stampOf(path)));
  return files.every(([, stamp], index) => stamp === stamps[index]);
}

/** These bring in libcu++, which under NVRTC defines INT_MAX and its kin again, with the same values in other words. */
const USES_LIBCU = /^(?:cuda\/|cub\/|thrust\/|cooperative_groups|curand)/;
const MACRO_REDEFINED = 47;

/** What nvcc has from its host compiler. The toolkit's headers read these too, so only a source that tests macros gets them. */
const PLATFORM_MACROS = ['__linux__', '__unix__', process.arch === 'arm64' ? '__aarch64__' : '__x86_64__'];

/** Where the toolkit's headers may bring in libcu++, its integer types and its own `pow` stand. Otherwise they are nvcc's. */
function numberOptions({ tree, standard, isGenerated }: Unit): string[] {
  const isPlain = (name: string) =>
    /^cuda_(?:fp|bf)16\.h$/.test(name) || (standard.headers.has(name) && !USES_LIBCU.test(name));
  if (!tree.isComplete || ![...tree.unresolved].every(isPlain)) return ['-D__GPU_OFFLOAD_NARROW_FAST__'];
  const mentions = (pattern: RegExp) =>
    [tree.source, ...tree.headers.values()].some((text) => pattern.test(text));
  // The header would rename a kernel or a declaration of the real one, or clash with a macro.
  const callsPow =
    !isGenerated &&
    mentions(/\bpow\s{0,80}\(/) &&
    !mentions(/\b(?:void|float|double|define|ifn?def)\s{1,80}pow\b/);
  return callsPow ? [`--pre-include=${POW_HEADER}`] : [];
}

function addedOptions({ program, tree, toolkit }: Unit, isImplicit: boolean): string[] {
  const { major, minor } = toolkit.library;
  const included = [...tree.unresolved];
  const since11_5 = [
    ...(isImplicit && !program.options.includes('--device-int128') ? ['--device-int128'] : []),
    ...(included.some((name) => USES_LIBCU.test(name)) ? [`--diag-suppress=${MACRO_REDEFINED}`] : []),
  ];
  return [
    ...(isImplicit ? [`--pre-include=${IMPLICIT_HEADER}`] : []),
    ...(isImplicit && testsImplicitMacro(tree) ? PLATFORM_MACROS.map((name) => `-D${name}=1`) : []),
    ...(major > 11 || minor >= 5 ? since11_5 : []),
  ];
}

/** NVRTC with the toolkit's headers and ours. */
function nvrtcFor(nvrtc: ProgramCompiler, unit: Unit, isImplicit: boolean): ProgramCompiler {
  const { tree, toolkit, standard } = unit;
  const numbers = numberOptions(unit);
  const mayInclude = isImplicit || numbers.length > 0 || !tree.isComplete || tree.unresolved.size > 0;
  const offered = mayInclude ? headersFor(tree, standard, toolkit.hasRuntimeHeaders) : [];
  const headers = offered.filter(([name]) => !tree.headers.has(name));
  return {
    compile: (program) =>
      nvrtc.compile({
        ...program,
        headerNames: [...program.headerNames, ...headers.map(([name]) => name)],
        headerTexts: [...program.headerTexts, ...headers.map(([, text]) => Buffer.from(text))],
        options: [
          ...numbers,
          ...addedOptions(unit, isImplicit),
          ...program.options,
          ...toolkit.includeFolders.map((folder) => `-I${folder}`),
        ],
      }),
  };
}

/** Rejects with the errors of whichever compiler came nearest. */
export async function translate({ nvrtc, runner }: Compilers, unit: Unit): Promise<Translation> {
  const { program, tree, label, toolkit, isGenerated } = unit;
  const attempt = async (compiler: ProgramCompiler) => {
    const output = await compileProgram(compiler, program);
    return { compiler, output: { ...output, log: withRealNames(output.log, tree) } };
  };
  const failures: NvrtcOutput[] = [];
  for (const isImplicit of isGenerated ? [false] : implicitAttempts(tree)) {
    const translation = await attempt(nvrtcFor(nvrtc, unit, isImplicit));
    const { output } = translation;
    if (output.status === 0) return translation;
    if (output.status !== NVRTC_ERROR_COMPILATION) throw compileError(output, label, toolkit);
    failures.push(output);
  }
  const nearest = failures.reduce((a, b) => (errorLines(b.log).length < errorLines(a.log).length ? b : a));
  if (!runner || isGenerated) throw compileError(nearest, label, toolkit);

  const nvcc = await findNvcc(runner, toolkit, unit.target);
  if (typeof nvcc === 'string') throw errorWithoutNvcc(nearest, label, toolkit, tree, nvcc);
  const compiler = new NvccCompiler(runner, nvcc, unit.nvccFlags);
  const { output } = await attempt(compiler);
  if (output.status !== 0) throw errorAfterNvcc(nearest, output, label, toolkit, tree);
  const nvccInputs = { settings: await nvccSettings(toolkit), files: await compiler.inputs() };
  return { compiler, output, nvccInputs };
}
