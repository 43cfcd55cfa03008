import { expect, it } from 'vitest';
import { SOURCE } from '../support/kernels.js';
import { mockMachine } from '../support/mock.js';
import { expectError, iota } from '../support/values.js';

it('two devices on one thread fail: allocations, launches and frees interleave', async () => {
  const { open } = mockMachine({ devices: [{}, {}] });
  const gpus = [await open('cuda:0'), await open('cuda:1')];
  const kernels = await Promise.all(gpus.map(async (gpu) => (await gpu.compile(SOURCE)).kernel('add')));
  const buffers = await Promise.all(gpus.map((gpu) => gpu.upload(iota(2))));
  for (const index of [0, 1, 1, 0, 1]) {
    gpus[index].alloc('u8', 9000).dispose();
    kernels[index].launch({ threads: 2 }, 2, 10, buffers[index]);
    await gpus[1 - index].trim();
  }
  expect([...(await buffers[0].read()), ...(await buffers[1].read())]).toEqual([20, 21, 30, 31]);
  await expectError(
    () => kernels[0].launch({ threads: 1 }, 1, 1, buffers[1]),
    TypeError,
    /cuda:1, not cuda:0/,
  );
});
