#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

namespace cg = cooperative_groups;

__device__ unsigned rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }

// Each thread's rank, mirrored within its block through shared memory.
__global__ void mirror(uint32_t* out) {
  __shared__ uint32_t ranks[1024];
  const unsigned size = blockDim.x * blockDim.y * blockDim.z;
  ranks[rank()] = cg::this_grid().thread_rank();
  __syncthreads();
  out[cg::this_grid().thread_rank()] = ranks[size - 1 - rank()];
}

__global__ void leaveEarly(int* out) {
  extern __shared__ int words[];
  extern __shared__ unsigned char bytes[];
  if (threadIdx.x < 3 || threadIdx.x % 2) return;
  words[threadIdx.x] = threadIdx.x;
  const int arrived = __syncthreads_count(1), all = __syncthreads_and(threadIdx.x > 4);
  if (threadIdx.x == 4) out[0] = arrived, out[1] = all, out[2] = words[62], out[3] = (void*)bytes == words;
}

__global__ void warp(int* out) {
  const int lane = threadIdx.x % 32;
  out += 8 * threadIdx.x;
  out[0] = __shfl_down_sync(~0u, lane, 3, 8);
  out[1] = __shfl_up_sync(~0u, lane, 2);
  out[2] = __shfl_xor_sync(~0u, (double)lane, 5);
  out[3] = __ballot_sync(~0u, lane % 3 == 0);
  out[4] = lane < 10 ? __shfl_sync(0x3ff, lane, 7) : __reduce_add_sync(~0x3ffu, lane);
  out[5] = __match_any_sync(~0u, lane / 4);
  if (lane % 2) out[6] = __activemask();
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  out[7] = cg::reduce(tile, lane, cg::plus<int>()) * 100 + cg::exclusive_scan(tile, 1) * 10 + tile.meta_group_rank();
}

struct alignas(64) Line {
  char byte;
};

template <class T>
__device__ int misalignment(const T& variable, int bytes) {
  volatile uintptr_t address = (uintptr_t)&variable;
  return address % bytes;
}

template <class T>
__device__ int alignedLike() {
  __shared__ alignas(T) char bytes[3];
  return __alignof__(bytes);
}

__global__ void alignments(int* out) {
  __shared__ alignas(256) char after[3];
  alignas(128) __shared__ char before[3];
  static __shared__ alignas(2 * sizeof(Line)) char computed[3];
  extern __shared__ alignas(16) char dynamic[];
  out[0] = misalignment(after, 256) + misalignment(before, 128) + misalignment(computed, 128) + misalignment(dynamic[0], 16);
  out[1] = __alignof__(after), out[2] = __alignof__(before), out[3] = __alignof__(computed), out[4] = alignedLike<Line>();
}

__global__ void atomics(unsigned* whole, float* real, __half* narrow) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(whole, 1);
  atomicMax(whole + 1, i);
  atomicInc(whole + 2, 9);
  for (unsigned old = 0, seen; (seen = atomicCAS(whole + 3, old, old + 2)) != old;) old = seen;
  atomicAdd(real, 0.5f);
  if (i % 100 == 0) atomicAdd(narrow, __float2half(1));
}

__global__ void intrinsics(float half, double* out) {
  float sine, cosine;
  __sincosf(half, &sine, &cosine);
  int* cell = new int(7);
  const double results[] = {
      (double)__brev(1),  (double)__clz(0), (double)__byte_perm(0x03020100, 0x07060504, 0x7531),
      (double)__umulhi(~0u, 16), (double)__float2int_rn(2.5f), (double)__float2int_rz(half * 1e20f),
      __int2float_rz(16777219), rsqrtf(half / 2), sinpif(half * 2), erfinv(erf(0.75)), normcdfinv(normcdf(-3.0)),
      pow(half, 2), sqrt(16), fminf(NAN, half), (double)max(1u, 2), sine * sine + cosine * cosine, (double)*cell};
  memcpy(out, results, sizeof results);
  delete cell;
}

// Counts 16-bit patterns that do not survive widening, or whose midpoint with the next does not round to even.
template <class T>
__global__ void roundTrip(int finiteCount, int* wrong) {
  const unsigned short bits = blockIdx.x * blockDim.x + threadIdx.x, nextBits = bits + 1;
  if (nextBits >= finiteCount) return;
  const double value = (float)*(const T*)&bits, next = (float)*(const T*)&nextBits;
  const T same = value, middle = (value + next) / 2;
  if (*(const unsigned short*)&same != bits || *(const unsigned short*)&middle != (nextBits & ~1)) atomicAdd(wrong, 1);
}

__global__ void halves(float* out) {
  const __half2 pair = __hfma2(__floats2half2_rn(1.5f, -2), __float2half2_rn(2), __float2half2_rn(0.25f));
  out[0] = __low2float(pair);
  out[1] = __high2float(pair);
  out[2] = __float2half(65520.f);
  out[3] = __float2half_rz(1e9f);
  out[4] = __ushort_as_half(1);
  out[5] = __float2bfloat16(3) * __float2bfloat16(0.5f);
}
