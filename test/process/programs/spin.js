/**
 * A CUDA statement that takes about as many milliseconds as the expression says. On a GPU that other processes share,
 * `clock64()` can start again from zero under a running kernel, so a step that jumps is not counted.
 */
export const spinFor = (milliseconds) => `
  for (long long left = (${milliseconds}) * 2000000LL, before = clock64(); left > 0;) {
    const long long step = clock64() - before;
    before += step;
    if (step > 0 && step < (1 << 30)) left -= step;
  }`;
