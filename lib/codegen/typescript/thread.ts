// The last parameter of a kernel's function.

import type { Triple } from '../../base/backend.js';
import { DTYPES, elementSize, isDType } from '../../base/dtype.js';
import { constant, type Slot } from '../ir/builder.js';
import {
  type AtomicUpdate,
  type Axis,
  MAX_PRINTED_VALUES,
  type Position,
  threadsIn,
  type Value,
  WARP_SIZE,
} from '../ir/kernel.js';
import { floatTypeOf, resultOf } from './arithmetic.js';
import { exact } from './bigints.js';
import { toInt32 } from './bits.js';
import { type Builtin, type Builtins, MATH_EXTRAS, namespace } from './builtins.js';
import { truthOf } from './comparison.js';
import type { Context } from './context.js';
import type { Convention } from './convention.js';
import { atomic, clear } from './memory.js';
import {
  type ArrayOperand,
  bigint,
  bigintTypeFor,
  boolean,
  constantOf,
  isScalar,
  type NumberOperand,
  numberOf,
  type Operand,
  plain,
  type Scalar,
  typeFor,
  UNDEFINED,
  valueAs,
} from './operand.js';
import { corners, I32, isInteger, magnitudeOf, product, U32, wholes } from './range.js';
import { printedParts } from './text.js';
import { Together } from './together.js';

/** In the memo, for a kernel whose threads work with one another. */
export const WORKS_TOGETHER = 'works together';
/** Likewise, for one with a loop that may wait for another thread, and if it also has checks. */
export const MAY_WAIT = 'may wait';
export const CAN_FAIL = 'can fail';

const TURNS_PER_LOOK = 256;

/** Whatever passes the device's own limit is refused when the kernel is loaded. */
const MOST_SHARED_ELEMENTS = 2 ** 20;
/** A CPU's OpenCL driver keeps those of all a block's threads on one stack. */
const MOST_LOCAL_BYTES = 4096;

export interface Launch {
  readonly convention: Convention;
  /** A `u32` that counts the thread's turns of loops that may be waiting. */
  readonly polls: Slot;
  readonly block: Readonly<Triple> | undefined;
  /** The device's limit along each axis. */
  readonly largestBlock: Readonly<Triple>;
  readonly hasShuffles: boolean;
}

/** A `u32`, since that of a spare thread can pass 2^31. */
export function globalIndex({ builder }: Context, { block }: Launch, axis: Axis): Value {
  const of = (position: Position) => builder.convert('u32', builder.position(position, axis));
  const start = builder.op('mul', of('blockIndex'), block?.[axis] ?? of('blockSize'));
  return block?.[axis] === 1 ? of('blockIndex') : builder.op('add', start, of('threadIndex'));
}

const dimensions = (name: string, along: (context: Context, axis: Axis) => Operand): Builtin => ({
  get: (context) =>
    namespace(context, name, {
      x: { get: () => along(context, 0) },
      y: { get: () => along(context, 1) },
      z: { get: () => along(context, 2) },
    }),
});

function positions(launch: Launch): Builtins {
  const { block, largestBlock, convention } = launch;
  const read = ({ builder }: Context, position: Position, axis: Axis, least: number, most: number) =>
    plain(builder.position(position, axis), wholes(least, most), position !== 'threadIndex');
  const global = (context: Context, axis: Axis) => {
    const value = context.builder.convert('i32', globalIndex(context, launch, axis));
    return plain(value, wholes(0, I32.most - 1), block?.[axis] === 1);
  };
  const lane = ({ builder }: Context) => {
    const linear = ([2, 1, 0] as const).reduce<Value>(
      (outer, axis) => {
        if (block?.[axis] === 1) return outer;
        const rows = builder.op('mul', outer, block?.[axis] ?? builder.position('blockSize', axis));
        return builder.op('add', rows, builder.position('threadIndex', axis));
      },
      constant('i32', 0),
    );
    return plain(builder.op('and', linear, WARP_SIZE - 1), wholes(0, WARP_SIZE - 1), false);
  };
  return {
    index: { get: (context) => global(context, 0) },
    count: { get: () => plain(convention.threads(0), wholes(1, I32.most), true) },
    global: dimensions('global', global),
    threadIdx: dimensions('threadIdx', (context, axis) =>
      read(context, 'threadIndex', axis, 0, (block?.[axis] ?? largestBlock[axis]) - 1),
    ),
    blockIdx: dimensions('blockIdx', (context, axis) =>
      read(context, 'blockIndex', axis, 0, Math.floor((I32.most - 1) / (block?.[axis] ?? 1))),
    ),
    blockDim: dimensions('blockDim', (context, axis) =>
      read(context, 'blockSize', axis, block?.[axis] ?? 1, block?.[axis] ?? largestBlock[axis]),
    ),
    gridDim: dimensions('gridDim', (context, axis) =>
      read(context, 'gridSize', axis, 1, Math.ceil(I32.most / (block?.[axis] ?? 1))),
    ),
    lane: { get: lane },
  };
}

