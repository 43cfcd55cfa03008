// What the threads of a warp or a block compute together: with shuffles where the device has them, and otherwise
// through shared memory.
//
// Both ways add in the same order, so every device gives the same bits. A total is a pairwise sum over the threads in
// their linear order. A running sum is the pairwise sum of the 32 lanes up to the thread's own, added to the totals of
// the warps before, which are added in turn. A missing thread counts as a value that changes nothing.

import type { Triple } from '../../base/backend.js';
import { powerOfTwoFrom } from '../../base/size-class.js';
import { type Builder, constant } from '../ir/builder.js';
import {
  isFloat,
  isSigned,
  isWide,
  type Memory,
  type ShuffleMode,
  threadsIn,
  type Value,
  type ValueType,
  WARP_SIZE,
} from '../ir/kernel.js';

type Reducer = 'add' | 'min' | 'max' | 'or';
type Word = 'u32' | 'u64';

const LAST_LANE = WARP_SIZE - 1;
/** Up to so many warps' totals, a thread that loads them all does less than one that shuffles. */
const FEW_WARPS = 8;

const wordOf = (type: ValueType): Word => (isWide(type) ? 'u64' : 'u32');

function identityOf(reducer: Reducer, type: ValueType): Value {
  // Adding 0 would change a -0.
  if (reducer === 'add' || reducer === 'or') return constant(type, -0);
  if (isFloat(type)) return constant(type, reducer === 'min' ? Infinity : -Infinity);
  const least = isSigned(type) ? -(2n ** (isWide(type) ? 63n : 31n)) : 0n;
  return constant(type, reducer === 'min' ? least - 1n : least);
}

/** All the threads of the block must reach each call together. Calls are written in the order that they run. */
export class Together {
  readonly #builder: Builder;
  readonly #block: Readonly<Triple>;
  readonly #hasShuffles: boolean;
  readonly #threads: number;
  readonly #warps: number;
  /** It has an element for each warp if there are shuffles, and otherwise for each lane of each warp. */
  readonly #scratch = new Map<Word, Memory>();

  constructor(builder: Builder, block: Readonly<Triple>, hasShuffles: boolean) {
    this.#builder = builder;
    this.#block = block;
    this.#hasShuffles = hasShuffles;
    this.#threads = threadsIn(block);
    this.#warps = Math.ceil(this.#threads / WARP_SIZE);
  }

  /** The thread's place in its block, with x running fastest. */
  linearThread(): Value {
    const b = this.#builder;
    const [width, height, depth] = this.#block;
    let thread = b.threadIndex();
    if (height > 1) thread = b.op('add', thread, b.op('mul', b.position('threadIndex', 1), width));
    if (depth > 1) thread = b.op('add', thread, b.op('mul', b.position('threadIndex', 2), width * height));
    return thread;
  }

  /**
   * `index` takes its operand modulo 32. The others give the thread's own value for an operand that is not from 0 to
   * 31, and all do if the source is outside the warp or the block.
   */
  shuffle(mode: ShuffleMode, value: Value, operand: Value): Value {
    const b = this.#builder;
    const low = b.op('and', operand, LAST_LANE);
    const received =
      this.#hasShuffles && this.#isWhole ? b.shuffle(value, low, mode) : this.#receive(mode, value, low);
    return mode === 'index' ? received : b.select(b.op('eq', low, operand), received, value);
  }

