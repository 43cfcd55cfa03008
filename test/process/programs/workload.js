// Goes through each part of the addon by the public API, checks the results, and prints "done".
import assert from 'node:assert/strict';
import { listDevices, openDevice } from 'gpu-offload';
import { arrays } from 'gpu-offload/array';
import { checkResults, compileAfresh, LARGE, openWithKernels } from './work.js';

const device = await openWithKernels();
const { gpu, add, delay } = device;
const { backend } = gpu.info;

const assertSame = (actual, expected) =>
  assert.ok(Buffer.from(actual.buffer).equals(Buffer.from(expected.buffer)));
const ramp = (length, start = 0) => new Int32Array(length).map((_, i) => start + i);
const ONE = { grid: 1, block: 1 };

async function copy() {
  for (const length of [1, 1001, 300_001, LARGE]) {
    const array = ramp(length + 3).subarray(3);
    const [source, target] = [await gpu.upload(array), gpu.alloc('i32', length)];
    source.copyTo(target);
    const into = new Int32Array(length + 1).subarray(1);
    assertSame(await target.read(), ramp(length, 3));
    assertSame((await target.read({ into })).slice(), ramp(length, 3));
    source.dispose();
    target.dispose();
  }
  const tile = new Int32Array(4);
  const from = { data: await gpu.upload(ramp(16)), width: 4, origin: [1, 2] };
  await gpu.copyRect({ from, to: { data: tile, width: 2 }, size: [2, 2] });
  assertSame(tile, Int32Array.of(9, 10, 13, 14));
}

async function fill() {
  for (const [dtype, value] of Object.entries({ u8: 7, i16: -300, f32: 0.5, f64: Math.PI })) {
    const buffer = gpu.allocUnsafe(dtype, 1003);
    buffer.fill(value);
    assert.deepEqual([...new Set(await buffer.read())], [value]);
    buffer.dispose();
  }
}

async function loseArrayInMidCopy() {
  const [array, buffer] = [ramp(LARGE), gpu.allocUnsafe('i32', LARGE)];
  const writing = buffer.write(array);
  await new Promise(setImmediate);
  structuredClone(array.buffer, { transfer: [array.buffer] });
  gc();
  await assert.rejects(writing, /detached/);
  buffer.dispose();
}

async function shareMemory() {
  const pinned = await gpu.allocPinned('i32', 100_000);
  await add.run({ threads: 100_000, block: 64 }, 100_000, 5, pinned.array);
  assert.equal(pinned.array.at(-1), 5);
  pinned.dispose();
  await gpu.allocPinned('u8', 64);
  if (backend === 'opencl') return;
  const managed = await gpu.allocManaged('i32', 1);
  await add.run(ONE, 1, 6, managed);
  assert.equal(managed.array[0], 6);
}

async function launchAndWait() {
  const [streams, counter] = [[gpu.stream(), gpu.stream(), gpu.stream()], gpu.alloc('i32', 1)];
  const start = streams[0].record();
  delay(30, streams[0]);
  for (let i = 0; i < 1500; i++)
    add.launch({ ...ONE, stream: streams[Math.floor(i / 50) % 3] }, 1, 1, counter);
  assert.ok((await streams[0].record().elapsedSince(start)) > 0);
  assert.equal((await counter.read())[0], 1500);
}

async function replayGraph() {
  const [step, total] = [gpu.alloc('i32', 64), gpu.alloc('i32', 64)];
  const graph = gpu.capture(() => {
    step.fill(2);
    for (const amount of [1, 2]) add.launch({ grid: 1, block: 64 }, 64, amount, step);
    step.copyTo(total);
  });
  for (let i = 0; i < 20; i++) graph.launch();
  assertSame(await total.read(), new Int32Array(64).fill(5));
  graph.dispose();
}

async function runAlone() {
  const total = new Int32Array(1);
  for (let amount = 1; amount <= 40; amount++) await add.run(ONE, 1, amount, total);
  assert.equal(total[0], 820);
}

