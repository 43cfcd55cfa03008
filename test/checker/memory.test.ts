import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { COMPILERS } from '../host/helpers.js';
import { openChecked, reportOf } from './helpers.js';

const SOURCE = `
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

struct Job { int at; const int* from; };
__device__ int table[8];

__global__ void peek(const int* x, int at, int* y) { *y = x[at]; }
__global__ void poke(int* y, int at) { y[at] = 1; }
__global__ void peekField(Job job, int* y) { *y = job.from[job.at]; }
__global__ void peekAddress(unsigned long long address, int* y) { *y = *(const int*)address; }
__global__ void keep(const int* x, unsigned long long* address) { *address = (unsigned long long)x; }
__global__ void pokeBoth(int* part) { (threadIdx.x == 0 ? part[0] : table[2]) = threadIdx.x + 1; }
__global__ void copyBytes(char* to, const char* from, int bytes) { memcpy(to, from, bytes); }
__global__ void freeTwice(int count) {
  void* block = malloc(4);
  while (count-- > 0) free(block);
}
__global__ void churn(int turns, int* y) {
  for (int turn = 0; turn < turns; turn++) {
    int* list = (int*)malloc(256);
    list[turn % 64] = turn;
    y[blockIdx.x] += list[turn % 64];
    free(list);
  }
}
__global__ void rotate(int isSynchronised, int* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
  for (int turn = 0; turn < 3; turn++) {
    const int next = y[(i + 1) % n];
    cg::this_grid().sync();
    y[i] = next;
    if (isSynchronised) cg::this_grid().sync();
  }
}
__global__ void mirrorPairsOfWarps(int* y) {
  __shared__ int staged[128];
  staged[threadIdx.x] = y[threadIdx.x];
  cg::tiled_partition<64>(cg::this_thread_block()).sync();
  y[threadIdx.x] = staged[threadIdx.x ^ 63];
}
__global__ void markCorner(int* y) {
  if (blockIdx.y == 2 && blockIdx.z == 1 && threadIdx.y == 3 && threadIdx.z == 1) y[blockIdx.x + threadIdx.x + 1] = 1;
}
__device__ void countTo(int n, int* list) { for (int i = 0; i < n; i++) list[i] = i; }
__global__ void countLocally(int n, int* y) {
  int list[4];
  countTo(n, list);
  *y = list[*y];
}`;

const ONE = { grid: 1, block: 1 };

async function setUp(options = {}) {
  const gpu = await openChecked(options);
  const module = await gpu.compile(SOURCE);
  const run = (name, ...args) => reportOf(module.kernel(name).run(ONE, ...args));
  return { gpu, module, run, y: new Int32Array(1) };
}

describe('bounds', () => {
  it.each([
    [16, 'past the end of argument 1 (y), at byte 64 (it has 64 bytes)'],
    [-1, 'before the start of argument 1 (y), at byte -4'],
  ])('ends at a subarray, at index %i', async (at, says) => {
    const { gpu, run } = await setUp();
    const part = gpu.alloc('i32', 1024).subarray(256, 272);
    expect(await run('poke', part, 15)).toBeUndefined();
    expect(await run('poke', part, at)).toContain(`wrote 4 bytes out of bounds, ${says}`);
  });

  it.each([4, 2 ** 18])('ends at a typed array of %i elements', async (length) => {
    const { run, y } = await setUp();
    const x = new Int32Array(2 * length).subarray(0, length);
    expect(await run('peek', x, length - 1, y)).toBeUndefined();
    expect(await run('peek', x, length, y)).toContain('past the end of argument 1 (x)');
  });

  it("names a struct's field", async () => {
    const { gpu, run, y } = await setUp();
    const report = await run('peekField', { at: 5, from: gpu.alloc('i32', 5) }, y);
    expect(report).toContain('past the end of the field from of argument 1 (job)');
  });

  it('covers managed memory', async () => {
    const { gpu, run, y } = await setUp();
    const x = await gpu.allocManaged('i32', 5);
    expect(await run('peek', x, 4, y)).toBeUndefined();
    expect(await run('peek', x, 5, y)).toContain('past the end of argument 1 (x)');
  });

  it('covers memcpy', async () => {
    const { run } = await setUp();
    const [to, from] = [new Int8Array(100), new Int8Array(200)];
    expect(await run('copyBytes', to, from, 100)).toBeUndefined();
    expect(await run('copyBytes', to, from, 101)).toContain('wrote 101 bytes out of bounds');
  });

  it.skipIf(!COMPILERS[0].cxx)('follows a pointer to a local array, with g++', async () => {
    vi.stubEnv('CXX', COMPILERS[0].cxx);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { run, y } = await setUp();
    expect(await run('countLocally', 4, y)).toBeUndefined();
    expect(await run('countLocally', 5, y)).toContain('past the end of a local variable');
  });

  it('gives the line of a null pointer', async () => {
    const { run, y } = await setUp();
    expect(await run('peek', null, 1, y)).toMatch(
      /illegal address 0x4 .* in \S+:8, block \[0, 0, 0\], thread/,
    );
  });

  it('gives blocks and threads in three dimensions', async () => {
    const { module } = await setUp();
    const work = module.kernel('markCorner').run({ grid: [2, 3, 2], block: [3, 4, 2] }, new Int32Array(4));
    expect(await reportOf(work)).toContain('block [1, 2, 1], thread [2, 3, 1]');
  });
});

