// Kernels whose blocks work together: as CUDA C++ for real devices, and as JavaScript for the mock.

import { spinFor } from '../process/programs/spin.js';

export const COOPERATIVE_SOURCE = `
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

// Each round, every thread takes the value of the thread at the other end, and adds 1.
extern "C" __global__ void mirror(int rounds, int* values) {
  cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < rounds; round++) {
    int other = values[grid.size() - 1 - grid.thread_rank()];
    grid.sync();
    values[grid.thread_rank()] = other + 1;
    grid.sync();
  }
}
__device__ __noinline__ void meet() { cg::sync(cg::this_grid()); }
extern "C" __global__ void total(int* sum, int* seen) {
  atomicAdd(sum, 1);
  meet();
  seen[blockIdx.x] = *sum;
}
extern "C" __global__ void count(int* sum) {
  cg::grid_group grid = cg::this_grid();
  if (grid.thread_rank() < grid.size()) atomicAdd(sum, 1);
}
`;

export const CLUSTER_SOURCE = `
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

// Each block reads its index from the next block of its cluster.
__device__ void passOn(int* from) {
  __shared__ int own;
  cg::cluster_group cluster = cg::this_cluster();
  int block = blockIdx.x + gridDim.x * blockIdx.y;
  own = block;
  cluster.sync();
  from[block] = *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
}
extern "C" __global__ void any(int* from) { passOn(from); }
extern "C" __global__ void __cluster_dims__(2, 1, 1) pairs(int* from) { passOn(from); }
extern "C" __global__ void __cluster_dims__() unshaped(int* from) { passOn(from); }
extern "C" __global__ void both(int* from) {
  cg::this_grid().sync();
  passOn(from);
}
`;

export const NESTED_SOURCE = `
__device__ int children;
__global__ void child(int* row, int first) {
  ${spinFor(1)}
  row[threadIdx.x] += first + threadIdx.x;
  if (threadIdx.x == 0) atomicAdd(&children, 1);
}
__global__ void parent(int* y) { child<<<1, 8>>>(y + 8 * threadIdx.x, 8 * threadIdx.x); }
__global__ void leaf() { atomicAdd(&children, 1); }
__global__ void spawn() { leaf<<<1, 1>>>(); }
`;

const volume = ([x, y, z]) => x * y * z;

function passOn({ grid: [width, height], cluster: [across, down] }, from) {
  for (let block = 0; block < width * height; block++) {
    const [x, y] = [block % width, Math.floor(block / width)];
    const next = ((x % across) + across * (y % down) + 1) % (across * down);
    from[block] = x - (x % across) + (next % across) + width * (y - (y % down) + Math.floor(next / across));
  }
}

export function defineLaunchKernels(mock) {
  mock.define('mirror', ['i32', 'i32*'], ({ grid, block }, rounds, values) => {
    const own = values.subarray(0, volume(grid) * volume(block));
    for (let round = 0; round < rounds; round++) own.set(own.toReversed().map((value) => value + 1));
  });
  mock.define('total', ['i32*', 'i32*'], ({ grid, block }, sum, seen) => {
    sum[0] += volume(grid) * volume(block);
    seen.fill(sum[0], 0, grid[0]);
  });
  mock.define('count', ['i32*'], ({ grid, block }, sum) => sum.set([sum[0] + volume(grid) * volume(block)]));
  for (const name of ['any', 'pairs', 'unshaped', 'both']) mock.define(name, ['i32*'], passOn);
  mock.define('spawn', [], ({ grid, block, global }) => global('children', 'i32').set([grid[0] * block[0]]));
  mock.define('parent', ['i32*'], (launch, y) => {
    for (let i = 0; i < 8 * launch.block[0]; i++) y[i] += i;
    launch.global('children', 'i32')[0] += launch.block[0];
  });
}
