// What the scripts that tests write have in scope, in their workers too.
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

export { once } from 'node:events';
export { parentPort } from 'node:worker_threads';
export { openDevice } from 'gpu-offload';
export * from './work.js';
export { sleep };

export async function collectGarbage() {
  for (let round = 0; round < 10; round++) {
    gc();
    await sleep(30);
  }
}

/** The test's own time limit ends a wait that is in vain. */
export async function until(condition) {
  while (!condition()) await sleep(10);
}

export function startWorker(body) {
  const source = `Object.assign(globalThis, await import(${JSON.stringify(import.meta.url)})); ${body}`;
  return new Worker(new URL(`data:text/javascript,${encodeURIComponent(source)}`));
}
