// Estimates pi from random points. Integer arithmetic makes a seed give the same count on every device.
import { openDevice, output } from 'gpu-offload';

const SOURCE = `
// SplitMix64: the n-th number of a seed's sequence needs no earlier one, so threads share no state.
__device__ unsigned long long randomBits(unsigned long long seed, unsigned long long n) {
  unsigned long long z = seed + (n + 1) * 0x9e3779b97f4a7c15ull;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ull;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebull;
  return z ^ (z >> 31);
}

extern "C" __global__ void countHits(unsigned long long seed, unsigned long long points, unsigned long long* hits) {
  unsigned long long count = 0;
  for (unsigned long long n = blockIdx.x * blockDim.x + threadIdx.x; n < points; n += gridDim.x * blockDim.x) {
    const unsigned long long bits = randomBits(seed, n), x = bits >> 33, y = bits & 0x7fffffff;
    count += x * x + y * y < 1ull << 62;
  }
  atomicAdd(hits, count);
}`;

const POINTS = 200_000_000;

const seedText = process.argv[2] ?? '0xfedcba9876543210';
if (!/^(\d+|0x[\da-f]+)$/i.test(seedText) || BigInt(seedText) >= 2n ** 64n) {
  console.error(`The seed must be a whole number below 2^64, in decimal or as 0x..., but got "${seedText}".`);
  process.exit(2);
}

await using gpu = await openDevice('auto');
const countHits = (await gpu.compile(SOURCE)).kernel('countHits', ['u64', 'u64', 'u64*']);

const hits = new BigUint64Array(1);
const start = performance.now();
await countHits.run({ threads: gpu.info.multiprocessors * 2048 }, BigInt(seedText), POINTS, output(hits));
const milliseconds = (performance.now() - start).toFixed(2);

const share = Number(hits[0]) / POINTS;
const standardError = 4 * Math.sqrt((share * (1 - share)) / POINTS);
console.log(`${hits[0]} of ${POINTS} points hit, in ${milliseconds} ms on ${gpu.info.name} (${gpu.info.id})`);
console.log(`pi = ${(4 * share).toFixed(5)} ± ${standardError.toFixed(5)}`);