  ballot(condition: Value): Value {
    const b = this.#builder;
    if (this.#hasShuffles) return b.ballot(condition);
    return this.#warpReduce('or', b.op('shl', b.convert('u32', condition), b.convert('u32', this.#lane)));
  }

  warpSum(value: Value): Value {
    return this.#warpReduce('add', value);
  }

  blockReduce(reducer: 'add' | 'min' | 'max', value: Value): Value {
    const [b, { type }] = [this.#builder, value];
    if (this.#warps === 1) return this.#warpReduce(reducer, value);
    if (this.#hasShuffles) this.#publishOfWarp(0, this.#warpReduce(reducer, value));
    else {
      this.#publish(value);
      b.if(b.op('eq', this.#lane, 0), () =>
        this.#store(this.#firstOfWarp, this.#publishedTotal(reducer, type)),
      );
      b.control('barrier');
    }
    // A last warp that is not whole may lack the lanes to hold all the totals.
    if (!this.#hasShuffles || !this.#isWhole || this.#warps <= FEW_WARPS)
      return this.#pairwise(reducer, this.#ofWarps(type, this.#warps));
    const count = powerOfTwoFrom(this.#warps);
    const warp = b.op('and', this.#lane, count - 1);
    let total = b.select(b.op('lt', warp, this.#warps), this.#load(type, warp), identityOf(reducer, type));
    for (let stride = 1; stride < count; stride *= 2) total = b.op(reducer, total, b.shuffle(total, stride));
    return total;
  }

  /** The sum of the values up to and with the thread's own. */
  blockScan(value: Value): Value {
    const b = this.#builder;
    const inWarp = this.#warpScan(value);
    if (this.#warps === 1) return inWarp;
    this.#publishOfWarp(LAST_LANE, inWarp);
    const nothing = identityOf('add', value.type);
    const before = this.#ofWarps(value.type, this.#warps - 1).reduce(
      (sum, total, warp) => b.select(b.op('lt', warp, this.#warp), b.op('add', sum, total), sum),
      nothing,
    );
    return b.op('add', before, inWarp);
  }

  /** Whether the last warp has all its lanes. */
  get #isWhole(): boolean {
    return this.#threads % WARP_SIZE === 0;
  }

  get #lane(): Value {
    return this.#builder.op('and', this.linearThread(), LAST_LANE);
  }

  get #warp(): Value {
    return this.#builder.op('shr', this.linearThread(), Math.log2(WARP_SIZE));
  }

  get #firstOfWarp(): Value {
    return this.#builder.op('and', this.linearThread(), ~LAST_LANE);
  }

  /** Whether the thread's warp has that lane, which is from 0 to 31. */
  #has(lane: Value | number): Value {
    const b = this.#builder;
    const isCertain = this.#isWhole || (typeof lane === 'number' && lane < this.#threads % WARP_SIZE);
    return isCertain
      ? constant('bool', true)
      : b.op('lt', b.op('add', this.#firstOfWarp, lane), this.#threads);
  }

  #receive(mode: ShuffleMode, value: Value, operand: Value): Value {
    const [b, lane] = [this.#builder, this.#lane];
    const wanted =
      mode === 'index'
        ? operand
        : b.op(mode === 'up' ? 'sub' : mode === 'down' ? 'add' : 'xor', lane, operand);
    const inWarp = b.select(b.op('lt', b.convert('u32', wanted), WARP_SIZE), wanted, lane);
    const source = b.select(this.#has(inWarp), inWarp, lane);
    if (this.#hasShuffles) return b.shuffle(value, source, 'index');
    this.#publish(value);
    return this.#load(value.type, b.op('add', this.#firstOfWarp, source));
  }

  #warpReduce(reducer: Reducer, value: Value): Value {
    const b = this.#builder;
    if (!this.#hasShuffles) {
      this.#publish(value);
      return this.#publishedTotal(reducer, value.type);
    }
    let total = value;
    for (let stride = 1; stride < Math.min(WARP_SIZE, this.#threads); stride *= 2) {
      if (this.#isWhole) total = b.op(reducer, total, b.shuffle(total, stride));
      else {
        // The lanes of the neighbouring group all have its total, and if any exists, the first does.
        const first = b.op('and', b.op('xor', this.#lane, stride), -stride);
        const other = this.#receive('index', total, first);
        total = b.select(this.#has(first), b.op(reducer, total, other), total);
      }
    }
    return total;
  }

  #warpScan(value: Value): Value {
    const [b, lane, { type }] = [this.#builder, this.#lane, value];
    const reach = Math.min(WARP_SIZE, this.#threads);
    if (this.#hasShuffles) {
      let sum = value;
      for (let stride = 1; stride < reach; stride *= 2)
        sum = b.select(b.op('le', stride, lane), b.op('add', sum, b.shuffle(sum, stride, 'up')), sum);
      return sum;
    }
    this.#publish(value);
    const window = Array.from({ length: reach }, (_, back) => {
      const loaded = this.#load(type, b.op('sub', this.linearThread(), b.op('min', lane, back)));
      return b.select(b.op('le', back, lane), loaded, identityOf('add', type));
    });
    return this.#pairwise('add', window);
  }

  #pairwise(reducer: Reducer, values: readonly Value[]): Value {
    if (values.length === 1) return values[0] as Value;
    const half = powerOfTwoFrom(values.length) / 2;
    const parts = [values.slice(0, half), values.slice(half)].map((part) => this.#pairwise(reducer, part));
    return this.#builder.op(reducer, ...parts);
  }

  /** Of what the lanes of the thread's warp have published. */
  #publishedTotal(reducer: Reducer, type: ValueType): Value {
    const b = this.#builder;
    const values = Array.from({ length: Math.min(WARP_SIZE, this.#threads) }, (_, lane) => {
      const exists = this.#has(lane);
      // A missing lane's element was never written.
      const source = b.select(exists, b.op('add', this.#firstOfWarp, lane), this.#firstOfWarp);
      return b.select(exists, this.#load(type, source), identityOf(reducer, type));
    });
    return this.#pairwise(reducer, values);
  }

  /** What the first `count` warps have published. */
  #ofWarps(type: ValueType, count: number): Value[] {
    const stride = this.#hasShuffles ? 1 : WARP_SIZE;
    return Array.from({ length: count }, (_, warp) => this.#load(type, constant('i32', warp * stride)));
  }

  /** Lets the block load each thread's value, at its linear index. */
  #publish(value: Value): void {
    this.#awaitReaders(value.type);
    this.#store(this.linearThread(), value);
    this.#builder.control('barrier');
  }

  /** Lets the block load the value of that lane of each warp. */
  #publishOfWarp(lane: number, value: Value): void {
    const b = this.#builder;
    const index = this.#hasShuffles ? this.#warp : this.#firstOfWarp;
    this.#awaitReaders(value.type);
    b.if(b.op('eq', this.#lane, lane), () => this.#store(index, value));
    b.control('barrier');
  }

  /** Other threads may still be loading what an earlier call, or an earlier turn of this one, left in the scratch. */
  #awaitReaders(type: ValueType): void {
    if (this.#scratch.has(wordOf(type)) || this.#builder.isInLoop) this.#builder.control('barrier');
  }

  #memoryOf(word: Word): Memory {
    const length = this.#hasShuffles ? powerOfTwoFrom(this.#warps) : this.#warps * WARP_SIZE;
    const memory = this.#scratch.get(word) ?? this.#builder.sharedMemory(word, length);
    this.#scratch.set(word, memory);
    return memory;
  }

  #store(index: Value, value: Value): void {
    const [b, word] = [this.#builder, wordOf(value.type)];
    b.store(this.#memoryOf(word), index, [
      value.type === 'bool' ? b.convert(word, value) : b.bitcast(word, value),
    ]);
  }

  #load(type: ValueType, index: Value): Value {
    const b = this.#builder;
    const [word] = b.load(this.#memoryOf(wordOf(type)), index) as [Value];
    return type === 'bool' ? b.convert(type, word) : b.bitcast(type, word);
  }
}
