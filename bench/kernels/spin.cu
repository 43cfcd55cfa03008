// Unlike clock64(), this timer does not depend on the GPU's clock speed.
__device__ unsigned long long nanosecondsNow() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// Keeps a stream busy for a given time, and reports how long it really ran.
extern "C" __global__ void spin(unsigned milliseconds, unsigned* elapsedMilliseconds) {
  const unsigned long long start = nanosecondsNow();
  unsigned long long elapsed = 0;
  while (elapsed < milliseconds * 1000000ull) elapsed = nanosecondsNow() - start;
  *elapsedMilliseconds = elapsed / 1000000;
}
