// Functions whose effect is known without their code, or that their code would give a wrong idea of.

import { TEXTURE_USES } from '../../base/texture.js';
import { Mark, NOTHING, type Register } from '../facts/code.js';
import type { RoutineBuilder } from './routine-builder.js';

type Model = (builder: RoutineBuilder, args: readonly Register[], symbol: string) => Register;

const WORD_BYTES = 8;

function using(op: 'guard' | 'inspect'): Model {
  return (builder, args) => {
    for (const arg of args) builder.use(op, arg);
    return NOTHING;
  };
}

const collective: Model = (builder, args, symbol) => {
  builder.needWholeWarps();
  return using('inspect')(builder, args, symbol);
};

const failure: Model = (builder, args, symbol) => {
  builder.stop();
  return using('inspect')(builder, args, symbol);
};

function sizeOf(builder: RoutineBuilder, size: Register): number {
  builder.use('guard', size);
  return builder.constantIn(size) ?? Infinity;
}

/** For functions that give some of their results through the arguments from `first` on. */
function storingFrom(first: number): Model {
  return (builder, args) => {
    const result = args.slice(0, first).reduce((all, arg) => builder.compute('clamp', all, arg), NOTHING);
    for (const arg of args.slice(first)) builder.store(arg, result, 1);
    return result;
  };
}

const MODELS: readonly (readonly [RegExp, Model])[] = [
  [/^v?printf$/, using('inspect')],
  // The host device's `Fail` reads the thread's index, for its message.
  [/^(?:__assertfail$|__assert_fail$|_ZN13__gpu_offload4FailE)/, failure],
  [/^free$/, storingFrom(0)],
  [
    /^malloc$/,
    (builder, args, symbol) => builder.either(using('guard')(builder, args, symbol), builder.fresh('heap')),
  ],
  [
    /^(?:llvm\.|__builtin_)?mem(?:cpy|move)(?:\.|$)/,
    (builder, [target = NOTHING, source = NOTHING, size = NOTHING]) => {
      builder.copy(target, source, sizeOf(builder, size));
      return target;
    },
  ],
  [
    /^(?:llvm\.|__builtin_)?memset(?:\.|$)/,
    (builder, [target = NOTHING, value = NOTHING, size = NOTHING]) => {
      builder.store(target, value, sizeOf(builder, size));
      return target;
    },
  ],
  [/^(?:__builtin_)?(?:sincos|frexp|modf)f?$/, storingFrom(1)],
  [/^(?:__builtin_)?remquof?$/, storingFrom(2)],
  [
    /^(?:llvm\.|__builtin_)?(?:sqrt|fma|fmuladd)(?:f?$|\.)/,
    (builder, args) => args.reduce((all, arg) => builder.compute('mix', all, arg), NOTHING),
  ],
  [
    /^(?:__builtin_(?:expect|assume_aligned|launder)$|llvm\.(?:expect|threadlocal\.address|launder|ptr\.annotation)\.)/,
    (_, [value = NOTHING]) => value,
  ],
  [
    /^(?:llvm\.(?:lifetime|dbg|assume|prefetch|experimental\.noalias|invariant)\b|__builtin_prefetch$)/,
    () => NOTHING,
  ],

  // GCC's atomics.
  [/^__atomic_load_\d+$/, (builder, [address = NOTHING]) => builder.load(address, WORD_BYTES)],
  [
    /^__atomic_compare_exchange_\d+$/,
    (builder, [address = NOTHING, expected = NOTHING, value = NOTHING]) => {
      builder.store(expected, builder.atomic(address, value, WORD_BYTES), WORD_BYTES);
      return NOTHING;
    },
  ],
  [
    /^__(?:atomic|sync)_\w+_\d+$/,
    (builder, [address = NOTHING, value = NOTHING, other = NOTHING]) =>
      builder.atomic(address, builder.either(value, other), WORD_BYTES),
  ],

  // The host device's barriers and collectives switch between threads, by code that compares their indexes.
  [/^_ZN13__gpu_offload(?:12WaitForBlock|4Poll|4Spin)E/, () => NOTHING],
  [
    /^_ZN13__gpu_offload11WaitForGridE/,
    (builder, _, symbol) => {
      builder.mark(Mark.gridBarrier);
      builder.notePlace('grid');
      return collective(builder, [], symbol);
    },
  ],
  [/^_ZN13__gpu_offload(?:11VoteInBlock|14ExchangeInWarp|8TakeTurn)E/, collective],
  [
    /^_ZN13__gpu_offload11TextureWithILi\d+E/,
    (builder, [handle = NOTHING], symbol) => {
      const use = TEXTURE_USES[Number(/ILi(\d+)E/.exec(symbol)?.[1])];
      if (use) builder.useTexture(handle, use);
      return builder.fresh('heap');
    },
  ],
  [/^_ZN13__gpu_offload7SpaceOfE/, () => NOTHING],
  [/^_ZN13__gpu_offload10CoordinateI/, () => NOTHING],

  // gpu-offload/host-calls.h casts `const` away from every array, and then writes only those that never had it.
  [/^_ZN11gpu_offload6detail8exchangeE/, (builder, args) => builder.unknown(args)],
];

const ANY_MODEL = new RegExp(MODELS.map(([pattern]) => pattern.source).join('|'));

/** Writes a call of the function with this symbol, and returns its result. */
export function callByName(builder: RoutineBuilder, symbol: string, args: readonly Register[]): Register {
  const model = ANY_MODEL.test(symbol) && MODELS.find(([pattern]) => pattern.test(symbol))?.[1];
  return model ? model(builder, args, symbol) : builder.call(symbol, args);
}
