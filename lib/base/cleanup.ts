export interface Releasable {
  /** Harmless when repeated, and never throws. */
  release(): void;
}

const collected = new FinalizationRegistry<Releasable>((resource) => resource.release());

/** The safety net for a forgotten `dispose`. The resource must not refer to its owner. */
export function releaseWhenCollected(owner: object, resource: Releasable): void {
  collected.register(owner, resource, resource);
}

export function releaseNow(resource: Releasable): void {
  collected.unregister(resource);
  resource.release();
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
