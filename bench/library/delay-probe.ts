const PERIOD_MS = 1;

/**
 * Repeats `work` until a 1 ms timer has fired at least `count` times during it, and gives how late each
 * firing was, in seconds: the time since the one before, less the period. A stall of any length is one
 * sample, so the maximum matters as well as the percentile.
 */
export async function probeDelay(count: number, work: () => Promise<unknown>): Promise<number[]> {
  const delays: number[] = [];
  let afterTick = () => {};
  let previous = performance.now();
  const timer = setInterval(() => {
    const now = performance.now();
    delays.push(Math.max(0, now - previous - PERIOD_MS) / 1000);
    previous = now;
    afterTick();
  }, PERIOD_MS);
  try {
    while (delays.length < count) {
      await work();
      // This tick records a stall at the very end of the work, or work that never yielded at all.
      await new Promise<void>((resolve) => {
        afterTick = resolve;
      });
    }
    return delays;
  } finally {
    clearInterval(timer);
  }
}
