// Lowers the function of `gpu.kernel`.

import type { Triple } from '../../base/backend.js';
import { wrongType } from '../../base/check.js';
import type { DType } from '../../base/dtype.js';
import type { ParameterType } from '../../base/signature.js';
import type { FaultSite } from '../../runtime/faults/note.js';
import { Builder, constant } from '../ir/builder.js';
import type { KernelIr } from '../ir/kernel.js';
import { pruned } from '../ir/prune.js';
import { namespace } from './builtins.js';
import { Context, settle } from './context.js';
import { Convention } from './convention.js';
import type { Dependencies } from './dependencies.js';
import { followPath, Memo } from './flow.js';
import { FunctionLowering, Program } from './functions.js';
import { elementOf } from './memory.js';
import { boolean, type Operand, plain } from './operand.js';
import { wholes } from './range.js';
import { CAN_FAIL, globalIndex, type Launch, MAY_WAIT, threadMembers, WORKS_TOGETHER } from './thread.js';
import { listedValues } from './uses.js';

export interface KernelRequest {
  readonly signature: readonly ParameterType[];
  readonly uses: unknown;
  readonly block: Readonly<Triple> | undefined;
  /** The device's limit along each axis. */
  readonly largestBlock: Readonly<Triple>;
  readonly checkBounds: boolean;
  /** What messages call it. The IR gets it as it is. */
  readonly name: string;
  readonly hasShuffles: boolean;
}

export interface LoweredKernel {
  readonly ir: KernelIr;
  /** By site. It is empty if the kernel cannot fail. */
  readonly faults: readonly FaultSite[];
  /** Otherwise its code stops the spare threads. */
  readonly startsWholeBlocks: boolean;
  /** Throws if a listed value is no longer what was compiled. */
  checkUses(): void;
}

const LENGTHS = wholes(0, 2 ** 40);

function argumentOf(convention: Convention, type: ParameterType, index: number): Operand {
  const given = convention.argument(index);
  if (!('memory' in given))
    return type === 'bool' ? boolean(given, true) : elementOf(type as DType, given, true);
  return {
    kind: 'array',
    id: given.memory.name,
    memory: given.memory,
    length: plain(given.length, LENGTHS, true),
  };
}

function stopSpareThreads(context: Context, launch: Launch): void {
  const { builder } = context;
  for (const axis of [0, 1, 2] as const) {
    if (launch.block?.[axis] === 1) continue;
    const threads = builder.convert('u32', launch.convention.threads(axis));
    builder.if(builder.op('le', threads, globalIndex(context, launch, axis)), () =>
      builder.control('return'),
    );
  }
}

/** A function of its own, so that it keeps nothing of the lowering alive. */
const checkerOf = (fn: object, uses: unknown, dependencies: Dependencies) => (): void => {
  const change = dependencies.isEmpty ? undefined : dependencies.findChange(fn, listedValues(uses));
  if (change) throw change.error;
};

export function lowerKernel(fn: unknown, request: KernelRequest): LoweredKernel {
  if (typeof fn !== 'function') throw wrongType('The second argument of kernel()', 'a function', fn);
  const { signature, block, largestBlock, name, hasShuffles } = request;
  const program = new Program(fn, request.uses);
  const memo = new Memo();
  const { context, bareResult } = settle(memo, () => {
    const builder = new Builder();
    const convention = new Convention(builder, signature);
    const launch = {
      convention,
      polls: builder.declare(constant('u32', 0)),
      block,
      largestBlock,
      hasShuffles,
    };
    const context = new Context({
      builder,
      memo,
      name,
      checksBounds: request.checkBounds,
      failsOnZero: true,
      mayEnd: memo.has(WORKS_TOGETHER) ? 'block' : 'thread',
      noteFault: (site, index, length) => convention.noteFault(site, index, length),
    });
    if (!memo.has(WORKS_TOGETHER)) stopSpareThreads(context, launch);
    const args = signature.map((type, index) => argumentOf(convention, type, index));
    const thread = namespace(context, 'the last parameter', threadMembers(launch));
    const lowering = new FunctionLowering(context, program);
    followPath(() => lowering.run([...args, thread], "the signature's types", () => undefined));
    if (memo.has(MAY_WAIT) && context.faults.length > 0) memo.add(CAN_FAIL);
    return { context, bareResult: lowering.bareResult };
  });
  // Only the last pass tells, since a loop's first try can pass over a store.
  if (bareResult)
    throw context.wholeRefusal(
      `it returns ${bareResult}, which nothing receives. Store results in an array that is a parameter, as in y[index] = value, and end early with a bare return. np.map() makes an array of what a function returns`,
    );
  return {
    ir: pruned(context.builder.finish(name, block)),
    faults: context.faults,
    startsWholeBlocks: memo.has(WORKS_TOGETHER),
    checkUses: checkerOf(fn, request.uses, program.uses.dependencies),
  };
}
