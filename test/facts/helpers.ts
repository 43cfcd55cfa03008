import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Module } from '../../lib/api/module.js';
import type { KernelLayout } from '../../lib/base/signature.js';
import { pathText, pointersIn } from '../../lib/base/value-layout.js';
import { describeSymbol } from '../../lib/compile/image/image.js';

export const INCLUDE_FOLDER = fileURLToPath(new URL('../../include', import.meta.url));

export const sourceOf = (name: string) =>
  readFileSync(new URL(`../fixtures/facts/${name}`, import.meta.url), 'utf8');

/** The name in the source, also of a static variable. */
function nameOf(symbol: string): string {
  return /^_ZZ.*\d([a-z]+)$/.exec(symbol)?.[1] ?? describeSymbol(symbol).name.replace(/^_INTERNAL_\w+::/, '');
}

/** A kernel's facts, as the fixtures' comments spell them. */
export const SPELLINGS = {
  uses: ({ globals }: KernelLayout) =>
    globals
      ?.map(({ symbol, isWritten }) => nameOf(symbol) + (isWritten ? '!' : ''))
      .sort()
      .join(' '),
  stores: ({ parameters }: KernelLayout) =>
    parameters
      .flatMap(({ name, isStoredTo, declared, fields: facts }, index) => {
        const fields = pointersIn(declared?.layout).filter(({ offset }) =>
          facts?.some((each) => each.offset === offset && each.isStoredTo),
        );
        return isStoredTo ? [name ?? index] : fields.map(({ path }) => `${name}.${pathText(path)}`);
      })
      .join(' '),
  untouched: ({ parameters }: KernelLayout) =>
    parameters
      .flatMap(({ name, isNeverStoredTo }, index) => (isNeverStoredTo ? [name ?? index] : []))
      .join(' '),
  needs: ({ syncsGrid, parameters }: KernelLayout) =>
    parameters
      .filter(({ declared }) => declared?.type === 'texture' || declared?.type === 'surface')
      .map(({ name, declared, textureUses = [] }) => `${name}=${declared?.type}:${textureUses}`)
      .concat(syncsGrid ? 'grid' : [])
      .join(' '),
  blocks: ({ isOneBlock, fixedBlockAxes }: KernelLayout) =>
    [isOneBlock ? 'one' : 'any', ...[...'xyz'].filter((_, axis) => fixedBlockAxes?.[axis])].join(' '),
  unguarded: ({ unguardedAxes }: KernelLayout) =>
    [...'xyz'].filter((_, axis) => unguardedAxes?.[axis]).join(''),
};

export type Fact = keyof typeof SPELLINGS;

export function factsOf(fact: Fact, kernels: readonly KernelLayout[]): Record<string, string | undefined> {
  return Object.fromEntries(kernels.map((kernel) => [kernel.name, SPELLINGS[fact](kernel)]));
}

export function expectedIn(fact: Fact, source: string): Record<string, string> {
  const comments = source.matchAll(
    new RegExp(`^// ${fact}: ?(.*)\\n(?:__global__|kernel) void (\\w+)`, 'gm'),
  );
  return Object.fromEntries(Array.from(comments, ([, expected, name]) => [name, expected]));
}

/** The layouts that the backend gave a module. */
export function layoutsOf(module: Module): KernelLayout[] {
  return Module.partsOf(module).program.kernels.map(({ layout }) => layout);
}

/** Runs one of the CUDA toolkit's programs in a folder. */
export function runTool(folder: string, line: string): void {
  const [program = '', ...args] = line.split(' ');
  execFileSync(program, args, { cwd: folder, stdio: 'pipe' });
}

export const hasTools = ['ptxas', 'nvlink', 'fatbinary'].every(
  (tool) => spawnSync(tool, ['--version']).status === 0,
);