function scalarOf(context: Context, operand: Operand): Scalar {
  if (isScalar(operand)) return context.unmixed(operand);
  throw context.mismatch(operand, 'a number, a bigint or a boolean');
}

/** Another thread's value of the same expression. The threads have come the same way, so it has the same range. */
function alike(operand: Scalar, value: Value, isUniform: boolean): Scalar {
  if (operand.kind === 'boolean') return boolean(value, isUniform);
  if (operand.kind === 'bigint') return bigint(value, operand.range, isUniform);
  return resultOf([{ ...operand, isUniform }], value, operand.range);
}

/** Of from one to `most` threads' values. Integers are added exactly. */
function sumOf(
  context: Context,
  given: Operand,
  most: number,
  isUniform: boolean,
  add: (value: Value) => Value,
): Scalar {
  const { builder } = context;
  if (given.kind === 'bigint') {
    const range = corners(given.range, wholes(1n, BigInt(most)), (x, count) => x * count);
    return bigint(add(valueAs(builder, bigintTypeFor(range), given)), range, isUniform);
  }
  const number: NumberOperand = { ...context.number(given), isUniform };
  const range = product(number.range, wholes(1, most));
  if (isInteger(range)) return plain(add(valueAs(builder, typeFor(range), number)), range, isUniform);
  // The sum of up to 1,024 safe integers fits 64 bits, and is then rounded once. OpenCL has larger blocks.
  if (isInteger(number.range) && magnitudeOf(range) < 2 ** 63)
    return plain(builder.convert('f64', add(valueAs(builder, 'i64', number))), range, isUniform);
  return resultOf([number], add(valueAs(builder, floatTypeOf([number]), number)));
}

/** A loop may be waiting for a lock that a failed thread holds. It looks now and then, since all threads look at one word. */
function giveUpIfFailed(context: Context, { convention, polls }: Launch): void {
  const { builder, target } = context;
  if (!target.memo.has(CAN_FAIL)) {
    target.memo.add(MAY_WAIT, false);
    return;
  }
  const [count, holds] = [builder.op('add', builder.read(polls), 1), builder.declare(constant('bool', true))];
  builder.assign(polls, count);
  builder.if(builder.op('eq', builder.op('and', count, TURNS_PER_LOOK - 1), 0), () =>
    builder.assign(holds, builder.op('not', convention.hasFailed())),
  );
  context.check({
    holds: boolean(builder.read(holds), false),
    problem: 'Another thread failed during the wait',
  });
}

