// The manual's samples and links.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import { root } from '../manual/blocks.js';
import { testSamples } from '../manual/samples.js';

const pages = ['README.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)]
  .filter((page) => page.endsWith('.md'))
  .map((page) => ({ page, text: readFileSync(join(root, page), 'utf8') }));

const sources = readdirSync(join(root, 'lib'), { recursive: true })
  .filter((name) => name.endsWith('.ts'))
  .map((name) => `lib/${name}`);

describe("the manual's samples", () => {
  testSamples({
    // The reference's examples are taken from the source, and tutorial.test.ts runs the tutorial.
    pages: [
      ...pages.map(({ page }) => page).filter((page) => !/\/(api|tutorial)\.md$/.test(page)),
      ...sources,
    ],
    files: 'test/package/samples',
    scope: 'listDevices, OffloadError, openDevice, output, gpu, module, saxpy, n, x, y, signal, np',
    output: 'build/doc-samples',
  });
});

it('the README lists every page, and each exported function has an example', async () => {
  expect(
    pages
      .slice(1)
      .filter(({ page }) => !pages[0].text.includes(`(${page})`))
      .map(({ page }) => page),
  ).toEqual([]);
  const code = sources.map((file) => readFileSync(join(root, file), 'utf8')).join('');
  const shown = Array.from(code.matchAll(/ \* ```\n \*\/\nexport (?:async )?\w+ (\w+)/g), ([, name]) => name);
  for (const entry of sources.filter((file) => /^lib\/(\w+\/)?index\.ts$/.test(file)))
    expect(shown).toEqual(expect.arrayContaining(Object.keys(await import(join(root, entry)))));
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
