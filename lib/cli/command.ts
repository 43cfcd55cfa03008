import { type ParseArgsConfig, parseArgs } from 'node:util';

/** The command line is wrong, as opposed to the work having failed. */
export class UsageError extends Error {}

export interface Outcome {
  /** What `--json` prints. */
  readonly data: object;
  /** What is printed otherwise. */
  readonly text: string;
  /** For standard error. `data` has them too. */
  readonly warnings?: readonly string[];
  readonly hasFailed?: boolean;
}

export interface Command {
  readonly summary: string;
  readonly help: string;
  run(args: readonly string[]): Promise<Outcome>;
}

type Options = NonNullable<ParseArgsConfig['options']>;
type Parsed<O extends Options> = ReturnType<typeof parseArgs<{ options: O; allowPositionals: true }>>;

export function parseArguments<const O extends Options>(
  args: readonly string[],
  options: O,
  mostPositionals: number,
): Parsed<O> {
  let parsed: Parsed<O>;
  try {
    parsed = parseArgs({ args: [...args], options, allowPositionals: true });
  } catch (error) {
    // Node's advice on an unknown option is about positionals that start with a dash, which is rarely the cause.
    throw new UsageError((error as Error).message.replace(/ To specify a positional argument.*/s, ''));
  }
  const extra = parsed.positionals[mostPositionals];
  if (extra !== undefined) throw new UsageError(`Unexpected argument ${JSON.stringify(extra)}.`);
  for (const [name, value] of Object.entries(parsed.values)) {
    if ([value].flat().includes('')) throw new UsageError(`--${name} needs a value.`);
  }
  return parsed;
}

/** Rows of a name and a value, with the values aligned. */
export function columns(rows: readonly (readonly [string, string])[], indent = '  '): string {
  const width = Math.max(...rows.map(([name]) => name.length)) + 2;
  const continuation = `\n${indent}${' '.repeat(Math.max(0, width))}`;
  return rows
    .map(([name, value]) => indent + name.padEnd(width) + value.replaceAll('\n', continuation))
    .join('\n');
}
