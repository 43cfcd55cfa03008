import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { isThorough } from './test/support/thorough.js';

const source = (path: string) => fileURLToPath(new URL(path, import.meta.url));

const files = (...names: string[]) => names.map((name) => `test/${name}.test.ts`);

const CONFORMANCE = files('conformance/*', 'host-calls/*');

// These are left to `npm run test:thorough`, so that `npm test` ends within ten minutes on two slow cores.
const LONGEST = files(
  'checker/planted',
  'facts/compilers',
  'host/{includes,sweep}',
  'opencl/growing-grids',
  'process/{compatibility,docs,open-files,types}',
  'stress/search',
);
const LONGEST_ON_HOST = files(
  'conformance/array-{map,order}',
  'conformance/arrays-{conversions,evaluation,promotion}',
  'conformance/{answers,distributed,enums,files,function-threads,ir,load,model,numbers,sharing,sources,text}',
);
/** PoCL takes most of a second to compile each kernel. */
const BRIEF_ON_OPENCL = files(
  'conformance/{copies,device,faults,kernels,launches,mappings,memory,modules,results,streams,structs,transfers}',
);

const project = (name: string, include: string[], longest: string[], env: Record<string, string> = {}) => ({
  extends: true as const,
  test: { name, include, exclude: isThorough ? [] : longest, env },
});

// With GPU_OFFLOAD_DEVICE set, the suite runs on that device alone.
const chosen = process.env.GPU_OFFLOAD_DEVICE?.trim();

export default defineConfig({
  // Node 20 and 22 cannot parse `using`, so it is compiled down.
  oxc: { target: 'node20' },
  resolve: {
    alias: [
      { find: /^gpu-offload$/, replacement: source('lib/index.ts') },
      { find: /^gpu-offload\/array$/, replacement: source('lib/array/index.ts') },
      { find: /^gpu-offload\/distributed$/, replacement: source('lib/distributed/index.ts') },
      { find: /^gpu-offload\/omp$/, replacement: source('lib/omp/index.ts') },
      { find: /^gpu-offload\/testing$/, replacement: source('lib/testing/index.ts') },
    ],
  },
  test: {
    globalSetup: ['test/support/cache.ts'],
    execArgv: ['--expose-gc'],
    // Vitest leaves one core free, which on CI's two would double the time.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    testTimeout: 120_000,
    hookTimeout: 60_000,
    projects: chosen
      ? [project(chosen, files('**/*'), [])]
      : [
          project('main', files('**/*'), LONGEST),
          project('host', CONFORMANCE, LONGEST_ON_HOST, { GPU_OFFLOAD_DEVICE: 'host' }),
          project('opencl', isThorough ? CONFORMANCE : BRIEF_ON_OPENCL, [], {
            GPU_OFFLOAD_DEVICE: 'opencl',
            GPU_OFFLOAD_TEST_OPTIONAL: '1',
          }),
        ],
  },
});
