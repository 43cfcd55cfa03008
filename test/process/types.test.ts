import { expect, it } from 'vitest';
import { cleanly, runNode } from '../support/child.js';

it("the package's types accept right calls and refuse wrong ones", async () => {
  const flags = '--ignoreConfig --noEmit --strict --target es2022 --module nodenext --types node'.split(' ');
  const result = await runNode(['node_modules/typescript/bin/tsc', ...flags, 'test/fixtures/types/usage.ts']);
  expect(result).toEqual(cleanly(''));
});
