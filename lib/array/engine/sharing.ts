// Nodes in memory that other threads and processes can hold.

import { Failure } from '../../runtime/failure.js';
import type { Region } from '../../runtime/memory/allocation.js';
import { allocateWaiting } from '../../runtime/memory/new-buffer.js';
import type { Runtime } from '../../runtime/runtime.js';
import { attach, share } from '../../runtime/sharing/share.js';
import type { ShareToken } from '../../runtime/sharing/token.js';
import { type ArrayDType, storedTypeOf } from '../elements/dtypes.js';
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

/** Only such a node's elements can change. */
export const isInSharedMemory = ({ storage }: Node): boolean => storage?.region.allocation.own !== undefined;

/** Whether `shareNode` can take the node as it is. */
export const isShareable = (node: Node, isWritable: boolean): boolean =>
  isInSharedMemory(node) && !(isWritable && node.storage?.region.allocation.isReadOnly);

/** A node in shared memory belongs to the array that was shared or attached. Others get a view, which can be stored. */
export const apartFromShared = (node: Node): Node =>
  isInSharedMemory(node) ? new Node(node.dtype, node.shape, { kind: 'reshape' }, [node]) : node;

/** `elements` is undefined if there are none. */
export async function shareableCopy(
  runtime: Runtime,
  { dtype, shape, byteLength, verdict }: Node,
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
    await (elements ? elements.verdict : verdict)?.passing();
    return copy;
  } catch (error) {
    copy.dropStorage();
    const failure = Failure.of(error);
    failure.observe();
    throw failure.error;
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
    if (region.offset % STORAGE_ALIGNMENT === 0 || region.byteLength === 0)
      return storedIn(region, dtype as ArrayDType, shape);
    // Kernels take storage to be aligned. A slice would be copied for them, and then miss what others write.
    region.allocation.release();
    throw new RangeError(
      `An array must start at a multiple of ${STORAGE_ALIGNMENT} bytes, but the token is of a view that starts at ` +
        `${region.offset}. Share the whole buffer and slice the array, or use gpu.attach()`,
    );
  });
}
