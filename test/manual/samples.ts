// Runs a manual's blocks against the built package, whatever their language.

import { cpSync, existsSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { needsDevice as needsOpenCl } from '../opencl/device.js';
import { hasPython } from '../sharing/parties.js';
import { cleanly } from '../support/child.js';
import { blocksIn, expectPrinted, hasGpu, root } from './blocks.js';
import { runC, runCuda, runPython, runSpecs } from './other-languages.js';
import { runSession, runShell } from './shell.js';
import { compileScripts, runScript } from './typescript.js';

/** Paths start from the project's root. */
interface Manual {
  readonly pages: readonly string[];
  /** The folder of `scope.ts`, and of the files that the samples open. */
  readonly files: string;
  /** The names in `scope.ts`, which a sample with no import gets. */
  readonly scope: string;
  /** Where they are built. It lies within the package, so that the package's name resolves. */
  readonly output: string;
}

/** Each gives what the block printed, and rejects if it fails. */
const RUNNERS = {
  ts: runScript,
  js: runScript,
  sh: runShell,
  console: runSession,
  python: runPython,
  cpp: runCuda,
  c: runC,
  json: runSpecs,
};

const NOT_CODE = ['text', 'mermaid'];

const NEEDS = {
  'a GPU': () => hasGpu,
  // runScript() is one.
  'a launcher': () => true,
  CuPy: () => hasPython('cupy'),
  PyTorch: () => hasPython('torch'),
  // The sample in docs/openmp.md leaves it there.
  'a library that was built with OpenMP offloading': (built) => existsSync(join(built, 'libsaxpy.so')),
};

function isMet(need, { built, folder }) {
  const made = /^(\S+) from above$/.exec(need)?.[1];
  if (!made) return NEEDS[need]?.(built);
  if (!existsSync(join(folder, made))) return false;
  cpSync(join(folder, made), join(built, made));
  return true;
}

/** Adds the tests to the current suite. */
export function testSamples({ pages, files, scope, output }: Manual): void {
  const blocks = pages.flatMap(blocksIn).filter(({ language }) => !NOT_CODE.includes(language));
  const scripts = blocks.filter(({ language }) => RUNNERS[language] === runScript);
  const built = join(root, output);
  const folderOf = ({ page }) => join(built, page.replace(/\W/g, '-'));
  let compiled: unknown;
  beforeAll(async () => {
    rmSync(built, { recursive: true, force: true });
    cpSync(join(root, files), built, { recursive: true });
    compiled = await compileScripts(scripts, scope, built);
    // Commands change their folder, so each page has its own. They build their bundles, where scripts get a released one.
    const filter = (file) => !basename(file).includes('.bundle');
    const others = blocks.filter((block) => !scripts.includes(block));
    for (const folder of new Set(others.map(folderOf)))
      cpSync(join(root, files), folder, { recursive: true, filter });
  });

  it('pass strict type checks', () => {
    expect(scripts.length).toBeGreaterThan(20);
    expect(compiled).toEqual(cleanly(''));
  });

  describe.each(blocks)('one by one', (block) => {
    if (block.code.includes("openDevice('opencl')")) needsOpenCl();

    it(`${block.title} (${block.language}) runs, and prints what it says`, async ({ skip }) => {
      expect(Object.keys(RUNNERS), 'the languages that have a runner').toContain(block.language);
      const place = { built, folder: folderOf(block), skip };
      for (const need of block.needs) skip(!isMet(need, place), `it needs ${need}`);
      expectPrinted(block, await RUNNERS[block.language](block, place));
    });
  });
}