describe('pointers that are kept as numbers', () => {
  it('reach a buffer until it is disposed', async () => {
    const { gpu, run } = await setUp();
    const [x, y] = [await gpu.upload(Int32Array.of(7)), gpu.alloc('i32', 1)];
    const address = x.handle.memory;
    const before = run('peekAddress', address, y);
    x.dispose();
    expect(await before).toBeUndefined();
    expect(await run('peekAddress', address, y)).toContain('read 4 bytes of freed memory');
  });

  it('stop at its end', async () => {
    const { gpu, run, y } = await setUp();
    const [x, address] = [gpu.alloc('i32', 3), new BigUint64Array(1)];
    await run('keep', x, address);
    expect(await run('peekAddress', address[0] + 8n, y)).toBeUndefined();
    expect(await run('peekAddress', address[0] + 12n, y)).toContain(
      'past the end of a buffer that is no argument',
    );
    x.dispose();
  });
});

describe('uninitialised memory', () => {
  it('is written by kernels, fills and uploads, and stays so through copies', async () => {
    const { gpu, run, y } = await setUp();
    const [x, copy] = [gpu.allocUnsafe('i32', 8), gpu.allocUnsafe('i32', 8)];
    await run('poke', x, 0);
    x.subarray(1, 3).fill(5);
    await x.subarray(3, 5).write(Int32Array.of(1, 2));
    x.copyTo(copy);
    for (const at of [0, 1, 2, 3, 4]) expect(await run('peek', copy, at, y)).toBeUndefined();
    expect(await run('peek', copy, 5, y)).toContain('uninitialised memory, at byte 20 of argument 1 (x)');
  });

  it("includes what the pool's last buffer wrote", async () => {
    const { gpu, run, y } = await setUp();
    gpu.alloc('i32', 4096).dispose();
    await gpu.synchronize();
    expect(await run('peek', gpu.allocUnsafe('i32', 4096), 0, y)).toContain('uninitialised');
  });
});

describe('the heap', () => {
  it('uses freed blocks again, with no trace of their last use', async () => {
    const { module } = await setUp({ heapSize: 4096 });
    const y = new Int32Array(4);
    await module.kernel('churn').run({ grid: 4, block: 1 }, 1000, y);
    expect([...y]).toEqual([499500, 499500, 499500, 499500]);
  });

  it('gives the line of a second free', async () => {
    const { run } = await setUp();
    expect(await run('freeTwice', 2)).toMatch(/freed it twice, in \S+:17/);
  });
});

describe('races', () => {
  it('are found between a global and an argument that is part of it', async () => {
    const { module } = await setUp();
    const work = module
      .kernel('pokeBoth')
      .run({ grid: 1, block: 2 }, module.global('table', 'i32').subarray(2, 3));
    expect(await reportOf(work)).toContain('has a race on byte 0 of argument 1 (part)');
  });

  it("are ruled out by a grid's barrier", async () => {
    const { module } = await setUp();
    const y = Int32Array.from({ length: 128 }, (_, index) => index);
    const rotate = (isSynchronised) =>
      reportOf(module.kernel('rotate').run({ grid: 4, block: 32 }, isSynchronised, y));
    expect(await rotate(1)).toBeUndefined();
    expect(y[0]).toBe(3);
    expect(await rotate(0)).toContain('has a race');
  });

  it('are ruled out by the barrier of a tile of several warps', async () => {
    const { module } = await setUp();
    const y = Int32Array.from({ length: 128 }, (_, index) => index);
    await module.kernel('mirrorPairsOfWarps').run({ grid: 1, block: 128 }, y);
    expect(y[64]).toBe(127);
  });
});
