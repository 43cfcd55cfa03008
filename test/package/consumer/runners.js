// Runs the README's examples, as one program, in every way that a project might. Arguments: the checkout, then each Node.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';

const [root, ...nodes] = process.argv.slice(2);
const blocks = readFileSync(`${root}/README.md`, 'utf8').matchAll(/^```js\n(.*?)^```/gms);
const program = Array.from(blocks, ([, code]) => code).join('\n');
const promised = Array.from(program.matchAll(/\/\/ => (.*)/g), ([, line]) => line);
assert.ok(promised.length >= 3);

const IMPORT = /^import (.*) from (.*);\n/gm;
const body = program.replace(IMPORT, '');
const imports = program.match(IMPORT).join('');
const requires = imports.replace(IMPORT, 'const $1 = require($2);\n');
const asTest = `test('README', async () => {\n${body}});`;

const WAYS = {
  'module.mjs': { text: program, args: [] },
  'common.cjs': { text: `${requires}(async () => {\n${body}})();`, args: [] },
  'node.test.mjs': { text: `import { test } from 'node:test';\n${imports}${asTest}`, args: ['--test'] },
  'vitest.test.mjs': {
    text: `${imports}${asTest}`,
    args: [`${root}/node_modules/vitest/vitest.mjs`, 'run', '--globals'],
  },
  'jest.test.js': {
    text: `${requires}${asTest}`,
    args: [`${process.env.JS_TOOLS}/node_modules/jest/bin/jest.js`],
  },
};

// Jest's default is a project of CommonJS.
mkdirSync('readme');
writeFileSync('readme/package.json', '{}');
for (const [file, { text }] of Object.entries(WAYS)) writeFileSync(`readme/${file}`, text);

// The first fills the compiler's cache, within no test's time limit.
for (const [file, { args }] of Object.entries(WAYS)) {
  await Promise.all(
    nodes.map(async (node) => {
      const { stdout, stderr } = await promisify(execFile)(node, [...args, file], { cwd: 'readme' });
      const lines = `${stdout}${stderr}`.split('\n').map((line) => line.replace(/^#/, '').trim());
      for (const line of promised) assert.ok(lines.includes(line), `${node} ${file}:\n${stdout}${stderr}`);
    }),
  );
}
