// A run of its own, which native.test.ts starts: the project's pool has processes, and this needs threads.
export default {
  test: {
    pool: 'threads',
    include: ['test/field-faults/in-thread/*.check.js'],
    testTimeout: 50_000,
    server: { deps: { external: [/\/dist\/joined\//] } },
  },
};
