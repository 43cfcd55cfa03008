import { describe, expect, it, vi } from 'vitest';
import { loadAddon } from '../../lib/addon/load.js';
import { folderWith } from '../compile/helpers.js';
import { mockDevice } from '../support/mock.js';
import { hasNvrtc } from '../support/nvrtc.js';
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

it.skipIf(!hasNvrtc)(
  'only a kernel that waits at its entry, after another kernel, starts early',
  async () => {
    const { gpu, module, mock } = await mockDevice({ cacheDir: folderWith() }, { nvrtc: loadAddon().nvrtc });
    const build = vi.spyOn(mock.cuda.background, 'buildGraph');
    const [values, y] = [gpu.alloc('i32', 1), gpu.alloc('f32', 1)];
    const add = () => module.kernel('add').launch({ threads: 1 }, 1, 1, values);
    gpu.capture(() => {
      add();
      add();
      module.kernel('polynomial').launch({ threads: 1 }, 1, y);
      values.fill(0);
      add();
    });
    await gpu.allocPinned('u8', 1);
    expect(build.mock.calls[0][1].map((node) => node.startsEarly)).toEqual([
      false,
      true,
      false,
      undefined,
      false,
    ]);
  },
);

describe('a kernel that is launched often', () => {
  async function often() {
    const device = await mockDevice({}, { updatesGraphs: true });
    const [add, total] = [device.module.kernel('add'), device.gpu.alloc('i32', 1)];
    const launch = (amount, stream = undefined, target = total) =>
      add.launch({ threads: 1, stream }, 1, amount, target);
    const warmUp = async () => {
      for (let i = 0; i < 20; i++) launch(1);
      await device.gpu.synchronize();
      device.mock.calls.length = 0;
    };
    return { ...device, launch, warmUp, total: async () => (await total.read())[0] };
  }

  it('goes as a graph, which is changed only when the launch is, and pending launches keep their arguments', async () => {
    const { launch, warmUp, total, count } = await often();
    await warmUp();
    for (const amount of [1, 100, 100, 1000]) launch(amount);
    expect(['cuGraphLaunch', 'cuGraphExecKernelNodeSetParams', 'cuLaunchKernel'].map(count)).toEqual([
      4, 2, 0,
    ]);
    expect(await total()).toBe(1221);
  });

  it('goes plainly on a second stream, which the graph would tie to the first, until that is idle', async () => {
    const { gpu, launch, warmUp, count } = await often();
    const [stream, other] = [gpu.stream(), gpu.alloc('i32', 1)];
    await warmUp();
    launch(1);
    launch(1, stream, other);
    launch(1);
    await gpu.synchronize();
    expect(['cuGraphLaunch', 'cuLaunchKernel'].map(count)).toEqual([2, 1]);
    launch(1, stream, other);
    expect(['cuGraphLaunch', 'cuLaunchKernel'].map(count)).toEqual([3, 1]);
  });

  it('goes plainly if its graph cannot be built', async () => {
    const { launch, warmUp, total, count, mock } = await often();
    mock.failNext('cuGraphInstantiate', 'CUDA_ERROR_OUT_OF_MEMORY');
    await warmUp();
    launch(1);
    expect([count('cuGraphLaunch'), await total(), mock.clearFaults()]).toEqual([0, 21, 0]);
  });

  it.each(['cuGraphExecKernelNodeSetParams', 'cuGraphLaunch'])(
    'reports a failure of %s, and goes on',
    async (call) => {
      const { launch, warmUp, total, mock } = await often();
      await warmUp();
      mock.failNext(call);
      await expectError(() => launch(5), 'DRIVER_ERROR', /Cannot launch add/);
      launch(5);
      expect(await total()).toBe(25);
    },
  );
});
