import { openDevice } from 'gpu-offload';
import { onTestFinished } from 'vitest';

export async function openChecked(options = {}) {
  const gpu = await openDevice('host', { check: true, onLost() {}, ...options });
  onTestFinished(() => gpu.close());
  return gpu;
}

/** The message that the work fails with, if it does. */
export const reportOf = (work) =>
  work.then(
    () => undefined,
    ({ message }) => message,
  );

/** Collects the messages of the checker's warnings until the test ends. */
export function watchWarnings(vi) {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([message]) => message);
}
