// A 3x3 box blur of RGBA frames, and the kernels that make and check them. Each takes one thread a pixel.
constexpr int kWidth = 1920;

// No two frames are alike, so a result that reaches the wrong request is caught.
struct TestFrame {
  unsigned first;
  __device__ TestFrame(int pixels, unsigned number) : first(number * pixels) {}
  __device__ unsigned operator[](int i) const { return (first + i + 1) * 2654435761u; }
};

template <typename Frame>
__device__ unsigned blurredPixel(Frame frame, int pixels, int i) {
  const int x = i % kWidth, y = i / kWidth, height = pixels / kWidth;
  unsigned sums[4] = {};
  for (int dy = -1; dy <= 1; dy++) {
    for (int dx = -1; dx <= 1; dx++) {
      const unsigned pixel =
          frame[min(max(y + dy, 0), height - 1) * kWidth + min(max(x + dx, 0), kWidth - 1)];
      for (int channel = 0; channel < 4; channel++) sums[channel] += (pixel >> 8 * channel) & 255;
    }
  }
  return sums[0] / 9 | sums[1] / 9 << 8 | sums[2] / 9 << 16 | sums[3] / 9 << 24;
}

extern "C" __global__ void blur(int pixels, const unsigned* frame, unsigned* blurred) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < pixels) blurred[i] = blurredPixel(frame, pixels, i);
}

extern "C" __global__ void writeFrame(int pixels, unsigned number, unsigned* frame) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < pixels) frame[i] = TestFrame(pixels, number)[i];
}

extern "C" __global__ void countBlurMatches(int pixels, unsigned number, const unsigned* blurred,
                                            unsigned long long* total) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int matches =
      __syncthreads_count(i < pixels && blurred[i] == blurredPixel(TestFrame(pixels, number), pixels, i));
  if (threadIdx.x == 0) atomicAdd(total, (unsigned long long)matches);
}
