// `np.rng`, and the methods of its generators.

import { randomBytes } from 'node:crypto';
import { outOfRange, wrongType } from '../../base/check.js';
import { INTEGERS, NORMAL, UNIFORM } from '../elements/draws.js';
import { OPERATIONS } from '../elements/operations.js';
import { apply, cast, reshape } from '../graph/build.js';
import type { Node } from '../graph/node.js';
import type { Shape } from '../graph/shape.js';
import type { Generator } from '../types/random.js';
import { Call, isOptions, type Operand } from './call.js';
import { applyWith, filled, gatherAxes, MOST_I32, shapeOf } from './compose.js';
import { isInteger } from './promotion.js';
import { RandomStream } from './random-stream.js';
import { checkFits, fits, nodeAs, settled } from './scalars.js';
import { argsortRows } from './sorted-rows.js';

const { add, multiply, subtract } = OPERATIONS;

const FLOAT_TYPES = ['f32', 'f64'] as const;
const FRESH_SEED_BYTES = 16;
const MOST_SEED_BITS = 4096n;

type Method = (call: Call, stream: RandomStream, args: readonly unknown[]) => Node;

/** As in Python, the `leading` parameters are given in order or else by name, in options that come last. */
function parametersOf<Key extends string>(
  call: Call,
  args: readonly unknown[],
  leading: readonly Key[],
  others: readonly Key[],
): { readonly [K in Key]?: unknown } {
  const given = args.slice(0, args.findLastIndex((value) => value !== undefined) + 1);
  const options = isOptions(given.at(-1)) ? given.pop() : undefined;
  const named: { [K in Key]?: unknown } = { ...call.options(options, [...leading, ...others]) };
  if (given.length > leading.length)
    throw new TypeError(
      `${call.name} takes ${leading.join(', ')} and options, but got ${given.length} other arguments`,
    );
  for (const [place, key] of leading.entries()) {
    if (given[place] === undefined) continue;
    if (named[key] !== undefined) throw new TypeError(`${call.name} got ${key} both in order and by name`);
    named[key] = given[place];
  }
  return named;
}

/** With no size, it is the shape that the parameters broadcast to. */
function shapeFor(call: Call, size: unknown, parameters: readonly Operand[] = []): Shape {
  const common = parameters.reduce<Shape>((all, each) => call.broadcast(all, shapeOf(each)), []);
  if (size === undefined || size === null) return common;
  const shape = call.possible(call.integers(size, 'size', 0));
  call.checkBroadcastsTo(common, shape);
  return shape;
}

const floatType = (call: Call, value: unknown) => call.choice(value, 'dtype', FLOAT_TYPES) ?? 'f64';

/** `offset + factor * value` for each value. */
function spread(values: Node, offset: Operand, factor: Operand): Node {
  const { dtype } = values;
  return apply(add, nodeAs(offset, dtype), apply(multiply, nodeAs(factor, dtype), values));
}

function wholeNumber(call: Call, value: unknown, parameter: string): bigint {
  if (typeof value === 'bigint' || Number.isInteger(value)) return BigInt(value as number | bigint);
  throw (typeof value === 'number' ? outOfRange : wrongType)(
    call.what(parameter),
    'an integer or a bigint',
    value,
  );
}

/** A random order of `length`, which is not 0. Sorting by 64 random bits makes a tie, and so any bias, all but impossible. */
function shuffled(call: Call, stream: RandomStream, length: number): Node {
  return reshape(argsortRows(stream.take(call, INTEGERS, [1, length], 0n), false), [length]);
}

