import { expect, it } from 'vitest';
import { cleanly, runNode } from '../support/child.js';

it("the package's types, and a bundle's, accept right calls and refuse wrong ones", async () => {
  const flags = [
    ...'--ignoreConfig --noEmit --target es2022 --module nodenext --types node --skipLibCheck'.split(' '),
    ...'--strict --noUncheckedIndexedAccess --exactOptionalPropertyTypes --verbatimModuleSyntax'.split(' '),
  ];
  const files = ['usage', 'bundle', 'arrays', 'kernels', 'structs'].map(
    (name) => `test/fixtures/types/${name}.ts`,
  );
  expect(await runNode(['node_modules/typescript/bin/tsc', ...flags, ...files])).toEqual(cleanly(''));
});
