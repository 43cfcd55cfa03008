// What a kernel reads and writes comes from its code, and so does how many threads it may be given.

import { output } from 'gpu-offload';
import { describe, expect, it } from 'vitest';
import { spinFor } from '../process/programs/spin.js';
import { backend, isMock, target } from '../support/target.js';
import { expectError } from '../support/values.js';

const ONE = { grid: 1, block: 1 };
const INDEX = '(blockIdx.x * blockDim.x + threadIdx.x)';

async function kernelsOf(source) {
  const gpu = await target().open();
  const module = await gpu.compile(`
    __device__ inline void delay(int ms) { ${spinFor('ms')} }
    ${source}`);
  return {
    gpu,
    module,
    ...Object.fromEntries(module.kernelNames.map((name) => [name, module.kernel(name)])),
  };
}

describe.skipIf(isMock || backend === 'opencl')('a kernel', () => {
  it.each([
    ['an assignment', 'state[1] = value;'],
    ['an atomic', 'atomicExch(state + 1, value);'],
    ['a helper', 'set(&state[value > 0], value);'],
  ])('sees the global that an earlier one sets by %s, on any stream and in a graph', async (_name, store) => {
    const { gpu, put, get } = await kernelsOf(`
      __device__ int state[2];
      __device__ __noinline__ void set(int* place, int value) { *place = value; }
      __global__ void put(int value) { delay(30); ${store} }
      __global__ void get(int* y) { *y = state[1]; }`);
    const [y, graph] = [new Int32Array(1), gpu.capture(() => put.launch(ONE, 3))];
    for (const value of [1, 2, 3]) {
      if (value < 3) put.launch(ONE, value);
      else graph.launch();
      await get.run(ONE, y);
      expect(y[0]).toBe(value);
    }
  });

  it('sees what earlier ones store through a pointer that a global keeps', async () => {
    const { init, step, get } = await kernelsOf(`
      __device__ int* state;
      __global__ void init() { state = (int*)malloc(4); *state = 0; }
      __global__ void step() { delay(5); *state += 1; }
      __global__ void get(int* y) { *y = *state; }`);
    const y = new Int32Array(1);
    await init.run(ONE);
    for (let count = 0; count < 10; count++) step.launch(ONE);
    await get.run(ONE, y);
    expect(y[0]).toBe(10);
  });

  it('that never stores through a pointer leaves its array to be refilled', async () => {
    const { twice } = await kernelsOf('__global__ void twice(int* x, int* y) { *y = 2 * *x; }');
    const [x, ys] = [new Int32Array(1), [1, 2, 3, 4].map(() => new Int32Array(1))];
    await Promise.all(ys.map((y, index) => twice.run(ONE, x.fill(index + 1), y)));
    expect([x[0], ...ys.map((y) => y[0])]).toEqual([4, 2, 4, 6, 8]);
    await twice.run(ONE, output(x), ys[0]);
    expect(x[0]).toBe(0);
  });

  it('that stores through a const pointer has its result copied back, and is ordered as a writer', async () => {
    const { gpu, poke } = await kernelsOf(
      '__global__ void poke(const int* x, int ms) { delay(ms); const_cast<int*>(x)[threadIdx.x] = 9; }',
    );
    const [array, buffer] = [new Int32Array(2), gpu.alloc('i32', 2)];
    await poke.run({ grid: 1, block: 2 }, array, 0);
    await buffer.read();
    poke.launch({ grid: 1, block: 2, stream: gpu.stream() }, buffer, 30);
    expect([...array, ...(await buffer.read())]).toEqual([9, 9, 9, 9]);
  });

  it.each([
    [1, 1_000_000],
    [32, 1_000_000],
    [32, 2_200_000],
  ])('of %i by %i threads gets a block that keeps its grid within the limit', async (width, height) => {
    const { rows } = await kernelsOf(`__global__ void rows(int width, int height, unsigned char* y) {
      int row = blockIdx.y * blockDim.y + threadIdx.y;
      if (${INDEX} == width - 1 && row < height) y[row] += 1;
    }`);
    const y = new Uint8Array(height);
    await rows.run({ threads: [width, height] }, width, height, y);
    expect(y.findIndex((value) => value !== 1)).toBe(-1);
  });
});

