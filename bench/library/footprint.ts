import { MissingError } from '../measure.js';
import { GiB } from '../metrics.js';
import type { Request } from '../protocol.js';
import type { Workload } from './workbench.js';

/** How many arrays of the request's size a workload holds at once. */
interface Footprint {
  readonly device: number;
  readonly host: number;
}

/** For size classes, staging and the other contenders. */
const HEADROOM = 1.25;

/** Declines a request that the machine has no room for, and gives the memory back after any other. */
export function withFootprint(footprintOf: (request: Request) => Footprint, workload: Workload): Workload {
  return async (bench, request) => {
    const { device, host } = footprintOf(request);
    const { free, cached } = bench.gpu.memory();
    requireRoom('device', device * request.bytes, free + cached);
    requireRoom('host', host * request.bytes, process.availableMemory());
    const samples = await workload(bench, request);
    await bench.gpu.trim();
    if (host > 0) {
      // A collection frees arrays in the background, and the next one waits for that to end.
      globalThis.gc?.();
      globalThis.gc?.();
    }
    return samples;
  };
}

function requireRoom(side: keyof Footprint, bytes: number, available: number): void {
  const needed = bytes * HEADROOM;
  if (needed <= available) return;
  const inGiB = (count: number) => `${(count / GiB).toFixed(1)} GiB`;
  throw new MissingError(`a row needs ${inGiB(needed)} of ${side} memory, and ${inGiB(available)} is free`);
}
