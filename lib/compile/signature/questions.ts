// Text for the compiler to answer through its debug information. Any of it may fail to compile, and is then left out.

import type { DebugSections } from '../dwarf/dwarf.js';

type FindSections = () => DebugSections | Promise<DebugSections>;

/** Compiles the source, with this after it, for debugging. If that fails, it gives the log. */
export type DebugPass = (appendix: string) => Promise<FindSections | string>;

export interface Question {
  /** At global scope. */
  readonly declaration?: string;
  /** In a kernel. */
  readonly statement: string;
}

/** Leaves out what a failed pass blames, such as a name under `#if 0`. Undefined if one blames no question. */
export async function ask(
  pass: DebugPass,
  prelude: string,
  questions: readonly Question[],
): Promise<FindSections | undefined> {
  // By the file that an error in one is blamed on.
  const asked = new Map(questions.map((question, index) => [`<question ${index}>`, question]));
  const lines = (part: keyof Question) =>
    Array.from(asked, ([file, question]) => (question[part] ? `#line 1 "${file}"\n${question[part]}\n` : ''))
      .concat('#line 1 "<questions>"\n')
      .join('');
  for (;;) {
    const caller = `extern "C" __global__ void __gpu_offload_questions() {\n${lines('statement')}}\n`;
    const outcome = await pass(prelude + lines('declaration') + caller);
    if (typeof outcome !== 'string') return outcome;
    const { size } = asked;
    for (const [file] of outcome.matchAll(/<question \d+>/g)) asked.delete(file);
    if (asked.size === size) return undefined;
  }
}
