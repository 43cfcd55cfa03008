// What evaluating arrays asks of the driver.

import { arrays } from 'gpu-offload/array';
import { expect, it, vi } from 'vitest';
import { LENDER } from '../../lib/api/array-input.js';
import { DeviceBuffer } from '../../lib/api/buffer.js';
import { Device } from '../../lib/api/device.js';
import { mockDevice, watchLaunches } from '../support/mock.js';
import { expectError, failureOf, KiB, turns } from '../support/values.js';

async function mockArrays(options) {
  const device = await mockDevice(options);
  const np = arrays(device.gpu);
  const filled = (shape, value = 1) =>
    np.asarray(new Float32Array(shape.reduce((a, b) => a * b)).fill(value), { shape });
  const modules = () =>
    [...device.mock.state.objects.values()].filter(({ kind }) => kind === 'module').length;
  return { ...device, np, filled, modules };
}

it('compiles nothing for new scalars or starts, and little for new sizes', async () => {
  const { filled, modules } = await mockArrays();
  const x = filled([100, 64]);
  const compute = (row) =>
    x
      .at(row)
      .mul(row)
      .pow(row % 4)
      .sum()
      .item();
  await compute(1);
  const compiled = modules();
  for (let row = 2; row < 100; row++) expect(await compute(row)).toBe(64 * row ** (row % 4));
  expect(modules()).toBe(compiled);

  for (let length = 2; length < 300; length += 3) {
    const y = filled([length, length + 1]);
    expect(await y.div(y.sum({ axis: 1, keepdims: true })).read()).toHaveLength(y.size);
  }
  expect(modules() - compiled).toBeLessThan(24);
}, 120_000);

it.each([
  ['before', true],
  ['after', false],
])('computes each step of a loop once, if it reads its loss %s the update', async (_name, readsFirst) => {
  const { np, filled } = await mockArrays();
  const [x, y] = [filled([32, 16]), filled([32], 8)];
  let w = filled([16], 0);
  const plans = [];
  for (let step = 0; step < 40; step++) {
    const error = x.mul(w).sum({ axis: 1 }).sub(y);
    const loss = error.square().mean();
    const look = () => {
      plans.push(np.explain(loss));
      return loss.item();
    };
    if (readsFirst) await look();
    w = w.sub(
      x
        .mul(error.at(':', null))
        .mean({ axis: 0 })
        .mul(1 / 32),
    );
    if (!readsFirst) await look();
  }
  expect(new Set(plans.slice(8)).size).toBe(1);
  expect(plans.at(-1).match(/sum/g)).toHaveLength(3);
  expect(await w.at(0).item()).toBeCloseTo(0.5);
});

it.each([
  [
    'a ring',
    (state, step) => state.with([step % 100], step),
    (state, step) => state.at(step % 100, 3),
    (step) => step,
  ],
  [
    'a window',
    (state, step) => state.np.concat([state.at('1:'), state.np.full([1, 8], step)]),
    (state) => state.max(),
    (step) => step,
  ],
  ['a count', (state) => state.add(1), (state) => state.sum(), (step) => 800 * step],
  [
    'a sum of outer products',
    (state, _, column, row) => state.add(column.mul(row)),
    (state) => state.max(),
    (step) => step,
  ],
])(
  'stops compiling for %s that starts as zeros and is read a number at a time',
  async (_name, update, look, expected) => {
    const { np, filled, modules } = await mockArrays();
    const [column, row] = [filled([100, 1]), filled([8])];
    let state = np.zeros([100, 8]);
    const counts = [];
    for (let step = 1; step <= 60; step++) {
      state = update(state, step, column, row);
      expect(await look(state, step).item()).toBe(expected(step));
      counts.push(modules());
    }
    expect(counts.at(-1)).toBe(counts[15]);
  },
);

it('stores no pairs that many evaluations use, nor a state that would crowd the pool', async () => {
  const { gpu, np, filled } = await mockArrays({ memoryLimit: 1024 * KiB });
  const pairs = filled([128, 1], 3).sub(filled([128]));
  let state = np.zeros([256, 256]);
  for (let step = 1; step <= 8; step++) {
    state = state.add(1);
    expect([await pairs.mul(step).max().item(), await state.max().item()]).toEqual([2 * step, step]);
  }
  expect(gpu.memory().peak).toBeLessThan(pairs.size * 4);
});

it('stores no such state while another open holds most of the device', async () => {
  const { gpu, open } = await mockDevice({}, { devices: [{ totalMemory: 4096 * KiB }] });
  using _held = (await open()).alloc('u8', 3584 * KiB);
  let state = arrays(gpu).zeros([320, 320]);
  for (let step = 1; step <= 8; step++) {
    using old = state;
    state = old.add(1);
    expect(await state.max().item()).toBe(step);
  }
});

it("stores no pairs of a loop's state, though each step uses them twice", async () => {
  const { gpu, np } = await mockArrays();
  let x = np.arange(128, { dtype: 'f32' });
  for (let step = 0; step < 12; step++) {
    const pairs = x.at(':', null).sub(x);
    expect(await pairs.max().item()).toBe(127);
    x = x.add(pairs.max({ axis: 1 }).sign().add(1).sign());
  }
  expect(await x.at(0).item()).toBe(12);
  expect(gpu.memory().peak).toBeLessThan(128 * 128 * 4);
});

