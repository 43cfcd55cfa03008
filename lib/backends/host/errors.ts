import { OffloadError } from '../../base/errors.js';
import { MAX_LINE_LENGTH, summarizeErrors } from '../../compile/log-summary.js';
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
    ? '\nGive your own headers in the headers or includePaths option. Like NVRTC, the host device has no C or ' +
      'C++ standard library; nor has it CUB, Thrust, libcu++, cuRAND, cuComplex.h or math_constants.h.'
    : '';
  return new OffloadError(
    'COMPILE_FAILED',
    summary(`Cannot compile ${label}:`, errorLines(log), log) + advice,
    { log },
  );
}

export function linkError(log: string, label: string): OffloadError {
  const missing = new Set(log.match(/undefined (?:reference to|(?:hidden )?symbol:?) .*/g));
  return new OffloadError('LINK_FAILED', summary(`Cannot link ${label}:`, [...missing], log), { log });
}
