// The manual's samples, against the built package. CONTRIBUTING.md has their conventions.

import { execFile } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, it } from 'vitest';
import { needsDevice as needsOpenCl } from '../opencl/device.js';
import { cleanly, runNode } from '../support/child.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const folder = join(root, 'build/doc-samples');
const chosen = process.env.GPU_OFFLOAD_DEVICE?.trim() ?? '';
const hasGpu = /^cuda/i.test(chosen);

const SCOPE = 'listDevices, OffloadError, openDevice, output, gpu, module, saxpy, n, x, y, signal';

const pages = ['README.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)]
  .filter((page) => page.endsWith('.md'))
  .map((page) => ({ page, text: readFileSync(join(root, page), 'utf8') }));

const samples = pages.flatMap(({ page, text }) =>
  [...text.matchAll(/^ *```(?:ts|js|typescript|javascript)\n(.*?)^ *```/gms)].map(({ 1: code, index }) => {
    const line = text.slice(0, index).split('\n').length;
    const isTest = code.includes("from 'vitest'");
    return {
      code,
      isTest,
      title: `${page}:${line}`,
      name: `${page.replace(/^docs\/|\.md$/g, '')}-${line}${isTest ? '.test' : ''}`,
      needs: /^\/\/ Needs (.*)\.$/m.exec(code)?.[1],
    };
  }),
);

/** The block lets a sample declare a name that the scope also has. */
const asModule = (code) =>
  /^import /m.test(code) ? code : `import { ${SCOPE} } from './scope.js';\n{\n${code}}\n`;

function compileSamples() {
  rmSync(folder, { recursive: true, force: true });
  cpSync(join(root, 'test/package/samples'), folder, { recursive: true });
  for (const { name, code } of samples) writeFileSync(join(folder, `${name}.ts`), asModule(code));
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
function runSample({ name, isTest }) {
  const runner = isTest ? [join(root, 'node_modules/vitest/vitest.mjs'), 'run'] : [];
  return promisify(execFile)(process.execPath, [...runner, `${name}.js`], {
    cwd: folder,
    env: {
      ...process.env,
      GPU_OFFLOAD_DEVICE: hasGpu ? chosen : 'host',
      NO_COLOR: '1',
      FORCE_COLOR: undefined,
    },
    timeout: 55_000,
  });
}

describe("the manual's samples", () => {
  let compiled: unknown;
  beforeAll(async () => {
    compiled = await compileSamples();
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
      const { stdout } = await runSample(sample);
      expect(stdout.split('\n')).toEqual(expect.arrayContaining(promised));
    });
  });
});

it("the manual's links lead somewhere", () => {
  const anchorsOf = (file) =>
    [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap(({ page, text }) =>
    [...text.replace(/```.*?```|`[^`\n]*`/gs, '').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
      .filter(([, path, anchor]) => {
        const file = path ? resolve(root, dirname(page), path) : join(root, page);
        return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
      })
      .map(([link]) => `${page} ${link}`),
  );
  expect(broken).toEqual([]);
});
