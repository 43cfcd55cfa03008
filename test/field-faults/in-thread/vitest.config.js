// A run of its own, which native.test.ts starts: the project's pool has processes, and this needs threads.
export default {
  cacheDir: '../../../node_modules/.vite',
  test: {
    pool: 'threads',
    include: ['*.check.js'],
    testTimeout: 50_000,
    server: { deps: { external: [/dist/] } },
  },
};
