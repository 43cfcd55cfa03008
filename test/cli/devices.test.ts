// Bundles on real devices, each in a process that has no NVRTC.

import { join } from 'node:path';
import { listDevices } from 'gpu-offload';
import { describe, expect, it } from 'vitest';
import { folderWith } from '../compile/helpers.js';
import { cleanly, runNode } from '../support/child.js';
import { hasNvrtc } from '../support/nvrtc.js';
import { commandJson, FIXTURE_INPUTS, fixturePath } from './helpers.js';

const selector = process.env.GPU_OFFLOAD_DEVICE?.trim().toLowerCase() ?? '';
const gpu = selector.startsWith('cuda')
  ? (await listDevices()).find(({ id }) => id === selector || id === `${selector}:0`)
  : undefined;

const check = (bundle, device) =>
  runNode([fixturePath('check.mjs'), bundle], {
    GPU_OFFLOAD_DEVICE: device,
    GPU_OFFLOAD_LIBNVRTC: '/nonexistent/libnvrtc.so',
  });

it('the version 1 bundle runs on the host device, from its kept source and specs', async () => {
  expect(await check(fixturePath('version-1.bundle'), 'host')).toEqual(
    cleanly('host: all results are right; compile(): compiled'),
  );
});

describe.skipIf(!selector.startsWith('cuda'))('on a GPU (GPU_OFFLOAD_DEVICE=cuda)', () => {
  const passed = cleanly('cuda: all results are right; compile(): NO_COMPILER');
  const architecture = Number(gpu?.computeCapability?.replace('.', ''));

  it.skipIf(!hasNvrtc).each([
    ['its cubin', `sm_75,sm_${architecture}`],
    ['older PTX', 'compute_75'],
  ])('a new bundle runs from %s', async (_, list) => {
    const out = join(folderWith(), 'kernels.bundle');
    expect(await commandJson(['build', ...FIXTURE_INPUTS, '--arch', list, '-o', out])).toMatchObject({
      exit: 0,
    });
    expect(await check(out, selector)).toEqual(passed);
  });

  it.skipIf(architecture < 90 || Number(gpu?.driverVersion) < 13)('the version 1 bundle runs', async () => {
    expect(await check(fixturePath('version-1.bundle'), selector)).toEqual(passed);
  });
});
