// nvcc behind NVRTC's call, for sources that need a host compiler. Only its device passes run, so no host code is built.
//
// nvcc runs its tools through a shell, and does not escape what it is given. So macros reach it in a file and folders
// through links, and any other value must be one that a shell leaves alone.

import { readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { NVRTC_ERROR_COMPILATION, type NvrtcOutput, type NvrtcProgram } from '../../addon/nvrtc.js';
import { describe } from '../../base/check.js';
import { OffloadError } from '../../base/errors.js';
import { directivesOf, type Flag, readOption, spell, valuesOf } from '../../compile/flags.js';
import { withPrivateFolder } from '../../compile/private-folder.js';
import { withoutIncludeTrace, writeSources } from '../../compile/source/source-files.js';
import { decodeSource } from '../../compile/source/text.js';
import { stampOf } from '../installations.js';
import { type ProgramRunner, runProgram } from '../programs.js';
import type { Nvcc } from './nvcc-search.js';
import { errorLines, NAME_EXPRESSION_FILE } from './nvrtc-errors.js';
import { assembledArchitecture, type ProgramCompiler } from './nvrtc-program.js';

const SPECIAL_TO_SHELL = /[^\w=+.,:/@%-]/;
/** As an nvrtcResult. */
const INTERNAL_ERROR = 11;
const NONE = new Uint8Array();

/** NVRTC allows the first two unasked. */
const OPTIONS = ['--expt-relaxed-constexpr', '--expt-extended-lambda', '-Wno-deprecated-gpu-targets'];

/** Each name expression initialises a variable, whose line of PTX then spells its symbol. */
const NAME_HOLDER = '__nv_gpu_offload_name';
const HELD_NAME = new RegExp(String.raw`\b${NAME_HOLDER}(\d+) = (?:generic\()?([\w$]+)\)?;`, 'g');

/** The user's macros follow the headers that nvcc includes unasked, which they would otherwise change. */
function mainText(program: NvrtcProgram<Uint8Array>, flags: readonly Flag[]): string {
  return [
    '#line 1 "<options>"',
    ...directivesOf(flags),
    '#include <assert.h>',
    `#line 1 "${program.fileName}"`,
    decodeSource(program.source, program.fileName),
    // In case the source ends in a backslash.
    '',
    `#line 1 "${NAME_EXPRESSION_FILE}"`,
    ...program.nameExpressions.map(
      (name, index) => `__attribute__((__used__)) __device__ auto ${NAME_HOLDER}${index} = ${name};`,
    ),
  ].join('\n');
}

/** NVRTC quotes the expression below each error in one. */
function withExpressions(log: string, expressions: readonly string[]): string {
  return log.replace(
    new RegExp(String.raw`^${NAME_EXPRESSION_FILE}\((\d+)\).*(?:\n.*${NAME_HOLDER}.*\n *\^)?`, 'gm'),
    (text, line) => `${text.split('\n', 1)[0]}\n  #pragma nv_mangled_name ${expressions[line - 1]}`,
  );
}

/** The variables stay, for debug information that names them, but hold nothing that the driver would have to fill in. */
function takeNames(ptx: string, count: number): { ptx: string; loweredNames: string[] } {
  const loweredNames = new Array<string>(count).fill('');
  const rest = ptx.replace(HELD_NAME, (_, index, symbol) => {
    loweredNames[index] = symbol;
    return `${NAME_HOLDER}${index};`;
  });
  return { ptx: rest, loweredNames };
}

/** The files in a rule for make, which lists one to a line. */
function prerequisites(rule: string): string[] {
  return [...rule.matchAll(/^\s+(\/.*?)(?: \\)?$/gm)].map(([, path = '']) => path.replaceAll('\\ ', ' '));
}

export class NvccCompiler implements ProgramCompiler {
  readonly #runner: ProgramRunner;
  readonly #nvcc: Nvcc;
  readonly #ownFlags: readonly Flag[];
  readonly #files: Set<string>;

  /** `ownFlags` are those that a program's options, being NVRTC's, cannot hold. */
  constructor(runner: ProgramRunner, nvcc: Nvcc, ownFlags: readonly Flag[]) {
    this.#runner = runner;
    this.#nvcc = nvcc;
    this.#ownFlags = ownFlags;
    this.#files = new Set([nvcc.path]);
  }

  /** nvcc and each installed header that it has read, with what tells a change. */
  inputs(): Promise<[path: string, stamp: string][]> {
    return Promise.all([...this.#files].map(async (path) => [path, (await stampOf(path)) ?? '']));
  }

  compile(program: NvrtcProgram<Uint8Array>): Promise<NvrtcOutput> {
    return withPrivateFolder((folder) => this.#compileIn(folder, program), SPECIAL_TO_SHELL);
  }

  #options(flags: readonly Flag[], label: string): string[] {
    const passed = flags.filter(({ role }) => role === 'device' || role === 'architecture');
    const options = [...passed, ...this.#ownFlags].map(spell);
    const special = options.find((option) => SPECIAL_TO_SHELL.test(option));
    if (special === undefined) return [...OPTIONS, ...options];
    const message = `Cannot compile ${label}: it needs nvcc, whose shell would change the flag ${describe(special)}`;
    throw new OffloadError('COMPILE_FAILED', message);
  }

  async #compileIn(folder: string, program: NvrtcProgram<Uint8Array>): Promise<NvrtcOutput> {
    const { fileName, headerNames, headerTexts, nameExpressions } = program;
    const file = (extension: string) => join(folder, `source.${extension}`);
    const flags = program.options.map(readOption);
    const options = this.#options(flags, fileName);
    const texts = headerTexts.map((text) => decodeSource(text, fileName));
    const headers = new Map(headerNames.map((name, index) => [name, texts[index] as string]));
    await writeSources(folder, 'source.cu', { source: mainText(program, flags), headers });
    // NVRTC looks for a --pre-include file in the working folder too.
    const working = valuesOf(flags, 'pre-include').length > 0 ? [process.cwd()] : [];
    const folders = [...working, ...valuesOf(flags, 'include-path')];
    for (const [index, path] of folders.entries()) await symlink(path, join(folder, `folder-${index}`));
    const links = folders.map((_, index) => `-I${join(folder, `folder-${index}`)}`);
    const withRealPaths = (text: string) =>
      text
        .replaceAll(`${folder}/`, '')
        .replace(/^folder-(\d+)(?=\/)/gm, (link, index) => folders[index] ?? link);

    let log = '';
    const run = async (...rest: string[]) => {
      const { errno, status, output } = await runProgram(
        this.#runner,
        [this.#nvcc.path, ...options, ...rest],
        folder,
      );
      log += errno === 0 ? output : `nvcc fatal: cannot run ${this.#nvcc.path}`;
      return errno === 0 && status === 0;
    };
    const outcome = (status: number, made?: Partial<NvrtcOutput>): NvrtcOutput => ({
      ...{ status, call: status === 0 ? '' : 'nvcc', cubin: NONE, ptx: NONE, loweredNames: [], ...made },
      log: withRealPaths(withExpressions(withoutIncludeTrace(log, folder), nameExpressions)),
    });

    // With no error in its log it was killed, or could not start a tool.
    const failure = () => outcome(errorLines(log).length > 0 ? NVRTC_ERROR_COMPILATION : INTERNAL_ERROR);

    // The symbols of unnamed namespaces hold a hash of the source's path, which is another each time.
    const steadyPath = this.#nvcc.major >= 12 ? ['-Xcicc', '--orig_src_path_name,/source.cu'] : [];
    if (
      !(await run(...links, ...steadyPath, '-MD', '-MF', file('d'), '--ptx', file('cu'), '-o', file('ptx')))
    )
      return failure();
    for (const path of prerequisites(await readFile(file('d'), 'utf8'))) {
      if (!path.startsWith(folder)) this.#files.add(path);
    }
    const { ptx: text, loweredNames } = takeNames(
      await readFile(file('ptx'), 'latin1'),
      nameExpressions.length,
    );
    const ptx = Buffer.from(text.replaceAll(`${folder}/`, ''), 'latin1');
    if (assembledArchitecture(program.options) === undefined) return outcome(0, { ptx, loweredNames });

    await writeFile(file('ptx'), ptx);
    if (!(await run('--cubin', file('ptx'), '-o', file('cubin')))) return failure();
    return outcome(0, { ptx, loweredNames, cubin: await readFile(file('cubin')) });
  }
}
