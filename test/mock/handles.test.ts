// What Node's and test runners' tools make of the library's objects.

import assert from 'node:assert';
import { inspect, isDeepStrictEqual } from 'node:util';
import { DeviceBuffer, output } from 'gpu-offload';
import { arrays, NDArray } from 'gpu-offload/array';
import { MockMachine } from 'gpu-offload/testing';
import { expect, it, onTestFinished } from 'vitest';
import { mockDevice } from '../support/mock.js';
import { collectUntil } from '../support/values.js';

async function makeEach() {
  const gpu = await new MockMachine({ devices: [{ name: 'Small', totalMemory: 2 ** 30 }] }).openDevice();
  onTestFinished(() => gpu.close());
  const module = await gpu.compile('__global__ void scale(float a, float* x) {}');
  const stream = gpu.stream();
  return {
    gpu,
    module,
    stream,
    kernel: module.kernel('scale'),
    event: stream.record(),
    buffer: gpu.alloc('f32', 256),
    array: arrays(gpu).zeros([2, 3]),
    texture: await gpu.texture(new Float32Array(4), { size: [2, 2] }),
    graph: gpu.capture(() => {}),
    trace: gpu.trace(),
  };
}

const shown = (value) => inspect(value, { breakLength: Infinity });

it('console.log shows their facts', async () => {
  const { gpu, module, kernel, buffer, texture, stream } = await makeEach();
  expect(shown(buffer)).toBe("DeviceBuffer { dtype: 'f32', length: 256, device: 'cuda:0' }");
  expect(shown(kernel)).toBe("Kernel { name: 'scale', parameters: [ 'f32 a', 'f32* x' ], device: 'cuda:0' }");
  expect(shown(module)).toBe("Module { kernelNames: [ 'scale' ], device: 'cuda:0' }");
  expect(shown(texture)).toBe("Texture { dtype: 'f32', size: [ 2, 2 ], channels: 1, device: 'cuda:0' }");
  expect(shown(stream)).toBe("Stream { device: 'cuda:0' }");
  expect(shown(gpu)).toMatch(
    /^Device { id: 'cuda:0', name: 'Small', .*memory: '1 GiB', inUse: '[\d.]+ KiB' }$/,
  );
});

it('console.log works after they are disposed of, and after the device closes', async () => {
  const each = await makeEach();
  each.buffer.dispose();
  expect(shown(each.buffer)).toContain('disposed: true');
  await each.gpu.close();
  for (const handle of Object.values(each)) expect(shown([handle])).toContain(handle[Symbol.toStringTag]);
});

it('two that are alike are not equal', async () => {
  const [first, second] = [await makeEach(), await makeEach()];
  for (const [name, handle] of Object.entries(first)) {
    expect({ handle }).toEqual({ handle });
    expect({ handle }).not.toEqual({ handle: second[name] });
    expect({ handle }).not.toStrictEqual({ handle: second[name] });
    expect({ handle }).not.toMatchObject({ handle: second[name] });
    expect(isDeepStrictEqual(handle, second[name])).toBe(false);
    assert.notDeepEqual(handle, second[name]);
    expect(() => assert.deepStrictEqual(handle, second[name])).toThrow(assert.AssertionError);
  }
});

it('none can be posted or cloned, and for memory the error names share()', async () => {
  const each = await makeEach();
  const { port1 } = new MessageChannel();
  onTestFinished(() => port1.close());
  for (const handle of Object.values(each))
    expect(() => structuredClone({ handle })).toThrow(
      `This ${handle[Symbol.toStringTag]} cannot go to another`,
    );
  for (const memory of [each.buffer, each.buffer.subarray(1), each.array])
    expect(() => port1.postMessage([memory])).toThrow('share()');
});

it.each(['buffer', 'array'])('the %s is not silently taken for its elements', async (name) => {
  const memory = (await makeEach())[name];
  const uses = [
    () => new Blob([memory]),
    () => new Response(memory),
    () => JSON.stringify({ memory }),
    () => Buffer.from(memory),
    () => Array.from(memory),
    () => new Float32Array(memory),
    () => new Float32Array(256).set(memory),
    () => Array.prototype.slice.call(memory, 1),
  ];
  for (const use of uses) expect(use, String(use)).toThrow(/await (read|toArray)\(\) for/);
});

it.each([
  ['buffer', 'or use subarray(), write() and fill()'],
  ['array', 'or use at() and with()'],
])('brackets on the %s throw, whatever the index', async (name, advice) => {
  const memory = (await makeEach())[name];
  for (const index of [0, 1, 5, -1, 0.5, 2 ** 40, 7n, [1, 2], '1:', ':', '...']) {
    expect(() => memory[index], String(index)).toThrow(advice);
    expect(() => Reflect.set(memory, index, 1), String(index)).toThrow(advice);
  }
  expect(Object.keys(memory)).toEqual(['identity']);
});

it.each(['buffer', 'array'])('the %s is an ordinary object for other keys', async (name) => {
  const memory = (await makeEach())[name];
  expect([memory.label, 'label' in memory, memory instanceof Object]).toEqual([undefined, false, true]);
  memory.label = 'weights';
  expect([Object.hasOwn(memory, 'label'), (await makeEach())[name].label]).toEqual([true, undefined]);
  expect(memory.valueOf()).toBe(await memory);
});

it('an output shows its array, and is compared by it', () => {
  expect(shown(output(Int8Array.of(1)))).toBe('Output { array: Int8Array(1) [ 1 ] }');
  expect(output(Int8Array.of(1))).not.toEqual(output(Int8Array.of(2)));
});

it('instanceof knows buffers and arrays', async () => {
  const each = await makeEach();
  const instancesOf = (kind) => Object.keys(each).filter((name) => each[name] instanceof kind);
  expect([instancesOf(DeviceBuffer), instancesOf(NDArray)]).toEqual([['buffer'], ['array']]);
  expect(() => new NDArray()).toThrow('np.asarray()');
});

it('a buffer in place of a launch config is named', async () => {
  const { kernel, buffer } = await makeEach();
  expect(() => kernel.launch(buffer, 1)).toThrow(
    'its launch config, must be an object, but got a DeviceBuffer',
  );
});

it.each([
  [{ threads: undefined }, 'its threads and grid are undefined'],
  [{ grid: 1 }, 'its block is undefined'],
  [{ threads: 1, grid: 1 }, 'it has both threads and grid'],
])('the launch config %o is refused, since %s', async (config, fault) => {
  const { kernel, buffer } = await makeEach();
  expect(() => kernel.launch(config, 1, buffer)).toThrow(fault);
});

it('buffers that are made in one turn are all freed, whichever of them are disposed of', async () => {
  const { gpu } = await mockDevice();
  const kept = (() => {
    const buffers = Array.from({ length: 41 }, () => gpu.allocUnsafe('u8', 256));
    for (const index of [40, 35, 33, 2, 17]) buffers[index].dispose();
    return buffers[36];
  })();
  await collectUntil(() => gpu.memory().inUse === 256);
  kept.fill(3);
  expect((await kept.read())[255]).toBe(3);
});
