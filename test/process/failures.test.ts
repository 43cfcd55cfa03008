// How a process ends when work that nothing awaited has failed, or is still running. The processes mostly
// sleep, so they run side by side.

import { describe, expect, it, vi } from 'vitest';
import { cleanly, runScript } from '../support/child.js';

const env = { GPU_OFFLOAD_DEVICE: process.env.GPU_OFFLOAD_DEVICE?.startsWith('cuda') ? 'cuda' : 'host' };
const WARNING = /GPU_OFFLOAD_UNOBSERVED_FAILURE/g;

// On a GPU, other processes' kernels would delay the news of a fault.
vi.setConfig({ maxConcurrency: env.GPU_OFFLOAD_DEVICE === 'host' ? 3 : 1 });

const run = (body) =>
  runScript(
    `const { setTimeout: sleep } = await import('node:timers/promises');
    const gpu = (globalThis.gpu = await openDevice(undefined, { memoryLimit: 2 ** 20 }));
    const module = (globalThis.module = await gpu.compile(SOURCE + '__global__ void trap() { __trap(); }'));
    const [ONE, add, delay] = [{ threads: 1, block: 1 }, module.kernel('add'), module.kernel('delay')];
    const tooLarge = (options) => add.run({ ...ONE, ...options }, 1, 1, new Int32Array(2 ** 22));
    ${body}`,
    env,
  );

describe.concurrent('a failure that nothing observes is one warning and a non-zero exit code', () => {
  it.each([
    ['a run', 'tooLarge(); tooLarge();', /OUT_OF_MEMORY/],
    ['a fault', "module.kernel('trap').launch(ONE); await sleep(3000);", /DEVICE_LOST/],
    [
      'a fault in the last statement',
      "delay.launch(ONE, 20); module.kernel('trap').launch(ONE);",
      /DEVICE_LOST/,
    ],
    [
      'an index out of range in the last statement',
      "(await gpu.kernel(['i32*'], (y) => { y[9] = 1; })).launch(ONE, gpu.alloc('i32', 1));",
      /OUT_OF_BOUNDS/,
    ],
    [
      'an index out of range before process.exit(0), with no turn of the loop between',
      `const store = await gpu.kernel(['i32*'], (y) => { y[9] = 1; });
      await store.run(ONE, gpu.alloc('i32', 10));
      store.launch(ONE, gpu.allocUnsafe('i32', 1));
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
      process.exit(0);`,
      /OUT_OF_BOUNDS/,
    ],
    ['a callback', "gpu.stream().callback(() => { throw new Error('mine'); });", /mine/],
    ['a run before process.exit(0)', 'tooLarge(); await sleep(50); process.exit(0);', /OUT_OF_MEMORY/],
  ])('%s', async (_name, body, cause) => {
    const { code, stderr } = await run(body);
    expect([code, stderr.match(WARNING)?.length]).toEqual([1, 1]);
    expect(stderr).toMatch(cause);
  });
});

describe.concurrent('the exit code stays as it is', () => {
  it.each([
    ['after a late await', 'const failed = tooLarge(); await sleep(50); await failed.catch(() => {});', 0],
    ['after a late synchronize', 'tooLarge(); await sleep(50); await gpu.synchronize().catch(() => {});', 0],
    ['after a late close', 'tooLarge(); await sleep(50); await gpu.close().catch(() => {});', 0],
    ['if the program has set one', 'tooLarge(); process.exitCode = 7;', 7],
  ])('%s', async (_name, body, expected) => {
    const { code, stderr } = await run(body);
    expect([code, stderr.match(WARNING)?.length]).toEqual([expected, 1]);
  });

  it('after an abort', async () => {
    expect(await run('tooLarge({ signal: AbortSignal.abort() });')).toEqual(cleanly(''));
  });
});

it.concurrent.each([
  ['a module', "gpu.compile('__global__ void idle() {}')"],
  ['a pinned array', "gpu.allocPinned('f32', 1024)"],
  ['a graph', 'gpu.capture(() => delay.launch(ONE, 0))'],
  ['its stream', 'gpu.stream()'],
])('a kernel that never ends does not keep the process alive because %s is freed', async (name, make) => {
  const body = `
    let made = [await ${make}, await ${make}];
    await gpu.synchronize();
    await sleep(100);
    for (const each of made) delay.launch({ ...ONE, stream: ${name === 'its stream' ? 'each' : 'undefined'} }, 1e6);
    made[0].dispose();
    made = undefined;
    for (let round = 0; round < 5; round++) await sleep(20).then(gc);
    console.log('ended');`;
  expect(await run(body)).toEqual(cleanly('ended'));
});

it('a loop that never awaits is made to wait, so its queue stays bounded and nothing is lost', async () => {
  const body = `
    const total = gpu.alloc('i32', 1);
    await gpu.synchronize();
    delay.launch(ONE, 1000);
    for (let i = 0; i < 500_000; i++) add.launch(ONE, 1, 1, total);
    gc();
    console.log(process.memoryUsage().heapUsed < 100e6, (await total.read())[0]);`;
  expect(await run(body)).toEqual(cleanly('true 500000'));
});
