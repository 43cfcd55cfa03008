// Work for the programs of this folder, on the device that GPU_OFFLOAD_DEVICE names. They are plain JavaScript
// so that Node runs them as they are, under the sanitizers too.
import assert from 'node:assert/strict';
import { createHash, randomInt } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { openDevice } from 'gpu-offload';
import { spinFor } from './spin.js';

// A sanitizer's runtime is for Node, not for the compilers that it starts.
delete process.env.LD_PRELOAD;

const CUDA_SOURCE = `
extern "C" __global__ void add(int n, int amount, int* values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] += amount + OFFSET;
}
extern "C" __global__ void delay(int milliseconds) {
  ${spinFor('milliseconds')}
}`;

const OPENCL_SOURCE = `
kernel void add(int n, int amount, global int* values) {
  if (get_global_id(0) < n) values[get_global_id(0)] += amount + OFFSET;
}
kernel void delay(int milliseconds) {
  for (volatile int step = 0; step < milliseconds * 400000; step++) {}
}`;

/** As 32-bit words, long enough for a copy to take several threads and a new array to be populated. */
export const LARGE = 2 ** 23 + 5;

/** Gives numbers from 0 up to 1. */
export function seeded(seed) {
  let count = 0;
  return () => createHash('sha256').update(`${seed} ${count++}`).digest().readUInt32LE() / 2 ** 32;
}

/** Each doubling of the time, up to `most` milliseconds, is as likely as the next. */
export const pause = (random, most) => setTimeout(most ** random());

const compile = (gpu, OFFSET) =>
  gpu.compile(gpu.info.backend === 'opencl' ? OPENCL_SOURCE : CUDA_SOURCE, { defines: { OFFSET } });

/** No cache has the result. */
export const compileAfresh = (gpu) => compile(gpu, randomInt(2 ** 31));

export async function openWithKernels() {
  const gpu = await openDevice();
  const module = await compile(gpu, 0);
  const delay = (milliseconds, stream) =>
    module.kernel('delay').launch({ grid: 1, block: 1, stream }, milliseconds);
  return { gpu, add: module.kernel('add'), delay };
}

export async function checkResults({ add }, amount) {
  const runs = [3, 1000, 200_000].map(async (n) => {
    const values = new Int32Array(n).map((_, i) => i);
    await add.run({ threads: n, block: 64 }, n, amount, values);
    assert.ok(values.every((value, i) => value === i + amount));
  });
  await Promise.all(runs);
}

/** Returns what gives the device kernels and copies, which nothing awaits. It holds every kind of resource. */
export async function prepareWork({ gpu, add, delay }, random) {
  const [large, small] = [gpu.allocUnsafe('i32', LARGE), gpu.alloc('i32', 1024)];
  const pinned = await gpu.allocPinned('i32', 2 ** 18);
  const [first, second] = [gpu.stream(), gpu.stream()];
  const graph = gpu.capture(() => small.fill(1));
  return () => {
    // PoCL generates code for each new block size.
    add.launch({ threads: 1024, block: 1 + Math.floor(random() * 256), stream: first }, 1024, 1, small);
    delay(20, first);
    graph.launch({ stream: first });
    small.read({ stream: first });
    large.subarray(0, pinned.array.length).write(pinned.array, { stream: second });
    large.write(new Int32Array(LARGE), { stream: second });
    large.read({ stream: second });
  };
}

/** Resolves with kernels and copies pending, and a compile at whatever stage `random` chooses. */
export async function becomeBusy(device, random) {
  const giveWork = await prepareWork(device, random);
  compileAfresh(device.gpu);
  giveWork();
  await pause(random, 150);
  giveWork();
}
