// Makes and checks float arrays too large to walk on the host. The values are whole numbers from 1 to
// 256, so axpy is exact, and zero is the poison.
typedef unsigned long long u64;

#define FOR_EACH_INDEX(i, n) \
  for (u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += (u64)gridDim.x * blockDim.x)

__device__ unsigned xAt(u64 i) { return 1 + (unsigned)((i + 1) * 0x9E3779B97F4A7C15ull >> 56); }
__device__ unsigned yAt(u64 i) { return 1 + (unsigned)((i + 1) * 0xC2B2AE3D27D4EB4Full >> 56); }

extern "C" __global__ void writeX(u64 n, float* x) { FOR_EACH_INDEX(i, n) x[i] = xAt(i); }

extern "C" __global__ void writeY(u64 n, float* y) { FOR_EACH_INDEX(i, n) y[i] = yAt(i); }

extern "C" __global__ void countAxpyMatches(u64 n, float a, const float* z, u64* total) {
  u64 matches = 0;
  FOR_EACH_INDEX(i, n) matches += z[i] == a * xAt(i) + yAt(i);
  atomicAdd(total, matches);
}

extern "C" __global__ void exactSum(u64 n, u64* total) {
  u64 sum = 0;
  FOR_EACH_INDEX(i, n) sum += xAt(i);
  atomicAdd(total, sum);
}

extern "C" __global__ void exactDot(u64 n, u64* total) {
  u64 sum = 0;
  FOR_EACH_INDEX(i, n) sum += xAt(i) * yAt(i);
  atomicAdd(total, sum);
}
