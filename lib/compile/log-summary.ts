const ERRORS_SHOWN = 3;

/** A log's lines are cut to this before they are matched or shown. */
export const MAX_LINE_LENGTH = 1000;

/** A message with a log's first errors, or with `otherwise` if none could be picked out. */
export function summarizeErrors(
  lead: string,
  errors: readonly string[],
  otherwise: readonly string[],
): string {
  const shown = errors.length > 0 ? errors.slice(0, ERRORS_SHOWN) : [...otherwise];
  if (errors.length > ERRORS_SHOWN)
    shown.push(`and ${errors.length - ERRORS_SHOWN} more in this error's log`);
  return [lead, ...shown.map((line) => `  ${line.slice(0, MAX_LINE_LENGTH)}`)].join('\n');
}
