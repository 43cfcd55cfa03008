// Plans copies between two opens, of one device or of any two. A failure is reported by the target's.

import { command } from '../commands/command.js';
import { access } from '../hazards/access.js';
import type { Region } from '../memory/allocation.js';
import { hostRangeOf } from '../memory/host-range.js';
import { admit, makeRoom } from '../queue/backpressure.js';
import type { CommandQueue } from '../queue/command-queue.js';
import { Job } from '../queue/job.js';
import type { Runtime } from '../runtime.js';
import { enqueueDownload, enqueueUpload } from './transfer.js';

export interface PeerSide {
  readonly runtime: Runtime;
  readonly queue: CommandQueue;
  readonly region: Region;
}

/** A copy through the host holds two of these, whatever its size. */
const CHUNK_BYTES = 32 * 2 ** 20;

/** It takes its place in the source's queue too. */
function copyDirectly(target: PeerSide, source: PeerSide): void {
  const action = {
    kind: 'peer read',
    target: target.region,
    source: source.region,
    peer: source.runtime,
  } as const;
  target.queue.waitFor(source.queue, source.queue.enqueued);
  target.queue.enqueue(command(action, [access(source.region, 'read'), access(target.region, 'overwrite')]));
  source.queue.waitFor(target.queue, target.queue.enqueued);
}

/** The claims on the two arrays order the halves, and pass a failure from one to the other. */
function copyThroughHost(target: PeerSide, source: PeerSide): void {
  const total = source.region.byteLength;
  const buffers: ArrayBuffer[] = [];
  for (let start = 0, turn = 0; start < total; start += CHUNK_BYTES, turn = 1 - turn) {
    const bytes = Math.min(CHUNK_BYTES, total - start);
    const buffer = buffers[turn] ?? new ArrayBuffer(bytes);
    buffers[turn] = buffer;
    const range = hostRangeOf(new Uint8Array(buffer, 0, bytes), 'A staged copy', source.runtime.backend);
    Job.startInternal(source.queue, (job) => {
      enqueueDownload(job, source.region.part(start, bytes), range);
      job.seal();
    });
    void Job.startUnbounded(target.queue, (job) => {
      enqueueUpload(job, target.region.part(start, bytes), range);
      job.seal();
    });
  }
}

export function copyBetweenDevices(target: PeerSide, source: PeerSide): void {
  makeRoom(source.runtime.scheduler);
  const [to, from] = [target.runtime.backend, source.runtime.backend];
  // Shared memory is mapped for its own device alone, whatever access its peers have.
  const isShared = [target, source].some(({ region }) => region.allocation.own);
  const isDirect = (!isShared || to.info.id === from.info.id) && to.reaches?.(from);
  admit(target.runtime.scheduler, () => (isDirect ? copyDirectly : copyThroughHost)(target, source));
}
