// A fault is known only after later commands have gone to the driver. This goes over them again, and finds those that
// would have been skipped had the launch been refused.

import { isPoisonedByFailure } from '../commands/poison.js';
import type { Submission } from '../commands/submission.js';
import type { Failure } from '../failure.js';
import { Allocation, Region } from '../memory/allocation.js';

export interface Suspect {
  readonly submission: Submission;
  /** At first, only a fault that its own kernel noted. */
  failure: Failure | undefined;
}

/**
 * The suspects are in the order of their submission, and include all that came after a fault. It gives each its
 * failure, and poisons what they wrote, except where a later one has overwritten that.
 */
export function spreadFaults(suspects: readonly Suspect[]): void {
  // An allocation's own poison is as the latest command left it, so each has a stand-in that starts clean.
  const standIns = new Map<Allocation, Allocation>();
  const replayed = ({ allocation: { original }, offset, byteLength }: Region) => {
    const standIn = standIns.get(original) ?? new Allocation();
    standIns.set(original, standIn);
    return new Region(standIn, offset, byteLength);
  };

  for (const suspect of suspects) {
    const { command } = suspect.submission;
    let inherited: Failure | undefined;
    for (const { region, mode } of command.accesses) {
      if (mode !== 'overwrite' && standIns.has(region.allocation.original))
        inherited ??= replayed(region).poison?.failure;
    }
    // A kernel that was given bad input may well have faulted too.
    const failure = inherited ?? suspect.failure;
    suspect.failure = failure;
    for (const each of command.accesses) {
      // It has run, so even a global that it did not name is no longer as it was.
      if (failure && isPoisonedByFailure(command, each)) replayed(each.region).addPoison(failure);
      else if (each.mode === 'overwrite' && standIns.has(each.region.allocation.original))
        replayed(each.region).clearPoison();
    }
  }

  for (const [allocation, { poison }] of standIns)
    if (poison) new Region(allocation, poison.start, poison.end - poison.start).addPoison(poison.failure);
}
