// When launches are held back and sent as one graph. The mock fails a test that leaks or would block.

import { describe, expect, it, onTestFinished } from 'vitest';
import { MOST_QUEUED_CALLS } from '../../lib/runtime/queue/scheduler.js';
import { SOURCE } from '../support/kernels.js';
import { mockDevice, watchLaunches } from '../support/mock.js';
import { collectUntil, expectError, failureOf, iota, KiB, MiB, noise, turns } from '../support/values.js';

const ONE = { threads: 1 };
const WARM_UP_ROUNDS = 30;

/**
 * A stream that has learnt a step of four launches, which takes `x` to `2 * (x + 1) + 3` by way of `y`. `begin` gives
 * the first two, and `finish` the others. `sent` lists the kernels in each driver call since it was last called.
 */
async function learnt(openOptions = {}, prepare = (_mock) => {}) {
  const device = await mockDevice(openOptions);
  const { gpu, module, mock } = device;
  const sent = watchLaunches(mock);
  const [add, sum, nothing] = ['add', 'sum', 'nothing'].map((name) => module.kernel(name));
  const stream = gpu.stream();
  // If it were collected during a test, its graphs would go with it.
  onTestFinished(() => stream.dispose());
  const on = { ...ONE, stream };
  const [x, y] = [gpu.alloc('i32', 1, { stream }), gpu.alloc('i32', 1, { stream })];
  const begin = (from = x, to = y) => {
    add.launch(on, 1, 1, from);
    sum.launch(on, 1, from, from, to);
  };
  const finish = () => {
    nothing.launch(on);
    add.launch(on, 1, 3, y);
  };
  for (let round = 0; round < WARM_UP_ROUNDS; round++) {
    if (round === 17) prepare(mock);
    begin();
    finish();
    await stream.synchronize();
  }
  await x.write(Int32Array.of(10), { stream });
  await y.write(Int32Array.of(0), { stream });
  sent();
  const values = async () => [(await x.read())[0], (await y.read())[0]];
  return { ...device, add, sum, nothing, stream, on, x, y, begin, finish, sent, values };
}

const total = (sizes) => sizes.reduce((a, b) => a + b, 0);
const liveGraphs = ({ state }) => [...state.objects.values()].filter(({ kind }) => kind === 'graph');
const liveChains = (mock) => liveGraphs(mock).filter(({ value }) => value.length > 1).length;