/** The members for one pass. */
export function threadMembers(launch: Launch): Builtins {
  const { block, hasShuffles } = launch;
  const blockSize = block ? threadsIn(block) : 0;
  let made: Together | undefined;
  /** By site, since a loop may be lowered several times. */
  const localBytes = new Map<string, number>();

  function together(context: Context): Together {
    if (!block)
      throw context.refusal(
        'it works across the threads of a block. Give the kernel one, as in { block: 256 }',
      );
    if (context.flow.isDivergent)
      throw context.refusal(
        "all of a block's threads must reach it, but it follows a return, a break or a continue that only some take, " +
          'or stands under a condition that differs between them. Let every thread come here, and put the condition ' +
          'around the loads and stores',
      );
    context.target.memo.add(WORKS_TOGETHER);
    made ??= new Together(context.builder, block, hasShuffles);
    return made;
  }

  function newArray(
    context: Context,
    args: readonly Operand[],
    site: string,
    space: 'shared' | 'local',
  ): ArrayOperand {
    const [type, given] = context.arguments(args, 2);
    const dtype = type.kind === 'literal' ? type.value : undefined;
    if (!isDType(dtype))
      throw context.refusal(`its type must be one of ${DTYPES.map((each) => `'${each}'`).join(', ')}`);
    const length = context.constantInteger(given, 'its length', 1, MOST_SHARED_ELEMENTS);
    if (space === 'local') localBytes.set(site, length * elementSize(dtype));
    if ([...localBytes.values()].reduce((sum, bytes) => sum + bytes, 0) > MOST_LOCAL_BYTES)
      throw context.refusal(
        `a thread's local arrays may take ${MOST_LOCAL_BYTES} bytes in all. Pass a buffer with a part for each thread`,
      );
    // Atomics work on whole words.
    const perWord = Math.ceil(4 / elementSize(dtype));
    const memory = context.builder[`${space}Memory`](dtype, Math.ceil(length / perWord) * perWord);
    return { kind: 'array', id: site, memory, length: numberOf(length) };
  }

  const shuffle =
    (mode: 'index' | 'up' | 'down' | 'xor'): Builtin =>
    (context, args) => {
      const [given, lane] = context.arguments(args, 2);
      const operand = scalarOf(context, given);
      const source = valueAs(context.builder, 'i32', toInt32(context, context.number(lane)));
      return alike(operand, together(context).shuffle(mode, operand.value, source), false);
    };

  /** Whatever follows may count on all threads' having the same result, so none of them may have failed. */
  const acrossBlock =
    (write: (context: Context, threads: Together, operand: Operand) => Operand): Builtin =>
    (context, args) => {
      const threads = together(context);
      context.barrier(false);
      return write(context, threads, context.arguments(args, 1)[0]);
    };

  const extreme = (operator: 'min' | 'max') =>
    acrossBlock((context, threads, given) => {
      const operand = given.kind === 'bigint' ? exact(context, given) : context.number(given);
      return alike(operand, threads.blockReduce(operator, operand.value), true);
    });

  const update =
    (operator: AtomicUpdate): Builtin =>
    (context, args) => {
      const old = atomic(context, operator, args);
      const given = args[2] as Operand;
      const isRead = given.kind === 'number' && constantOf(given) === 0;
      if (context.builder.isInLoop && (isRead || operator === 'exchange' || operator === 'compareExchange'))
        giveUpIfFailed(context, launch);
      return old;
    };

  return {
    ...positions(launch),
    shared(context, args, site) {
      const threads = together(context);
      const array = newArray(context, args, site, 'shared');
      // Others may still be reading what the loop's last turn left.
      if (context.builder.isInLoop) context.barrier(true);
      clear(context, array, threads.linearThread(), blockSize);
      context.barrier(true);
      return array;
    },
    local(context, args, site) {
      const array = newArray(context, args, site, 'local');
      clear(context, array, constant('i32', 0), 1);
      return array;
    },
    syncThreads(context, args) {
      context.arguments(args, 0);
      together(context);
      context.barrier(true);
      return UNDEFINED;
    },
    atomicAdd: update('add'),
    atomicMin: update('min'),
    atomicMax: update('max'),
    atomicAnd: update('and'),
    atomicOr: update('or'),
    atomicXor: update('xor'),
    atomicExchange: update('exchange'),
    atomicCompareExchange: update('compareExchange'),
    shuffle: shuffle('index'),
    shuffleUp: shuffle('up'),
    shuffleDown: shuffle('down'),
    shuffleXor: shuffle('xor'),
    ballot(context, args) {
      const { value } = truthOf(context, context.arguments(args, 1)[0]);
      return plain(together(context).ballot(value), U32, false);
    },
    warpSum: (context, args) =>
      sumOf(context, context.arguments(args, 1)[0], WARP_SIZE, false, (value) =>
        together(context).warpSum(value),
      ),
    blockSum: acrossBlock((context, threads, operand) =>
      sumOf(context, operand, blockSize, true, (value) => threads.blockReduce('add', value)),
    ),
    blockMin: extreme('min'),
    blockMax: extreme('max'),
    blockScan: acrossBlock((context, threads, operand) =>
      sumOf(context, operand, blockSize, false, (value) => threads.blockScan(value)),
    ),
    print(context, args) {
      const parts = args.flatMap((each, index) => [
        ...(index > 0 ? [' '] : []),
        ...printedParts(context, each),
      ]);
      if (parts.filter((part) => typeof part !== 'string').length > MAX_PRINTED_VALUES)
        throw context.refusal(`one line may have ${MAX_PRINTED_VALUES} values. Print several lines`);
      context.builder.print(parts);
      context.effects++;
      return UNDEFINED;
    },
    ...MATH_EXTRAS,
  };
}