describe.skipIf(isMock || backend === 'opencl')('a kernel that never checks its index', () => {
  const SOURCE = `
    __global__ void mark(int* y) { y[${INDEX}] += 1; }
    __global__ void markRows(int width, int* y) {
      if (${INDEX} < width) y[(blockIdx.y * blockDim.y + threadIdx.y) * width + ${INDEX}] += 1;
    }`;

  it('starts exactly its threads', async () => {
    const { gpu, mark, markRows } = await kernelsOf(SOURCE);
    for (const [width, height] of [[1], [1000], [4099], [100, 37]]) {
      using whole = gpu.alloc('i32', 8192);
      const count = width * (height ?? 1);
      if (height) markRows.launch({ threads: [width, height] }, width, whole.subarray(0, count));
      else mark.launch({ threads: width }, whole.subarray(0, count));
      expect(await whole.read()).toEqual(new Int32Array(8192).fill(1, 0, count));
    }
  });

  it('does so even if it compares its index on the way to a value', async () => {
    const { gpu, wave } = await kernelsOf(
      `__global__ void wave(int* y) { int i = ${INDEX}; y[i] = sinf(i * .1f) + floorf(i * .5f) + (i - i / 10 * 10) > -2; }`,
    );
    const whole = gpu.alloc('i32', 2000);
    wave.launch({ threads: 1000 }, whole.subarray(0, 1000));
    expect(await whole.read()).toEqual(new Int32Array(2000).fill(1, 0, 1000));
  });

  it("is refused a block whose spare threads would pass an argument's end", async () => {
    const { gpu, mark } = await kernelsOf(SOURCE);
    const [whole, config] = [gpu.alloc('i32', 1024), { threads: 1000, block: 256 }];
    const message = /\(y\) of mark has 1000 elements, but with that block 1000 threads become 1024/;
    await expectError(() => mark.launch(config, whole.subarray(0, 1000)), RangeError, message);
    await expectError(mark.run(config, new Int32Array(1000)), RangeError, message);
    mark.launch(config, whole);
    expect(await whole.read()).toEqual(new Int32Array(1024).fill(1));
  });
});

describe.skipIf(isMock || backend === 'opencl')("a kernel that never reads its block's index", () => {
  const SOURCE = `
    __global__ void mark(int n, int* y) { y[threadIdx.y * blockDim.x + threadIdx.x] += 1; }
    __global__ void checked(int n, int* y) { if (threadIdx.x < n) y[threadIdx.x] += 1; }`;

  it('gets one block', async () => {
    const { mark, checked } = await kernelsOf(SOURCE);
    for (const [kernel, threads, n = threads] of [
      ...[3, 200, 256, 1000, 1024].flatMap((n) => [
        [mark, n],
        [checked, n],
      ]),
      [mark, [40, 25], 1000],
    ]) {
      const y = new Int32Array(n);
      await kernel.run({ threads }, n, y);
      expect(y).toEqual(new Int32Array(n).fill(1));
    }
  });

  it('is refused more threads than that holds, unless it is given a grid', async () => {
    const { checked } = await kernelsOf(SOURCE);
    const y = new Int32Array(1);
    await expectError(checked.run({ threads: 1025 }, 1, y), RangeError, /never its block's.*at most 1024/);
    await expectError(checked.run({ threads: 64, block: 32 }, 1, y), RangeError, /the one that was given/);
    await checked.run({ grid: 2, block: 32 }, 0, y);
  });
});

describe.skipIf(isMock || backend === 'opencl')("a kernel that never reads its block's size", () => {
  const SOURCE = `
    __global__ void tiles(int n, int* y) { int i = blockIdx.x * 128 + threadIdx.x; if (i < n) y[i] += 1; }
    __global__ void rows(int n, int* y) { int i = ${INDEX}; if (i < n) y[blockIdx.y * n + i] += 1; }
    __global__ void __launch_bounds__(128) bounded(int n, int* y) { int i = blockIdx.x * 128 + threadIdx.x; if (i < n) y[i] += 1; }
    __global__ void __launch_bounds__(1) alone(int n, int* y) { y[${INDEX}] += 1; }`;

  it('must be given its block', async () => {
    const { tiles, rows } = await kernelsOf(SOURCE);
    const y = new Int32Array(1000);
    await expectError(
      tiles.run({ threads: 1000 }, 1000, y),
      RangeError,
      /tiles reads blockIdx.x but never blockDim.x/,
    );
    await expectError(rows.run({ threads: [250, 4] }, 250, y), RangeError, /never blockDim.y/);
    await tiles.run({ threads: 1000, block: 128 }, 1000, y);
    await rows.run({ threads: [250, 4], block: 64 }, 250, y);
    await rows.run({ threads: 1000 }, 1000, y);
    expect(y).toEqual(new Int32Array(1000).fill(3));
  });

  it('needs none if the one that is chosen is its launch bound', async () => {
    const { bounded, alone } = await kernelsOf(SOURCE);
    for (const n of [1, 20, 1000, 100_000]) {
      const y = new Int32Array(n);
      for (const kernel of [bounded, alone]) await kernel.run({ threads: n }, n, y);
      expect(new Set(y)).toEqual(new Set([2]));
    }
  });
});

describe.skipIf(isMock || backend === 'opencl')('a sum that halves its block', () => {
  const halving = (name) => `
    __global__ void ${name}(int n, const float* x, float* total) {
      __shared__ float part[1024];
      int t = threadIdx.x, i = ${INDEX};
      part[t] = i < n ? x[i] : 0;
      for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (t < half) part[t] += part[t + half];
      }
      if (t == 0) atomicAdd(total, part[0]);
    }`;

  it.each([
    ['many', [1, 65, 96, 150, 700, 3000, 300_000]],
    ['bounded', [65, 96, 700, 300_000]],
  ])('counts every element, in the blocks that are chosen for %s', async (name, lengths) => {
    const kernels = await kernelsOf(halving('many') + halving('__launch_bounds__(256) bounded'));
    const sumOf = async (n) => {
      const total = new Float32Array(1);
      await kernels[name].run({ threads: n }, n, new Float32Array(n).fill(1), total);
      return total[0];
    };
    expect(await Promise.all(lengths.map(sumOf))).toEqual(lengths);
  });
});
