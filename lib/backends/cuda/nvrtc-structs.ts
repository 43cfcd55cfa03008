import { NVRTC_ERROR_COMPILATION, type NvrtcProgram } from '../../addon/nvrtc.js';
import type { KernelLayout } from '../../base/signature.js';
import { sectionsOfPtx } from '../../compile/dwarf/sections.js';
import { Pace } from '../../compile/pace.js';
import { declarationsIn, sourceName } from '../../compile/signature/probe.js';
import type { DebugPass } from '../../compile/signature/questions.js';
import { findLayouts, type Layouts, needsLayouts } from '../../compile/signature/structs.js';
import { mayDefineStructs, typeNamesIn } from '../../compile/signature/type-names.js';
import { compileProgram, type ProgramCompiler, probeOptions } from './nvrtc-program.js';

const DEBUG_FLAG = /^(?:-G|--device-debug)$/;
/** Optimising would drop the functions that are asked for, and lines come with -G. */
const UNWANTED_FLAG = /^--?(?:dopt|Ofc|Ofast-compile|lineinfo|generate-line-info)\b/;

function debugOptions(options: readonly string[]): string[] {
  const kept = probeOptions(options).filter((option) => !UNWANTED_FLAG.test(option));
  // The source must see the same macros as before.
  return kept.some((option) => DEBUG_FLAG.test(option)) ? kept : [...kept, '-G', '-U__CUDACC_DEBUG__'];
}

/**
 * Gives the kernels' structs their layouts, if it has any use. `texts` are the user's own files. Undefined if the
 * compiler failed for a passing reason, such as lack of memory.
 */
export async function withStructs(
  compiler: ProgramCompiler,
  program: NvrtcProgram,
  texts: readonly string[],
  kernels: KernelLayout[],
  hasVariables: boolean,
): Promise<Layouts | undefined> {
  if (!needsLayouts(kernels, hasVariables, () => mayDefineStructs(texts))) return { kernels, structs: [] };
  const declarations = declarationsIn(texts);
  const names = kernels.map((kernel) => sourceName(kernel, declarations));
  const addresses = names
    .filter((name) => names.indexOf(name) === names.lastIndexOf(name))
    .map((name) => `&${name}`);
  let isFinal = true;
  const pass: DebugPass = async (appendix) => {
    const { status, log, ptx } = await compileProgram(compiler, {
      ...program,
      source: program.source + appendix,
      options: debugOptions(program.options),
    });
    if (status === 0) return () => sectionsOfPtx(ptx, new Pace());
    isFinal &&= status === NVRTC_ERROR_COMPILATION;
    return isFinal ? log : '';
  };
  const layouts = await findLayouts(pass, kernels, addresses, typeNamesIn(texts));
  return isFinal ? layouts : undefined;
}
