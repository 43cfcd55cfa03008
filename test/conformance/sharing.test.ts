// Sharing within one thread. test/sharing has workers, processes and Python.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { arrays } from 'gpu-offload/array';
import { describe, expect, it, onTestFinished } from 'vitest';
import { backend, isMock, setUp, target } from '../support/target.js';
import { expectError } from '../support/values.js';

const SHAREABLE = { shareable: true };
const MiB = 2 ** 20;
const notFound = (message = /./) => ({ code: 'NOT_FOUND', message: expect.stringMatching(message) });
const ramp = (length) => Float32Array.from({ length }, (_, index) => index);

async function twoOpens(options = {}) {
  const machine = target();
  return { ...machine, gpu: await machine.open(options), other: await machine.open() };
}

it.runIf(backend === 'opencl')('is refused on OpenCL', async () => {
  const gpu = await target().open();
  expect(() => gpu.alloc('f32', 1, SHAREABLE)).toThrow(expect.objectContaining({ code: 'UNSUPPORTED' }));
  await expect(arrays(gpu).zeros([2]).share()).rejects.toMatchObject({ code: 'UNSUPPORTED' });
});

describe.skipIf(backend === 'opencl')('a shared buffer', () => {
  it('is the same memory, however it was made', async () => {
    const { gpu, other } = await twoOpens();
    const made = [
      gpu.alloc('f32', 5, SHAREABLE),
      await gpu.allocAsync('f32', 5, SHAREABLE),
      await gpu.upload(new Float32Array(5), SHAREABLE),
    ];
    for (const buffer of made) {
      const token = JSON.parse(JSON.stringify(await buffer.share({ writable: true })));
      const same = await other.attach(token);
      expect([same.dtype, await same.read()]).toEqual(['f32', new Float32Array(5)]);
      await buffer.write(ramp(5));
      expect(await same.read()).toEqual(ramp(5));
      same.fill(7);
      await other.synchronize();
      expect(await buffer.read()).toEqual(new Float32Array(5).fill(7));
    }
    expect(other.memory().inUse).toBe(0);
  });

  it("gives no way from a view's token to the rest of its parent", async () => {
    const { gpu, other } = await twoOpens();
    const buffer = await gpu.upload(ramp(256), SHAREABLE);
    const token = await buffer.subarray(64, 68).share({ writable: true });
    const part = await other.attach(token);
    const five = new Float32Array(5);
    for (const reach of [
      () => part.subarray(-5),
      () => part.subarray(0, 5),
      () => part.view('u8').subarray(0, 17),
      () => part.write(five),
      () => other.alloc('f32', 5).copyTo(part),
    ])
      await expectError(reach, RangeError);
    for (const edit of [
      { offset: 0 },
      { length: 5 },
      { dtype: 'f64' },
      { array: { dtype: 'f32', shape: [5] } },
    ])
      await expectError(other.attach({ ...token, ...edit }), 'NOT_FOUND', /damaged/);
    expect(await part.share()).toMatchObject({ offset: token.offset, length: 4 });
    await part.fill(0);
    await other.synchronize();
    expect(await buffer.read()).toEqual(ramp(256).fill(0, 64, 68));
  });

  it('gives a view as a view, and an empty buffer as one', async () => {
    const { gpu, other } = await twoOpens();
    const buffer = await gpu.upload(ramp(100), SHAREABLE);
    const part = await other.attach(await buffer.subarray(10, 13).share());
    expect(await part.read()).toEqual(Float32Array.of(10, 11, 12));
    expect(await (await gpu.attach(await part.subarray(1).share())).read()).toEqual(Float32Array.of(11, 12));
    const empty = await gpu.upload(new Int16Array(0), SHAREABLE);
    expect(await (await other.attach(await empty.share())).read()).toEqual(new Int16Array(0));
  });

  it('is shared only when the work on it has ended', async () => {
    const { gpu, open, delay } = await setUp();
    const [buffer, stream] = [gpu.alloc('i32', 4, SHAREABLE), gpu.stream()];
    const other = await open();
    delay(50, stream);
    buffer.fill(3, { stream });
    expect(await (await other.attach(await buffer.share())).read()).toEqual(new Int32Array(4).fill(3));
  });

  it('keeps program order between the buffers of one open', async () => {
    const { gpu, delay } = await setUp();
    const [buffer, stream] = [gpu.alloc('i32', 4, SHAREABLE), gpu.stream()];
    const same = await gpu.attach(await buffer.share());
    delay(50, stream);
    buffer.fill(3, { stream });
    expect(await same.read()).toEqual(new Int32Array(4).fill(3));
  });

  it("fails a read through any of one open's buffers after a failed write through another", async () => {
    const gpu = await target().open();
    const buffer = await gpu.upload(ramp(4), SHAREABLE);
    const same = await gpu.attach(await buffer.share({ writable: true }));
    const write = await gpu.kernel(['i32', 'f32*'], (index, values) => {
      values[index] = 1;
    });
    for (const [writer, reader] of [
      [buffer, same],
      [same, buffer],
    ]) {
      write.launch({ threads: 1 }, 4, writer);
      // The first read is given before the fault is known, and the second after.
      for (const _ of [1, 2]) await expect(reader.read()).rejects.toMatchObject({ code: 'OUT_OF_BOUNDS' });
      await reader.write(ramp(4));
      expect(await writer.read()).toEqual(ramp(4));
    }
  });

  it("is seen to overlap itself, through any of one open's buffers", async () => {
    const gpu = await target().open();
    const buffer = await gpu.upload(ramp(6), SHAREABLE);
    const same = await gpu.attach(await buffer.share({ writable: true }));
    const [from, to] = [buffer.subarray(0, 4), same.subarray(2)];
    expect(() => from.copyTo(to)).toThrow(/overlaps its source/);
    await gpu.copyRect({ from: { data: from, width: 2 }, to: { data: to, width: 2 }, size: [2, 2] });
    expect(await buffer.read()).toEqual(Float32Array.of(0, 1, 0, 1, 2, 3));
    if (isMock) return;
    const add = await gpu.elementwise({ in: { x: 'f32' }, out: { y: 'f32' }, body: 'y = x + 1;' });
    expect(() => add.launch({ x: from, y: to })).toThrow(/overlap/);
  });

  it('lasts, with its token, until the last holder lets go', async () => {
    const { gpu, other, open } = await twoOpens();
    const buffer = await gpu.upload(ramp(9), SHAREABLE);
    const token = await buffer.share();
    const first = await other.attach(token);
    buffer.dispose();
    // The pool must not hand the memory out again.
    for (const options of [{}, SHAREABLE]) gpu.alloc('f32', 9, options).fill(-1);
    await gpu.close();
    const second = await (await open()).attach(token);
    first.dispose();
    expect(await second.read()).toEqual(ramp(9));
    second.dispose();
    await expect(other.attach(token)).rejects.toMatchObject(notFound(/last holder has let go/));
  });

  it("holds none of the process's other bytes", async () => {
    const { gpu, mock } = await twoOpens();
    mock?.define('nonzero', ['const u8*', 'i32', 'i32*'], (_, bytes, size, count) => {
      count[0] = bytes.subarray(0, size).filter(Boolean).length;
    });
    const module =
      await gpu.compile(`__global__ void nonzero(const unsigned char* bytes, int size, int* count) {
      for (int i = threadIdx.x; i < size; i += blockDim.x) if (bytes[i]) atomicAdd(count, 1);
    }`);
    for (const options of [{}, SHAREABLE]) {
      using earlier = gpu.alloc('u8', 2 * MiB, options);
      earlier.fill(255);
    }
    await gpu.trim();
    const buffer = await gpu.upload(Uint8Array.of(1, 2, 3), SHAREABLE);
    const count = new Int32Array(1);
    await module.kernel('nonzero').run({ grid: 1, block: 32 }, buffer, (await buffer.share()).size, count);
    expect(count[0]).toBe(3);
  });

  it('counts towards the limit, and waits for memory', async () => {
    const gpu = await target().open({ memoryLimit: 8 * MiB });
    gpu.alloc('u8', 6 * MiB).dispose();
    await gpu.synchronize();
    const first = gpu.alloc('u8', 6 * MiB, SHAREABLE);
    expect(gpu.memory()).toMatchObject({ inUse: 6 * MiB, cached: 0 });
    expect(() => gpu.alloc('u8', 4 * MiB, SHAREABLE)).toThrow(/Cannot allocate 4 MiB/);
    const waiting = gpu.allocAsync('u8', 4 * MiB, SHAREABLE);
    setTimeout(() => first.dispose(), 20);
    (await waiting).dispose();
    expect(gpu.memory()).toMatchObject({ inUse: 0, cached: 0 });
  });

  it('refuses misuse', async () => {
    const { gpu } = await twoOpens();
    await expect(gpu.alloc('u8', 1).share()).rejects.toThrow(/made with { shareable: true }/);
    expect(() => gpu.alloc('u8', 1, { shareable: 1 })).toThrow(/shareable must be a boolean/);
    const buffer = gpu.alloc('u8', 1, SHAREABLE);
    await expect(buffer.share({ writeable: true })).rejects.toThrow(/has no option "writeable"/);
    await expect(gpu.attach(buffer.share())).rejects.toThrow(/is an await missing/);
    await expect(gpu.attach(JSON.stringify(await buffer.share()))).rejects.toThrow(
      /parsed if it came as JSON/,
    );
    buffer.dispose();
    await expect(buffer.share()).rejects.toMatchObject({ code: 'DISPOSED' });
  });

  it('refuses a token in which anything has changed', async () => {
    const { gpu, other } = await twoOpens();
    const x = arrays(gpu).asarray(ramp(6), { shape: [2, 3] });
    const token = await x.share();
    const neighbour = await gpu.alloc('f32', 6, SHAREABLE).share();
    const changes = [
      ...Object.keys(token).flatMap((field) => [{ [field]: undefined }, { [field]: [] }]),
      ...[{ writable: true }, { length: 7 }, { length: -1 }, { offset: 4 }, { size: 2 * token.size }],
      ...[{ dtype: 'i32' }, { device: 'GPU-0' }, { secret: neighbour.secret }, { secret: '0'.repeat(64) }],
      ...[{ signature: neighbour.signature }, { array: { dtype: 'f32', shape: [3, 2] } }],
    ];
    await Promise.all(
      changes.map((change) =>
        expect(other.attach({ ...token, ...change })).rejects.toMatchObject(notFound()),
      ),
    );
    expect(await (await other.attach(token)).read()).toEqual(await x.read());
  });
});