async function compileAndLoad() {
  await assert.rejects(gpu.compile('not a program'), { code: 'COMPILE_FAILED' });
  for (const module of await Promise.all([compileAfresh(gpu), compileAfresh(gpu)])) module.dispose();
  if (backend !== 'cuda') return;
  const image = (name) => new URL(`../../fixtures/images/${name}`, import.meta.url);
  const linked = await gpu.load([image('link-helper.ptx'), image('link-main.ptx')]);
  assert.equal(linked.kernelNames.length, 1);
  const y = Float32Array.of(1);
  const saxpy = (await gpu.load(image('saxpy.ptx'))).kernel('saxpy', ['i32', 'f32', 'const f32*', 'f32*']);
  await saxpy.run(ONE, 1, 2, Float32Array.of(3), y);
  assert.equal(y[0], 7);
}

async function useHostServices() {
  const other = await openDevice();
  const module = await other.compile(`
    __global__ void reverse(int* values) {
      int* own = (int*)malloc(sizeof(int));
      *own = values[blockIdx.x * 32 + 31 - threadIdx.x];
      __syncthreads();
      values[blockIdx.x * 32 + threadIdx.x] = *own;
      free(own);
    }
    __global__ void fail() { assert(threadIdx.x == 1); }`);
  const values = ramp(32 * 16);
  await module.kernel('reverse').run({ grid: 16, block: 32 }, values);
  assert.deepEqual([values[0], values.at(-1)], [31, 32 * 15]);
  await assert.rejects(module.kernel('fail').run({ grid: 4, block: 1 }), { code: 'DEVICE_LOST' });
  await other.close();
}

async function passMemory() {
  const other = await openDevice();
  const buffer = await gpu.upload(ramp(1001), { shareable: true });
  const token = await buffer.share();
  const copies = await Promise.all([1, 2, 3].map(() => other.attach(token)));
  buffer.dispose();
  for (const same of copies) assertSame(await same.read(), ramp(1001));
  await other.close();
  await assert.rejects(gpu.attach(token), { code: 'NOT_FOUND' });
}

/** On CUDA it becomes a graph, of whose nodes some change. Their packets have different lengths. */
async function repeatSequence() {
  const stream = gpu.stream();
  const total = gpu.alloc('i32', 2, { stream });
  for (let step = 1; step <= 60; step++) {
    add.launch({ ...ONE, stream }, 1, 1000, total);
    delay(0, stream);
    add.launch({ grid: 1 + (step % 2), block: 1, stream }, 2, step, total);
    add.launch({ ...ONE, stream }, 1, step % 3, total.subarray(1));
    await stream.synchronize();
  }
  assertSame(await total.read({ stream }), Int32Array.of(60_000 + 1830, 900 + 60));
}

/** LAPACK, where it is installed, goes through the addon's foreign calls. */
async function useLibrary() {
  const np = arrays(gpu);
  try {
    assert.equal(await np.linalg.det(np.asarray([4, 2, 2, 5], { shape: [2, 2] })).item(), 16);
  } catch (error) {
    if (error.code !== 'UNSUPPORTED' || process.env.GPU_OFFLOAD_REQUIRE_LAPACK === '1') throw error;
  }
}

async function fault() {
  const buffer = gpu.alloc('i32', 4);
  delay(20);
  add.launch(ONE, 1, 1, null);
  for (const pending of [buffer.read(), gpu.synchronize()].map((wait) => wait.catch((error) => error)))
    assert.equal((await pending).code, 'DEVICE_LOST');
}

assert.ok((await listDevices()).some(({ id }) => id === gpu.info.id));
await runAlone();
await loseArrayInMidCopy();
await repeatSequence();
const parts = [copy, fill, shareMemory, launchAndWait, replayGraph, compileAndLoad];
await Promise.all([...parts.map((part) => part()), checkResults(device, 1), checkResults(device, 2)]);
if (backend === 'host') await Promise.all([useHostServices(), useLibrary(), passMemory()]);
gc();
await gpu.trim();
await (await openDevice()).close();
if (backend === 'cuda') await fault();
await gpu.close();
console.log('done');
