// Turns a compile request into the text and options that clBuildProgram takes. Options are one string, which
// drivers split and unquote each in their own way, so macros and paths go into the text instead.

import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { wrongType } from '../../base/check.js';
import { OffloadError } from '../../base/errors.js';
import type { CompileRequest } from '../../base/signature.js';
import { resolveIncludes, type SourceTree, splitIncludeFlags } from '../../compile/includes.js';
import { codeOnly, directivesOnly } from '../../compile/source-text.js';

export interface PreparedSource {
  /** What messages call it. */
  readonly label: string;
  readonly tree: SourceTree;
  readonly macros: string;
  readonly options: string;
}

const LINE_DIRECTIVE = /^\s*#\s*line\s+(\d+)\s+"(.*)"\s*$/;
const QUOTED_MENTION = /(\b(?:include|__has_include)[\s\\(]*)"([^"\n]+)"/g;

function definition(what: string, name: string, value: string): string {
  if (!codeOnly(`${value}\n\n;`).endsWith(';') || /[\r\n]/.test(value))
    throw wrongType(what, 'one line of text with no unclosed comment', value);
  // The empty line is there for a value that ends in a backslash to continue onto.
  return `#define ${name} ${value}\n\n`;
}

function splitMacroFlags(flags: readonly string[]): { macros: string[]; options: string[] } {
  const macros: string[] = [];
  const options: string[] = [];
  for (let index = 0; index < flags.length; index++) {
    const flag = flags[index] === '-D' ? `-D${flags[++index] ?? ''}` : (flags[index] as string);
    const [, name, value = '1'] = /^-D\s*([A-Za-z_]\w*(?:\([\w ,.]*\))?)(?:=(.*))?$/s.exec(flag) ?? [];
    if (name) macros.push(definition(`The flag -D${name}`, name, value));
    else if (/^-(?!D|I$)[^\s"']+$/.test(flag)) options.push(flag);
    else throw wrongType('An entry of flags', "one option, such as '-cl-fast-relaxed-math'", flag);
  }
  return { macros, options };
}

export async function prepareSource(request: CompileRequest): Promise<PreparedSource> {
  if (request.kernels.length > 0) {
    throw new OffloadError(
      'UNSUPPORTED',
      'The kernels option names template instances, and OpenCL C has no templates. Every __kernel function is built',
    );
  }
  const { folders, others } = splitIncludeFlags(request.flags);
  const flags = splitMacroFlags(others);
  const defines = Object.entries(request.defines).map(([name, value]) =>
    definition(`defines.${name}`, name, value),
  );
  const { directory } = request;
  const label = directory === undefined ? 'source.cl' : request.fileName;
  const includePaths = [...request.includePaths, ...folders];
  const tree = await resolveIncludes({ ...request, fileName: label, includePaths });
  // An include that a macro names is left to the compiler.
  const searched = tree.isComplete ? [] : [...(directory ? [directory] : []), ...includePaths];
  const searchOptions = searched
    .filter((folder) => !folder.includes('"'))
    .map((folder) => (/\s/.test(folder) ? `-I "${folder}"` : `-I ${folder}`));
  return {
    label,
    tree,
    macros: [...defines, ...flags.macros].join(''),
    options: [...flags.options, ...searchOptions].join(' '),
  };
}

/** Names in a tree hold no quote or backslash, but could spell a trigraph. */
const startOf = (name: string) => `#line 1 "${name.replaceAll('?', '\\?')}"\n`;

function redirectIncludes(text: string, paths: ReadonlyMap<string, string>): string {
  const directives = directivesOnly(text);
  let result = '';
  let position = 0;
  for (const { 1: lead = '', 2: name = '', index } of directives.matchAll(QUOTED_MENTION)) {
    const path = paths.get(name);
    if (path === undefined) continue;
    const start = index + lead.length + 1;
    result += text.slice(position, start) + path;
    position = start + name.length;
  }
  return result + text.slice(position);
}

/** What is given to the compiler. */
export interface SourceText {
  readonly text: string;
  /** NVIDIA's compiler ignores `#line`, so its log names our own files and lines until this mends them. */
  mendLog(log: string): string;
}

/** The file and line that the `#line` directives before a line of the text give it. */
function originOf(text: string, line: number): string | undefined {
  const earlier = text.split('\n', line - 1);
  const at = earlier.findLastIndex((each) => LINE_DIRECTIVE.test(each));
  const [, number, name] = LINE_DIRECTIVE.exec(earlier[at] ?? '') ?? [];
  return name && `${name.replaceAll('\\?', '?')}:${Number(number) + earlier.length - 1 - at}`;
}

/** `headers` has each header's text by the path that it was written to. */
function sourceText(text: string, headers: ReadonlyMap<string, string>): SourceText {
  const mendLog = (log: string) =>
    log.replace(
      /^(In file included from )?([^\n:]+):(\d+):/gm,
      (whole, prefix = '', path: string, line: string) => {
        const origin = originOf(path === '<kernel>' ? text : (headers.get(path) ?? ''), Number(line));
        return origin ? `${prefix}${origin}:` : whole;
      },
    );
  return { text, mendLog };
}

/**
 * Gives `build` the program's text, while its headers lie in a folder of their own. The new folder also
 * defeats drivers' caches that look at a source but not at what it includes.
 */
export async function withSourceText<T>(
  { tree, macros }: PreparedSource,
  build: (text: SourceText) => Promise<T>,
): Promise<T> {
  const lead = macros + startOf(tree.fileName);
  if (tree.headers.size === 0) return build(sourceText(lead + tree.source, new Map()));
  const unwritable = (cause: unknown): never => {
    const message = `Cannot write the headers for the OpenCL compiler: ${(cause as Error).message}. Set TMPDIR`;
    throw new OffloadError('COMPILE_FAILED', message, { cause });
  };
  const folder = await mkdtemp(resolve(tmpdir(), 'gpu-offload-opencl-')).catch(unwritable);
  try {
    const paths = new Map([...tree.headers.keys()].map((name, index) => [name, join(folder, `${index}.h`)]));
    const headers = new Map(
      Array.from(tree.headers, ([name, text]) => [
        paths.get(name) as string,
        startOf(name) + redirectIncludes(text, paths),
      ]),
    );
    for (const [path, text] of headers) await writeFile(path, text).catch(unwritable);
    return await build(sourceText(lead + redirectIncludes(tree.source, paths), headers));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
