// Faults that users of similar libraries reported, by symptom. Those that need no device are in test/field-faults.

import { output } from 'gpu-offload';
import { expect, it } from 'vitest';
import { backend, setUp, target } from '../support/target.js';
import {
  detach,
  expectError,
  expectSameBytes,
  failureOf,
  GiB,
  iota,
  MiB,
  noise,
  turns,
} from '../support/values.js';

const ONE = { threads: 1 };

it('async upload races: a temporary source is kept alive', async () => {
  const gpu = await target().open();
  const [small, large] = [gpu.alloc('i32', 5000), gpu.alloc('u8', 40 * MiB)];
  large.write(noise(40 * MiB));
  for (let i = 0; i < 5000; i++) small.subarray(i, i + 1).write(Int32Array.of(i));
  globalThis.gc();
  new Uint8Array(40 * MiB).fill(0xee);
  expect(await small.read()).toEqual(iota(5000));
  expectSameBytes(await large.read(), noise(40 * MiB));
});

it('stale pointer after detach: a copy whose array is transferred or shrunk fails cleanly', async () => {
  const gpu = await target().open();
  const size = 96 * MiB;
  const buffer = gpu.alloc('u8', size);
  const into = new Uint8Array(size);
  const reading = buffer.read({ into });
  await turns(2);
  detach(into);
  await expectError(reading, TypeError, /read\(\) was detached or shrunk/);

  const resizable = new ArrayBuffer(size, { maxByteLength: size });
  const writing = buffer.write(new Uint8Array(resizable));
  resizable.resize(size / 2);
  const error = await expectError(writing, TypeError, /write\(\) was detached or shrunk/);
  await expect(buffer.read()).rejects.toBe(error);
  buffer.fill(1);
  expect([...(await buffer.subarray(-2).read())]).toEqual([1, 1]);
  await gpu.synchronize();
});

it('wrong data from a view: byteOffset counts', async () => {
  const gpu = await target().open();
  const pooled = [Buffer.from('first'), Buffer.from('second')].find(({ byteOffset }) => byteOffset > 0);
  for (const view of [iota(8).subarray(3), pooled])
    expectSameBytes(await (await gpu.upload(view)).read(), view);
});

it('wrong region of a view: a download leaves both sides of it alone', async () => {
  const gpu = await target().open();
  const whole = new Int32Array(8).fill(-1);
  await (await gpu.upload(iota(2))).read({ into: whole.subarray(2, 4) });
  expect([...whole]).toEqual([-1, -1, 0, 1, -1, -1, -1, -1]);
});

it.skipIf(!globalThis.Float16Array)('Float16Array has 0 bytes: it round-trips', async () => {
  const gpu = await target().open();
  using buffer = await gpu.upload(new Float16Array([1, -2]));
  expect(await buffer.read()).toEqual(new Uint16Array([0x3c00, 0xc000]));
  expect([...(await buffer.read({ into: new Float16Array(2) }))]).toEqual([1, -2]);
});

it('pooled 4 GiB copy fails: sizes and offsets pass 2 and 4 GiB', async () => {
  const gpu = await target().open();
  gpu.allocUnsafe('u32', GiB + MiB).dispose();
  using buffer = gpu.allocUnsafe('u32', GiB + MiB);
  expect(gpu.memory()).toMatchObject({ cached: 0, inUse: 4.5 * GiB });
  const at = (bytes) => buffer.subarray(bytes / 4, bytes / 4 + 2);
  const offsets = [0, 16, 2 ** 31, 2 ** 32 - 8, 2 ** 32, 2 ** 32 + 16];
  for (const offset of offsets) at(offset).write(new Uint32Array([offset / 4, 1]));
  at(2 ** 32 + 16).copyTo(at(2 ** 32 + 64));
  at(2 ** 32 + 128).fill(5);
  for (const offset of offsets) expect([...(await at(offset).read())]).toEqual([offset / 4, 1]);
  expect([...(await at(2 ** 32 - 4).read())]).toEqual([1, GiB]);
  expect([...(await at(2 ** 32 + 64).read())]).toEqual([GiB + 4, 1]);
  expect([...(await at(2 ** 32 + 128).read())]).toEqual([5, 5]);
});

it("a float scalar gives zeros: each is packed as its parameter's type", async () => {
  const { module } = await setUp();
  const [whole, real, large] = [new BigInt64Array(9), new Float64Array(2), 2n ** 63n + 1n];
  const flag = backend === 'opencl' ? 1 : true;
  const run = (signed) =>
    module
      .kernel('scalars')
      .run(ONE, 5, 5, 5, 5, 5, 5, signed, large, 5, 5, flag, output(whole), output(real));
  await run(5);
  expect([...new BigUint64Array(whole.buffer), ...real]).toEqual([...Array(7).fill(5n), large, 1n, 5, 5]);
  await expectError(run(large), RangeError, /Argument 7/);
});

it('local-memory argument rejected: each kind of argument is read from its own place', async () => {
  const { gpu, module, reverse } = await setUp();
  const [values, first, floats] = [iota(5), new Int32Array(1), await gpu.upload(Float32Array.of(1))];
  await reverse(2, 20, 5, values);
  await module.kernel('peek').run(ONE, null, output(first));
  module.kernel('affine').launch(ONE, Float32Array.of(3, 0), 1, floats);
  expect([...values, ...first, ...(await floats.read())]).toEqual([4, 3, 2, 1, 0, -1, 3]);
});

it('an allocation loop runs out: the error says why, and the memory comes back by itself', async () => {
  const gpu = await target().open({ memoryLimit: 16 * MiB });
  const forget = () => void gpu.alloc('u8', MiB);
  const loop = () => {
    for (let i = 0; i < 17; i++) forget();
  };
  // This starts a collection, which is too early to find the buffers.
  new ArrayBuffer(256 * MiB);
  await expectError(loop, 'OUT_OF_MEMORY', /16 MiB in use.*Dispose of buffers/);
  for (let i = 0; i < 64; i++) await gpu.upload(new Uint8Array(MiB));
  expect(gpu.memory().peak).toBe(16 * MiB);
});

it('an unrelated call fails later: a buffer outlives the graph that used it', async () => {
  const { gpu, module, delay } = await setUp();
  const [buffer, stream] = [gpu.alloc('i32', 1), gpu.stream()];
  delay(5, stream);
  buffer.fill(1, { stream });
  const graph = gpu.capture(() => module.kernel('add').launch(ONE, 1, 2, buffer));
  graph.launch();
  graph.dispose();
  await gpu.trim();
  expect([...(await buffer.read({ stream }))]).toEqual([3]);
  buffer.dispose();
  await gpu.trim();
  await gpu.synchronize();
  expect(gpu.memory()).toMatchObject({ inUse: 0, cached: 0 });
});

it('a read into a short view overwrites its neighbours: it is refused', async () => {
  const gpu = await target().open();
  const whole = new Int32Array(6).fill(-1);
  const error = await failureOf((await gpu.upload(iota(4))).read({ into: whole.subarray(1, 3) }));
  expect(`${error}`).toMatch(/^RangeError: .*length, 4, but has 2/);
  expect([...whole]).toEqual(Array(6).fill(-1));
});
