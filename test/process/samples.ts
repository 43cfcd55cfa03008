// Type-checks and runs the samples in Markdown against the built package. CONTRIBUTING.md has their conventions.

import { execFile } from 'node:child_process';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, it } from 'vitest';
import { needsDevice as needsOpenCl } from '../opencl/device.js';
import { cleanly, runNode } from '../support/child.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const chosen = process.env.GPU_OFFLOAD_DEVICE?.trim() ?? '';
const hasGpu = /^cuda/i.test(chosen);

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

function samplesIn(page: string) {
  const whole = readFileSync(join(root, page), 'utf8');
  // In a source file they stand in comments.
  const text = page.endsWith('.ts') ? whole.replace(/^ *\* ?/gm, '') : whole;
  const blocks = text.matchAll(/^ *```(?:ts|js|typescript|javascript)\n(.*?)^ *```/gms);
  return Array.from(blocks, ({ 1: code, index }) => {
    const line = text.slice(0, index).split('\n').length;
    const isTest = code.includes("from 'vitest'");
    return {
      code,
      isTest,
      title: `${page}:${line}`,
      name: `${page.replace(/\W/g, '-')}-${line}${isTest ? '.test' : ''}`,
      needs: /^\/\/ Needs (.*)\.$/m.exec(code)?.[1],
    };
  });
}

/** The block lets a sample declare a name that the scope also has. */
const asModule = (code, scope) =>
  /^import /m.test(code) ? code : `import { ${scope} } from './scope.js';\n{\n${code}}\n`;

function compileSamples(samples, { files, scope, output }: Manual) {
  const folder = join(root, output);
  rmSync(folder, { recursive: true, force: true });
  cpSync(join(root, files), folder, { recursive: true });
  for (const { name, code } of samples) writeFileSync(join(folder, `${name}.ts`), asModule(code, scope));
  const compilerOptions = { target: 'ES2022', module: 'NodeNext', types: ['node'], skipLibCheck: true };
  const vitest = { test: { testTimeout: 50_000, server: { deps: { external: ['/dist/'] } } } };
  writeFileSync(
    join(folder, 'tsconfig.json'),
    JSON.stringify({ compilerOptions: { ...compilerOptions, strict: true } }),
  );
  writeFileSync(join(folder, 'vitest.config.js'), `export default ${JSON.stringify(vitest)};`);
  return runNode(['node_modules/typescript/bin/tsc', '-p', folder]);
}

/** Rejects with the sample's output if it fails. */
function runSample({ name, isTest }, { output }: Manual) {
  const runner = isTest ? [join(root, 'node_modules/vitest/vitest.mjs'), 'run'] : [];
  return promisify(execFile)(process.execPath, [...runner, `${name}.js`], {
    cwd: join(root, output),
    env: {
      ...process.env,
      GPU_OFFLOAD_DEVICE: hasGpu ? chosen : 'host',
      NO_COLOR: '1',
      FORCE_COLOR: undefined,
    },
    timeout: 55_000,
  });
}

/** Adds the tests to the current suite. */
export function testSamples(manual: Manual): void {
  const samples = manual.pages.flatMap(samplesIn);
  let compiled: unknown;
  beforeAll(async () => {
    compiled = await compileSamples(samples, manual);
  });

  it('pass strict type checks', () => {
    expect(samples.length).toBeGreaterThan(20);
    expect(compiled).toEqual(cleanly(''));
  });

  describe.each(samples)('one by one', (sample) => {
    const { code, needs } = sample;
    if (code.includes("openDevice('opencl')")) needsOpenCl();

    it(`${sample.title} runs, and prints what it says`, async ({ skip }) => {
      if (needs && !(needs === 'a GPU' && hasGpu)) skip(`it needs ${needs}`);
      const promised = [...code.matchAll(/\/\/ => (.*)/g)].map((match) => match[1]);
      const { stdout } = await runSample(sample, manual);
      expect(stdout.split('\n')).toEqual(expect.arrayContaining(promised));
    });
  });
}