describe('a repeated sequence', () => {
  it('has a graph for each set of grids that keeps coming back, up to a limit', async () => {
    const { gpu, add, nothing, stream, mock, count, x } = await learnt();
    const step = async (grid) => {
      nothing.launch({ grid, block: 1, stream });
      add.launch({ ...ONE, stream }, 1, 1, x);
      await stream.synchronize();
    };
    for (let round = 0; round < 60; round++) await step(1 + (round % 3));
    const updates = count('cuGraphExecKernelNodeSetParams');
    for (let round = 0; round < 6; round++) await step(1 + (round % 3));
    expect(count('cuGraphExecKernelNodeSetParams')).toBe(updates);
    for (let round = 0; round < 400; round++) await step(1 + (round % 40));
    await gpu.synchronize();
    expect([liveChains(mock), (await x.read())[0]]).toEqual([1 + 1 + 8, 10 + 466]);
  });

  it('is one graph launch, while its buffers, scalars and grids change', async () => {
    const { gpu, add, sum, nothing, stream, sent, count, pause } = await learnt();
    const block = 32;
    const rounds = [1, 300, 70, 1000].map((n) => [n, gpu.alloc('i32', n), gpu.alloc('i32', n)]);
    await gpu.synchronize();
    const built = count('cuGraphInstantiate');
    const resume = pause();
    for (const [n, a, b] of rounds) {
      add.launch({ threads: n, block, stream }, n, n, a);
      sum.launch({ threads: n, block, stream }, n, a, a, b);
      nothing.launch({ grid: n, block, stream });
      add.launch({ threads: n, block, stream }, n, -1, b);
      stream.record();
    }
    expect([sent(), count('cuGraphInstantiate')]).toEqual([[4, 4, 4, 4], built]);
    resume();
    for (const [n, , b] of rounds) expect(await b.read()).toEqual(new Int32Array(n).fill(2 * n - 1));
  });

  it('has only the launches that differ from last time updated', async () => {
    const { gpu, stream, begin, finish, count, x } = await learnt();
    const updates = () => count('cuGraphExecKernelNodeSetParams');
    const [before, other] = [updates(), gpu.alloc('i32', 1, { stream })];
    begin(x, other);
    finish();
    expect(updates() - before).toBe(1);
  });

  it.each([1, 3, 7, 48, 100])('of %i kernels with no wait in between goes in long chains', async (period) => {
    const { gpu, module, mock } = await mockDevice();
    const sent = watchLaunches(mock);
    const [add, sum, value] = [module.kernel('add'), module.kernel('sum'), gpu.alloc('i32', 1)];
    const [choices, launches] = [noise(period), 1000];
    let expected = 0;
    const loop = async () => {
      for (let i = 0; i < launches; i++) {
        const isAdd = choices[i % period] % 3 > 0;
        if (isAdd) add.launch(ONE, 1, i, value);
        else sum.launch(ONE, 1, value, value, value);
        expected = (expected + (isAdd ? i : expected)) | 0;
      }
      await gpu.synchronize();
    };
    for (let round = 0; round < 5; round++) await loop();
    sent();
    await loop();
    const sizes = sent();
    expect([total(sizes), (await value.read())[0]]).toEqual([launches, expected]);
    expect(sizes.length).toBeLessThanOrEqual(Math.ceil(launches / 16));
  });

  it('has a graph of its own on each stream', async () => {
    const { gpu, nothing, mock, sent } = await learnt();
    const [streams, before] = [[gpu.stream(), gpu.stream()], liveChains(mock)];
    for (let round = 0; round < WARM_UP_ROUNDS; round++) {
      sent();
      for (let i = 0; i < 3; i++) for (const stream of streams) nothing.launch({ ...ONE, stream });
      await gpu.synchronize();
    }
    expect([sent(), liveChains(mock) - before]).toEqual([[3, 3], 2]);
  });
});

describe('held launches go', () => {
  it('at the last kernel', async () => {
    const { begin, finish, sent, values } = await learnt();
    begin();
    expect(sent()).toEqual([]);
    finish();
    expect([sent(), await values()]).toEqual([[4], [11, 25]]);
  });

  it('before a kernel that does not fit', async () => {
    const { begin, add, on, y, sent, values } = await learnt();
    begin();
    add.launch(on, 1, 100, y);
    expect([sent(), await values()]).toEqual([
      [1, 1, 1],
      [11, 122],
    ]);
  });

  it('before a launch that the driver may refuse, which then throws as it always does', async () => {
    const { begin, nothing, stream, mock, sent, values } = await learnt();
    begin();
    mock.failNext('cuGraphLaunch', 'CUDA_ERROR_INVALID_VALUE', 2);
    await expectError(() => nothing.launch({ grid: 1, block: 77, stream }), 'DRIVER_ERROR', /nothing/);
    expect([...sent(), ...(await values())]).toEqual([1, 1, 11, 22]);
  });

  it('at the next microtask', async () => {
    const { begin, sent } = await learnt();
    begin();
    await undefined;
    expect(sent()).toEqual([1, 1]);
  });

  it.each([
    ['a fill', ({ x, stream }) => x.fill(7, { stream }), [7, 22]],
    ['a copy', ({ x, y, stream }) => y.copyTo(x, { stream }), [22, 22]],
    ['a write', ({ x, stream }) => x.write(Int32Array.of(7), { stream }), [7, 22]],
    ['a run', ({ nothing, on }) => nothing.run(on), [11, 22]],
    ['a record', ({ stream }) => stream.record(), [11, 22]],
    ['a callback', ({ stream }) => stream.callback(() => {}), [11, 22]],
    ['handle()', ({ stream }) => stream.handle(), [11, 22]],
    ["the stream's synchronize()", ({ stream }) => stream.synchronize(), [11, 22]],
    ["the device's synchronize()", ({ gpu }) => gpu.synchronize(), [11, 22]],
    ['a launch on another stream', ({ add, y }) => add.launch(ONE, 1, 1, y), [11, 23]],
    ['a fill on another stream', ({ x }) => x.fill(7), [7, 22]],
  ])('at %s', async (_name, call, expected) => {
    const device = await learnt();
    // This gives the default stream its driver's queue.
    await device.gpu.alloc('i32', 1).read();
    device.sent();
    device.begin();
    const result = call(device);
    expect(device.sent().slice(0, 2)).toEqual([1, 1]);
    await result;
    expect(await device.values()).toEqual(expected);
  });

  it('at a copy by another open', async () => {
    const { open, begin, y } = await learnt();
    const far = (await open()).alloc('i32', 1);
    begin();
    y.copyTo(far);
    expect((await far.read())[0]).toBe(22);
  });

  it('when the stream is asked whether it is done, so that a loop on that ends', async () => {
    const { begin, stream, engine } = await learnt();
    begin();
    expect(stream.done).toBe(false);
    engine.drainNow();
    expect(stream.done).toBe(true);
  });

  it('before a call blocks for room, so that it is refused once nothing can move', async () => {
    const { gpu, mock, engine, nothing, begin } = await learnt();
    const [barred, behind] = [gpu.stream(), gpu.stream()];
    for (const stream of [barred, behind]) nothing.launch({ ...ONE, stream });
    await gpu.synchronize();
    let sleeps = 0;
    mock.support.sleep = () => {
      if (++sleeps > 100) throw new Error('It would block for ever');
      engine.drainNow();
      return true;
    };
    barred.callback(() => {});
    behind.wait(barred.record());
    begin();
    const flood = () => {
      for (let i = 0; i <= MOST_QUEUED_CALLS; i++) nothing.launch({ ...ONE, stream: behind });
    };
    await expectError(flood, 'OUT_OF_MEMORY');
  });

  it('before a trace begins, which does not count them', async () => {
    const { gpu, begin, finish } = await learnt();
    begin();
    using trace = gpu.trace();
    finish();
    const { kernels } = await trace.stop();
    expect(kernels.map(({ name, count }) => `${count} ${name}`).sort()).toEqual(['1 add', '1 nothing']);
  });

  it('and are not part of a capture that comes between', async () => {
    const { gpu, add, on, y, begin, finish, sent, values } = await learnt();
    begin();
    using graph = gpu.capture(() => add.launch(on, 1, 100, y));
    finish();
    expect([sent(), await values()]).toEqual([[4], [11, 25]]);
    graph.launch();
    expect(await values()).toEqual([11, 125]);
  });
});

