// What sharing costs: the time to attach, in another process and in a worker, and a kernel's time on attached memory.
// Usage: node build/bench/sharing/main.js [MiB]

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { type Device, type DeviceBuffer, openDevice, type ShareToken } from 'gpu-offload';
import { summarize } from '../statistics.js';

const SAMPLES = 21;
const SUM = `
  __global__ void sum(const float4* values, unsigned long long count, float* total) {
    float own = 0;
    for (unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
      own += values[i].x + values[i].y + values[i].z + values[i].w;
    if (own < 0) *total = own;
  }`;

const median = (samples: readonly number[]) => summarize(samples).median;
const milliseconds = (value: number) => `${value.toFixed(3)} ms`;

async function timeAttaching(gpu: Device, token: ShareToken): Promise<string> {
  const times: number[] = [];
  for (let sample = 0; sample < SAMPLES; sample++) {
    const start = performance.now();
    const buffer = await gpu.attach(token);
    times.push(performance.now() - start);
    buffer.dispose();
    await gpu.trim();
  }
  const [first, middle, slowest] = [times[0] as number, median(times), Math.max(...times)].map(milliseconds);
  return `attach: first ${first}, median ${middle}, slowest ${slowest}`;
}

/** The two buffers take turns, so that a drift of the clock falls on both. */
async function timeKernel(gpu: Device, token: ShareToken<'f32'>): Promise<string> {
  const sum = (await gpu.compile(SUM)).kernel('sum');
  using attached = await gpu.attach(token);
  using plain = gpu.alloc('f32', token.length);
  using total = gpu.alloc('f32', 1);
  attached.copyTo(plain);
  const stream = gpu.stream();
  const config = { grid: 16 * gpu.info.multiprocessors, block: 256, stream };
  const time = async (buffer: DeviceBuffer) => {
    // The first launch keeps the device busy while the others are given.
    sum.launch(config, buffer, token.length / 4, total);
    using start = stream.record();
    sum.launch(config, buffer, token.length / 4, total);
    using end = stream.record();
    return await end.elapsedSince(start);
  };
  const [own, shared]: [number[], number[]] = [[], []];
  for (let sample = 0; sample < SAMPLES; sample++) {
    own.push(await time(plain));
    shared.push(await time(attached));
  }
  const ratio = (median(shared) / median(own)).toFixed(4);
  return `sum: attached ${milliseconds(median(shared))}, ordinary ${milliseconds(median(own))}, ratio ${ratio}`;
}

await using gpu = await openDevice();
if (isMainThread && !process.send) {
  const size = Number(process.argv[2] ?? 4096);
  const start = performance.now();
  using buffer = await gpu.allocAsync('f32', size * 2 ** 18, { shareable: true });
  console.log(`${size} MiB on ${gpu.info.name}, allocated in ${milliseconds(performance.now() - start)}`);
  buffer.fill(1);
  const token = JSON.stringify(await buffer.share());
  const program = fileURLToPath(import.meta.url);
  const starters = {
    process: () => fork(program, [token]),
    worker: () => new Worker(program, { argv: [token] }),
  };
  for (const [kind, begin] of Object.entries(starters)) {
    const holder = begin();
    const [[lines]] = await Promise.all([once(holder, 'message'), once(holder, 'exit')]);
    for (const line of lines) console.log(`${kind.padEnd(8)}${line}`);
  }
} else {
  const token = JSON.parse(process.argv[2] as string);
  const lines = [await timeAttaching(gpu, token), await timeKernel(gpu, token)];
  if (parentPort) parentPort.postMessage(lines);
  else process.send?.(lines);
}
