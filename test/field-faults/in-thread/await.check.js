import { isMainThread } from 'node:worker_threads';
import { expect, it } from 'vitest';
import { checkResults, openWithKernels } from '../../process/programs/work.js';

it('awaits background calls and a long wait in a worker', async () => {
  expect(isMainThread).toBe(false);
  const device = await openWithKernels();
  device.delay(30);
  await checkResults(device, 1);
  await device.gpu.close();
});
