// `Math`, `Number`, `BigInt` and the other global names of the language, and the functions that `Math` lacks.

import { isSameBuiltin } from '../../base/realm.js';
import { constant } from '../ir/builder.js';
import { isFloat, type Operator, type Value } from '../ir/kernel.js';
import {
  absolute,
  checkDivisor,
  computeAs,
  divide,
  exactTypeOf,
  floatTypeOf,
  folded,
  integerQuotient,
  power,
  resultOf,
} from './arithmetic.js';
import { fromNumber, toNumber, wrap } from './bigints.js';
import { clz32, imul } from './bits.js';
import { truthOf } from './comparison.js';
import type { Context } from './context.js';
import {
  boolean,
  booleanOf,
  type Entity,
  FALSE,
  float,
  type NumberOperand,
  numberOf,
  type Operand,
  plain,
  UNDEFINED,
  valueAs,
} from './operand.js';
import { isInteger, type Range } from './range.js';

/** A member of a namespace: a function, or a value that is made when it is read. */
export type Builtin =
  | ((context: Context, args: readonly Operand[], site: string) => Operand)
  | { get(context: Context): Operand };

export type Builtins = Readonly<Record<string, Builtin>>;

function operandOf(context: Context, name: string, builtin: Builtin): Operand {
  if (typeof builtin !== 'function') return builtin.get(context);
  return { kind: 'entity', id: name, name, call: (args, site) => builtin(context, args, site) };
}

export function namespace(context: Context, name: string, members: Builtins): Entity {
  const member = (key: string) => {
    if (Object.hasOwn(members, key)) return operandOf(context, `${name}.${key}`, members[key] as Builtin);
    throw context.refusal(`${name} has no ${key} here. It has ${Object.keys(members).join(', ')}`);
  };
  return { kind: 'entity', id: name, name, member };
}

const ofNumbers =
  (count: number, write: (context: Context, ...operands: NumberOperand[]) => Operand): Builtin =>
  (context, args) =>
    write(context, ...context.arguments(args, count).map((each) => context.number(each)));

const compute = (
  { builder }: Context,
  operator: Operator,
  operands: readonly NumberOperand[],
): NumberOperand => resultOf(operands, computeAs(builder, floatTypeOf(operands), operator, operands));

const mathFunction = (operator: Operator, count: number, fold?: (...values: number[]) => number): Builtin =>
  ofNumbers(
    count,
    (context, ...operands) => (fold && folded(operands, fold)) ?? compute(context, operator, operands),
  );

/** The whole number that comes of an `f32` is plain, so that an index made from it is exact. */
const rounding = (name: 'floor' | 'ceil' | 'trunc' | 'round'): Builtin =>
  ofNumbers(1, (context, a) => {
    const { builder } = context;
    const known = folded([a], Math[name]);
    if (known) return known;
    if (a.range.isWhole) return a;
    if (name !== 'round' && a.ratio && checkDivisor(context, a.ratio[1]))
      return integerQuotient(context, name, a.ratio);
    const given = valueAs(builder, exactTypeOf([a]), a);
    let value = builder.op(name === 'round' ? 'ceil' : name, given);
    if (name === 'round')
      value = builder.select(
        builder.op('lt', given, builder.op('sub', value, 0.5)),
        builder.op('sub', value, 1),
        value,
      );
    if (a.precision === 'f64') return float(value, a.isUniform);
    const { least, most, mayBeNaN } = a.range;
    return plain(
      value,
      { least: Math[name](least), most: Math[name](most), isWhole: true, mayBeNaN },
      a.isUniform,
    );
  });

function extremeOf(context: Context, name: 'min' | 'max', operands: readonly NumberOperand[]): NumberOperand {
  const all = operands.map(({ range }) => range);
  const range: Range = {
    least: Math[name](...all.map(({ least }) => least)),
    most: Math[name](...all.map(({ most }) => most)),
    isWhole: all.every(({ isWhole }) => isWhole),
    mayBeNaN: all.some(({ mayBeNaN }) => mayBeNaN),
  };
  const { builder } = context;
  const known = folded(operands, Math[name]);
  if (known) return known;
  const values = operands.map((each) => valueAs(builder, exactTypeOf(operands), each));
  return resultOf(
    operands,
    values.reduce((a, b) => builder.op(name, a, b)),
    range,
  );
}

