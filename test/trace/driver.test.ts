import { expect, it } from 'vitest';
import { chromeChunks, FILE_HEAD, FILE_TAIL } from '../../lib/trace/chrome-format.js';
import { DeviceClock } from '../../lib/trace/device-clock.js';
import { History, MOST_EVENTS } from '../../lib/trace/history.js';
import { SOURCE } from '../support/kernels.js';
import { mockDevice } from '../support/mock.js';
import { eventsOf, tracePath } from '../support/trace.js';
import { expectError, turns } from '../support/values.js';

const ONE = { threads: 1 };

it("counts its markers against the driver's queue, and waits out the driver's lock", async () => {
  const { gpu, module, mock, pause, count } = await mockDevice();
  const [nothing, trace, resume] = [module.kernel('nothing'), gpu.trace(), pause()];
  for (let i = 0; i < 2000; i++) nothing.launch(ONE);
  await turns(5);
  expect(count('cuLaunchKernel') + count('cuEventRecord')).toBeLessThan(600);
  const compiled = gpu.compile(SOURCE);
  await expect.poll(() => mock.state.devices[0].lockedBy).toBe('cuModuleLoadDataEx');
  nothing.launch(ONE);
  const stopped = trace.stop();
  resume();
  await compiled;
  expect(await stopped).toMatchObject({ kernels: [{ count: 2001 }], droppedEvents: 0 });
  expect(count('cuEventCreate')).toBeLessThan(600);
});

it('records nothing once it is disposed', async () => {
  const { gpu, module, count } = await mockDevice();
  const trace = gpu.trace();
  module.kernel('nothing').launch(ONE);
  trace.dispose();
  module.kernel('nothing').launch(ONE);
  expect([count('cuLaunchKernel'), count('cuEventRecord')]).toEqual([2, 2]);
});

it('drops an event whose marker is refused, and leaves out a launch that is', async () => {
  const { gpu, module, mock, count } = await mockDevice();
  const [nothing, trace] = [module.kernel('nothing'), gpu.trace()];
  for (const skip of [0, 1]) {
    mock.failNext('cuEventRecord', 'CUDA_ERROR_OUT_OF_MEMORY', skip);
    nothing.launch(ONE);
  }
  expect(count('cuLaunchKernel')).toBe(2);
  mock.failNext('cuLaunchKernel', 'CUDA_ERROR_OUT_OF_MEMORY');
  await expectError(() => nothing.launch(ONE), 'OUT_OF_MEMORY');
  expect(await trace.stop()).toEqual({ kernels: [], droppedEvents: 2 });
});

it('keeps what came before a fault', async () => {
  const { gpu, module, mock } = await mockDevice();
  const trace = gpu.trace();
  await module.kernel('delay').run(ONE, 0);
  mock.define('nothing', [], () => {
    throw new Error('a stray access');
  });
  await expectError(module.kernel('nothing').run(ONE), 'DEVICE_LOST');
  expect(await trace.stop()).toMatchObject({ kernels: [{ name: 'delay' }], droppedEvents: 1 });
});

it('shows native graphs, row copies and peer copies as one slice each', async () => {
  const { gpu, module, open } = await mockDevice(
    {},
    { devices: [{ peerAccess: true }, { peerAccess: true }] },
  );
  const [a, b, remote] = [gpu.alloc('u8', 64), gpu.alloc('u8', 64), (await open('cuda:1')).alloc('u8', 64)];
  const graph = gpu.capture(() => module.kernel('nothing').launch(ONE));
  const rect = {
    from: { data: a, width: 8, origin: [0, 0] },
    to: { data: b, width: 8, origin: [0, 0] },
    size: [4, 4],
  };
  // The native graph and peer access both become ready in the background.
  const names = async () => {
    const [trace, path] = [gpu.trace(), tracePath()];
    graph.launch();
    await gpu.copyRect(rect);
    remote.copyTo(a);
    await trace.stop(path);
    return eventsOf(path, 'X')
      .map(({ name }) => name)
      .sort();
  };
  await expect.poll(names, { timeout: 20_000 }).toEqual(['copy rows', 'graph', 'peer copy']);
});

it('keeps microseconds apart after hours, though the driver answers in floats', () => {
  let held = 0;
  const markerAt = (time) => {
    held++;
    return { time, millisecondsSince: (start) => Math.fround(time - start.time), release: () => held-- };
  };
  const clock = new DeviceClock();
  const [, first, second] = [0, 1e7, 1e7 + 0.002].map((time) => clock.read(markerAt(time), time + 5));
  expect(second - first).toBeCloseTo(0.002, 6);
  expect(clock.hostOffset).toBeCloseTo(5, 3);
  clock.release();
  expect(held).toBe(0);
});

it('keeps the latest events, totals all of them, and leaves names as text', () => {
  const history = new History();
  const work = { category: 'kernel', name: 'a"b\\\n]}', details: {} };
  for (let time = 0; time < MOST_EVENTS + 3; time++)
    history.add({ type: 'work', time, duration: 0.5, stream: 0, work });
  expect(history.summarize()).toMatchObject({
    kernels: [{ count: MOST_EVENTS + 3, meanMs: 0.5 }],
    droppedEvents: 3,
  });
  const { traceEvents } = JSON.parse(
    [FILE_HEAD, ...chromeChunks({ id: 'cuda:0' }, history, 0), FILE_TAIL].join(''),
  );
  const slices = traceEvents.filter(({ ph }) => ph === 'X');
  expect([slices.length, slices[0].ts, slices[0].name]).toEqual([MOST_EVENTS, 3000, work.name]);
  expect(traceEvents.at(-1)).toMatchObject({ name: 'events dropped', args: { count: 3 } });
});
