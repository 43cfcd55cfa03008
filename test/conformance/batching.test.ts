// Loops that are long enough for a CUDA device to batch them. Every device must give the same results.

import { output } from 'gpu-offload';
import { describe, expect, it } from 'vitest';
import { watchLaunches } from '../support/mock.js';
import { backend, setUp } from '../support/target.js';
import { expectSameBytes, iota, noise } from '../support/values.js';

const STEPS = 240;

/** Each test runs with no waits, and with one after each step, which are cut into different sequences. */
describe.each(['streamed', 'awaited'])('a repeated step, %s,', (pace) => {
  async function looping() {
    const device = await setUp();
    const { gpu, module, mock } = device;
    const sent = mock && watchLaunches(mock);
    const repeat = async (step) => {
      for (let index = 0; index < STEPS; index++) {
        step(index);
        if (pace === 'awaited') await gpu.synchronize();
      }
      await gpu.synchronize();
      if (sent) expect(sent().some((kernels) => kernels > 1)).toBe(true);
    };
    return { ...device, repeat, add: module.kernel('add'), sum: module.kernel('sum') };
  }

  /** Buffers with their models, and the two kernels on both. */
  async function modelled({ gpu, add, sum }, count, length) {
    const models = Array.from({ length: count }, (_, index) => iota(length).map((value) => value + index));
    const buffers = await Promise.all(models.map((model) => gpu.upload(model)));
    return {
      add(config, n, amount, target) {
        add.launch(config, n, amount, buffers[target]);
        for (let i = 0; i < n; i++) models[target][i] += amount;
      },
      /** With a shift, each thread reads what another block has written. */
      sum(config, n, a, b, target, shift = 0) {
        sum.launch(config, n, buffers[a].subarray(shift), buffers[b], buffers[target]);
        for (let i = 0; i < n; i++) models[target][i] = models[a][i + shift] + models[b][i];
      },
      async check() {
        for (const [index, buffer] of buffers.entries()) expectSameBytes(await buffer.read(), models[index]);
      },
    };
  }

  it('takes new buffers, scalars, grids and blocks each time', async () => {
    const device = await looping();
    const { add, sum, check } = await modelled(device, 5, 5000);
    const sizes = noise(STEPS);
    await device.repeat((step) => {
      const [n, block] = [1 + 19 * sizes[step], 32 << (step % 3)];
      add({ threads: n, block }, n, step, step % 5);
      sum({ threads: n, block }, n, step % 5, (step + 1) % 5, (step + 2) % 5);
      add({ threads: 5000, block }, 5000, -n, (step + 2) % 5);
    });
    await check();
  });

  it('takes a new grid when nothing else changes', async () => {
    const { gpu, module, add, repeat } = await looping();
    const [block, n] = [32, 32 * STEPS];
    const counts = gpu.alloc('i32', n);
    await repeat((step) => {
      add.launch({ grid: step + 1, block }, n, 1, counts);
      module.kernel('nothing').launch({ threads: 1 });
    });
    expect(await counts.read()).toEqual(iota(n).map((index) => STEPS - Math.floor(index / block)));
  });

  it('lets each kernel see all the writes of the one before', async () => {
    const device = await looping();
    const n = 36_000;
    const { sum, check } = await modelled(device, 2, 2 * n);
    await device.repeat((step) => {
      sum({ threads: n }, n, 0, 0, 1, n / 2 + step);
      sum({ threads: n }, n, 1, 1, 0, n / 3 - step);
    });
    await check();
  });

  it('keeps the arguments of launches that are pending behind a long kernel', async () => {
    const device = await looping();
    const { add, sum, check } = await modelled(device, 2, 64);
    await device.repeat((step) => {
      if (step === STEPS / 3) device.delay(50);
      for (let i = 0; i < 8; i++) {
        add({ threads: 64 }, 64, 8 * step + i, i % 2);
        sum({ threads: 64 }, 64, 0, 1, step % 2);
      }
    });
    await check();
  });

  it('can leave its course', async () => {
    const device = await looping();
    const { add, sum, check } = await modelled(device, 2, 64);
    const choices = noise(STEPS);
    await device.repeat((step) => {
      for (let i = 0; i < 8; i++) {
        add({ threads: 64 }, 64, step, 0);
        if (step < STEPS / 2 || choices[step] % 16 !== i) sum({ threads: 64 }, 64, 0, 1, 1);
      }
    });
    await check();
  });

  it('takes new sizes of shared memory, also past the size that a kernel must ask for', async () => {
    const { gpu, module, add, repeat } = await looping();
    const reverse = module.kernel('reverse');
    const most = Math.min(16_000, Math.floor(reverse.attributes.maxDynamicSharedBytes / 4));
    const model = iota(most);
    const values = await gpu.upload(model);
    await repeat((step) => {
      const n = step > STEPS / 2 && step % 7 === 0 ? most : 1 + ((step * 37) % 1000);
      if (backend === 'opencl') reverse.launch({ grid: 1, block: 32 }, n, values, 4 * n);
      else reverse.launch({ grid: 1, block: 32, sharedBytes: 4 * n }, n, values);
      add.launch({ threads: 1 }, 1, step, values);
      model.subarray(0, n).reverse();
      model[0] += step;
    });
    expectSameBytes(await values.read(), model);
  });

  it('takes a pointer that is sometimes null', async () => {
    const { gpu, module, add, repeat } = await looping();
    const [bytes, seen] = [await gpu.upload(iota(STEPS, Uint8Array)), gpu.alloc('i32', STEPS)];
    const isNull = (step) => step % 5 < 2;
    await repeat((step) => {
      const place = seen.subarray(step, step + 1);
      module.kernel('peek').launch({ grid: 1, block: 1 }, isNull(step) ? null : bytes.subarray(step), place);
      add.launch({ threads: 1 }, 1, 1000, place);
    });
    expect(await seen.read()).toEqual(iota(STEPS).map((step) => 1000 + (isNull(step) ? -1 : step)));
  });

  // The larger is too large for a graph, so it comes between two chains.
  it.each([100, 900])('takes a struct of %i words that the caller refills', async (words) => {
    const { gpu, mock, add, repeat } = await looping();
    const [head, space] = backend === 'opencl' ? ['kernel', 'global'] : ['__global__', ''];
    const type = `{ int words[${words}]; }`;
    mock?.define('pick', ['bytes', 'i32', 'i32*'], (_, table, index, total) => {
      total[0] = Math.imul(3, total[0]) + new Int32Array(table.buffer)[index];
    });
    const module = await gpu.compile(`
      ${backend === 'opencl' ? `typedef struct ${type} Table;` : `struct Table ${type};`}
      ${head} void pick(Table table, int index, ${space} int* total) { *total = 3u * *total + table.words[index]; }`);
    const [pick, total, table] = [module.kernel('pick'), gpu.alloc('i32', 1), new Int32Array(words)];
    let expected = 0;
    await repeat((step) => {
      const index = step % 2 ? words - 1 : (step * 13) % words;
      table[index] = step;
      add.launch({ threads: 1 }, 1, 1, total);
      add.launch({ threads: 1 }, 1, step, total);
      pick.launch({ grid: 1, block: 1 }, table, index, total);
      expected = (Math.imul(3, expected + 1 + step) + step) | 0;
    });
    expect((await total.read())[0]).toBe(expected);
  });

  it('can allocate each output and free each input', async () => {
    const { gpu, sum, repeat } = await looping();
    const n = 1000;
    const steps = await gpu.upload(iota(n));
    let value = gpu.alloc('i32', n);
    await repeat(() => {
      for (let i = 0; i < 4; i++) {
        using input = value;
        value = gpu.allocUnsafe('i32', n);
        sum.launch({ threads: n }, n, input, steps, value);
      }
    });
    expect(await value.read()).toEqual(iota(n).map((index) => 4 * STEPS * index));
  });

  it('runs on two streams, which now and then use the same buffer', async () => {
    const device = await looping();
    const { add, sum, check } = await modelled(device, 4, 3000);
    const configs = [device.gpu.stream(), device.gpu.stream()].map((stream) => ({ threads: 3000, stream }));
    await device.repeat((step) => {
      for (const [own, config] of configs.entries()) add(config, 3000, step, own);
      for (const [own, config] of configs.entries())
        sum(config, 3000, step % 10 === 9 ? 1 - own : own, own + 2, own + 2);
      for (const [own, config] of configs.entries()) add(config, 3000, own, own + 2);
    });
    await check();
  });
});