const extreme =
  (name: 'min' | 'max'): Builtin =>
  (context, args) =>
    extremeOf(
      context,
      name,
      args.map((each) => context.number(each)),
    );

function sign(context: Context, a: NumberOperand): NumberOperand {
  const { builder } = context;
  const value = valueAs(builder, exactTypeOf([a]), a);
  const { least, most, mayBeNaN } = a.range;
  const range = { ...a.range, least: Math.sign(least), most: Math.sign(most), mayBeNaN };
  const atMostZero = least < 0 ? builder.select(builder.op('lt', value, 0), -1, value) : value;
  return (
    folded([a], Math.sign) ?? resultOf([a], builder.select(builder.op('lt', 0, value), 1, atMostZero), range)
  );
}

/** A device's own may miss the root of a cube by an ulp, which `Math.floor` would show. */
function cubeRoot(context: Context, a: NumberOperand): NumberOperand {
  const { builder } = context;
  const given = valueAs(builder, floatTypeOf([a]), a);
  const root = builder.op('cbrt', given);
  const whole = builder.op('rint', root);
  const isCube = builder.op('eq', builder.op('mul', builder.op('mul', whole, whole), whole), given);
  return folded([a], Math.cbrt) ?? resultOf([a], builder.select(isCube, whole, root));
}

function hypot(context: Context, args: readonly Operand[]): NumberOperand {
  const { builder } = context;
  const operands = args.map((each) => context.number(each));
  const known = folded(operands, Math.hypot);
  if (known) return known;
  const [first, ...others] = operands.map((each) => valueAs(builder, floatTypeOf(operands), each));
  return resultOf(
    operands,
    others.reduce((a, b) => builder.op('hypot', a, b), builder.op('abs', first as Value)),
  );
}

const convertedTo = (type: 'f32' | 'f64'): Builtin =>
  ofNumbers(1, ({ builder }, a) => float(valueAs(builder, type, a), a.isUniform));

const constantsOf = (owner: object): Builtins =>
  Object.fromEntries(
    Object.entries(Object.getOwnPropertyDescriptors(owner))
      .filter(([key, { value }]) => typeof value === 'number' && key !== 'length')
      .map(([key, { value }]) => [key, { get: () => numberOf(value) }]),
  );

const AS_IN_C = [
  ...(['sqrt', 'exp', 'expm1', 'log', 'log1p', 'log2', 'log10'] as const),
  ...([
    'sin',
    'cos',
    'tan',
    'asin',
    'acos',
    'atan',
    'sinh',
    'cosh',
    'tanh',
    'asinh',
    'acosh',
    'atanh',
  ] as const),
];

const MATH: Builtins = {
  ...constantsOf(Math),
  ...Object.fromEntries(AS_IN_C.map((name) => [name, mathFunction(name, 1, Math[name])])),
  cbrt: ofNumbers(1, cubeRoot),
  atan2: mathFunction('atan2', 2, Math.atan2),
  abs: ofNumbers(1, absolute),
  floor: rounding('floor'),
  ceil: rounding('ceil'),
  trunc: rounding('trunc'),
  round: rounding('round'),
  min: extreme('min'),
  max: extreme('max'),
  sign: ofNumbers(1, sign),
  pow: ofNumbers(2, power),
  hypot,
  imul: ofNumbers(2, imul),
  clz32: ofNumbers(1, clz32),
  fround: convertedTo('f32'),
};

export const MATH_EXTRAS: Builtins = {
  erf: mathFunction('erf', 1),
  erfc: mathFunction('erfc', 1),
  lgamma: mathFunction('lgamma', 1),
  rsqrt: ofNumbers(1, (context, a) => divide(context, numberOf(1), compute(context, 'sqrt', [a]))),
  fma: mathFunction('fma', 3),
  f64: convertedTo('f64'),
};

