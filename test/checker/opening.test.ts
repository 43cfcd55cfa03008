import { openDevice } from 'gpu-offload';
import { MockMachine } from 'gpu-offload/testing';
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { openChecked, reportOf, watchWarnings } from './helpers.js';

async function isChecked(selector, options = {}) {
  const gpu = await openDevice(selector, { onLost() {}, ...options });
  onTestFinished(() => gpu.close());
  expect(gpu.info.id).toBe('host:0');
  const module = await gpu.compile('__global__ void k(int* y) { y[0] = y[1]; }');
  return (await reportOf(module.kernel('k').run({ grid: 1, block: 1 }, new Int32Array(1)))) !== undefined;
}

describe('asking for checks', () => {
  beforeEach(() => {
    vi.stubEnv('GPU_OFFLOAD_DEVICE', '');
    vi.stubEnv('GPU_OFFLOAD_CHECK', '');
    return () => vi.unstubAllEnvs();
  });

  it.each(['host', 'auto', undefined])(
    'opens host for %s, by the option or the variable',
    async (selector) => {
      expect(await isChecked(selector, { check: true })).toBe(true);
      vi.stubEnv('GPU_OFFLOAD_CHECK', '1');
      expect(await isChecked(selector)).toBe(true);
    },
  );

  it('is off by default, and the option overrides the variable', async () => {
    expect(await isChecked('host')).toBe(false);
    vi.stubEnv('GPU_OFFLOAD_CHECK', '1');
    expect(await isChecked('host', { check: false })).toBe(false);
  });

  it('refuses the option for another device', async () => {
    const refusal = { code: 'UNSUPPORTED', message: expect.stringContaining('compute-sanitizer') };
    await expect(openDevice('cuda', { check: true })).rejects.toMatchObject(refusal);
    vi.stubEnv('GPU_OFFLOAD_DEVICE', 'opencl');
    await expect(openDevice('auto', { check: true })).rejects.toMatchObject(refusal);
  });

  it('warns once that the variable does not reach another device, and not of the mock', async () => {
    const warnings = watchWarnings(vi);
    vi.stubEnv('GPU_OFFLOAD_CHECK', '1');
    await (await new MockMachine().openDevice()).close();
    expect(warnings()).toEqual([]);
    for (const selector of ['cuda:99', 'cuda:98'])
      await expect(openDevice(selector)).rejects.toMatchObject({ code: 'NO_DEVICE' });
    expect(warnings()).toEqual([expect.stringContaining('Only the host device checks kernels')]);
  });

  it('refuses other values', async () => {
    await expect(openDevice('host', { check: 'yes' as never })).rejects.toThrow(/check.*boolean/);
    vi.stubEnv('GPU_OFFLOAD_CHECK', 'yes');
    await expect(openDevice('host')).rejects.toThrow(/GPU_OFFLOAD_CHECK.*0 or 1/);
  });
});

it('checks a launch on threads that have run earlier ones', async () => {
  const gpu = await openChecked();
  const module = await gpu.compile(`#include <cooperative_groups.h>
    __global__ void fill(int* y) { y[threadIdx.x] = 1; }
    __global__ void mirror(int* y) {
      const auto grid = cooperative_groups::this_grid();
      const int i = grid.thread_rank();
      y[128 + i] = i;
      grid.sync();
      y[i] = y[255 - i];
    }`);
  const y = new Int32Array(256);
  await module.kernel('fill').run({ grid: 1, block: 32 }, y);
  await module.kernel('mirror').run({ grid: 4, block: 32 }, y);
  expect([y[0], y[127]]).toEqual([127, 0]);
});
