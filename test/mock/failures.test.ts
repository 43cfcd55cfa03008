import { output } from 'gpu-offload';
import { describe, expect, it, vi } from 'vitest';
import { SOURCE } from '../support/kernels.js';
import { mockDevice } from '../support/mock.js';
import { expectError, failureOf, iota, MiB, turns } from '../support/values.js';

const ONE = { threads: 1 };

/** A buffer whose launch fails after it has waited behind a large copy. */
async function failedLaunch() {
  const device = await mockDevice();
  const { gpu, module, mock } = device;
  const [stream, buffer] = [gpu.stream(), gpu.alloc('i32', MiB)];
  buffer.write(iota(MiB), { stream });
  mock.failNext('cuLaunchKernel', 'CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES');
  module.kernel('add').launch({ ...ONE, stream }, 1, 1, buffer.subarray(0, 4));
  return { ...device, stream, buffer };
}

describe('a launch that the driver refuses', () => {
  it('throws at once if it was not queued, and changes nothing', async () => {
    const { gpu, module, mock } = await mockDevice();
    const buffer = gpu.alloc('i32', 1);
    mock.failNext('cuLaunchKernel', 'CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES');
    const error = await expectError(
      () => module.kernel('add').launch(ONE, 1, 1, buffer),
      'DRIVER_ERROR',
      /add/,
    );
    expect(error).toMatchObject({ call: 'cuLaunchKernel', status: 'CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES' });
    expect((await buffer.read())[0]).toBe(0);
    await gpu.synchronize();
  });

  it("rejects reads of its outputs and its stream's next synchronize, and nothing else", async () => {
    const { gpu, buffer, stream } = await failedLaunch();
    const error = await expectError(buffer.read(), 'DRIVER_ERROR', /Cannot launch add/);
    expect([...(await buffer.subarray(4, 6).read())]).toEqual([4, 5]);
    await gpu.stream().synchronize();
    await expect(stream.synchronize()).rejects.toBe(error);
    await stream.synchronize();
  });

  it('spoils what is computed from its outputs, until they are overwritten', async () => {
    const { gpu, module, buffer } = await failedLaunch();
    const [input, copy, total] = [buffer.subarray(0, 4), gpu.alloc('i32', 4), gpu.alloc('i32', 4)];
    input.copyTo(copy, { stream: gpu.stream() });
    module.kernel('sum').launch({ threads: 4 }, 4, copy, copy, total);
    const result = new Int32Array(4).fill(-1);
    const error = await failureOf(module.kernel('sum').run({ threads: 4 }, 4, total, total, output(result)));
    expect([error.call, result[0]]).toEqual(['cuLaunchKernel', -1]);
    await expect(gpu.synchronize()).rejects.toBe(error);
    total.subarray(0, 2).fill(1);
    await expect(total.read()).rejects.toBe(error);
    total.subarray(2).write(iota(2));
    expect([...(await total.read())]).toEqual([1, 1, 0, 1]);
  });

  it('is not reported again by close once a read has delivered it', async () => {
    const { gpu, buffer, stream } = await failedLaunch();
    await stream.record().synchronize();
    await buffer.subarray(4, 5).read();
    await expectError(buffer.subarray(0, 1).read(), 'DRIVER_ERROR');
    await gpu.close();
  });

  it('is reported by close if nothing else has', async () => {
    const { gpu } = await failedLaunch();
    await expectError(gpu.close(), 'DRIVER_ERROR', /Cannot launch add/);
  });
});

