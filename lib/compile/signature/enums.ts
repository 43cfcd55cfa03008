// Enums' signs. NVIDIA's debug information lacks an enum's underlying type and its scope, so the compiler is asked about
// a field that has the enum.

import { type Entry, readFunctions } from '../dwarf/dwarf.js';
import type { EnumSign } from '../dwarf/types.js';
import { Pace } from '../pace.js';
import { PROBE_SOURCE } from './probe.js';
import { ask, type DebugPass } from './questions.js';

/**
 * The symbol of each `__signs` is an answer. An explicit instantiation may name private members. NVIDIA's compilers give
 * a bit-field a sign of its own, whatever the underlying type, and Clang refuses the constant that would show it.
 */
const ASKING_SOURCE = `${PROBE_SOURCE}
namespace __gpu_offload {
template <int __Question, bool __IsWholeSigned, bool __IsBitFieldSigned> __device__ void __signs() {}
template <class __T> __device__ __T __value_of(__T);
template <int __Question> struct __tag {};
template <int __Question, class __T> struct __ask {
  typedef typename __plain<__T>::__type __whole;
#ifdef __GPU_OFFLOAD_HOST__
  struct __field { __underlying_type(__T) __bits; };
#else
  struct __field { __T __bits : 2; };
#endif
  friend __device__ void __answer(__tag<__Question>) {
    typedef decltype(__field::__bits) __part;
    __signs<__Question, (__whole(-1) < __whole(0)), (double(__field{__part(-1)}.__bits) < 0)>();
  }
};
}
`;
const ANSWER = /13__gpu_offload7__signsILi(\d+)ELb([01])ELb([01])E/;
/** A struct's name may be one that only the compiler can spell, and then another struct may serve. */
const MOST_FIELDS_PER_ENUM = 4;

export class EnumQuestions {
  /** Expressions that have the enum's type. */
  readonly #fields = new Map<Entry, Set<string>>();

  get isEmpty(): boolean {
    return this.#fields.size === 0;
  }

  add(type: Entry, field: string | undefined): void {
    const fields = this.#fields.get(type) ?? new Set();
    this.#fields.set(type, fields);
    if (field !== undefined && fields.size < MOST_FIELDS_PER_ENUM) fields.add(field);
  }

  /** Throws an `ImageFault` if the answers cannot be read. */
  async answers(pass: DebugPass): Promise<Map<Entry, EnumSign>> {
    const asked = [...this.#fields].flatMap(([type, fields]) =>
      Array.from(fields, (field) => ({ type, field })),
    );
    const questions = asked.map(({ field }, index) => ({
      declaration:
        `namespace __gpu_offload { __device__ void __answer(__tag<${index}>); } ` +
        `template struct __gpu_offload::__ask<${index}, decltype(__gpu_offload::__value_of(${field}))>;`,
      statement: `__gpu_offload::__answer(__gpu_offload::__tag<${index}>());`,
    }));
    const find = await ask(pass, ASKING_SOURCE, questions);
    const signs = new Map<Entry, EnumSign>();
    for (const symbol of find ? (await readFunctions(await find(), new Pace())).keys() : []) {
      const [, index, whole, bitField] = ANSWER.exec(symbol) ?? [];
      const type = asked[Number(index)]?.type;
      if (type) signs.set(type, { isSigned: whole === '1', isBitFieldSigned: bitField === '1' });
    }
    return signs;
  }
}