describe.skipIf(backend === 'opencl')('a read-only attachment', () => {
  async function attached() {
    const { gpu, other, mock } = await twoOpens();
    const source = await gpu.upload(ramp(8), SHAREABLE);
    return { gpu, other, mock, source, same: await other.attach(await source.share()) };
  }
  const refusal = expect.objectContaining({
    name: 'TypeError',
    message: expect.stringMatching(/is read-only/),
  });

  it('refuses every call that would write it', async () => {
    const { gpu, other, source, same } = await attached();
    const [spare, host] = [other.alloc('f32', 8), new Float32Array(8)];
    const double = await other.kernel(['const f32*', 'f32*'], (from, to, thread) => {
      to[thread.index] = 2 * from[thread.index];
    });
    const rect = (from) => ({ from: { data: from, width: 8 }, to: { data: same, width: 8 }, size: 8 });
    const calls = [
      () => same.fill(0),
      () => same.subarray(2).view('u8').fill(0),
      () => spare.copyTo(same),
      () => gpu.alloc('f32', 8).copyTo(same),
      () => double.launch({ threads: 8 }, spare, same),
      () => other.capture(() => same.fill(0)),
      () => other.capture(() => double.launch({ threads: 8 }, spare, same)),
    ];
    for (const call of calls) expect(call).toThrow(refusal);
    using _association = other.associate(host, same);
    const waits = [
      () => same.write(new Float32Array(8)),
      () => same.share({ writable: true }),
      () => other.copyRect(rect(spare)),
      () => other.copyRect(rect(new Float32Array(8))),
      () => double.run({ threads: 8 }, spare, same),
      () => double.run({ threads: 8 }, spare, host),
      () => other.update({ to: [host] }),
    ];
    for (const wait of waits) await expect(wait()).rejects.toThrow(refusal);

    using graph = other.capture(() => double.launch({ threads: 8 }, same, spare));
    same.dispose();
    graph.launch();
    expect(await spare.read()).toEqual(ramp(8).map((value) => 2 * value));
    expect(await source.read()).toEqual(ramp(8));
  });

  it.skipIf(isMock)("goes by a kernel's code", async () => {
    const { other, same } = await attached();
    const module = await other.compile(`
      struct Pair { const float* from; float* to; };
      __global__ void reads(float* from, float* to) { to[threadIdx.x] = from[threadIdx.x]; }
      __global__ void casts(const float* x) { ((float*)x)[threadIdx.x] = 1; }
      __global__ void pair(Pair p) { p.to[threadIdx.x] = p.from[threadIdx.x]; }`);
    const [config, spare] = [{ grid: 1, block: 8 }, other.alloc('f32', 8)];
    const add = await other.elementwise({ in: { x: 'f32' }, out: { y: 'f32' }, body: 'y = x + 1;' });
    expect(() => module.kernel('casts').launch(config, same)).toThrow(/stores to although it is const/);
    expect(() => module.kernel('reads').launch(config, spare, same)).toThrow(refusal);
    expect(() => module.kernel('pair').launch(config, { from: spare, to: same })).toThrow(refusal);
    expect(() => add.launch({ x: spare, y: same })).toThrow(refusal);
    module.kernel('reads').launch(config, same, spare);
    expect(await spare.read()).toEqual(ramp(8));
  });
});

