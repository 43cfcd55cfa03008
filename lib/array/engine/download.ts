// Reads stored elements into a new typed array.

import type { TypedArray } from '../../base/dtype.js';
import { isHalfType } from '../../base/half.js';
import { hostRangeOf } from '../../runtime/memory/host-range.js';
import type { CommandQueue } from '../../runtime/queue/command-queue.js';
import { Job } from '../../runtime/queue/job.js';
import type { Runtime } from '../../runtime/runtime.js';
import { arrayToFill, populateNewArray } from '../../runtime/transfer/new-array.js';
import { enqueueDownload } from '../../runtime/transfer/transfer.js';
import { partsOf, storedTypeOf } from '../elements/dtypes.js';
import type { Node } from '../graph/node.js';
import type { Storage } from '../graph/storage.js';
import { queueBehind } from './runner.js';
import { type Elements, elementsOf } from './views.js';

/** `elements` is undefined if there are none. It rejects if their verdict is bad. */
export function download(
  runtime: Runtime,
  { dtype, size, verdict: own }: Pick<Node, 'dtype' | 'size'> & Partial<Pick<Node, 'verdict'>>,
  elements: Elements | undefined,
  chosen?: CommandQueue,
  signal?: AbortSignal,
): Promise<TypedArray> {
  const storedType = storedTypeOf(dtype);
  const array = arrayToFill(isHalfType(storedType) ? 'f32' : storedType, size * partsOf(dtype));
  const range = hostRangeOf(array, 'The new array', runtime.backend);
  const queue =
    chosen ?? (elements && queueBehind([elements.base.storage as Storage])) ?? runtime.borrowQueue(false);
  // The job's closures must not name `elements`, or a pending read would keep its node from being collected.
  const [region, verdict] = [elements?.region, elements ? elements.verdict : own];
  return Job.start(queue, signal, (job) => {
    job.result = array;
    populateNewArray(job, range);
    if (region)
      enqueueDownload(job, region, isHalfType(storedType) ? { ...range, halfType: storedType } : range);
    if (verdict) {
      job.beginPart();
      verdict.passing().then(
        () => job.endPart(),
        (error) => job.fail(error),
      );
    }
    job.seal();
  });
}

/** The first bytes of the elements, as memory has them. */
export function downloadBytes(
  runtime: Runtime,
  elements: Elements | undefined,
  size: number,
  signal: AbortSignal | undefined,
): Promise<Uint8Array> {
  const first = elements && { ...elements, region: elements.region.part(0, size) };
  return download(runtime, { dtype: 'u8', size }, first, undefined, signal) as Promise<Uint8Array>;
}

/** The value of a check's stored evidence. Its own verdict is ignored, since the check inherits that anyway. */
export async function downloadEvidence(runtime: Runtime, evidence: Node): Promise<bigint> {
  const elements = { ...(elementsOf(evidence) as Elements), verdict: undefined };
  return ((await download(runtime, evidence, elements)) as BigInt64Array)[0] as bigint;
}
