// Collectives of arrays. What NCCL cannot reduce rightly is turned into something that it can, and back.

import { DeviceBuffer } from '../api/buffer.js';
import { type ArrayDType, isComplex, partsOf, storedTypeOf } from '../array/elements/dtypes.js';
import { OPERATIONS } from '../array/elements/operations.js';
import type { Engine } from '../array/engine/engine.js';
import { Runner } from '../array/engine/runner.js';
import type { Call } from '../array/functions/call.js';
import { applyWith } from '../array/functions/compose.js';
import { accumulatorOf, inexactOf, isFloat } from '../array/functions/promotion.js';
import { apply, cast } from '../array/graph/build.js';
import { Node, STORED } from '../array/graph/node.js';
import { formatShape, type Shape } from '../array/graph/shape.js';
import { Verdict } from '../array/graph/verdict.js';
import type { ReduceOp } from '../base/collective.js';
import { copyCommand } from '../runtime/commands/command.js';
import type { Failure } from '../runtime/failure.js';
import type { Region } from '../runtime/memory/allocation.js';
import { makeRoom } from '../runtime/queue/backpressure.js';
import type { CommandQueue } from '../runtime/queue/command-queue.js';
import { Job } from '../runtime/queue/job.js';
import { FROM_KEY, KEY_FOR } from './ordered-keys.js';
import type { Rank } from './rank.js';
import { describeData, describeRequest, isSplit, type Request } from './request.js';

/** How elements are reduced: what they are turned into, the op for that, and how they are turned back. */
interface Route {
  readonly op: ReduceOp | undefined;
  enter(x: Node): Node;
  leave(x: Node): Node;
}

function routeFor(call: Call, dtype: ArrayDType, op: ReduceOp | undefined, divisor: number): Route {
  const through = (wider: ArrayDType) => ({
    op,
    enter: (x: Node) => cast(x, wider),
    leave: (x: Node) => cast(x, dtype),
  });
  if (op === undefined) return through(dtype);
  if (op === 'mean') {
    const result = inexactOf(dtype);
    const leave = (x: Node) => cast(divisor > 1 ? applyWith(OPERATIONS.divide, x, divisor) : x, result);
    return { ...through(accumulatorOf(result)), op: 'sum', leave };
  }
  if (isComplex(dtype) && op !== 'sum') throw call.wrongDType(`real numbers for '${op}'`, dtype);
  if (op === 'sum' || op === 'prod') {
    if (dtype === 'bool')
      throw call.wrongDType(`numbers for '${op}'`, "bool; use astype(), or 'min' or 'max'");
  } else if (isFloat(dtype)) {
    const enter = (x: Node) => apply(KEY_FOR[op], cast(x, accumulatorOf(dtype)));
    return { op, enter, leave: (x) => cast(apply(FROM_KEY, x), dtype) };
  }
  return through(dtype === 'i16' || dtype === 'u16' ? 'i32' : accumulatorOf(dtype));
}

function resultShape(call: Call, request: Request, shape: Shape, size: number): Shape {
  const [first, ...rest] = shape;
  if (request.kind === 'allGather') return call.possible([(first ?? 1) * size, ...rest]);
  if (!isSplit(request)) return shape;
  if (first === undefined || first % size !== 0) {
    throw new RangeError(
      `${call.name} needs a first axis that ${size} ranks can share equally, but the shape is ${formatShape(shape)}`,
    );
  }
  return request.kind === 'allToAll' ? shape : [first / size, ...rest];
}

/** Evaluates a node, whose memory then lasts for the work that `use` enqueues. */
export function withRegion<T>(rank: Rank, engine: Engine, node: Node, use: (region: Region) => T): T {
  node.retain();
  try {
    const [buffer] = engine.lend([node]);
    return use(DeviceBuffer.regionOf(buffer as DeviceBuffer, rank.runtime, undefined, 'The array'));
  } finally {
    node.release();
  }
}

/** Unlike other arrays' work, it was asked for even if nothing reads it. A warning waits for the reads under way. */
function reportUnlessRead({ runtime }: Rank, queue: CommandQueue, failure: Failure): void {
  const allowWarnings = runtime.scheduler.failures.expectReport();
  queue.report(failure, failure);
  void runtime.finished().then(allowWarnings);
}

/** Resolves with the job's failure, if it has one. */
function outcomeOf(rank: Rank, queue: CommandQueue, fill: (job: Job) => void): Promise<unknown> {
  return new Promise((resolve) => {
    const plan = (job: Job) => {
      fill(job);
      job.seal();
      queue.whenCompleted(queue.enqueued, () => resolve(undefined));
    };
    Job.startInternal(queue, plan, (failure) => {
      reportUnlessRead(rank, queue, failure);
      resolve(failure);
    });
  });
}

/** A node that `fill` enqueues the commands for. An empty one has no memory to poison, and fails by its verdict. */
export function filled(
  rank: Rank,
  queue: CommandQueue,
  { dtype, shape }: Pick<Node, 'dtype' | 'shape'>,
  fill: (job: Job, target: Region | undefined) => void,
): Node {
  const node = new Node(dtype, shape, STORED);
  if (node.size === 0) {
    makeRoom(rank.runtime.scheduler);
    node.verdict = new Verdict(outcomeOf(rank, queue, (job) => fill(job, undefined)));
    return node;
  }
  [node.storage] = new Runner(rank.runtime).run({
    sizes: [node.byteLength],
    results: 1,
    inputs: [],
    needsJob: true,
    queue,
    enqueue([block], _, job) {
      job?.onFailure((failure) => reportUnlessRead(rank, queue, failure));
      fill(job as Job, block);
    },
  });
  return node;
}

export function collectiveOfNode(rank: Rank, call: Call, request: Request, x: Node): Node {
  const { kind, root } = request;
  const { size } = rank.seat;
  const isAside = root !== undefined && root !== rank.seat.rank;
  const shape = resultShape(call, request, x.shape, size);
  const route = routeFor(call, x.dtype, request.op, isAside ? 1 : size);
  const input = route.enter(x);
  const { dtype } = input;
  const { op } = route;
  const travelling = dtype === x.dtype && op === request.op ? '' : `a ${op} of ${dtype}`;
  const what = describeRequest(request, describeData(x.dtype, x.shape), travelling);
  const count = (x.size * partsOf(dtype)) / (isSplit(request) ? size : 1);
  const collective = { kind, dtype: storedTypeOf(dtype), count, op, peer: root };
  const exchange = (source: Region | undefined) =>
    filled(rank, rank.queueFor('collectives'), { dtype, shape }, (job, target) => {
      // Its result is its own input, and fails if the collective does.
      const keepsInput = isAside && source && target;
      if (keepsInput) job.queue.enqueue(copyCommand(target, source), job);
      rank.enqueue(job, { what, collective, source: keepsInput ? target : source, target });
    });
  const gives = kind !== 'broadcast' || !isAside;
  const arrived = gives ? withRegion(rank, call.home.engine, input, exchange) : exchange(undefined);
  const result = route.leave(arrived);
  result.verdict = arrived.verdict;
  return result;
}
