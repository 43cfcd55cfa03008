import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { launchesIn } from '../fixtures/checker/launches.js';
import { COMPILERS } from '../host/helpers.js';
import { openChecked, reportOf, watchWarnings } from './helpers.js';

const fixture = (name) => new URL(`../fixtures/checker/${name}`, import.meta.url);
const [PLANTED, CORRECT] = [fixture('planted.cu'), fixture('correct.cu')];
const ARRAYS = { f32: Float32Array, f64: Float64Array, i32: Int32Array, u32: Uint32Array, u8: Uint8Array };

function argumentOn(gpu, argument) {
  if (typeof argument === 'number') return argument;
  const { dtype, length, contents } = argument;
  if (contents === '?') return gpu.allocUnsafe(dtype, length);
  return gpu.upload(ARRAYS[dtype].from({ length }, (_, index) => (contents === '#' ? index : 0)));
}

async function launch(source, { name, config, args }, defines) {
  const gpu = await openChecked();
  const module = await gpu.compile(source, { defines });
  module.kernel(name).launch(config, ...(await Promise.all(args.map((each) => argumentOn(gpu, each)))));
  return reportOf(gpu.synchronize());
}

// A module that uses `volatile` is compiled in lockstep and unoptimised, and any other is optimised.
const BUILDS = COMPILERS.slice(0, 2).flatMap((compiler) =>
  [false, true].map((isLockstep) => ({ ...compiler, isLockstep })),
);

it('includes thirty bugs that compute-sanitizer reports', () => {
  const verdicts = JSON.parse(readFileSync(fixture('verdicts.json'), 'utf8'));
  const judged = launchesIn(PLANTED).filter(({ name }) => Object.keys(verdicts[name] ?? {}).length > 0);
  expect(judged.length).toBeGreaterThanOrEqual(30);
});

for (const { label, cxx, isLockstep } of BUILDS) {
  const defines = isLockstep ? {} : { volatile: '' };
  const kernelsIn = (source) =>
    launchesIn(source).filter(({ text }) => isLockstep || !text.includes('volatile'));

  describe.skipIf(!cxx)(`with ${label}, ${isLockstep ? 'in lockstep' : 'optimised'}`, () => {
    beforeAll(() => void vi.stubEnv('CXX', cxx));
    afterAll(() => void vi.unstubAllEnvs());

    it.each(kernelsIn(PLANTED))('reports $name', async (kernel) => {
      const report = (await launch(PLANTED, kernel, defines)) ?? 'nothing';
      expect(report).toContain(`the kernel ${kernel.name} `);
      expect(report.replace(kernel.name, '')).toContain(kernel.says);
      const places = [...report.matchAll(/planted\.cu:(\d+), block \[\d+, 0, 0\], thread \[\d+, 0, 0\]/g)];
      if (kernel.says === 'race') expect(places, report).toHaveLength(2);
      expect(new Set(places.map(([, line]) => Number(line))), report).toEqual(new Set(kernel.lines));
    });

    it.each(kernelsIn(CORRECT))('passes $name', async (kernel) => {
      const warnings = watchWarnings(vi);
      expect(await launch(CORRECT, kernel, defines)).toBeUndefined();
      expect(warnings()).toEqual(kernel.says ? [expect.stringContaining('__syncwarp()')] : []);
    });
  });
}
