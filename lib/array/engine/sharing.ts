// Nodes in memory that other threads and processes can hold.

import { elementSize } from '../../base/dtype.js';
import type { Region } from '../../runtime/memory/allocation.js';
import { allocateWaiting } from '../../runtime/memory/new-buffer.js';
import type { Runtime } from '../../runtime/runtime.js';
import { attach, share } from '../../runtime/sharing/share.js';
import type { ShareToken } from '../../runtime/sharing/token.js';
import { type ArrayDType, storedTypeOf } from '../elements/dtypes.js';
import { slice } from '../graph/build.js';
import { Node, STORED } from '../graph/node.js';
import type { Shape } from '../graph/shape.js';
import { STORAGE_ALIGNMENT, Storage } from '../graph/storage.js';
import { currentRequest } from '../scope.js';
import type { Elements } from './views.js';

/** Even an empty one has storage, since that keeps its tokens good. */
function storedIn(region: Region, dtype: ArrayDType, shape: Shape): Node {
  const node = new Node(dtype, shape, STORED);
  node.storage = new Storage(region);
  return node;
}

/** Whether `shareNode` can take the node as it is. */
export function isShareable({ storage }: Node, isWritable: boolean): boolean {
  const allocation = storage?.region.allocation;
  return allocation?.own !== undefined && !(isWritable && allocation.isReadOnly);
}

/** `elements` is undefined if there are none. */
export async function shareableCopy(
  runtime: Runtime,
  { dtype, shape, byteLength }: Node,
  elements: Elements | undefined,
): Promise<Node> {
  const copy = await allocateWaiting(runtime, runtime.borrowQueue(), undefined, {
    bytes: byteLength,
    source: elements?.region,
    isShareable: true,
    request: currentRequest(),
    wrap: (region) => storedIn(region, dtype, shape),
  });
  try {
    await elements?.verdict?.passing();
    return copy;
  } catch (error) {
    copy.dropStorage();
    throw error;
  }
}

export function shareNode(runtime: Runtime, node: Node, writable: boolean): Promise<ShareToken> {
  const { storage, dtype, shape } = node;
  runtime.checkUsable();
  const claims = { dtype: storedTypeOf(dtype), writable, array: { dtype, shape: [...shape] } };
  return share(runtime, (storage as Storage).region, claims);
}

/** A buffer's token gives one axis. */
export function attachNode(runtime: Runtime, token: ShareToken): Promise<Node> {
  const { dtype, shape } = token.array ?? { dtype: token.dtype, shape: [token.length] };
  return attach(runtime, token, (region) => {
    // Only a buffer's view can start anywhere. It becomes a view here too, since kernels take storage to be aligned.
    const lead = region.offset % STORAGE_ALIGNMENT;
    if (lead === 0) return storedIn(region, dtype as ArrayDType, shape);
    const start = lead / elementSize(token.dtype);
    const base = storedIn(region.part(-lead, lead + region.byteLength), token.dtype, [start + token.length]);
    return slice(base, [{ start, step: 1, count: token.length }]);
  });
}
