import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const tracePath = (name = 'trace.json') =>
  join(mkdtempSync(join(process.env.GPU_OFFLOAD_CACHE_DIR, 'trace-')), name);

/** A trace file's events of one phase, such as `X` for slices. */
export const eventsOf = (path, phase) =>
  JSON.parse(readFileSync(path, 'utf8')).traceEvents.filter(({ ph }) => ph === phase);