const METHODS = {
  random(call, stream, args) {
    const asked = parametersOf(call, args, ['size'], ['dtype']);
    const [shape, dtype] = [shapeFor(call, asked.size), floatType(call, asked.dtype)];
    return shape.includes(0) ? filled(dtype, shape, 0) : stream.take(call, UNIFORM[dtype], shape);
  },

  uniform(call, stream, args) {
    const asked = parametersOf(call, args, ['low', 'high', 'size'], ['dtype']);
    const dtype = floatType(call, asked.dtype);
    const low = settled(call, asked.low ?? 0, dtype, 'low');
    const high = settled(call, asked.high ?? 1, dtype, 'high');
    const width =
      typeof low === 'object' || typeof high === 'object' ? undefined : Number(high) - Number(low);
    if (width !== undefined && !(width >= 0 && width < Infinity && fits(dtype, width)))
      throw new RangeError(
        `${call.name} needs high - low to be finite in ${dtype} and not negative, but got ${low} and ${high}`,
      );
    const shape = shapeFor(call, asked.size, [low, high]);
    if (shape.includes(0)) return filled(dtype, shape, 0);
    const values = stream.take(call, UNIFORM[dtype], shape);
    return spread(values, low, width ?? apply(subtract, nodeAs(high, dtype), nodeAs(low, dtype)));
  },

  normal(call, stream, args) {
    const asked = parametersOf(call, args, ['loc', 'scale', 'size'], ['dtype']);
    const dtype = floatType(call, asked.dtype);
    const loc = settled(call, asked.loc ?? 0, dtype, 'loc');
    const scale = settled(call, asked.scale ?? 1, dtype, 'scale');
    if (typeof scale !== 'object' && Number(scale) < 0)
      throw outOfRange(call.what('scale'), 'at least 0', scale);
    const shape = shapeFor(call, asked.size, [loc, scale]);
    return shape.includes(0)
      ? filled(dtype, shape, 0)
      : spread(stream.take(call, NORMAL[dtype], shape), loc, scale);
  },

  integers(call, stream, args) {
    const asked = parametersOf(call, args, ['low', 'high', 'size'], ['dtype', 'endpoint']);
    const dtype = call.dtype(asked.dtype, 'i64');
    if (!isInteger(dtype) && dtype !== 'bool') throw call.wrongDType('a dtype of integers', dtype);
    const given = wholeNumber(call, asked.low, 'low');
    const hasHigh = asked.high !== undefined && asked.high !== null;
    const [low, high] = hasHigh ? [given, wholeNumber(call, asked.high, 'high')] : [0n, given];
    const most = call.flag(asked.endpoint, 'endpoint option') ? high : high - 1n;
    const shape = shapeFor(call, asked.size);
    if (shape.includes(0)) return filled(dtype, shape, 0);
    if (most < low) throw new RangeError(`${call.name} has no integer to draw from ${low} up to ${high}`);
    checkFits(call, low, dtype, 'low');
    checkFits(call, most, dtype, 'greatest value');
    const offsets = stream.take(call, INTEGERS, shape, BigInt.asUintN(64, most - low + 1n));
    return cast(applyWith(add, offsets, BigInt.asUintN(64, low)), dtype);
  },

  permutation(call, stream, args) {
    const asked = parametersOf(call, args, ['x'], ['axis', 'dtype']);
    if (typeof asked.x === 'number') {
      const [length] = call.possible([call.integer(asked.x, 'length', 0)]) as [number];
      call.axis(asked.axis ?? 0, [length]);
      const dtype = call.choice(asked.dtype, 'dtype', ['i32', 'i64']) ?? 'i32';
      if (dtype === 'i32' && length - 1 > MOST_I32)
        throw new RangeError(
          `${call.name} would give ${length - 1}, which i32 cannot hold; pass { dtype: 'i64' }`,
        );
      return length === 0 ? filled(dtype, [0], 0) : cast(shuffled(call, stream, length), dtype);
    }
    const x = call.node(asked.x);
    call.checkRank(x, 1);
    const axis = call.axis(asked.axis ?? 0, x.shape);
    if (asked.dtype !== undefined)
      throw new TypeError(`${call.name} keeps an array's type, and so takes no dtype with one`);
    if (x.size === 0) return x;
    return gatherAxes(
      x,
      x.shape.map((length, each) => (each === axis ? shuffled(call, stream, length) : undefined)),
    );
  },
} satisfies Record<keyof Generator, Method>;

function seedOf(call: Call, value: unknown): bigint {
  if (value === undefined || value === null)
    return BigInt(`0x${randomBytes(FRESH_SEED_BYTES).toString('hex')}`);
  const seed = wholeNumber(call, value, 'seed');
  if (seed < 0n || seed >> MOST_SEED_BITS > 0n)
    throw outOfRange(call.what('seed'), `from 0 up to 2 ** ${MOST_SEED_BITS}`, value);
  return seed;
}

export const RANDOM = {
  rng(call: Call, seed: unknown): object {
    const { home } = call;
    const stream = new RandomStream(seedOf(call, seed));
    const methods = Object.entries<Method>(METHODS).map(([name, method]) => {
      const draw = (...args: unknown[]) => {
        const own = new Call(home, `${name}()`);
        return own.array(method(own, stream, args));
      };
      return [name, draw];
    });
    return Object.freeze(Object.fromEntries(methods));
  },
};
