import { readFile, realpath, stat } from 'node:fs/promises';
import { dirname, isAbsolute, posix, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { OffloadError } from '../base/errors.js';
import type { CompileRequest } from '../base/signature.js';
import { decodeSource, directivesOnly, normalizeText } from './source-text.js';

const MAX_INCLUDED_FILES = 4096;
const PACKAGE_HEADERS = new URL('../../include/', import.meta.url);

const GAP = String.raw`(?:[ \t\f\v]|\\\n)*`;
/** A mention of a file; the group is missing where it is not spelled out, as in `#include MACRO`. */
const FILE_MENTION = new RegExp(
  String.raw`(?:^[ \t\f\v]*#${GAP}include\b|\b__has_include${GAP}\()${GAP}("[^"\n]+"|<[^>\n]+>)?`,
  'gm',
);
const UNTRACKABLE =
  /#[ \t]*(?:include_next|import|embed)\b|\b__(?:has_include_next|DATE__|TIME__|TIMESTAMP__)\b/;

export type IncludeRequest = Pick<
  CompileRequest,
  'source' | 'fileName' | 'directory' | 'headers' | 'includePaths'
>;

/**
 * A source with the user's files in memory, and each mention of one replaced by its unique name.
 * The compiler then reads exactly the text that a cache key was made from, and opens no path that
 * it might mis-encode. Includes that were not found are left for the compiler's own folders.
 */
export interface SourceTree {
  readonly source: string;
  /** Like the names in `headers`, plain ASCII: ptxas rejects anything else in line information. */
  readonly fileName: string;
  readonly headers: ReadonlyMap<string, string>;
  /** The real names of those that had to be escaped. */
  readonly realNames: ReadonlyMap<string, string>;
  /** False if the result may depend on something that is not here, so that it must not be cached. */
  readonly isComplete: boolean;
}

interface Includer {
  readonly name: string;
  readonly text: string;
  /** Searched first for its quoted includes. */
  readonly folder: string | undefined;
}

/** Separates `-I` and `--include-path`, in all their spellings, from other flags. Folders become absolute. */
export function splitIncludeFlags(flags: readonly string[]): { folders: string[]; others: string[] } {
  const folders: string[] = [];
  const others: string[] = [];
  for (let index = 0; index < flags.length; index++) {
    const flag = flags[index] as string;
    const match = /^(?:-I|--include-path(?=[=\s]|$))[=\s]*(.*)$/s.exec(flag);
    const folder = match && (match[1] || flags[++index]);
    if (folder) folders.push(resolve(folder));
    else others.push(flag);
  }
  return { folders, others };
}

class IncludeResolver {
  readonly #request: IncludeRequest;
  /** Every header by real name. Iterating a Map also visits what is added meanwhile. */
  readonly #files = new Map<string, Includer>();
  readonly #namesByPath = new Map<string, string | undefined>();
  readonly #realNames = new Map<string, string>();
  #isComplete = true;

  constructor(request: IncludeRequest) {
    this.#request = request;
    for (const [name, text] of Object.entries(request.headers)) {
      this.#files.set(name, { name, text: normalizeText(text), folder: request.directory });
    }
  }

  async resolve(): Promise<SourceTree> {
    const { fileName, directory } = this.#request;
    const text = normalizeText(this.#request.source);
    const source = await this.#rewrite({ name: fileName, text, folder: directory });
    const headers = new Map<string, string>();
    for (const file of this.#files.values()) headers.set(this.#escape(file.name), await this.#rewrite(file));
    return {
      source,
      fileName: this.#escape(fileName),
      headers,
      realNames: this.#realNames,
      isComplete: this.#isComplete,
    };
  }

  #escape(name: string): string {
    const escaped = name.replace(/[^ -~]+|["%\\]/g, (run) =>
      Buffer.from(run).toString('hex').replace(/../g, '%$&'),
    );
    if (escaped !== name) this.#realNames.set(escaped, name);
    return escaped;
  }

  /** Conditions are not evaluated, so this follows every include that any branch could reach. */
  async #rewrite(file: Includer): Promise<string> {
    const directives = directivesOnly(file.text);
    if (UNTRACKABLE.test(directives)) this.#isComplete = false;
    let result = '';
    let position = 0;
    for (const { 0: mention, 1: spelling, index } of directives.matchAll(FILE_MENTION)) {
      if (spelling === undefined) {
        this.#isComplete = false;
        continue;
      }
      const name = await this.#find(spelling.slice(1, -1), spelling.startsWith('"'), file);
      if (name === undefined) continue;
      const end = index + mention.length;
      result += `${file.text.slice(position, end - spelling.length)}"${this.#escape(name)}"`;
      position = end;
    }
    return result + file.text.slice(position);
  }

  async #find(spelled: string, isQuoted: boolean, includer: Includer): Promise<string | undefined> {
    const { headers, includePaths } = this.#request;
    const sibling = isQuoted ? [posix.join(posix.dirname(includer.name), spelled)] : [];
    const given = [...sibling, spelled, posix.normalize(spelled)].find((name) =>
      Object.hasOwn(headers, name),
    );
    if (given !== undefined) return given;
    if (isAbsolute(spelled)) return this.#load(spelled);

    // Compilers also look beside the includer's name, which for source given as text is the working folder.
    const folders = isQuoted
      ? [includer.folder, ...includePaths, dirname(resolve(includer.name))]
      : includePaths;
    for (const folder of folders) {
      // Not joined: the file system must resolve "..", since the folder may be a symbolic link.
      const name = folder === undefined ? undefined : await this.#load(folder + sep + spelled);
      if (name !== undefined) return name;
    }
    return spelled.startsWith('gpu-offload/')
      ? this.#load(fileURLToPath(PACKAGE_HEADERS) + spelled)
      : undefined;
  }

  async #load(path: string): Promise<string | undefined> {
    if (!this.#namesByPath.has(path)) this.#namesByPath.set(path, await this.#read(path));
    return this.#namesByPath.get(path);
  }

  /** Files go by their real path, so that `#pragma once` sees one file under all its spellings. */
  async #read(path: string): Promise<string | undefined> {
    let name: string;
    let bytes: Uint8Array;
    try {
      name = await realpath(path);
      if (this.#files.has(name)) return name;
      if (!(await stat(name)).isFile()) return undefined;
      bytes = await readFile(name);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code !== 'ENOENT' && code !== 'ENOTDIR') this.#isComplete = false;
      return undefined;
    }
    if (this.#files.size >= MAX_INCLUDED_FILES) {
      throw new OffloadError(
        'COMPILE_FAILED',
        `${this.#request.fileName} includes more than ${MAX_INCLUDED_FILES} files`,
      );
    }
    this.#files.set(name, { name, text: decodeSource(bytes, name), folder: dirname(path) });
    return name;
  }
}

/** Searches `headers`, then for quoted includes the includer's folder, then `includePaths`, then this package's own. */
export function resolveIncludes(request: IncludeRequest): Promise<SourceTree> {
  return new IncludeResolver(request).resolve();
}

/** A compiler's log with the files' real names. */
export function withRealNames(log: string, { realNames }: Pick<SourceTree, 'realNames'>): string {
  const longestFirst = [...realNames].sort(([a], [b]) => b.length - a.length);
  return longestFirst.reduce((text, [escaped, name]) => text.replaceAll(escaped, () => name), log);
}