it('updates a row of a large array with a copy only once the rows add up to it', async () => {
  const { filled, count } = await mockArrays();
  let table = filled([100, KiB], 0);
  for (let step = 0; step < 250; step++) {
    table = table.with([step % 100], step);
    expect(await table.at(step % 100, 8).item()).toBe(step);
  }
  expect(count('cuMemcpyDtoDAsync')).toBeLessThanOrEqual(5);
});

it.each([
  ['an earlier row', (table, row) => table.with([row], table.at(row - 1).add(1))],
  ['its old value', (table, row) => table.with([row], row, { combine: 'add' })],
])('does not copy a large array for each row that is made from %s', async (_name, update) => {
  const { filled, count } = await mockArrays();
  let table = filled([KiB, 128]);
  for (let row = 1; row < 200; row++) table = update(table, row);
  expect(await table.at(199, 8).item()).toBe(200);
  expect(count('cuMemcpyDtoDAsync')).toBeLessThan(12);
  for (let row = 200; row < 300; row++) {
    table = update(table, row);
    await table.at(row, 8).item();
  }
  expect(count('cuMemcpyDtoDAsync')).toBeLessThan(20);
});

it('takes a few kernels for each of many updates of the same large array', async () => {
  const { filled, mock } = await mockArrays();
  const table = filled([KiB, 128]);
  const sent = watchLaunches(mock);
  for (let row = 1; row <= 30; row++) {
    const values = await table.with([row], 0).read();
    expect([values.indexOf(0), values.lastIndexOf(0)]).toEqual([128 * row, 128 * row + 127]);
    expect(sent().reduce((sum, kernels) => sum + kernels)).toBeLessThan(8);
  }
});

it('lends aligned memory for a view of a view that has to be copied', async () => {
  const { gpu, filled } = await mockArrays();
  const { runtime } = Device.sessionOf(gpu);
  const outer = filled([256]).at('1:');
  const views = [outer.at('63:'), outer];
  const offsets = outer[LENDER]
    .lend(views)
    .map((buffer) => DeviceBuffer.regionOf(buffer, runtime, undefined, '').offset % 256);
  expect(offsets).toEqual([0, 0]);
});

it('batches the kernels of a step that it repeats', async () => {
  const { gpu, filled, mock } = await mockArrays();
  const sent = watchLaunches(mock);
  const start = filled([64]);
  const step = async () => {
    let line = start;
    for (let sweep = 0; sweep < 6; sweep++)
      line = line.with(['1:-1'], line.at(':-2').add(line.at('2:')).div(2));
    line.eval();
    await gpu.synchronize();
    line.dispose();
  };
  for (let round = 0; round < 30; round++) await step();
  sent();
  await step();
  expect(sent()).toEqual([6]);
});

it('computes only what is asked for in a program that leaves its steps to collection', async () => {
  const { gpu, filled, mock } = await mockArrays({ memoryLimit: 64 * KiB });
  const sent = watchLaunches(mock);
  const start = filled([KiB]);
  for (let round = 0; round < 10; round++) {
    let x = start;
    for (let step = 0; step < 10; step++) x = x.add(x.mul(x).sin());
    x.sum().mul(2).eval().dispose();
    await gpu.synchronize();
  }
  expect(sent()).toEqual(Array(10).fill(1));
});

it('lets an evaluation overtake one that it shares no data with', async () => {
  const { np, gpu, module, mock, filled } = await mockArrays();
  expect(await filled([4]).sum().item()).toBe(4);
  let release = () => {};
  mock.define('delay', ['i32'], () => new Promise((resolve) => (release = resolve)));
  const buffer = gpu.alloc('f32', 4);
  module.kernel('delay').launch({ threads: 1 }, 0);
  buffer.fill(2);
  const slow = np.asarray(buffer).sum().item();
  expect(await filled([4], 3).sum().item()).toBe(12);
  await turns(3);
  release();
  expect(await slow).toBe(8);
});

it('rejects the reads of a kernel that fails to load, and tries it again for a new array', async () => {
  const { gpu, filled } = await mockArrays();
  const x = filled([4]);
  using _failure = vi
    .spyOn(Device.sessionOf(gpu).runtime.backend, 'loadFunction')
    .mockRejectedValueOnce(new Error('No module'));
  expect((await failureOf(x.exp().read())).message).toBe('No module');
  expect((await x.exp().read())[0]).toBe(Math.fround(Math.E));
});

it('rejects the reads of a launch that the driver refuses', async () => {
  const { filled, mock } = await mockArrays();
  const x = filled([4]);
  await x.mul(2).read();
  mock.failNext('cuLaunchKernel', 'CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES');
  await expectError(x.mul(3).read(), 'DRIVER_ERROR');
  expect([...(await x.mul(4).read())]).toEqual([4, 4, 4, 4]);
});
