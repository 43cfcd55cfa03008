import { clearTimeout, setImmediate, setTimeout } from 'node:timers';

export interface Releasable {
  /** Harmless when repeated, and never throws. */
  release(): void;
}

/** V8 starts an incremental collection when ArrayBuffers grow by 64 MiB. Pages that nothing touches cost nothing. */
const BALLAST_BYTES = 128 * 2 ** 20;
/** A prompt does nothing if a collection is under way already, so it is repeated. */
const MS_BETWEEN_PROMPTS = 100;
const MOST_PROMPTS = 10;
const MOST_RECENT = 16;

const RESOLVED = Promise.resolve();

let collectedCount = 0;
let collection: Promise<boolean> | undefined;

const collected = new FinalizationRegistry<Releasable>((resource) => {
  collectedCount++;
  resource.release();
});

// Registering takes longer than a launch does, and many buffers are disposed of before their caller yields. So the
// latest few are held until it has, which is the earliest that the registry could call back.
const recentOwners: object[] = [];
const recentResources: Releasable[] = [];
let isRegisteringSoon = false;

function registerRecent(): void {
  for (let resource = recentResources.pop(); resource; resource = recentResources.pop())
    collected.register(recentOwners.pop() as object, resource, resource);
}

function registerOnYield(): void {
  isRegisteringSoon = false;
  registerRecent();
}

/** The safety net for a forgotten `dispose`. The resource has one owner at a time, and must not refer to it. */
export function releaseWhenCollected(owner: object, resource: Releasable): void {
  if (recentOwners.length === MOST_RECENT) registerRecent();
  recentOwners.push(owner);
  recentResources.push(resource);
  if (!isRegisteringSoon) void RESOLVED.then(registerOnYield);
  isRegisteringSoon = true;
}

export function forgetCollection(resource: Releasable): void {
  const last = recentResources.length - 1;
  let index = last;
  while (index >= 0 && recentResources[index] !== resource) index--;
  if (index < 0) {
    collected.unregister(resource);
    return;
  }
  recentOwners[index] = recentOwners[last] as object;
  recentResources[index] = recentResources[last] as Releasable;
  recentOwners.pop();
  recentResources.pop();
}

export function releaseNow(resource: Releasable): void {
  forgetCollection(resource);
  resource.release();
}

/** True if a whole collection has followed in time. */
function promptCollection(): Promise<boolean> {
  return new Promise((resolve) => {
    const finish = (hasEnded: boolean) => {
      clearTimeout(timer);
      collected.unregister(sentinel);
      setImmediate(resolve, hasEnded);
    };
    const timer = setTimeout(finish, MS_BETWEEN_PROMPTS, false);
    const sentinel = {
      release() {
        collectedCount--;
        finish(true);
      },
    };
    collected.register({}, sentinel, sentinel);
    try {
      new ArrayBuffer(BALLAST_BYTES);
    } catch {
      // V8 has just collected all that it could, in trying.
    }
  });
}

/** Prompts a collection, which no public API can demand, and says whether the safety net caught anything. */
export function collectSoon(): Promise<boolean> {
  const collect = async () => {
    const before = collectedCount;
    for (let prompts = 0; prompts < MOST_PROMPTS; prompts++) {
      if ((await promptCollection()) || collectedCount > before) break;
    }
    collection = undefined;
    return collectedCount > before;
  };
  collection ??= collect();
  return collection;
}

/** Runs every step in order even if some fail, then throws the first failure. */
export async function finishAll(steps: Iterable<() => unknown>): Promise<void> {
  const failures: unknown[] = [];
  for (const step of steps) {
    try {
      await step();
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}

export function ignore(): void {}
