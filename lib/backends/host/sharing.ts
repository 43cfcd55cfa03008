import type { HostSharingCalls } from '../../addon/sharing.js';
import type { DeviceMemory } from '../../base/backend.js';
import type { Sharing } from '../../base/sharing.js';
import { exchangeOf, sharingError } from '../exchange.js';
import type { Context } from './context.js';

/** The largest page that Linux uses by default. */
const GRANULARITY = 64 * 1024;

/** Creating and mapping touch no page, so they need no other thread. */
export function hostSharing(
  { calls, device, checker }: Context,
  sharing: HostSharingCalls,
  backend: DeviceMemory,
): Sharing {
  const create = (bytes: number) => {
    const descriptor = sharing.createHostMemory(bytes);
    if (descriptor < 0) throw sharingError(-descriptor);
    return descriptor;
  };
  const map = (descriptor: number, bytes: number, isWritable: boolean) => {
    const memory = calls.mapShared(device, descriptor, bytes, isWritable) || undefined;
    if (memory) checker?.addShared(memory, bytes);
    return memory;
  };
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
      backend.free(memory);
    },
    async releaseInBackground(descriptor, memory) {
      await sharing.closeInBackground(descriptor);
      await backend.freeInBackground(memory);
    },
  };
}