describe('none are held', () => {
  it.each([
    ['on a stream whose handle was taken', ({ stream }) => stream.handle()],
    ['during a trace', ({ gpu }) => gpu.trace()],
  ])('%s', async (_name, prepare) => {
    const device = await learnt();
    const kept = await prepare(device);
    for (let round = 0; round < WARM_UP_ROUNDS; round++) {
      device.begin();
      expect(device.sent()).toEqual([1, 1]);
      device.finish();
      expect(device.sent()).toEqual([1, 1]);
      await device.stream.synchronize();
    }
    kept.dispose?.();
  });

  it('for a kernel that has come to be launched on its own', async () => {
    const { add, on, x, stream, sent } = await learnt();
    add.launch(on, 1, 1, x);
    await stream.synchronize();
    sent();
    add.launch(on, 1, 1, x);
    expect(sent()).toEqual([1]);
  });
});

describe('when the driver refuses', () => {
  it('to build the chain, the launches go singly and it is not tried again', async () => {
    const { begin, finish, sent, values, mock } = await learnt({}, (mock) =>
      mock.failNext('cuGraphInstantiate', 'CUDA_ERROR_OUT_OF_MEMORY'),
    );
    begin();
    finish();
    expect([...sent(), ...(await values()), mock.clearFaults()]).toEqual([1, 1, 1, 1, 11, 25, 0]);
  });

  it.each(['cuGraphExecKernelNodeSetParams', 'cuGraphLaunch'])(
    "a chain's %s, each launch still runs once",
    async (call) => {
      const { gpu, x, y, begin, finish, sent, values, mock } = await learnt();
      mock.failNext(call);
      begin(y, x);
      finish();
      await gpu.synchronize();
      expect([...sent(), ...(await values())]).toEqual([1, 1, 1, 1, 2, 4]);
      begin();
      finish();
      expect([...sent(), ...(await values())]).toEqual([4, 3, 9]);
    },
  );

  it('a held launch, what depends on it fails with it, and nothing else', async () => {
    const { gpu, add, on, x, y, stream, begin, mock } = await learnt();
    const other = gpu.alloc('i32', 1, { stream });
    begin();
    mock.failNext('cuGraphLaunch', 'CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES');
    add.launch(on, 1, 5, other);
    const error = await expectError(stream.synchronize(), 'DRIVER_ERROR', /Cannot launch add/);
    expect(error).toMatchObject({ call: 'cuLaunchKernel', status: 'CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES' });
    for (const buffer of [x, y]) expect(await failureOf(buffer.read())).toBe(error);
    expect((await other.read())[0]).toBe(5);
  });

  it.each([
    ['the same stream', ({ stream }) => stream],
    ['another stream', () => undefined],
  ])('a held launch, the one on %s that sent it on is skipped too', async (_name, streamOf) => {
    const device = await learnt();
    const { gpu, sum, y, begin, sent, mock } = device;
    const result = gpu.alloc('i32', 1, { stream: streamOf(device) });
    begin();
    mock.failNext('cuGraphLaunch', 'CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES', 1);
    sum.launch({ ...ONE, stream: streamOf(device) }, 1, y, y, result);
    await expectError(result.read(), 'DRIVER_ERROR', /Cannot launch sum/);
    expect(sent()).toEqual([1]);
  });

  it('a write, a recognised sequence skips the launches that read it', async () => {
    const { x, y, stream, begin, finish, sent, mock } = await learnt();
    mock.failNext('cuMemcpyHtoDAsync');
    const error = await expectError(x.write(iota(1), { stream }), 'DRIVER_ERROR');
    begin();
    finish();
    expect(await failureOf(stream.synchronize())).toBe(error);
    expect([sent(), await failureOf(y.read())]).toEqual([[1], error]);
  });
});

