// The manual's session of gdb stops at line 7.

__global__ void sums(float* y) {
  __shared__ float tile[8];
  tile[threadIdx.x] = blockIdx.x + threadIdx.x;
  __syncthreads();
  float sum = tile[0] + tile[threadIdx.x];
  y[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
