// For Jest, whose fake timers also hold microtasks back and stop the clock. Run after another file, it also has the
// library loaded a second time over one addon.
jest.useFakeTimers();

const { openDevice } = require('gpu-offload');
const { arrays } = require('gpu-offload/array');

test('work ends under fake timers', async () => {
  const gpu = await openDevice('host');
  const np = arrays(gpu);
  const buffers = await Promise.all(Array.from({ length: 100 }, (_, i) => gpu.upload(Int32Array.of(i))));
  expect(await buffers[99].read()).toEqual(Int32Array.of(99));
  expect(await np.scope(() => np.arange(7).sum().item())).toBe(21);
  expect(jest.getTimerCount()).toBe(0);
  await gpu.close();
}, 60_000);
