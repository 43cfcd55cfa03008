// Memory that this open makes for others to attach. It counts in the pool, but is never a cached block: it is new
// when it is lent, and is freed when it comes back.

import { randomBytes } from 'node:crypto';
import { OffloadError } from '../../base/errors.js';
import type { Sharing } from '../../base/sharing.js';
import { PooledAllocation } from '../memory/allocation.js';
import type { Maker } from '../memory/block-cache.js';
import type { Runtime } from '../runtime.js';
import { Holding, type Served } from './holding.js';

export function sharingOf({ backend }: Runtime): Sharing {
  if (backend.sharing) return backend.sharing;
  throw new OffloadError('UNSUPPORTED', `${backend.info.id} cannot share memory; cuda and host devices can`);
}

const randomText = () => randomBytes(32).toString('hex');

function makerOf(sharing: Sharing): Maker {
  const { exchange } = sharing;
  const serve = (descriptor: number, size: number): Served => {
    const served = { descriptor, size, secret: randomText(), key: randomText() };
    exchange.serve(descriptor, served.secret, served.key);
    return served;
  };
  return {
    make(size) {
      const descriptor = sharing.create(size);
      if (descriptor === undefined) return undefined;
      let memory: number | undefined;
      try {
        const served = serve(descriptor, size);
        memory = sharing.map(descriptor, size, true);
        return memory === undefined ? undefined : new Holding(sharing, served, memory);
      } finally {
        if (memory === undefined) exchange.close(descriptor);
      }
    },
    async makeInBackground(size) {
      const descriptor = await sharing.createInBackground(size);
      if (descriptor === undefined) return undefined;
      let memory: number | undefined;
      try {
        const served = serve(descriptor, size);
        memory = await sharing.mapInBackground(descriptor, size, true);
        return memory === undefined ? undefined : new Holding(sharing, served, memory);
      } finally {
        if (memory === undefined) await exchange.closeInBackground(descriptor);
      }
    },
  };
}

/** It has no memory yet. It is longer than `bytes`, and all of it must be written before anyone gets a token. */
export function shareableAllocation(runtime: Runtime, bytes: number): PooledAllocation {
  const sharing = sharingOf(runtime);
  const unit = sharing.granularity();
  const allocation = new PooledAllocation(runtime.pool, Math.max(1, Math.ceil(bytes / unit)) * unit);
  allocation.maker = makerOf(sharing);
  return allocation;
}