describe.skipIf(backend === 'opencl')('a shared array', () => {
  it('keeps its type, shape and elements, whatever it was made from', async () => {
    const { gpu, other } = await twoOpens();
    const [np, theirs] = [arrays(gpu), arrays(other)];
    const x = np.asarray(ramp(6), { shape: [2, 3] });
    const made = [x, x.T, x.at(1), x.greater(2), x.astype('c64'), np.asarray(1.5), np.zeros([2, 0])];
    for (const array of made) {
      const expected = [array.dtype, array.shape, await array.read()];
      const token = await array.share();
      const same = await theirs.attach(structuredClone(token));
      expect([same.dtype, same.shape, await same.read()]).toEqual(expected);
      expect([await array.read(), await same.add(same).read()]).toEqual([
        expected[2],
        await array.add(array).read(),
      ]);
      expect([token.offset, await (await other.attach(token)).read()]).toEqual([0, expected[2]]);
    }
    const flat = await theirs.attach(await (await gpu.upload(ramp(3), SHAREABLE)).share());
    expect(await flat.toArray()).toEqual([0, 1, 2]);
  });

  it("follows a buffer's view whatever it is used for, or refuses one that is not aligned", async () => {
    const gpu = await target().open();
    const np = arrays(gpu);
    const buffer = await gpu.upload(ramp(5000), SHAREABLE);
    const copy = await gpu.kernel(['const f32*', 'f32*'], (from, to, { index }) => {
      to[index] = from[index];
    });
    const [whole, unaligned] = [await buffer.share(), await buffer.subarray(67).share()];
    await expect(np.attach(unaligned)).rejects.toThrow(/multiple of 256 bytes, .* starts at 268/);
    await np.scope(async () => {
      expect((await np.attach(await buffer.subarray(3, 3).share())).shape).toEqual([0]);
      const x = await np.attach(await buffer.subarray(64, 66).share());
      const copied = new Float32Array(2);
      await copy.run({ threads: 2 }, x.eval(), copied);
      buffer.fill(1);
      expect([[...copied], await x.negative().toArray()]).toEqual([
        [64, 65],
        [-1, -1],
      ]);
    });
    buffer.dispose();
    await expect(gpu.attach(whole)).rejects.toMatchObject(notFound());
  });

  it('is not given out by an array that was made from it and equals it', async () => {
    const { gpu, other } = await twoOpens();
    const x = arrays(gpu).asarray(ramp(3));
    await x.share();
    const y = x.astype('f32');
    await (await other.attach(await y.share({ writable: true }))).write(Float32Array.of(7, 8, 9));
    expect(await x.toArray()).toEqual([0, 1, 2]);
    expect(await y.toArray()).toEqual([7, 8, 9]);
  });

  it('moves once, and shows what others write, but not to the arrays that were made before', async () => {
    const { gpu, other } = await twoOpens();
    const x = arrays(gpu).asarray(ramp(3));
    const before = x.at('1:');
    const [reading, writing] = await Promise.all([x.share(), x.share({ writable: true })]);
    await (await other.attach(writing)).write(Float32Array.of(7, 8, 9));
    expect(await x.toArray()).toEqual([7, 8, 9]);
    expect(await (await arrays(other).attach(reading)).toArray()).toEqual([7, 8, 9]);
    expect(await before.toArray()).toEqual([1, 2]);
  });

  it('changes nothing that was made from it and evaluated', async () => {
    const { gpu, other } = await twoOpens();
    const np = arrays(gpu);
    const x = np.asarray(ramp(4));
    const writer = await other.attach(await x.share({ writable: true }));
    const made = [x.astype('f32'), np.asarray(x), x.reshape([2, 2]), x.at(':3'), x.at('1:2'), x.mul(1)];
    const before = await Promise.all(made.map((y) => y.eval().read()));
    x.eval();
    await writer.write(new Float32Array(4).fill(9));
    expect(before).toEqual([ramp(4), ramp(4), ramp(4), ramp(3), Float32Array.of(1), ramp(4)]);
    expect(await Promise.all(made.map((y) => y.read()))).toEqual(before);
    expect(await x.toArray()).toEqual([9, 9, 9, 9]);
  });

  it('is saved as it was at the call', async () => {
    const gpu = await target().open();
    const np = arrays(gpu);
    const folder = await mkdtemp(join(tmpdir(), 'sharing-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    const [one, many] = ['x.npy', 'x.safetensors'].map((name) => pathToFileURL(join(folder, name)));
    const buffer = await gpu.upload(ramp(3), SHAREABLE);
    const x = await np.attach(await buffer.share());
    const saves = [np.save(one, x), np.saveTensors(many, { x, doubled: x.mul(2) })];
    buffer.fill(9);
    await Promise.all(saves);
    const { x: same, doubled } = await np.loadTensors(many);
    const values = await Promise.all([await np.load(one), same, doubled, x].map((y) => y.toArray()));
    expect(values.join(' ')).toBe('0,1,2 0,1,2 0,2,4 9,9,9');
  });

  it('is never updated in place', async () => {
    const { gpu, other } = await twoOpens();
    const x = arrays(gpu).zeros([MiB / 4], { dtype: 'f32' });
    const token = await x.share({ writable: true });
    const witness = await other.attach(token);
    const taken = arrays(other).asarray(await other.attach(token), { transfer: true });
    for (const array of [x, await arrays(other).attach(await x.share()), taken])
      for (const value of [1, 2, 3]) expect(await array.with([0], value).eval().at(0).item()).toBe(value);
    expect(await witness.subarray(0, 1).read()).toEqual(Float32Array.of(0));
  });

  it('fails as a read would, and goes with its scope', async () => {
    const gpu = await target().open();
    const np = arrays(gpu);
    await np.scope(async () => {
      const x = np.asarray(ramp(3));
      await expect(x.at(np.asarray([5n])).share()).rejects.toMatchObject({ code: 'OUT_OF_BOUNDS' });
      await np.attach(await x.share());
      const late = x.add(1);
      const sharing = late.share();
      late.dispose();
      await expect(sharing).rejects.toMatchObject({ code: 'DISPOSED' });
    });
    expect(gpu.memory().inUse).toBe(0);
  });
});
