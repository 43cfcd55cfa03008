// Both kernels take one byte per pixel and one thread per pixel, and repeat the image's border
// outwards. TILE, the side of a block, is defined by the program that compiles this file.

constexpr int RADIUS = 2;
constexpr int SPAN = TILE + 2 * RADIUS;

__device__ int pixelAt(const unsigned char* image, int width, int height, int x, int y) {
  x = x < 0 ? 0 : x < width ? x : width - 1;
  y = y < 0 ? 0 : y < height ? y : height - 1;
  return image[y * width + x];
}

// A 5x5 binomial blur. Each block reads its tile and the margin around it into shared memory once.
extern "C" __global__ void blur(int width, int height, const unsigned char* image, unsigned char* blurred) {
  __shared__ unsigned char tile[SPAN][SPAN];
  const int left = blockIdx.x * TILE;
  const int top = blockIdx.y * TILE;

  // Threads beyond the image also load, and must reach the barrier.
  for (int row = threadIdx.y; row < SPAN; row += TILE) {
    for (int column = threadIdx.x; column < SPAN; column += TILE) {
      tile[row][column] = pixelAt(image, width, height, left + column - RADIUS, top + row - RADIUS);
    }
  }
  __syncthreads();

  const int x = left + threadIdx.x;
  const int y = top + threadIdx.y;
  if (x >= width || y >= height) return;

  const int weights[] = {1, 4, 6, 4, 1};
  int sum = 0;
  for (int row = 0; row <= 2 * RADIUS; row++) {
    for (int column = 0; column <= 2 * RADIUS; column++) {
      sum += weights[row] * weights[column] * tile[threadIdx.y + row][threadIdx.x + column];
    }
  }
  blurred[y * width + x] = (sum + 128) / 256;
}

// The Sobel filter: |horizontal gradient| + |vertical gradient|, capped at 255.
extern "C" __global__ void sobel(int width, int height, const unsigned char* image, unsigned char* edges) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;

  int horizontal = 0;
  int vertical = 0;
  for (int dy = -1; dy <= 1; dy++) {
    for (int dx = -1; dx <= 1; dx++) {
      const int pixel = pixelAt(image, width, height, x + dx, y + dy);
      horizontal += dx * (dy == 0 ? 2 : 1) * pixel;
      vertical += dy * (dx == 0 ? 2 : 1) * pixel;
    }
  }
  const int strength = abs(horizontal) + abs(vertical);
  edges[y * width + x] = strength < 255 ? strength : 255;
}
