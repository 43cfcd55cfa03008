// PoCL generates a kernel's code on one of its own threads, just before the first launch with each block size.
// If the process ends meanwhile, LLVM's static destructors crash that thread. So exit waits for commands to start.

import type { CommandEvent } from './event.js';

/** A command can be stuck behind a kernel that never ends. */
const LONGEST_WAIT_MS = 5000;

const guarded = new Set<ReadonlySet<CommandEvent>>();

function awaitStarts(): void {
  const deadline = performance.now() + LONGEST_WAIT_MS;
  const neverSignalled = new Int32Array(new SharedArrayBuffer(4));
  for (const event of [...guarded].flatMap((events) => [...events])) {
    while (!event.hasStarted() && performance.now() < deadline) Atomics.wait(neverSignalled, 0, 0, 1);
  }
}

/** `events` is kept up to date, and has the latest of each queue. Returns what lifts the guard. */
export function guardExit(events: ReadonlySet<CommandEvent>): () => void {
  if (guarded.size === 0) process.on('exit', awaitStarts);
  guarded.add(events);
  return () => {
    guarded.delete(events);
    if (guarded.size === 0) process.off('exit', awaitStarts);
  };
}
