// For Jest, where the library shares the test's realm, and what Node and the addon make is foreign to both.
const { mkdtempSync, readFileSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { DeviceBuffer, OffloadError, openDevice } = require('gpu-offload');
const { arrays, NDArray } = require('gpu-offload/array');
const { MockMachine } = require('gpu-offload/testing');

jest.setTimeout(60_000);

describe.each([
  ['host', () => openDevice('host')],
  ['the mock', () => new MockMachine().openDevice()],
])('on %s', (_, open) => {
  let gpu;
  beforeEach(async () => {
    gpu = await open();
  });
  afterEach(() => gpu.close());

  test("results and errors are of the test's own classes", async () => {
    const buffer = await gpu.upload(Float32Array.of(1, 2));
    expect(buffer).toBeInstanceOf(DeviceBuffer);
    expect(buffer).not.toEqual(await gpu.upload(Float32Array.of(1, 2)));
    expect(await buffer.read()).toStrictEqual(Float32Array.of(1, 2));
    expect(await (await gpu.upload(Buffer.from([3]))).read()).toStrictEqual(Uint8Array.of(3));
    expect(() => gpu.alloc('float', 1)).toThrow(TypeError);
    await expect(gpu.compile(new URL('file:///none.cu'))).rejects.toThrow(OffloadError);
  });

  test('two handles that are alike are not equal', () => {
    const np = arrays(gpu);
    for (const make of [() => gpu.alloc('f32', 2), () => np.ones(2), () => gpu.stream()]) {
      const [one, other] = [make(), make()];
      expect([one]).toEqual([one]);
      expect([one]).not.toEqual([other]);
      expect([one]).not.toStrictEqual([other]);
      expect(() => expect(one).toEqual(other)).toThrow('equals only itself');
    }
  });

  test('a comparison that fails beside an array or a buffer shows the difference', () => {
    const [array, buffer] = [arrays(gpu).ones(2), gpu.alloc('f32', 2)];
    buffer.dispose();
    expect(() => expect({ array, buffer, n: 1 }).toEqual({ array, buffer, n: 2 })).toThrow('"n": 2');
  });

  test('pinned and large arrays cross', async () => {
    const { array } = await gpu.allocPinned('i32', 2 ** 20);
    const buffer = await gpu.upload(new Int32Array(2 ** 20).fill(7));
    await buffer.read({ into: array });
    expect([array[0], array.at(-1), (await buffer.read()).at(-1)]).toEqual([7, 7, 7]);
  });

  test('arrays go through a file', async () => {
    const np = arrays(gpu);
    const folder = mkdtempSync(join(tmpdir(), 'jest-'));
    await np.save(pathToFileURL(join(folder, 'x.npy')), np.asarray([[1, 2]]));
    const loaded = await np.load(readFileSync(join(folder, 'x.npy')));
    rmSync(folder, { recursive: true });
    expect(loaded).toBeInstanceOf(NDArray);
    expect(await loaded.toArray()).toStrictEqual([[1, 2]]);
  });

  test('a function that Babel has been through is a kernel', async () => {
    const SCALE = 3;
    const scaled = (value) => Math.abs(value) * SCALE;
    const scale = await gpu.kernel(
      ['f32*'],
      (x, { index }) => {
        x[index] = scaled(x[index]);
      },
      { uses: () => [scaled, SCALE] },
    );
    const values = Float32Array.of(-1, 2);
    await scale.run({ threads: 2 }, values);
    expect(values).toEqual(Float32Array.of(3, 6));
  });
});
