import { availableParallelism } from 'node:os';
import type { SupportCalls } from '../addon/support.js';
import type { HostAccess } from '../base/backend.js';
import { isDetached } from '../base/check.js';

/** How long one slice of a copy may hold the JS thread. */
const SLICE_MICROSECONDS = 700;
/** More threads than this add no bandwidth, and some cores are left for the rest of the process. */
const MOST_COPY_THREADS = 12;
/** A thread needs this much of a copy to be worth its part in it. */
const BYTES_PER_THREAD = 32 * 1024;

export function hostAccess(support: SupportCalls): HostAccess {
  const threads = Math.min(MOST_COPY_THREADS, Math.ceil(availableParallelism() * 0.75));
  // A large new array sets off a garbage collection. If its helper threads have to wait for a core, the
  // pause lasts three times as long.
  const mappingThreads = Math.ceil(threads / 2);
  const threadsFor = ({ length }: Uint8Array) => Math.min(threads, Math.ceil(length / BYTES_PER_THREAD));
  return {
    copyFromArray: (array, address) =>
      support.copyFromArray(array, address, threadsFor(array), SLICE_MICROSECONDS),
    copyIntoArray: (array, address) =>
      support.copyIntoArray(array, address, threadsFor(array), SLICE_MICROSECONDS),
    addressOf: (array) => support.addressOf(array),
    sleep: (microseconds) => support.sleep(microseconds),
    zero: (address, bytes) => support.zero(address, bytes),
    populate: (buffer) => support.populate(buffer, mappingThreads),
    expose: (address, bytes) => support.expose(address, bytes),
    detach: (buffer) => !isDetached(buffer) && support.detach(buffer),
    raiseAtExit: (address, isArmed) => support.raiseAtExit(address, isArmed),
  };
}
