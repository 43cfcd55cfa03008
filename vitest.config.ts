import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { isThorough } from './test/support/thorough.js';

const source = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** The conformance suite again, on a device that needs no GPU. */
const conformanceOn = (name: string, env: Record<string, string>, exclude: string[] = []) => ({
  extends: true as const,
  test: { name, include: ['test/conformance/*.test.ts', 'test/host-calls/*.test.ts'], exclude, env },
});

/** PoCL takes most of a second for each kernel, and these compile hundreds. They run on the mock and `host` in any case. */
const SLOW_ON_OPENCL = [
  'array-{map,routines}',
  'arrays-{conversions,evaluation,kernels,promotion,scopes}',
  'numpy-{graphs,sorting,tables}',
  '{function-threads,ir,load,model,numbers,text}',
].map((names) => `test/conformance/${names}.test.ts`);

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
      ? [{ extends: true, test: { name: chosen, include: ['test/**/*.test.ts'] } }]
      : [
          { extends: true, test: { name: 'main', include: ['test/**/*.test.ts'] } },
          conformanceOn('host', { GPU_OFFLOAD_DEVICE: 'host' }),
          conformanceOn(
            'opencl',
            { GPU_OFFLOAD_DEVICE: 'opencl', GPU_OFFLOAD_TEST_OPTIONAL: '1' },
            isThorough ? [] : SLOW_ON_OPENCL,
          ),
        ],
  },
});
