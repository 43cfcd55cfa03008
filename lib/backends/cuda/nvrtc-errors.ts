import type { NvrtcOutput } from '../../addon/nvrtc.js';
import { OffloadError } from '../../base/errors.js';
import { MAX_LINE_LENGTH, summarizeErrors } from '../../compile/log-summary.js';
import { headersRemedy, libraryRemedy, type Toolkit } from './nvrtc-library.js';

/** nvrtcResult, by value. */
const STATUS_NAMES = [
  'SUCCESS',
  'ERROR_OUT_OF_MEMORY',
  'ERROR_PROGRAM_CREATION_FAILURE',
  'ERROR_INVALID_INPUT',
  'ERROR_INVALID_PROGRAM',
  'ERROR_INVALID_OPTION',
  'ERROR_COMPILATION',
  'ERROR_BUILTIN_OPERATION_FAILURE',
  'ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION',
  'ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION',
  'ERROR_NAME_EXPRESSION_NOT_VALID',
  'ERROR_INTERNAL_ERROR',
].map((name) => `NVRTC_${name}`);

/** The file that NVRTC attributes name expressions to. */
const NAME_EXPRESSION_FILE = '__nv_name_map';

const TOOLKIT_HEADER =
  /^(?:cuda[_/]|crt\/|nv\/|cub\/|thrust\/|cooperative_groups|mma\.h|cuComplex\.h|vector_(?:types|functions)\.h|math_constants\.h)/;

function errorLines(log: string): string[] {
  const lines = log.split('\n').map((line) => line.slice(0, MAX_LINE_LENGTH));
  return lines.flatMap((line, index) => {
    const located = /^(\S.*?)\((\d+)\): (?:catastrophic )?error(?: #[\w-]+)?: (.*)/.exec(line);
    if (!located) return /^(?:(?:ptxas|nvrtc)\b.*)?\b(?:error|fatal)\s*:/.test(line) ? [line] : [];
    const [, file, number, message] = located;
    if (file !== NAME_EXPRESSION_FILE) return [`${file}:${number}: ${message}`];
    const expression = lines[index + 1]?.replace(/^\s*#pragma nv_mangled_name\s*/, '');
    return [`in the kernels option, ${expression}: ${message}`];
  });
}

function includeAdvice(log: string, { library }: Toolkit): string[] {
  const missing = /open source file "([^"]+)"/.exec(log)?.[1];
  if (missing === undefined) return [];
  if (TOOLKIT_HEADER.test(missing)) return [headersRemedy(library.major)];
  return [
    'Give your own headers in the headers or includePaths option. NVRTC has no C or C++ standard library.',
  ];
}

export function compileError(output: NvrtcOutput, fileName: string, toolkit: Toolkit): OffloadError {
  const { call, log } = output;
  const status = STATUS_NAMES[output.status] ?? `NVRTC status ${output.status}`;
  if (status === 'NVRTC_ERROR_BUILTIN_OPERATION_FAILURE') {
    const { path, major } = toolkit.library;
    const message = `${path} cannot load libnvrtc-builtins, which belongs beside it. ${libraryRemedy(major)}`;
    return new OffloadError('NO_COMPILER', message, { call, status, log });
  }
  const lines = [
    summarizeErrors(`Cannot compile ${fileName}:`, errorLines(log), [`${call} returned ${status}`]),
    ...includeAdvice(log, toolkit),
  ];
  return new OffloadError('COMPILE_FAILED', lines.join('\n'), { call, status, log });
}
