import type { HostCalls, ProgramOutcome } from '../addon/host.js';

export type ProgramRunner = Pick<HostCalls, 'run'>;

/** GCC and Clang also search these variables' folders for headers. */
export const INCLUDE_VARIABLES = ['CPATH', 'CPLUS_INCLUDE_PATH'];

/** Messages stay in English, where errors can be recognised, and temporary files go to `scratch`. */
export function runProgram(
  runner: ProgramRunner,
  command: readonly string[],
  scratch?: string,
): Promise<ProgramOutcome> {
  const variables = { ...process.env, LC_ALL: 'C', ...(scratch && { TMPDIR: scratch }) };
  return runner.run(
    command,
    Object.entries(variables).map(([name, value]) => `${name}=${value}`),
  );
}
