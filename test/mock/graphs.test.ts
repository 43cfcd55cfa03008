import { expect, it } from 'vitest';
import { mockDevice } from '../support/mock.js';
import { expectError, iota } from '../support/values.js';

async function counting(prepare = (_mock) => {}) {
  const device = await mockDevice();
  const [add, total] = [device.module.kernel('add'), device.gpu.alloc('i32', 1)];
  prepare(device.mock);
  const graph = device.gpu.capture(() => {
    for (let i = 0; i < 1200; i++) add.launch({ threads: 1 }, 1, 1, total);
  });
  await device.gpu.allocPinned('u8', 1);
  return { ...device, graph, total };
}

it('a graph is one driver call', async () => {
  const { graph, total, count } = await counting();
  graph.launch();
  expect([count('cuGraphLaunch'), count('cuLaunchKernel'), (await total.read())[0]]).toEqual([1, 0, 1200]);
});

it('a graph that the driver cannot build is replayed', async () => {
  const { graph, total, count } = await counting((mock) =>
    mock.failNext('cuGraphInstantiate', 'CUDA_ERROR_OUT_OF_MEMORY'),
  );
  graph.launch();
  expect([(await total.read())[0], count('cuGraphLaunch')]).toEqual([1200, 0]);
});

it('a graph passes on the failure of what it reads', async () => {
  const { gpu, graph, total, mock, count } = await counting();
  mock.failNext('cuMemcpyHtoDAsync');
  const error = await expectError(total.write(iota(1)), 'DRIVER_ERROR');
  graph.launch();
  await expect(gpu.synchronize()).rejects.toBe(error);
  expect(count('cuGraphLaunch')).toBe(0);
});
