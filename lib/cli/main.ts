#!/usr/bin/env node

import { OffloadError } from '../base/errors.js';
import { build } from './build.js';
import { cache } from './cache.js';
import { type Command, columns, type Outcome, UsageError } from './command.js';
import { info } from './info.js';
import { packageVersion } from './version.js';

const EXIT_FAILURE = 1;
const EXIT_USAGE = 2;

const COMMANDS = new Map<string | undefined, Command>(Object.entries({ info, build, cache }));

const HELP = `Usage: gpu-offload <command> [options]

Commands:
${columns([...COMMANDS].map(([name, { summary }]) => [String(name), summary]))}

Options:
  --json         Print one JSON object, for errors too
  -h, --help     Show this, or a command's own help
  -v, --version  Show the version

The exit code is 0 for success, ${EXIT_FAILURE} for a failure, and ${EXIT_USAGE} for a wrong command line.`;

/** The options that every command takes, anywhere before a `--`. */
function splitCommonOptions(args: readonly string[]) {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  const options = args.slice(0, end);
  const has = (...spellings: string[]) => options.some((arg) => spellings.includes(arg));
  const [name, ...rest] = options.filter((arg) => !['--json', '--help', '-h'].includes(arg));
  return {
    asJson: has('--json'),
    wantsHelp: has('--help', '-h'),
    wantsVersion: has('--version', '-v'),
    name,
    rest: [...rest, ...args.slice(end)],
  };
}

const { asJson, wantsHelp, wantsVersion, name, rest } = splitCommonOptions(process.argv.slice(2));
const command = COMMANDS.get(name);

async function run(): Promise<Outcome> {
  if (wantsVersion) return { data: { version: packageVersion() }, text: packageVersion() };
  if (name === 'help' || (wantsHelp && (command || name === undefined))) {
    const { help = HELP } = command ?? COMMANDS.get(rest[0]) ?? {};
    return { data: { help }, text: help };
  }
  if (command) return command.run(rest);
  const problem = name === undefined ? 'A command is needed' : `There is no command ${JSON.stringify(name)}`;
  throw new UsageError(`${problem}; the commands are ${[...COMMANDS.keys()].join(', ')}.`);
}

function codeOf(error: Error): string {
  if (error instanceof UsageError) return 'USAGE';
  if (error instanceof TypeError || error instanceof RangeError) return 'INVALID_INPUT';
  return (error as NodeJS.ErrnoException).code ?? 'FAILED';
}

function reportFailure(error: Error): void {
  const isUsage = error instanceof UsageError;
  const log = (error instanceof OffloadError && error.log) || undefined;
  process.exitCode = isUsage ? EXIT_USAGE : EXIT_FAILURE;
  if (asJson) {
    console.log(JSON.stringify({ error: { code: codeOf(error), message: error.message, log } }, null, 2));
    return;
  }
  if (log) console.error(log);
  console.error(`gpu-offload: ${error.message}`);
  if (isUsage) console.error(`See "gpu-offload ${command ? `${name} ` : ''}--help".`);
}

async function main(): Promise<void> {
  const { data, text, warnings = [], hasFailed } = await run();
  if (!asJson) for (const warning of warnings) console.error(warning);
  console.log(asJson ? JSON.stringify(data, null, 2) : text);
  if (hasFailed) process.exitCode = EXIT_FAILURE;
}

main().catch(reportFailure);
