// The conformance suite's kernels: as CUDA C++ for real devices, and as JavaScript for the mock.

import { setTimeout } from 'node:timers/promises';
import { spinFor } from '../process/programs/spin.js';

export const SOURCE = `
#define INDEX (blockIdx.x * (size_t)blockDim.x + threadIdx.x)

struct Affine { float scale; int shift; };
__device__ int counter;
__constant__ float coefficients[4];

extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
  if (INDEX < n) y[INDEX] += a * x[INDEX];
}
extern "C" __global__ void add(int n, int amount, int* values) {
  if (INDEX < n) values[INDEX] += amount;
}
extern "C" __global__ void sum(int n, const int* a, const int* b, int* c) {
  if (INDEX < n) c[INDEX] = a[INDEX] + b[INDEX];
}
extern "C" __global__ void delay(int milliseconds) {
  ${spinFor('milliseconds')}
}
extern "C" __global__ void scalars(signed char a, unsigned char b, short c, unsigned short d, int e,
    unsigned f, long long g, unsigned long long h, float i, double j, bool k, long long* whole, double* real) {
  whole[0] = a; whole[1] = b; whole[2] = c; whole[3] = d; whole[4] = e; whole[5] = f; whole[6] = g;
  whole[7] = h; whole[8] = k; real[0] = i; real[1] = j;
}
extern "C" __global__ void affine(Affine map, int n, float* values) {
  if (INDEX < n) values[INDEX] = values[INDEX] * map.scale + map.shift;
}
extern "C" __global__ void swizzle(float4* vectors) {
  float4 v = vectors[INDEX];
  vectors[INDEX] = make_float4(v.w, v.z, v.y, v.x);
}
extern "C" __global__ void peek(const void* anything, int* first) {
  *first = anything ? *(const unsigned char*)anything : -1;
}
extern "C" __global__ void shape(unsigned* out) {
  out[0] = gridDim.x; out[1] = gridDim.y; out[2] = gridDim.z;
  out[3] = blockDim.x; out[4] = blockDim.y; out[5] = blockDim.z;
}
extern "C" __global__ void reverse(int n, int* values) {
  extern __shared__ int tile[];
  for (int i = threadIdx.x; i < n; i += blockDim.x) tile[i] = values[i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) values[i] = tile[n - 1 - i];
}
extern "C" __global__ void polynomial(float x, float* y) {
  *y = coefficients[0] + x * (coefficients[1] + x * (coefficients[2] + x * coefficients[3]));
  counter += 1;
}
extern "C" __global__ void nothing() {}
`;

function each(launch, n, body) {
  const count = Math.min(n, launch.grid[0] * launch.block[0]);
  for (let i = 0; i < count; i++) body(i);
}

export function defineKernels(mock) {
  mock.define('saxpy', ['i32', 'f32', 'const f32*', 'f32*'], (launch, n, a, x, y) =>
    each(launch, n, (i) => (y[i] += a * x[i])),
  );
  mock.define('add', ['i32', 'i32', 'i32*'], (launch, n, amount, values) =>
    each(launch, n, (i) => (values[i] += amount)),
  );
  mock.define('sum', ['i32', 'const i32*', 'const i32*', 'i32*'], (launch, n, a, b, c) =>
    each(launch, n, (i) => (c[i] = a[i] + b[i])),
  );
  mock.define('delay', ['i32'], (_, milliseconds) => setTimeout(milliseconds));
  mock.define(
    'scalars',
    ['i8', 'u8', 'i16', 'u16', 'i32', 'u32', 'i64', 'u64', 'f32', 'f64', 'bool', 'i64*', 'f64*'],
    (_, a, b, c, d, e, f, g, h, i, j, k, whole, real) => {
      whole.set([a, b, c, d, e, f, g, h, k].map(BigInt));
      real.set([i, j]);
    },
  );
  mock.define('affine', ['bytes', 'i32', 'f32*'], (launch, map, n, values) => {
    const [scale, shift] = [new Float32Array(map.buffer)[0], new Int32Array(map.buffer)[1]];
    each(launch, n, (i) => (values[i] = values[i] * scale + shift));
  });
  mock.define('swizzle', ['f32*'], (launch, vectors) =>
    each(launch, Infinity, (i) => vectors.subarray(4 * i, 4 * i + 4).reverse()),
  );
  mock.define('peek', ['const void*', 'i32*'], (_, anything, first) => first.set([anything[0] ?? -1]));
  mock.define('shape', ['u32*'], ({ grid, block }, out) => out.set([...grid, ...block]));
  mock.define('reverse', ['i32', 'i32*'], ({ sharedBytes }, n, values) => {
    if (sharedBytes < 4 * n) throw new Error('the tile is too small');
    values.subarray(0, n).reverse();
  });
  mock.define('polynomial', ['f32', 'f32*'], (launch, x, y) => {
    y[0] = launch.global('coefficients', 'f32').reduceRight((total, c) => total * x + c, 0);
    launch.global('counter', 'i32')[0] += 1;
  });
  mock.define('nothing', [], () => {});
  mock.define('apply', ['i32', 'f32*'], (launch, n, y) => each(launch, n, (i) => (y[i] *= 2)));
}
