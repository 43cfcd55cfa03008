// Environment variables as people set them. Docker's env files, systemd and IDEs pass on the spaces, quotes
// and `~` that a shell would have dealt with.

import { homedir } from 'node:os';
import { isAbsolute, resolve } from 'node:path';
import { wrongType } from './check.js';

/** Without the spaces and the pair of quotes around it. Undefined if nothing is left. */
export function unquoted(value: string | undefined): string | undefined {
  const text = value?.trim() ?? '';
  return (/^(?:"[^"]*"|'[^']*')$/.test(text) ? text.slice(1, -1).trim() : text) || undefined;
}

export function homeFolder(): string | undefined {
  try {
    const home = homedir();
    return isAbsolute(home) ? home : undefined;
  } catch {
    // A container's user may have neither HOME nor an account.
    return undefined;
  }
}

function withHome(path: string): string {
  const home = /^~(?:\/|$)/.test(path) ? homeFolder() : undefined;
  return home === undefined ? path : home + path.slice(1);
}

/** The absolute path that a variable's text means. What only a shell could expand is refused. */
export function pathFrom(variable: string, text: string): string {
  const path = withHome(text);
  if (/^[~$]/.test(path)) throw wrongType(variable, 'a path with its ~ or $ spelled out', text);
  return resolve(path);
}

/** The same for a library or a program, where a bare name is left for the system to search for. */
export function fileFrom(variable: string, text: string): string {
  return /^[~$.]|\//.test(text) ? pathFrom(variable, text) : text;
}

/** Undefined if the variable is unset or empty. */
export function libraryVariable(variable: string): string | undefined {
  const text = unquoted(process.env[variable]);
  return text && fileFrom(variable, text);
}

/** For other programs' variables, which are only hints: one that is not an absolute path is passed over. */
export function folderHint(variable: string): string | undefined {
  const path = withHome(unquoted(process.env[variable]) ?? '');
  return isAbsolute(path) ? resolve(path) : undefined;
}

export function temporaryFolder(): string {
  const variable = ['TMPDIR', 'TMP', 'TEMP'].find((name) => unquoted(process.env[name]));
  return variable ? pathFrom(variable, unquoted(process.env[variable]) as string) : '/tmp';
}
