import { describe, expect, it } from 'vitest';
import { NOT_READY } from '../../lib/backends/cuda/status.js';
import { mockDevice } from '../support/mock.js';
import { MiB, many, turns } from '../support/values.js';

const ONE = { threads: 1 };

describe('when no more staging memory can be pinned', () => {
  function refusePinning(mock) {
    for (let call = 0; call < 1000; call++) mock.failNext('cuMemHostAlloc', 'CUDA_ERROR_OUT_OF_MEMORY');
  }

  it('small runs leave a slot for the copy that they wait for', async () => {
    const { gpu, module, mock } = await mockDevice();
    const [sum, stream, input] = [module.kernel('sum'), gpu.stream(), await gpu.upload(Int32Array.of(0))];
    // With memory at hand, the runs take their slots at once.
    for (const buffer of Array.from({ length: 100 }, () => gpu.alloc('i32', 1))) buffer.dispose();
    await gpu.synchronize();
    const { staging } = gpu.memory();
    refusePinning(mock);
    stream.callback(() => turns(5));
    input.write(Int32Array.of(3), { stream });
    const results = await many(40, async () => {
      const result = new Int32Array(1);
      await sum.run(ONE, 1, input, input, result);
      return result[0];
    });
    expect(new Set(results)).toEqual(new Set([6]));
    expect(gpu.memory().staging).toBe(staging);
  });

  it('a copy waits for a slot without asking the driver again and again', async () => {
    const { gpu, mock, count, pause } = await mockDevice();
    const buffer = await gpu.upload(Int32Array.of(0));
    const before = count('cuMemHostAlloc');
    refusePinning(mock);
    const resume = pause();
    const written = many(40, (value) => buffer.write(Int32Array.of(value)));
    await turns(100);
    expect(count('cuMemHostAlloc')).toBe(before + 1);
    resume();
    await written;
    expect([...(await buffer.read())]).toEqual([39]);
  });
});

describe('when copies outrun the bus', () => {
  const source = new Uint8Array(64 * MiB);

  /** With all its large staging buffers. After `holdBus`, a slice ends only when it is taken from `pending`. */
  async function warmDevice() {
    const { gpu, mock } = await mockDevice();
    await many(4, async () => (await gpu.upload(source)).dispose());
    await gpu.synchronize();
    const { cuMemcpyHtoDAsync, cuEventRecord, cuEventQuery } = mock.cuda;
    const [streams, pending] = [[], []];
    const holdBus = () => {
      Object.assign(mock.cuda, {
        cuMemcpyHtoDAsync: (...args) => streams.push(args.at(-1)) && cuMemcpyHtoDAsync(...args),
        cuEventRecord: (...args) => pending.push(args[1]) && cuEventRecord(...args),
        cuEventQuery: (...args) => (pending.includes(args[1]) ? NOT_READY : cuEventQuery(...args)),
      });
      return { [Symbol.dispose]: () => Object.assign(mock.cuda, { cuEventQuery }) };
    };
    return { gpu, streams, pending, holdBus };
  }

  it.each([
    [6, 1],
    [6, 2],
    [8, 3],
  ])('%i take turns at the buffers, as slices end %i at a time', async (copies, together) => {
    const { gpu, streams, pending, holdBus } = await warmDevice();
    {
      using _held = holdBus();
      for (let copy = 0; copy < copies; copy++)
        gpu.allocUnsafe('u8', source.length).write(source, { stream: gpu.stream() });
      while (streams.length < 50) {
        await turns(50);
        pending.splice(0, together);
      }
    }
    await gpu.close();
    expect(new Set(streams.slice(20, 50)).size).toBe(copies);
  });

  it('one gets a free buffer although many that were aborted waited before it', async () => {
    const { gpu, pending, holdBus } = await warmDevice();
    const part = source.subarray(0, 4 * MiB);
    const buffers = Array.from({ length: 113 }, () => [gpu.allocUnsafe('u8', part.length), gpu.stream()]);
    const write = ([buffer, stream], signal) => buffer.write(part, { stream, signal });
    await Promise.all(buffers.map((each) => write(each)));
    await gpu.synchronize();

    using _held = holdBus();
    const controller = new AbortController();
    const aborted = Promise.allSettled(buffers.slice(1).map((each) => write(each, controller.signal)));
    while (pending.length < 12) await turns(50);
    await turns(300);
    let isDone = false;
    write(buffers[0]).then(() => (isDone = true));
    await turns(100);
    controller.abort();
    // One slice stays in flight, as behind a long kernel.
    for (let round = 0; round < 40; round++) {
      await turns(50);
      pending.length = 1;
    }
    expect(isDone).toBe(true);
    pending.length = 0;
    await aborted;
  });
});
