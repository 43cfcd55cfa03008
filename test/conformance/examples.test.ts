import { describe, expect, it } from 'vitest';
import { hasPython } from '../sharing/parties.js';
import { runNode } from '../support/child.js';
import { freeAddress } from '../support/ranks.js';
import { backend, isMock } from '../support/target.js';

async function outputOf(example, ...args) {
  const { code, stdout, stderr } = await runNode([`build/examples/${example}/main.js`, ...args]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toContain(`(${backend}:`);
  return stdout;
}

describe.skipIf(isMock || backend === 'opencl')('the examples', () => {
  it('filter an image', async () => {
    const out = `${process.env.GPU_OFFLOAD_CACHE_DIR}/edges-${backend}.png`;
    expect(await outputOf('image-filter', '--size', '1001x703', '--out', out)).toContain(
      'Every pixel matches',
    );
  });

  it('find the nearest embeddings', async () => {
    expect(await outputOf('search')).toMatch(/\)\n {2}row 1234 +0\.8.*\n {2}row 40000 +0\.4/);
  });

  it('search one index from four workers', async () => {
    expect(await outputOf('shared-search')).toMatch(/(?:\n {2}worker \d found rows \d000, .* 0 bytes.*){4}$/);
  });

  it.skipIf(!hasPython('torch'))('hand an array to PyTorch and back', async () => {
    expect(await outputOf('pytorch')).toMatch(/at most (\d\.\de-[789]|0\.0e\+0)$/);
  });

  // The count is NumPy's, from Generator(Philox(42)).
  it('count the same random points on every device', async () => {
    expect(await outputOf('monte-carlo')).toMatch(/^39271969 of 50000000 .*pi = 3\.141/s);
  });

  it('find the centres of clusters', async () => {
    expect(await outputOf('k-means')).toMatch(/within 0\.0\d of the true one/);
  });

  it('find them across two ranks', async () => {
    const address = await freeAddress();
    const run = (rank) =>
      runNode(['build/examples/k-means-ranks/main.js', `${rank}`, '2', address], { NCCL_HOSTID: `${rank}` });
    const stdout = expect.stringMatching(/^Clustered 100000 points .* of 2.*within 0\.0\d of the true one/s);
    expect(await Promise.all([0, 1].map(run))).toMatchObject(Array(2).fill({ code: 0, stderr: '', stdout }));
  });

  it('follow a rising tone', async () => {
    expect(await outputOf('spectrogram')).toMatch(/1 s {2}1500 Hz\n.*2500 Hz\n.*3500 Hz$/);
  });
});