describe('while launches are held', () => {
  it('their buffers can be disposed of, and reused on any stream', async () => {
    const { gpu, stream, y, begin, finish, sent } = await learnt({ memoryLimit: MiB });
    for (const next of [stream, undefined]) {
      const temporary = gpu.alloc('i32', 150 * KiB, { stream });
      temporary.fill(20, { stream });
      begin(temporary, y);
      temporary.dispose();
      expect(sent()).toEqual([]);
      using reused = gpu.alloc('i32', 150 * KiB, { stream: next });
      finish();
      expect([(await y.read())[0], (await reused.read())[0]]).toEqual([45, 0]);
      sent();
    }
  });

  it('each can take a new output and free its input', async () => {
    const { gpu, sum, stream, sent } = await learnt();
    let value = await gpu.upload(Int32Array.of(1));
    const one = await gpu.upload(Int32Array.of(1));
    for (let i = 0; i < 2000; i++) {
      using input = value;
      value = gpu.allocUnsafe('i32', 1);
      sum.launch({ ...ONE, stream }, 1, input, one, value);
    }
    expect((await value.read())[0]).toBe(2001);
    expect(sent().length).toBeLessThan(400);
  });

  it('their module can be disposed of, and its graphs go with it', async () => {
    const { gpu, module, mock, begin, values } = await learnt();
    begin();
    module.dispose();
    await gpu.trim();
    expect([await values(), liveGraphs(mock)]).toEqual([[11, 22], []]);
  });

  it('their stream can be disposed of, and its chains go with it', async () => {
    const { stream, mock, begin, values } = await learnt();
    begin();
    stream.dispose();
    expect(await values()).toEqual([11, 22]);
    await expect.poll(() => liveChains(mock)).toBe(0);
  });

  it('the device can be closed, and they run first', async () => {
    const { gpu, begin, sent } = await learnt();
    begin();
    await gpu.close();
    expect(sent()).toEqual([1, 1]);
  });

  it.each([
    ['a microtask', () => {}],
    ['the last kernel', ({ finish }) => finish()],
    ['a look at gpu.lost', ({ gpu }) => gpu.lost],
  ])('a fault can be met at %s', async (_name, meet) => {
    const device = await learnt();
    device.begin();
    device.engine.fail(700);
    meet(device);
    await undefined;
    const error = await expectError(device.y.read(), 'DEVICE_LOST');
    expect([error.status, await failureOf(device.begin)]).toEqual(['CUDA_ERROR_ILLEGAL_ADDRESS', error]);
  });

  it.each(['this open', 'another'])('a background call of %s can take the lock', async (whose) => {
    const { gpu, open, begin, finish, sent, values } = await learnt();
    const caller = whose === 'another' ? await open() : gpu;
    await turns(3);
    // One of these delays has the lock taken just before the launches' own microtask.
    for (let delay = 0; delay < 8; delay++) {
      const pinning = caller.allocPinned('u8', 1);
      for (let tick = 0; tick < delay; tick++) await undefined;
      begin();
      (await pinning).dispose();
      finish();
      await caller.trim();
      await gpu.synchronize();
      await turns(3);
    }
    expect([total(sent()), await values()]).toEqual([32, [18, 39]]);
  });
});

