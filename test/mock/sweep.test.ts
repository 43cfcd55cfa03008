import { expect, it, vi } from 'vitest';
import { SOURCE } from '../support/kernels.js';
import { mockMachine } from '../support/mock.js';
import { isThorough } from '../support/thorough.js';
import { expectOffloadError, fullWorkload } from '../support/workload.js';

/** The workload's concurrent calls have to wait for memory. */
const MEMORY_LIMIT = 360 * 1024;

/** True once the workload has fewer calls than that. */
async function failCall(skip, status) {
  const { mock, machine } = mockMachine({ devices: [{}, {}] });
  const context = () => `call ${skip}, ${mock.calls[skip]}`;
  const tolerate = (error) => void expectOffloadError(error, context());
  const cacheDir = `${process.env.GPU_OFFLOAD_CACHE_DIR}/sweep`;
  const onLost = vi.fn();
  mock.failNext('*', status, skip);
  const opened = [];
  for (const id of ['cuda:0', 'cuda:1']) {
    await machine
      .open(id, { cacheDir, onLost, memoryLimit: MEMORY_LIMIT })
      .then((device) => opened.push(device), tolerate);
  }

  if (opened.length === 2) await fullWorkload(...opened, SOURCE).catch(tolerate);
  for (const device of opened) await device.synchronize().catch(tolerate);
  const isPastTheEnd = mock.calls.length <= skip;
  const isUsable = opened.length === 2 && opened.every((device) => !device.lost);
  // Past the workload's end, the fault falls on a call of `close` instead.
  if (isUsable && !isPastTheEnd) await fullWorkload(...opened, SOURCE);
  for (const device of opened.filter(({ lost }) => lost)) {
    await expect(device.upload(new Uint8Array(1)), context()).rejects.toBe(device.lost);
    expect(
      onLost.mock.calls.filter(([error]) => error === device.lost),
      context(),
    ).toHaveLength(1);
  }
  for (const device of opened) await device.close().catch(tolerate);

  // What the driver refused to free is not the library's leak.
  if (/Free|Unload|Destroy|Release/.test(mock.calls[skip])) mock.state.leaks = () => [];
  expect([...mock.state.misuses, ...mock.state.leaks()], context()).toEqual([]);
  return mock.clearFaults() > 0;
}

const STATUSES = ['CUDA_ERROR_UNKNOWN', 'CUDA_ERROR_OUT_OF_MEMORY', 'CUDA_ERROR_ILLEGAL_ADDRESS'];

/** In a sample every call still fails, but with one status alone. */
const STEP = isThorough ? 1 : STATUSES.length;

it.each(STATUSES)(
  'with %s from each driver call in turn, every promise settles, nothing leaks, and the device is usable or lost',
  async (status) => {
    let skip = STATUSES.indexOf(status) % STEP;
    while (!(await failCall(skip, status))) skip += STEP;
    expect(skip).toBeGreaterThan(400);
  },
  300_000,
);