it('a repeated run takes new arrays, sizes and scalars each time, and its outputs start as zeros', async () => {
  const { gpu, module, mock } = await setUp();
  const sent = mock && watchLaunches(mock);
  const [add, sum] = [module.kernel('add'), module.kernel('sum')];
  const offsets = await gpu.upload(iota(40_000));
  const lengths = [9000, 12_000, 40_000, 9001, 20_000];
  for (let step = 0; step < 40; step++) {
    const length = lengths[step % lengths.length];
    const n = length - 7 * step;
    const [a, total] = [iota(length).map((value) => value * step), new Int32Array(length).fill(-1)];
    await sum.run({ threads: n }, n, a, step % 2 ? offsets : iota(length), output(total));
    expectSameBytes(
      total,
      iota(length).map((value) => (value < n ? value * (step + 1) : 0)),
    );
    await add.run({ threads: n }, n, step, a);
    expectSameBytes(
      a,
      iota(length).map((value) => value * step + (value < n ? step : 0)),
    );
  }
  if (sent) expect(sent()).toEqual(expect.arrayContaining([3, 4]));
});

it('a repeated run on some MiB gives the same results alone as beside others', async () => {
  const { module, mock } = await setUp();
  const sent = mock && watchLaunches(mock);
  const sum = module.kernel('sum');
  const length = 300_001;
  const check = async (step) => {
    const n = length - 1000 * step;
    const [a, total] = [iota(length).map((value) => value * step), new Int32Array(length).fill(-1)];
    await sum.run({ threads: n }, n, a, iota(length), output(total));
    expectSameBytes(
      total,
      iota(length).map((value) => (value < n ? value * (step + 1) : 0)),
    );
  };
  for (let step = 0; step < 20; step++) await check(step);
  // The upload, the zeros, the kernel and the download.
  if (sent) expect(sent().at(-1)).toBe(4);
  await Promise.all([20, 21, 22, 23].map(check));
});
