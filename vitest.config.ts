import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  // Node 20 and 22 cannot parse `using`, so it is compiled down.
  oxc: { target: 'node20' },
  resolve: {
    alias: [{ find: /^gpu-offload$/, replacement: fileURLToPath(new URL('lib/index.ts', import.meta.url)) }],
  },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/cache.ts'],
    execArgv: ['--expose-gc'],
    testTimeout: 30_000,
    hookTimeout: 30_000,
  },
});
