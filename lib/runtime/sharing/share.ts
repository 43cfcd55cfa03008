// From memory to a token, and back.

import { describe } from '../../base/check.js';
import { type DType, elementSize } from '../../base/dtype.js';
import { OffloadError } from '../../base/errors.js';
import { command } from '../commands/command.js';
import { access } from '../hazards/access.js';
import type { AccessHistory } from '../hazards/access-history.js';
import { Allocation, Region } from '../memory/allocation.js';
import { Job } from '../queue/job.js';
import type { Runtime } from '../runtime.js';
import { Holding } from './holding.js';
import { sharingOf } from './shareable.js';
import { type Claims, type ShareToken, signed, verify } from './token.js';

/** Memory of a token. It does not count in the pool, since it adds nothing to what the device holds. */
class AttachedAllocation extends Allocation {
  declare own: Holding;
  readonly #runtime: Runtime;

  constructor(runtime: Runtime, holding: Holding, isWritable: boolean) {
    super(holding.memory);
    this.own = holding;
    const original = originalOf(runtime, this);
    if (original !== this) this.#follow(original);
    this.isReadOnly = !isWritable;
    this.#runtime = runtime;
    runtime.children.add(this);
  }

  protected override free(): void {
    this.#runtime.children.delete(this);
    this.own.withdraw();
    this.#runtime.freeLater(() => this.own.freeInBackground(), this.history);
  }

  /** `poison` stays a plain field of other allocations, since every launch reads it. */
  #follow(original: Allocation): void {
    this.original = original;
    this.history = original.history;
    Object.defineProperty(this, 'poison', {
      get: () => original.poison,
      set: (poison) => {
        original.poison = poison;
      },
    });
  }
}

/** By secret. A history outlasts its allocation while work is pending, so it is what is remembered. */
const histories = new WeakMap<Runtime, Map<string, WeakRef<AccessHistory>>>();
const originals = new WeakMap<AccessHistory, Allocation>();
const collected = new FinalizationRegistry<() => void>((forget) => forget());

/** The open's first allocation of this shared memory. Program order, poison and overlap go by that one. */
function originalOf(runtime: Runtime, allocation: Allocation): Allocation {
  const { secret } = (allocation.own as Holding).served;
  const known = histories.get(runtime) ?? new Map<string, WeakRef<AccessHistory>>();
  const history = known.get(secret)?.deref();
  if (history) return originals.get(history) as Allocation;
  histories.set(runtime, known.set(secret, new WeakRef(allocation.history)));
  originals.set(allocation.history, allocation);
  collected.register(allocation.history, () => known.get(secret)?.deref() || known.delete(secret));
  return allocation;
}

/** The region is in shared memory. It resolves once all the work on that so far has ended, and fails as a read would. */
export function share<T extends DType>(
  runtime: Runtime,
  region: Region,
  { dtype, writable, array }: Pick<Claims<T>, 'dtype' | 'writable' | 'array'>,
): Promise<ShareToken<T>> {
  const { allocation, offset, byteLength } = region;
  const { size, secret, key } = (allocation.own as Holding).served;
  const { device } = sharingOf(runtime);
  const length = byteLength / elementSize(dtype);
  originalOf(runtime, allocation);
  return Job.start(runtime.borrowQueue(false), undefined, (job) => {
    job.result = signed(
      { device, dtype, length, writable, ...(array && { array }), offset, size, secret },
      key,
    );
    const afterReadsToo = { ...access(region, 'read'), isExclusive: true };
    job.queue.enqueue(command({ kind: 'nothing' }, [afterReadsToo], { entries: 0 }), job);
    job.seal();
  });
}

/** `wrap` makes the owner of the region. The token is from `readToken`. */
export function attach<T>(runtime: Runtime, token: ShareToken, wrap: (region: Region) => T): Promise<T> {
  return runtime.call(async () => {
    const sharing = sharingOf(runtime);
    const { device, size, secret, writable } = token;
    if (device !== sharing.device) {
      throw new OffloadError(
        'NOT_FOUND',
        `The token's memory is on the device ${describe(device)}, but ${runtime.backend.info.id} is ` +
          `${describe(sharing.device)}. Attach it with an open of the same device`,
      );
    }
    const { descriptor, key } = await sharing.exchange.fetch(secret);
    let memory: number | undefined;
    try {
      verify(token, key);
      memory = await sharing.mapInBackground(descriptor, size, writable);
      if (memory === undefined) throw runtime.pool.outOfMemory(size);
    } finally {
      if (memory === undefined) await sharing.exchange.closeInBackground(descriptor);
    }
    const holding = new Holding(sharing, { descriptor, size, secret, key }, memory);
    const allocation = new AttachedAllocation(runtime, holding, writable);
    return wrap(new Region(allocation, token.offset, token.length * elementSize(token.dtype)));
  });
}
