// The devices that child processes run the real addon on: the one that GPU_OFFLOAD_DEVICE names, else each
// that needs no GPU.

import { listDevices } from 'gpu-offload';
import { describe } from 'vitest';
import { onStandIn } from '../stand-in/index.js';
import { hasNvrtc } from '../support/nvrtc.js';

const named = process.env.GPU_OFFLOAD_DEVICE?.trim();

const real = (selector, isMissing = false) => ({
  name: selector,
  backend: selector.split(':')[0].toLowerCase(),
  isMissing,
  variables: () => ({ GPU_OFFLOAD_DEVICE: selector }),
});

const lacksOpenCl = async () =>
  process.env.GPU_OFFLOAD_REQUIRE_OPENCL !== '1' &&
  !(await listDevices()).some(({ backend }) => backend === 'opencl');

const devices = named
  ? [real(named)]
  : [
      { name: 'the stand-in CUDA', backend: 'cuda', isMissing: !hasNvrtc, variables: onStandIn },
      real('host'),
      real('opencl', await lacksOpenCl()),
    ];

/** `define` gets a function that gives the child's variables. `only` names a backend. */
export function describeOnDevices(title, define, only = undefined) {
  for (const { name, backend, isMissing, variables } of devices) {
    if (only && backend !== only && !named) continue;
    const isSkipped = isMissing || (only !== undefined && backend !== only);
    describe.skipIf(isSkipped)(`${title} on ${name}`, () => define(variables, backend));
  }
}
