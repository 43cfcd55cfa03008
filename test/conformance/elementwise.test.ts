import { describe, expect, it } from 'vitest';
import { ARRAY_CLASSES } from '../../lib/base/dtype.js';
import { backend, isMock, target } from '../support/target.js';

const AXPY = {
  scalars: { a: 'f32' },
  in: { x: 'f32', y: 'f32' },
  out: { z: 'f32' },
  body: 'z = a * x + y',
} as const;
const ramp = (length, period = 1000) => new Float32Array(length).map((_, i) => i % period);
const firstWrong = (array, expected) => array.findIndex((value, i) => value !== expected(i));

async function setUp(options = {}) {
  const gpu = await target().open(options);
  return { gpu, axpy: await gpu.elementwise(AXPY) };
}

describe.skipIf(isMock)('elementwise, which the mock cannot run', () => {
  it('reads a Uint8ClampedArray, but does not write one', async () => {
    const gpu = await target().open();
    const brighten = await gpu.elementwise({
      in: { x: 'u8' },
      out: { y: 'u8' },
      body: 'y = x < 155 ? x + 100 : 255',
    });
    const pixels = Uint8ClampedArray.of(1, 200);
    await expect(brighten.run({ x: pixels, y: pixels })).rejects.toThrow(/y is a Uint8ClampedArray/);
    await brighten.run({ x: pixels, y: new Uint8Array(pixels.buffer) });
    expect([...pixels]).toEqual([101, 255]);
  });

  it('equals only itself, and cannot be cloned', async () => {
    const { gpu, axpy } = await setUp();
    expect(axpy).not.toEqual(await gpu.elementwise(AXPY));
    expect(() => structuredClone(axpy)).toThrow('This Elementwise cannot go');
  });

  it('mends an output that was spoilt, unless it reads it too', async () => {
    const gpu = await target().open();
    const spec = { out: { y: 'i32', z: 'i32' }, body: 'y += 1; z = i' };
    const [fresh, updating] = [
      await gpu.elementwise(spec),
      await gpu.elementwise({ ...spec, in: { y: 'i32' } }),
    ];
    const [y, z, array] = [gpu.alloc('i32', 2 ** 20), gpu.alloc('i32', 2 ** 20), new Int32Array(2 ** 20)];
    const writing = y.write(array);
    structuredClone(array.buffer, { transfer: [array.buffer] });
    const error = await writing.catch((error) => error);
    await expect(updating.run({ y, z })).rejects.toBe(error);
    await expect(z.read()).rejects.toBe(error);
    await fresh.run({ y, z });
    expect([...(await y.subarray(-1).read()), ...(await z.subarray(-1).read())]).toEqual([1, 2 ** 20 - 1]);
  });

  it('takes any length and alignment, and writes nothing outside its view', async () => {
    const { gpu, axpy } = await setUp();
    using x = await gpu.upload(ramp(3000));
    for (const length of [0, 1, 3, 4, 5, 1024, 2051]) {
      for (const start of [0, 1, 4]) {
        using z = gpu.alloc('f32', 3000);
        const end = start + length;
        axpy.launch({ a: 2, x: x.subarray(start, end), y: x.subarray(0, length), z: z.subarray(start, end) });
        const expected = (i) => (i >= start && i < end ? 2 * (i % 1000) + ((i - start) % 1000) : 0);
        expect(firstWrong(await z.read(), expected)).toBe(-1);
      }
      const z = new Float32Array(length);
      await axpy.run({ a: 2, x: ramp(length), y: ramp(length), z });
      expect(firstWrong(z, (i) => 3 * (i % 1000))).toBe(-1);
    }
  });

  it('updates every whole type in place, with scalars of each', async () => {
    const gpu = await target().open();
    const types = ['i8', 'u8', 'i16', 'u16', 'i32', 'u32', 'i64', 'u64', 'f32', 'f64'] as const;
    const named = (prefix, value) => Object.fromEntries(types.map((type) => [prefix + type, value(type)]));
    const arrays = named('x', (type) => type);
    const body = types.map((type) => `x${type} += s${type} + i;`).join('\n');
    const add = await gpu.elementwise({ scalars: named('s', (type) => type), in: arrays, out: arrays, body });
    const data = named('x', (type) => new ARRAY_CLASSES[type](37).fill(/[iu]64/.test(type) ? 1n : 1));
    await add.run({ ...named('s', () => 2), ...data });
    for (const array of Object.values(data))
      expect(Array.from(array, Number)).toEqual(Array.from({ length: 37 }, (_, i) => i + 3));
  });

  it('computes halves in float, and rounds them to nearest even', async () => {
    const gpu = await target().open();
    const convert = await gpu.elementwise({
      scalars: { one: 'f16' },
      in: { x: 'f32', p: 'f16', q: 'bf16' },
      out: { h: 'f16', b: 'bf16', total: 'f32' },
      body: 'h = x * one; b = x; total = p + q',
    });
    const x = Float32Array.of(1 + 2 ** -11, 1 + 3 * 2 ** -11, 1 + 3 * 2 ** -8, -65536, 2 ** -24);
    const [h, b, total] = [new Uint16Array(5), new Uint16Array(5), new Float32Array(5)];
    await convert.run({ one: 1, x, p: h.map(() => 0x3e00), q: h.map(() => 0xc080), h, b, total });
    expect([...h]).toEqual([0x3c00, 0x3c02, 0x3c0c, 0xfc00, 1]);
    expect([...b]).toEqual([0x3f80, 0x3f80, 0x3f82, 0xc780, 0x3380]);
    expect([...total]).toEqual(Array(5).fill(-2.5));
  });

  it.for([
    [Infinity, 9_000_001],
    [2 ** 20, 1_000_003],
    [4096, 20_001],
  ])('pipelines arrays in place, with a limit of %d bytes', async ([memoryLimit, length]) => {
    const gpu = await target().open(memoryLimit < Infinity ? { memoryLimit } : {});
    const shift = await gpu.elementwise({ in: { x: 'i32' }, out: { y: 'i32' }, body: 'y = x + i' });
    const arrays = [1, 2].map((value) => new Int32Array(length).fill(value));
    await Promise.all(arrays.map((x) => shift.run({ x, y: x })));
    expect(arrays.map((x, k) => firstWrong(x, (i) => i + k + 1))).toEqual([-1, -1]);
    expect(gpu.memory().inUse).toBe(0);
  });

  it('keeps program order for buffers among arrays, awaited or not', async () => {
    const { gpu, axpy } = await setUp({ memoryLimit: 2 ** 21 });
    const x = ramp(200_000);
    using stream = gpu.stream();
    using z = gpu.allocUnsafe('f32', x.length);
    z.fill(1);
    void axpy.run({ a: 2, x, y: z, z });
    void axpy.run({ a: 3, x, y: z, z }, { stream });
    expect(firstWrong(await z.read(), (i) => 5 * (i % 1000) + 1)).toBe(-1);
    const result = new Float32Array(x.length);
    void axpy.run({ a: 1, x, y: z, z: result }, { stream });
    z.fill(0);
    await stream.synchronize();
    expect(firstWrong(result, (i) => 6 * (i % 1000) + 1)).toBe(-1);
  });

  it('is recorded by capture when launched, and refused when run', async () => {
    const { gpu, axpy } = await setUp();
    using x = await gpu.upload(ramp(3));
    using z = gpu.alloc('f32', 3);
    const args = { a: 2, x, y: z, z };
    expect(() => gpu.capture(() => void axpy.run(args).catch(() => {}))).toThrow('during capture()');
    using graph = gpu.capture(() => axpy.launch(args));
    graph.launch();
    graph.launch();
    expect([...(await z.read())]).toEqual([0, 4, 8]);
  });

  it('uses the device copy of a mapped array', async () => {
    const { gpu, axpy } = await setUp();
    const [x, z] = [ramp(3), new Float32Array(3)];
    const held = await gpu.map({ to: [x], from: [z] });
    x.fill(9);
    await axpy.run({ a: 1, x, y: ramp(3), z });
    expect([...z]).toEqual([0, 0, 0]);
    await held[Symbol.asyncDispose]();
    expect([...z]).toEqual([0, 2, 4]);
  });

  it('drops an aborted call, and reports an unawaited failure once', async () => {
    const { gpu, axpy } = await setUp({ memoryLimit: 2 ** 22 });
    const x = ramp(500_000);
    using z = gpu.alloc('f32', x.length);
    const controller = new AbortController();
    const aborted = axpy.run({ a: 1, x, y: x, z }, { signal: controller.signal });
    controller.abort(new Error('enough'));
    await expect(aborted).rejects.toThrow('enough');
    expect(firstWrong(await z.read(), () => 0)).toBe(-1);

    void axpy.run({ a: 1, x, y: x, z });
    structuredClone(x.buffer, { transfer: [x.buffer] });
    await expect(gpu.synchronize()).rejects.toThrow(/argument [xy] was detached/);
    await gpu.synchronize();
    await expect(z.read()).rejects.toThrow(/detached/);
  });

  it('names the argument that is wrong', async () => {
    const { axpy } = await setUp();
    const x = ramp(4);
    const good = { a: 1, x, y: x, z: ramp(4) };
    await expect(axpy.run({ ...good, a: undefined })).rejects.toThrow('argument a must be a number');
    await expect(axpy.run({ ...good, w: 1 })).rejects.toThrow('no argument "w"');
    await expect(axpy.run({ ...good, y: new Int32Array(4) })).rejects.toThrow('y must be a Float32Array');
    await expect(axpy.run({ ...good, z: ramp(5) })).rejects.toThrow('z must have the length of x, 4');
    const shifted = { a: 1, x: x.subarray(1), y: ramp(3), z: x.subarray(0, 3) };
    await expect(axpy.run(shifted)).rejects.toThrow('z and x overlap');
    expect(() => axpy.launch(good)).toThrow('upload() it, or use run()');
    axpy.dispose();
    await expect(axpy.run(good)).rejects.toMatchObject({ code: 'DISPOSED' });
  });

  it('reports a compile error at its line of the body', async () => {
    const gpu = await target().open();
    await expect(gpu.elementwise({ ...AXPY, body: 'z = x;\nz += missing' })).rejects.toMatchObject({
      code: 'COMPILE_FAILED',
      log: expect.stringMatching(/body[:(]2\b.*missing/),
    });
  });

  it("keeps one stream's order through a typed array, in any number of chunks", async () => {
    const { gpu, axpy } = await setUp({ memoryLimit: 12 * 2 ** 20 });
    const stream = gpu.stream();
    for (const length of [2 ** 20, 1000, 2 ** 20, 1000, 2 ** 20]) {
      const [x, y, z] = [1, 0, 0].map((value) => new Float32Array(2 ** 20).fill(value));
      const first = { a: 2, x: x.subarray(-length), y: x.subarray(-length), z: y.subarray(-length) };
      await Promise.all([axpy.run(first, { stream }), axpy.run({ a: 2, x: y, y, z }, { stream })]);
      expect(firstWrong(z, (i) => (i < z.length - length ? 0 : 9))).toBe(-1);
    }
  });

  it("has a name of its own in a trace's summary", async () => {
    const { gpu, axpy } = await setUp();
    const other = await gpu.elementwise({ ...AXPY, body: 'z = a * x - y' });
    const [x, trace] = [gpu.alloc('f32', 8), gpu.trace()];
    for (const kernel of [axpy, other]) kernel.launch({ a: 1, x, y: x, z: x });
    expect((await trace.stop()).kernels).toHaveLength(2);
  });

  it.skipIf(backend === 'opencl')('sees that a managed buffer overlaps its own array', async () => {
    const { gpu, axpy } = await setUp();
    const managed = await gpu.allocManaged('f32', 9);
    const x = managed.subarray(0, 8);
    await expect(axpy.run({ a: 1, x, y: x, z: managed.array.subarray(1) })).rejects.toThrow(/overlap/);
  });
});
