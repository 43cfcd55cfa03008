/** `npm test` takes a sample of the longest tests. `npm run test:thorough`, which CI runs, takes all. */
export const isThorough = process.env.GPU_OFFLOAD_TEST_THOROUGH === '1';
