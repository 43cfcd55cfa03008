// Headers that the system's compiler finds by itself.

import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { folderWith, writeFiles } from '../compile/helpers.js';
import { COMPILERS, ONE, openHost } from './helpers.js';

afterEach(() => vi.unstubAllEnvs());

async function valueFrom(include, cacheDir) {
  const gpu = await openHost({ cacheDir });
  const module = await gpu.compile(`${include}\n__global__ void get(int* out) { *out = VALUE; }`);
  const out = new Int32Array(1);
  await module.kernel('get').run(ONE, out);
  return [out[0], module.fromCache];
}

for (const { label, cxx } of COMPILERS.slice(0, 2)) {
  describe.skipIf(!cxx)(`with ${label}`, () => {
    it.each([
      ['CPATH', (folder) => folder],
      ['CPLUS_INCLUDE_PATH', (folder) => folder],
      ['CXX', (folder) => `${cxx} -I${folder}`],
    ])('a header in a folder that %s names is cached only until it changes', async (variable, setting) => {
      const headers = (value) => ({ 'outer.h': '#include "inner.h"', 'inner.h': `#define VALUE ${value}` });
      const [cacheDir, folder] = [folderWith(), folderWith(headers(1))];
      const value = () => valueFrom('#include <outer.h>', cacheDir);
      vi.stubEnv('CXX', cxx);
      vi.stubEnv(variable, setting(folder));
      expect(await value()).toEqual([1, false]);
      expect(await value()).toEqual([1, true]);
      writeFiles(folder, headers(22));
      expect(await value()).toEqual([22, false]);
      vi.stubEnv(variable, setting(folderWith(headers(3))));
      expect(await value()).toEqual([3, false]);
    });

    it('an include that a macro names is looked for in the working folder', async () => {
      const before = process.cwd();
      onTestFinished(() => process.chdir(before));
      process.chdir(folderWith({ 'near.h': '#define VALUE 4' }));
      vi.stubEnv('CXX', cxx);
      expect(await valueFrom('#define NAME "near.h"\n#include NAME', folderWith())).toEqual([4, false]);
    });
  });
}
