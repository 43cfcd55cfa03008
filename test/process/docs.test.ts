import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { runNode } from '../support/child.js';

const root = new URL('../../', import.meta.url);
const samplesOf = (page) =>
  [...readFileSync(new URL(page, root), 'utf8').matchAll(/```ts\n(.*?)```/gs)].map((match) => match[1]);

it("the README's example and the test files in docs/testing.md pass against the built package", async () => {
  const folder = new URL('build/doc-samples/', root);
  mkdirSync(folder, { recursive: true });
  const readme = `${samplesOf('README.md')[0]}
    import { expect, test } from 'vitest';
    test('prints what it says', () => expect([...y]).toEqual([12, 24, 36]));`;
  for (const [index, text] of [readme, ...samplesOf('docs/testing.md')].entries()) {
    writeFileSync(new URL(`${index}.test.ts`, folder), text);
  }
  const config = {
    oxc: { target: 'node20' },
    test: { testTimeout: 30_000, server: { deps: { external: ['/dist/'] } } },
  };
  writeFileSync(new URL('vitest.config.js', folder), `export default ${JSON.stringify(config)};`);

  const { code, stdout, stderr } = await runNode(
    ['node_modules/vitest/vitest.mjs', 'run', '--root', 'build/doc-samples'],
    {
      GPU_OFFLOAD_DEVICE: '',
    },
  );
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toMatch(/Tests +4 passed/);
});
