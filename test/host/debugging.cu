__device__ int twice(int value) {
  return 2 * value;
}

__global__ void mirror(int offset, int* y) {
  __shared__ int tile[64];
  tile[threadIdx.x] = twice(threadIdx.x + offset);
  __syncthreads();
  const int other = tile[63 - threadIdx.x];
  y[blockIdx.x * 64 + threadIdx.x] = other;
}