type Test = 'isNaN' | 'isFinite' | 'isInteger' | 'isSafeInteger';

function test({ builder }: Context, name: Test, a: NumberOperand): Operand {
  if (a.value.kind === 'constant') return booleanOf(Number[name](Number(a.value.value)));
  if (isInteger(a.range) || !isFloat(a.value.type)) return booleanOf(name !== 'isNaN');
  const { value } = a;
  if (name === 'isNaN') return boolean(builder.op('ne', value, value), a.isUniform);
  const bound = constant(value.type, name === 'isSafeInteger' ? 2 ** 53 : Infinity);
  const isBounded = builder.op('lt', builder.op('abs', value), bound);
  if (name === 'isFinite') return boolean(isBounded, a.isUniform);
  return boolean(
    builder.op('and', isBounded, builder.op('eq', builder.op('trunc', value), value)),
    a.isUniform,
  );
}

/** Unlike the global ones, these convert nothing. */
const strictTest =
  (name: Test): Builtin =>
  (context, args) => {
    const given = context.unmixed(context.arguments(args, 1)[0]);
    return given.kind === 'bigint' || given.kind === 'boolean'
      ? FALSE
      : test(context, name, context.number(given));
  };

const NUMBER: Builtins = {
  ...constantsOf(Number),
  isNaN: strictTest('isNaN'),
  isFinite: strictTest('isFinite'),
  isInteger: strictTest('isInteger'),
  isSafeInteger: strictTest('isSafeInteger'),
};

const wrapping =
  (isSigned: boolean): Builtin =>
  (context, args) => {
    const [bits, given] = context.arguments(args, 2);
    if (given.kind !== 'bigint') throw context.mismatch(given, 'a bigint');
    return wrap(context, isSigned, context.constantInteger(bits, 'the count of bits', 1, 64), given);
  };

const BIGINT: Builtins = { asIntN: wrapping(true), asUintN: wrapping(false) };

const converter = (
  name: string,
  members: Builtins,
  convert: (context: Context, given: Operand) => Operand,
): Builtin => ({
  get: (context) => ({
    ...namespace(context, name, members),
    call: (args) => convert(context, context.arguments(args, 1)[0]),
  }),
});

const GLOBALS: Builtins = {
  Math: { get: (context) => namespace(context, 'Math', MATH) },
  Number: converter('Number', NUMBER, (context, given) =>
    given.kind === 'bigint' ? toNumber(context, given) : context.number(given),
  ),
  BigInt: converter('BigInt', BIGINT, (context, given) =>
    given.kind === 'bigint' ? given : fromNumber(context, context.number(given)),
  ),
  Boolean: converter('Boolean', {}, truthOf),
  isNaN: ofNumbers(1, (context, a) => test(context, 'isNaN', a)),
  isFinite: ofNumbers(1, (context, a) => test(context, 'isFinite', a)),
  Infinity: { get: () => numberOf(Infinity) },
  NaN: { get: () => numberOf(NaN) },
  undefined: { get: () => UNDEFINED },
};

export const globalNamed = (context: Context, name: string): Operand | undefined =>
  Object.hasOwn(GLOBALS, name) ? operandOf(context, name, GLOBALS[name] as Builtin) : undefined;

/** For one that is listed under another name, as after `const { floor } = Math`. */
export function builtinFor(context: Context, value: unknown): Operand | undefined {
  for (const [owner, members, prefix] of [
    [globalThis, GLOBALS, ''],
    [Math, MATH, 'Math.'],
    [Number, NUMBER, 'Number.'],
    [BigInt, BIGINT, 'BigInt.'],
  ] as const) {
    const key = Object.keys(members).find((each) => isSameBuiltin(Reflect.get(owner, each), value));
    if (key) return operandOf(context, prefix + key, members[key] as Builtin);
  }
  return undefined;
}
