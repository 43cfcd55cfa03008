import type { ActionOf, Barrier } from '../commands/command.js';
import type { Submission } from '../commands/submission.js';
import type { Claim } from '../hazards/claim.js';
import type { Position, QueueProgress } from '../position.js';
import { isClosedBarrier } from './backlog.js';
import { CommandQueue } from './command-queue.js';

/** Stands for the barrier of a call that has claimed an array but is still waiting for memory. */
const UNQUEUED: ActionOf<'barrier'> = { kind: 'barrier', barrier: { isLifted: false } };

/** The closed barriers that must be lifted before some commands can all be submitted, nearest first. */
export function* barriersBefore(positions: readonly Position[]): Generator<Barrier> {
  for (const action of blockersOf(positions, true)) if (action.kind === 'barrier') yield action.barrier;
}

/**
 * The closed barriers and the libraries' calls that have yet to be submitted, among some commands and before them. It
 * follows waits between queues and claims on arrays. What a callback waits for is only a guess, since attaching a
 * handler looks the same.
 */
export function* blockersOf(
  positions: readonly Position[],
  followsCallbacks: boolean,
): Generator<ActionOf<'barrier' | 'library call'>> {
  const pending = [...positions];
  const claims = new Set<Claim>();
  const cursors = new Map<QueueProgress, { sequence: number; rest: Iterator<Submission> }>();

  for (const { queue, sequence } of pending) {
    if (!(queue instanceof CommandQueue)) continue;
    const cursor = cursors.get(queue) ?? {
      sequence: queue.submitted,
      rest: queue.backlog[Symbol.iterator](),
    };
    cursors.set(queue, cursor);
    for (; cursor.sequence < Math.min(sequence, queue.enqueued); cursor.sequence++) {
      const submission = cursor.rest.next().value as Submission;
      const { action } = submission.command;
      if (action.kind === 'wait') pending.push(action.position);
      if (action.kind === 'library call') yield action;
      if (action.kind === 'barrier' && isClosedBarrier(submission)) {
        yield action;
        if (followsCallbacks) pending.push(...(action.barrier.awaited?.() ?? []));
      }
      const blockers = submission.job?.failure ? [] : [...(submission.use?.claim.blockers ?? [])];
      for (const claim of blockers) {
        if (claim.isDone || claims.has(claim)) continue;
        claims.add(claim);
        for (const earlier of claim.blockers ?? []) blockers.push(earlier);
        if (claim.hasEnded) continue;
        if (claim.position) pending.push(claim.position);
        else yield UNQUEUED;
      }
    }
  }
}
