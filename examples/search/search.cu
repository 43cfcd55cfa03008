// Top-k cosine search. Both kernels take blocks of BLOCK threads.

constexpr unsigned kAllLanes = 0xffffffff;
constexpr float kTaken = -2;  // below any cosine

__device__ float warpSum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(kAllLanes, value, distance);
  return value;
}

// One warp to an embedding, so that its loads are contiguous.
extern "C" __global__ void cosines(int count, int dimensions, const float* embeddings, const float* query,
                                   float* scores) {
  const size_t row = (blockIdx.x * size_t{BLOCK} + threadIdx.x) / 32;
  if (row >= count) return;
  float dot = 0, rowSquares = 0, querySquares = 0;
  for (int i = threadIdx.x % 32; i < dimensions; i += 32) {
    const float a = embeddings[row * dimensions + i], b = query[i];
    dot += a * b;
    rowSquares += a * a;
    querySquares += b * b;
  }
  dot = warpSum(dot);
  const float squares = warpSum(rowSquares) * warpSum(querySquares);
  if (threadIdx.x % 32 == 0) scores[row] = squares > 0 ? dot * rsqrtf(squares) : 0;
}

// Each block finds the best k of its share of the scores, taking one out in each round.
extern "C" __global__ void best(int count, int k, float* scores, float* bestScores, int* bestRows) {
  __shared__ float leaders[BLOCK];
  __shared__ int rows[BLOCK];
  const int self = threadIdx.x;
  for (int rank = 0; rank < k; rank++) {
    leaders[self] = kTaken;
    rows[self] = -1;
    for (int row = blockIdx.x * BLOCK + self; row < count; row += gridDim.x * BLOCK) {
      if (scores[row] > leaders[self]) leaders[self] = scores[row], rows[self] = row;
    }
    for (int half = BLOCK / 2; half > 0; half /= 2) {
      __syncthreads();
      if (self < half && leaders[self + half] > leaders[self]) {
        leaders[self] = leaders[self + half];
        rows[self] = rows[self + half];
      }
    }
    if (self == 0) {
      bestScores[blockIdx.x * k + rank] = leaders[0];
      bestRows[blockIdx.x * k + rank] = rows[0];
      if (rows[0] >= 0) scores[rows[0]] = kTaken;
    }
    __syncthreads();
  }
}
