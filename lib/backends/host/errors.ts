import { OffloadError } from '../../base/errors.js';
import { MAX_LINE_LENGTH, summarizeErrors } from '../../compile/log-summary.js';
import { seemsToHaveHostCode } from '../../compile/source/host-code.js';
import type { SourceTree } from '../../compile/source/includes.js';
import { INSTANCE_FILE } from './listing.js';
import { REFUSED } from './rewriting.js';
import { TOOLKIT_REMEDY } from './toolkit.js';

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
  const missing = /fatal error: '?(.{1,1000}?)(?:: No such file or directory|' file not found)/.exec(
    log,
  )?.[1];
  const remedy = /^(?:cu|nv|thrust\/)/.test(missing ?? '')
    ? TOOLKIT_REMEDY
    : 'Give your own headers in the headers or includePaths option.';
  const advice = missing ? `\n${remedy}` : '';
  return new OffloadError(
    'COMPILE_FAILED',
    summary(`Cannot compile ${label}:`, errorLines(log), log) + advice,
    { log },
  );
}

/** What GCC only warns of under -fpermissive, but nvcc refuses. */
const FORGIVEN =
  /: warning: (?=.*(?:invalid conversion|cannot bind|discards qualifiers|read-only|too many init).*\[-fpermissive\]$)/gm;

export function checkWarnings(log: string, label: string): void {
  const strict = log.replace(FORGIVEN, ': error: ');
  if (strict !== log) throw compileError(strict, label);
}

/** Of the attempts at one source, whose last was as a whole program, the one that suits it and has the fewest errors. */
export function nearestError(
  failures: readonly OffloadError[],
  tree: SourceTree,
  hasToolkit: boolean,
): OffloadError {
  const count = ({ log = '' }: OffloadError) => errorLines(log).length;
  const quick = failures.slice(0, -1).filter(({ log = '' }) => !log.includes('fatal error: '));
  const whole = failures.at(-1) as OffloadError;
  if (quick.length > 0 && !seemsToHaveHostCode(tree))
    return quick.reduce((a, b) => (count(b) < count(a) ? b : a));
  const lacksApi =
    !hasToolkit &&
    /error: .*\W(?:cuda?|CU)[A-Za-z_]/.test(whole.log ?? '') &&
    !whole.message.includes(TOOLKIT_REMEDY);
  return lacksApi
    ? new OffloadError(whole.code, `${whole.message}\n${TOOLKIT_REMEDY}`, { log: whole.log })
    : whole;
}

/** `refusals` are an expansion's. */
export function linkError(log: string, label: string, refusals: readonly string[] = []): OffloadError {
  const indexes = log.matchAll(new RegExp(String.raw`${REFUSED}(?:<|ILi)(\d+)`, 'g'));
  const refused = new Set(Array.from(indexes, ([, index]) => refusals[Number(index)] ?? []).flat());
  if (refused.size > 0)
    return new OffloadError('COMPILE_FAILED', summary(`Cannot compile ${label}:`, [...refused], log));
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
