import { getEventListeners } from 'node:events';
import { describe, expect, it } from 'vitest';
import { setUp } from '../support/target.js';
import { expectError, iota, MiB } from '../support/values.js';

describe('streams', () => {
  it('order a read after a write on another stream', async () => {
    const { gpu, delay } = await setUp();
    const [slow, fast, buffer] = [gpu.stream(), gpu.stream(), gpu.alloc('i32', 2)];
    delay(20, slow);
    buffer.fill(7, { stream: slow });
    expect([...(await buffer.read({ stream: fast }))]).toEqual([7, 7]);
  });

  it('order a write after reads on other streams', async () => {
    const { gpu, delay } = await setUp();
    const buffer = await gpu.upload(iota(3));
    const copies = [10, 20].map((milliseconds) => {
      const [stream, copy] = [gpu.stream(), gpu.alloc('i32', 3)];
      delay(milliseconds, stream);
      buffer.copyTo(copy, { stream });
      return copy;
    });
    buffer.fill(-1, { stream: gpu.stream() });
    for (const copy of copies) expect(await copy.read()).toEqual(iota(3));
  });

  it('order work after a copy that is still being staged', async () => {
    const { gpu, module } = await setUp();
    const [buffer, stream] = [gpu.allocUnsafe('i32', 10 * MiB), gpu.stream()];
    buffer.write(new Int32Array(10 * MiB).fill(1));
    const tail = buffer.subarray(-2);
    module.kernel('add').launch({ threads: 2, stream }, 2, 1, tail);
    expect([...(await tail.read({ stream }))]).toEqual([2, 2]);
  });

  it('let a buffer or the stream itself be disposed while in use', async () => {
    const { gpu, delay } = await setUp();
    const [stream, buffer] = [gpu.stream(), await gpu.upload(iota(100))];
    delay(10, stream);
    const result = buffer.read({ stream });
    buffer.dispose();
    stream.dispose();
    stream.dispose();
    gpu.allocUnsafe('i32', 100).fill(-1);
    expect(await result).toEqual(iota(100));
    await expectError(() => gpu.alloc('u8', 1, { stream }), 'DISPOSED', /stream/);
  });

  it('grow in number on demand', async () => {
    const { gpu, module } = await setUp();
    const [total, add] = [gpu.alloc('i32', 1), module.kernel('add')];
    for (let i = 0; i < 100; i++) add.launch({ threads: 1, stream: gpu.stream() }, 1, 1, total);
    expect((await total.read())[0]).toBe(100);
  });
});

describe('events', () => {
  it('hold one stream for another, and time the work between them', async () => {
    const { gpu, delay } = await setUp();
    const [first, second] = [gpu.stream(), gpu.stream()];
    using start = first.record();
    delay(40, first);
    using end = first.record();
    second.wait(end);
    await second.synchronize();
    expect([start.done, end.done, second.done]).toEqual([true, true, true]);
    const elapsed = await end.elapsedSince(start);
    expect(elapsed).toBeGreaterThan(10);
    expect(await start.elapsedSince(end)).toBeCloseTo(-elapsed);
  });

  it('follow an upload that has to grow the pool, as callbacks do', async () => {
    const { gpu } = await setUp();
    const [stream, order] = [gpu.stream(), []];
    gpu.upload(iota(2 * MiB), { stream }).then(() => order.push('upload'));
    await Promise.all([
      stream
        .record()
        .synchronize()
        .then(() => order.push('event')),
      stream.callback(() => order.push('callback')),
    ]);
    expect(order).toEqual(['upload', 'event', 'callback']);
  });

  it('can be disposed during a wait, but not used after', async () => {
    const { gpu, delay } = await setUp();
    const stream = gpu.stream();
    const start = stream.record();
    delay(5, stream);
    const end = stream.record();
    const [elapsed, passed] = [end.elapsedSince(start), end.synchronize()];
    start.dispose();
    end.dispose();
    await passed;
    expect(await elapsed).toBeGreaterThan(0);
    await expectError(() => stream.wait(end), 'DISPOSED', /event/);
    await expectError(() => stream.wait(stream), TypeError, /an Event/);
  });
});

describe('a signal', () => {
  it('that has already fired drops the call', async () => {
    const { gpu, module } = await setUp();
    const [buffer, signal] = [gpu.alloc('i32', 2), AbortSignal.abort(new Error('too late'))];
    for (const call of [
      buffer.write(iota(2), { signal }),
      buffer.read({ signal }),
      gpu.upload(iota(2), { signal }),
      module.kernel('add').run({ threads: 2, signal }, 2, 1, buffer),
    ]) {
      await expect(call).rejects.toBe(signal.reason);
    }
    expect([...(await buffer.read())]).toEqual([0, 0]);
  });

  it('drops queued work, leaves its arrays alone, and fails nothing else', async () => {
    const { gpu, module, delay } = await setUp();
    const [stream, controller] = [gpu.stream(), new AbortController()];
    const { signal } = controller;
    const [buffer, values] = [gpu.alloc('i32', MiB), new Int32Array(MiB)];
    delay(20, stream);
    const calls = [
      buffer.write(iota(MiB), { stream, signal }),
      module.kernel('add').run({ threads: MiB, stream, signal }, MiB, 1, values),
      module.kernel('add').run({ threads: MiB, stream, signal }, MiB, 1, buffer),
      gpu.upload(values, { stream, signal }),
    ];
    controller.abort();
    for (const call of calls) await expect(call).rejects.toMatchObject({ name: 'AbortError' });
    await stream.synchronize();
    expect([values[9], (await buffer.read())[9], gpu.memory().inUse]).toEqual([0, 0, 4 * MiB]);
  });

  it('has one listener however many calls share it', async () => {
    const { gpu } = await setUp();
    const [buffer, controller] = [gpu.alloc('u8', MiB), new AbortController()];
    const reads = Array.from({ length: 20 }, () => buffer.read({ signal: controller.signal }));
    expect(getEventListeners(controller.signal, 'abort')).toHaveLength(1);
    controller.abort();
    for (const read of reads) await expect(read).rejects.toBe(controller.signal.reason);
  });

  it('is let go of when the call ends', async () => {
    const { gpu } = await setUp();
    const { signal } = new AbortController();
    await gpu.alloc('u8', 1).read({ signal });
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });
});

it("an event waits for its stream's downloads to reach their arrays", async () => {
  const { gpu } = await setUp();
  const [buffer, stream, into] = [gpu.alloc('u8', 2 ** 25), gpu.stream(), new Uint8Array(2 ** 25)];
  buffer.fill(1);
  buffer.read({ into, stream });
  await stream.record().synchronize();
  expect(into.indexOf(0)).toBe(-1);
});