describe('a failed copy or run', () => {
  it('goes to the next synchronize if nobody awaits it', async () => {
    const { gpu, module, mock } = await mockDevice();
    for (const start of [
      () => gpu.alloc('i32', 4).write(iota(4)),
      () => module.kernel('add').run(ONE, 1, 1, iota(1)),
    ]) {
      mock.failNext('cuMemcpyHtoDAsync');
      start();
      await expectError(gpu.synchronize(), 'DRIVER_ERROR', /cuMemcpyHtoDAsync/);
      await turns(3);
    }
  });

  it("is kept for its stream when the device reports another stream's", async () => {
    const { gpu, mock } = await mockDevice();
    const streams = [gpu.stream(), gpu.stream()];
    for (const stream of streams) {
      mock.failNext('cuMemcpyHtoDAsync');
      gpu.alloc('i32', 1).write(iota(1), { stream });
    }
    const errors = [await failureOf(gpu.synchronize()), await failureOf(gpu.synchronize())];
    expect(new Set(errors).size).toBe(2);
    await gpu.synchronize();
  });

  it("to a global fails the module's launches until it is written again", async () => {
    const { module, mock } = await mockDevice();
    const [coefficients, y] = [module.global('coefficients', 'f32'), new Float32Array(1)];
    const run = () => module.kernel('polynomial').run(ONE, 1, output(y));
    mock.failNext('cuMemcpyHtoDAsync');
    coefficients.write(Float32Array.of(1, 2, 3, 4));
    await expectError(run(), 'DRIVER_ERROR', /cuMemcpyHtoDAsync/);
    coefficients.fill(1);
    await run();
    expect(y[0]).toBe(4);
  });

  it('fails only its own request if it is awaited', async () => {
    const { gpu, module, mock } = await mockDevice();
    const arrays = [iota(MiB), iota(MiB), iota(MiB)];
    mock.failNext('cuLaunchKernel', 'CUDA_ERROR_UNKNOWN', 1);
    const runs = Promise.allSettled(arrays.map((values) => module.kernel('add').run(ONE, 1, 1, values)));
    await gpu.synchronize();
    expect((await runs).map(({ status }) => status).sort()).toEqual(['fulfilled', 'fulfilled', 'rejected']);
    expect(arrays.map((values) => values[0]).sort()).toEqual([0, 1, 1]);
  });

  it('spoils a buffer that an abort left half written', async () => {
    const { gpu, count } = await mockDevice();
    const [buffer, controller] = [gpu.alloc('u8', 64 * MiB), new AbortController()];
    const writing = buffer.write(new Uint8Array(64 * MiB), { signal: controller.signal });
    while (count('cuMemcpyHtoDAsync') === 0) await turns(1);
    controller.abort();
    await expect(writing).rejects.toBe(controller.signal.reason);
    await expect(buffer.read()).rejects.toBe(controller.signal.reason);
  });
});

it('streams that the driver cannot make share one, in order', async () => {
  const { gpu, module, mock } = await mockDevice();
  const [add, total] = [module.kernel('add'), gpu.alloc('i32', 1)];
  for (let i = 0; i < 4; i++) mock.failNext('cuStreamCreate', 'CUDA_ERROR_OUT_OF_MEMORY');
  for (let i = 0; i < 11; i++) {
    using stream = gpu.stream();
    add.launch({ ...ONE, stream }, 1, 1, total);
  }
  expect((await total.read())[0]).toBe(11);
  expect(mock.clearFaults()).toBeLessThan(4);
});

describe('a faulting kernel', () => {
  it('loses every open of its device for good, and rejects all that is pending', async () => {
    const onLost = vi.fn();
    const { gpu, module, mock, open } = await mockDevice({ onLost }, { devices: [{}, {}] });
    const [sibling, neighbour] = [await open('cuda:0'), await open('cuda:1')];
    const [buffer, stream] = [gpu.alloc('i32', 8 * MiB), gpu.stream()];
    mock.define('nothing', [], () => Promise.reject(new Error('trap')));
    module.kernel('nothing').launch(ONE);
    buffer.fill(1);
    const errors = await Promise.all(
      [buffer.read({ stream }), stream.record().synchronize(), stream.synchronize(), gpu.synchronize()].map(
        failureOf,
      ),
    );
    expect(gpu.lost).toMatchObject({ code: 'DEVICE_LOST', status: 'CUDA_ERROR_LAUNCH_FAILED' });
    for (const call of [
      () => gpu.alloc('u8', 1),
      () => gpu.compile(SOURCE),
      () => buffer.read(),
      () => open(),
    ]) {
      errors.push(await failureOf(call));
    }
    expect(new Set([...errors, sibling.lost])).toEqual(new Set([gpu.lost]));
    expect(onLost.mock.calls).toEqual([[gpu.lost]]);
    expect(await (await neighbour.upload(iota(2))).read()).toEqual(iota(2));
  });

  it('rejects close if nothing else could have told of it', async () => {
    const { gpu, module, mock } = await mockDevice();
    mock.define('nothing', [], () => Promise.reject(new Error('trap')));
    module.kernel('nothing').launch(ONE);
    await expectError(gpu.close(), 'DEVICE_LOST');
  });

  it('shows in lost although nothing awaits it', async () => {
    const { gpu, module, mock } = await mockDevice();
    mock.define('nothing', [], () => Promise.reject(new Error('trap')));
    module.kernel('nothing').launch(ONE);
    await expect.poll(() => gpu.lost?.code).toBe('DEVICE_LOST');
  });
});

it('a run that is aborted while the pool grows for it has given its memory back by the next wait', async () => {
  const { gpu, module } = await mockDevice();
  const n = 2 * MiB;
  for (let delay = 0; delay < 24; delay++) {
    const controller = new AbortController();
    const arrays = Array.from({ length: 3 }, () => new Int32Array(n));
    const run = module.kernel('sum').run({ threads: 1, signal: controller.signal }, 1, ...arrays);
    await turns(delay % 12);
    controller.abort();
    await run.catch((error) => expect(error.name).toBe('AbortError'));
    await gpu.synchronize();
    expect(gpu.memory().inUse).toBe(0);
    await gpu.trim();
    expect(gpu.memory().cached).toBe(0);
  }
});
