import type { HostSharingCalls } from '../../addon/sharing.js';
import type { Sharing } from '../../base/sharing.js';
import { exchangeOf, sharingError } from '../exchange.js';
import type { Context } from './context.js';

/** The largest page that Linux uses by default. */
const GRANULARITY = 64 * 1024;

/** Creating and mapping touch no page, so they need no other thread. */
export function hostSharing({ calls, device }: Context, sharing: HostSharingCalls): Sharing {
  const create = (bytes: number) => {
    const descriptor = sharing.createHostMemory(bytes);
    if (descriptor < 0) throw sharingError(-descriptor);
    return descriptor;
  };
  const map = (descriptor: number, bytes: number, isWritable: boolean) =>
    calls.mapShared(device, descriptor, bytes, isWritable) || undefined;
  return {
    device: 'host',
    exchange: exchangeOf(sharing),
    granularity: () => GRANULARITY,
    create,
    createInBackground: async (bytes) => create(bytes),
    map,
    mapInBackground: async (...args) => map(...args),
    release(descriptor, memory) {
      sharing.close(descriptor);
      calls.free(device, memory);
    },
    async releaseInBackground(descriptor, memory) {
      await sharing.closeInBackground(descriptor);
      await calls.freeInBackground(device, memory);
    },
  };
}