describe('queued launches', () => {
  it('go as a chain when their turn comes', async () => {
    const { stream, begin, finish, sent, values } = await learnt();
    stream.callback(() => turns(2));
    begin();
    finish();
    expect([await values(), sent()]).toEqual([[11, 25], [4]]);
  });

  it('stay in chains when the driver has no room for more, and never overfill it', async () => {
    const { gpu, add, on, x, sent, pause } = await learnt();
    const loop = (launches) => {
      for (let i = 0; i < launches; i++) add.launch(on, 1, 1, x);
    };
    loop(320);
    await gpu.synchronize();
    const resume = pause();
    sent();
    loop(32_000);
    await turns(5);
    const early = sent();
    expect(early.length).toBeLessThan(600);
    resume();
    await gpu.synchronize();
    expect([...early, ...sent()].filter((size) => size < 16).length).toBe(0);
    expect((await x.read())[0]).toBe(10 + 320 + 32_000);
  });
});

describe('the number of graphs', () => {
  /** Kernels that can be told apart, and a launch of those that the digits of a number name. */
  async function alphabet() {
    const device = await mockDevice();
    const sent = watchLaunches(device.mock);
    const kernels = [device.module.kernel('nothing')];
    while (kernels.length < 8) kernels.push((await device.gpu.compile(SOURCE)).kernel('nothing'));
    for (const kernel of kernels) for (let i = 0; i < 16; i++) kernel.launch(ONE);
    const marker = device.gpu.alloc('i32', 1);
    const spell = (number) => {
      for (const digit of number.toString(8).padStart(4, '0')) kernels[digit].launch(ONE);
      marker.fill(0);
    };
    const singles = device.count('cuGraphInstantiate');
    return { ...device, kernels, spell, sent, built: () => device.count('cuGraphInstantiate') - singles };
  }

  it('stays at none for a program that never repeats itself', async () => {
    const { gpu, kernels, built } = await alphabet();
    for (const byte of noise(20_000)) kernels[byte % 8].launch(ONE);
    await gpu.synchronize();
    expect(built()).toBe(0);
  });

  it('is bounded for a program with too many sequences to keep, which stops building them', async () => {
    const { gpu, mock, spell, built } = await alphabet();
    const picks = new Uint16Array(noise(16_000).buffer);
    for (const pick of picks) spell(pick % 200);
    await gpu.synchronize();
    expect(built()).toBeGreaterThan(0);
    expect(built()).toBeLessThan(picks.length / 25);
    await expect.poll(() => liveChains(mock)).toBeLessThanOrEqual(128);
  });

  it('is bounded for a program that moves on from one sequence to the next, which learns each as quickly', async () => {
    const { gpu, mock, spell, sent } = await alphabet();
    for (let number = 0; number < 270; number++) {
      sent();
      for (let round = 0; round < 24; round++) spell(number);
      await gpu.synchronize();
    }
    expect(sent().filter((size) => size === 4)).toHaveLength(20);
    await expect.poll(() => liveChains(mock)).toBeLessThanOrEqual(128);
  });
});

it('a chain keeps neither a buffer nor a module from being collected', async () => {
  const { gpu, mock } = await mockDevice();
  await (async () => {
    const [add, value] = [(await gpu.compile(SOURCE)).kernel('add'), gpu.alloc('i32', 1)];
    for (let i = 0; i < 400; i++) add.launch(ONE, 1, 1, value);
    await gpu.synchronize();
  })();
  expect(liveChains(mock)).toBeGreaterThan(0);
  await collectUntil(() => gpu.memory().inUse === 0 && liveGraphs(mock).length === 0);
});
