import { OffloadError } from '../../base/errors.js';
import { MAX_LINE_LENGTH, summarizeErrors } from '../../compile/log-summary.js';
import { seemsToHaveHostCode } from '../../compile/source/host-code.js';
import type { SourceTree } from '../../compile/source/includes.js';
import { INSTANCE_FILE } from './listing.js';

function errorLines(log: string): string[] {
  return log.split('\n').flatMap((whole) => {
    const line = whole.slice(0, MAX_LINE_LENGTH);
    const located = /^(\S.*?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)/.exec(line);
    if (!located) return /^\S.*\b(?:error|Error):/.test(line) ? [line] : [];
    const [, file, number, message] = located;
    return [
      file === INSTANCE_FILE ? `in entry ${number} of ${file}: ${message}` : `${file}:${number}: ${message}`,
    ];
  });
}

function summary(lead: string, errors: readonly string[], log: string): string {
  return summarizeErrors(lead, errors, [
    log.trim().slice(0, MAX_LINE_LENGTH) || 'the compiler failed and gave no reason',
  ]);
}

export function compileError(log: string, label: string): OffloadError {
  const advice = /fatal error: .{0,1000}(?:No such file or directory|file not found)/.test(log)
    ? '\nGive your own headers in the headers or includePaths option. The host device has no CUB, Thrust, libcu++ or cuRAND.'
    : '';
  return new OffloadError(
    'COMPILE_FAILED',
    summary(`Cannot compile ${label}:`, errorLines(log), log) + advice,
    { log },
  );
}

/** Of the attempts at one source, the first with the fewest errors. */
export function nearestError(failures: readonly OffloadError[], tree: SourceTree): OffloadError {
  const count = ({ log = '' }: OffloadError) => errorLines(log).length;
  const nearest = failures.reduce((a, b) => (count(b) < count(a) ? b : a));
  if (!seemsToHaveHostCode(tree)) return nearest;
  const advice =
    'The host device compiles only device code. Host code, such as a <<<>>> launch or iostream, needs nvcc and a cuda ' +
    'device. To leave it out here, put it under #ifndef __GPU_OFFLOAD_HOST__.';
  return new OffloadError(nearest.code, `${nearest.message}\n${advice}`, { log: nearest.log });
}

export function linkError(log: string, label: string): OffloadError {
  const missing = new Set(log.match(/undefined (?:reference to|(?:hidden )?symbol:?) .*/g));
  return new OffloadError('LINK_FAILED', summary(`Cannot link ${label}:`, [...missing], log), { log });
}

/** For a source that the compiler took, and a GPU would not. */
export function refusal(label: string, reasons: readonly string[]): OffloadError {
  return new OffloadError('COMPILE_FAILED', summarizeErrors(`Cannot compile ${label}:`, [...reasons], []));
}

export function excess(subject: string, bytes: number, what: string, most: number): string[] {
  return bytes > most ? [`${subject} ${bytes} bytes of ${what}, and a GPU allows ${most}`] : [];
}
