// The pass that makes the code which runs. Where the kernels need it, the compiler's output is amended on its way to
// the assembler.

import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ProgramOutcome } from '../../addon/host.js';
import { withAlignmentChecks } from './check/alignment.js';
import { withLoopTurns } from './lockstep.js';
import type { Needs } from './needs.js';
import { finalOptions, LINE_TABLE_OPTION, type Purpose } from './options.js';
import { gccSaturationOptions, withSaturatingAssembly, withSaturatingIr } from './saturation.js';
import { gccShiftOptions, withClampedShifts, withClampedShiftsInIr } from './shifts.js';
import type { Toolchain } from './toolchain.js';

export interface FinalPass {
  readonly toolchain: Toolchain;
  readonly needs: Needs;
  readonly purpose: Purpose;
  readonly folder: string;
  /** Compiles the source, with its entry points. */
  compile(options: readonly string[]): Promise<ProgramOutcome>;
  /** Runs the compiler on the file that the options name. */
  run(options: readonly string[]): Promise<ProgramOutcome>;
}

/** Latin-1 keeps every byte. */
const readOutput = (path: string) => readFile(path, 'latin1');

/** GCC's options that would move an operation away from its sanitizer's test, copy it, or share it with another test. */
const KEEPING_TESTS_NEAR = [
  ...[
    'tree-sink',
    'tree-pre',
    'code-hoisting',
    'tree-loop-im',
    'unswitch-loops',
    'thread-jumps',
    'split-paths',
  ],
  ...['gcse', 'move-loop-invariants', 'crossjumping', 'reorder-blocks-and-partition', 'shrink-wrap'],
]
  .map((name) => `-fno-${name}`)
  .concat('-freorder-blocks-algorithm=simple');

/** Clang hands over its IR before any optimisation, and then goes on from there. */
async function compileAmendedIr(pass: FinalPass, options: readonly string[], output: readonly string[]) {
  const path = join(pass.folder, 'module.ll');
  const irOptions = ['-S', '-emit-llvm', '-Xclang', '-disable-llvm-passes'];
  const outcome = await pass.compile([...options, ...irOptions, '-o', path]);
  if (outcome.status !== 0) return outcome;
  const amended = withClampedShiftsInIr(withSaturatingIr(await readOutput(path)));
  await writeFile(
    path,
    pass.purpose.isChecked || pass.needs.alignment ? withAlignmentChecks(amended) : amended,
    'latin1',
  );
  return pass.run([...options, path, ...output]);
}

export async function runFinalPass(pass: FinalPass, object: string): Promise<ProgramOutcome> {
  const { toolchain, needs, purpose } = pass;
  const options = finalOptions(toolchain, needs, purpose);
  const compile = (output: readonly string[]) =>
    toolchain.isClang && (needs.saturation || needs.shifts || needs.alignment || purpose.isChecked)
      ? compileAmendedIr(pass, options, output)
      : pass.compile([...options, ...output]);
  const amendsCasts = needs.saturation && !toolchain.isClang;
  const testsShifts = needs.shifts && !toolchain.isClang;
  if (!amendsCasts && !testsShifts && !needs.lockstep) return compile(['-c', '-o', object]);

  const path = join(pass.folder, 'module.s');
  for (let isOptimised = !options.includes('-O0'); ; isOptimised = false) {
    const outcome = await compile([
      ...(amendsCasts ? gccSaturationOptions() : []),
      ...(testsShifts ? gccShiftOptions(toolchain) : []),
      ...(isOptimised ? KEEPING_TESTS_NEAR : ['-O0']),
      '-S',
      '-o',
      path,
    ]);
    if (outcome.status !== 0) return outcome;
    const plain = await readOutput(path);
    const stepped = needs.lockstep ? withLoopTurns(plain) : plain;
    const saturating = amendsCasts ? withSaturatingAssembly(stepped, isOptimised) : stepped;
    const assembly =
      saturating && testsShifts && process.arch === 'x64' ? withClampedShifts(saturating) : saturating;
    if (assembly === undefined) continue;
    await writeFile(path, assembly, 'latin1');
    return pass.run(['-w', ...(purpose.isChecked ? [LINE_TABLE_OPTION] : []), '-c', path, '-o', object]);
  }
}
