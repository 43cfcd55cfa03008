import { describe, expect, it } from 'vitest';
import { MockNvrtc } from '../../lib/testing/mock-nvrtc.js';
import { folderWith } from '../compile/helpers.js';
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

describe('a brief kernel', () => {
  async function brief() {
    const nvrtc = new MockNvrtc();
    const compile = nvrtc.compile.bind(nvrtc);
    nvrtc.compile = async (program) => {
      const result = await compile(program);
      return {
        ...result,
        ptx: Buffer.from(Buffer.from(result.ptx).toString().replaceAll('bra again', 'ret')),
      };
    };
    const device = await mockDevice({ cacheDir: folderWith() }, { nvrtc });
    const addOnce = async (amount) => {
      const values = iota(2);
      await device.module.kernel('add').run({ threads: 2 }, 2, amount, values);
      expect([...values]).toEqual([amount, amount + 1]);
    };
    return { ...device, addOnce };
  }

  it('runs in pinned memory, as a graph once it has often been alone, and plainly beside other work', async () => {
    const { addOnce, count, mock } = await brief();
    for (let amount = 0; amount < 20; amount++) await addOnce(amount);
    mock.calls.length = 0;
    await addOnce(7);
    await Promise.all([1, 2, 3].map(addOnce));
    expect(['cuGraphLaunch', 'cuLaunchKernel', 'cuMemcpyHtoDAsync'].map(count)).toEqual([2, 2, 0]);
  });

  it('is launched plainly if its graph cannot be built', async () => {
    const { addOnce, count, mock } = await brief();
    mock.failNext('cuGraphInstantiate', 'CUDA_ERROR_OUT_OF_MEMORY');
    for (let amount = 0; amount < 40; amount++) await addOnce(amount);
    expect(['cuGraphInstantiate', 'cuGraphLaunch'].map(count)).toEqual([1, 0]);
  });

  it.each(['cuGraphExecKernelNodeSetParams', 'cuGraphLaunch'])(
    'reports a failure of %s, and goes on',
    async (call) => {
      const { addOnce, mock } = await brief();
      for (let amount = 0; amount < 20; amount++) await addOnce(amount);
      mock.failNext(call);
      await expectError(addOnce(1), 'DRIVER_ERROR', /Cannot launch add/);
      await addOnce(1);
    },
  );
});
