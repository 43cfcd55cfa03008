// The types that the mock compiler can read: scalars, vectors, enums, pointers, arrays and plain structs.

import { elementSize } from '../base/dtype.js';
import { roundUp } from '../base/size-class.js';
import { Encoding, Tag } from '../compile/dwarf/codes.js';
import { readParameter } from '../compile/signature/declarations.js';
import { scalarType, tupleType } from '../compile/signature/declared-type.js';
import { BUILTIN_TYPES } from '../compile/signature/mangled.js';
import type { MockEntry } from './mock-dwarf.js';
import { EnumReader } from './mock-enums.js';

const BUILTIN_CODES = new Map([...BUILTIN_TYPES].map(([code, name]) => [name, code]));

const ALIASES = new Map(
  Object.entries({
    unsigned: 'unsigned int',
    size_t: 'unsigned long',
    ptrdiff_t: 'long',
    int8_t: 'signed char',
    uint8_t: 'unsigned char',
    int16_t: 'short',
    uint16_t: 'unsigned short',
    int32_t: 'int',
    uint32_t: 'unsigned int',
    int64_t: 'long long',
    uint64_t: 'unsigned long long',
    cudaTextureObject_t: 'unsigned long long',
    cudaSurfaceObject_t: 'unsigned long long',
    half: '__half',
    half2: '__half2',
    nv_bfloat16: '__nv_bfloat16',
  }),
);

const STRUCT = /\b(typedef\s+)?struct\s+(?:(?:alignas|__align__)\((\d+)\)\s*)?(\w*)\s*\{([^{}]*)\}\s*(\w*)/g;
const ENUM = /\benum\s+(?:(class|struct)\s+)?(\w+)\s*(?::([^{};]+))?\{([^{}]*)/g;

export interface Layout {
  readonly size: number;
  readonly alignment: number;
  /** Undefined for `void`. */
  readonly entry: MockEntry | undefined;
}

export interface MockType extends Layout {
  /** The mangled spelling in parts, outermost first: `P`, `K`, `f`. */
  readonly mangling: readonly string[];
  /** Likewise, with an enum as its integer. */
  readonly plainMangling: readonly string[];
  readonly pointeeAlignment: number;
}

type Variable = Layout & { readonly name: string };

/** Its message says what. */
export class CannotRead extends Error {}

const manglingOf = (name: string) => [BUILTIN_CODES.get(name) ?? `${name.length}${name}`];

function scalar(name: string, type: string, size: number): Layout {
  const encodings: Record<string, number> = { f: Encoding.float, i: Encoding.signed, u: Encoding.unsigned };
  const encoding = type === 'bool' ? Encoding.boolean : encodings[type[0] as string];
  const tag = type.endsWith('f16') ? Tag.struct : Tag.base;
  return { size, alignment: size, entry: { tag, attributes: { name, byteSize: size, encoding } } };
}

function struct(name: string, fields: readonly Variable[], leastAlignment: number): Layout {
  let [end, alignment] = [0, leastAlignment];
  const children = fields.map((field) => {
    const memberLocation = roundUp(end, field.alignment);
    end = memberLocation + field.size;
    alignment = Math.max(alignment, field.alignment);
    return { tag: Tag.member, attributes: { name: field.name, type: field.entry, memberLocation } };
  });
  const size = roundUp(Math.max(1, end), alignment);
  return { size, alignment, entry: { tag: Tag.struct, attributes: { name, byteSize: size }, children } };
}

function builtIn(name: string): Layout | undefined {
  if (name === 'void') return { size: 1, alignment: 1, entry: undefined };
  if (name === 'bool') return scalar(name, name, 1);
  const [dtype, vector] = [scalarType(name), tupleType(name)];
  if (dtype) return scalar(name, dtype, elementSize(dtype));
  if (!vector) return undefined;
  const lane = scalar(name.replace(/\d$/, ''), vector.dtype, elementSize(vector.dtype));
  return struct(
    name,
    [...'xyzw'.slice(0, vector.lanes)].map((each) => ({ ...lane, name: each })),
    vector.alignment,
  );
}

export class MockTypes {
  readonly structs = new Map<string, Layout>();
  /** Their integer types, where those can be told. */
  readonly #enums = new Map<string, string | undefined>();

  /** `code` has no comments or literals. */
  constructor(code: string) {
    const reader = new EnumReader();
    for (const [, isScoped, name = '', integer, body = ''] of code.matchAll(ENUM))
      this.#enums.set(name, integer?.trim() ?? (isScoped ? 'int' : reader.integerOf(body)));
    for (const [, isTypedef, alignment = 1, tag, body = '', alias] of code.matchAll(STRUCT)) {
      const names = [tag, isTypedef && alias].flatMap((name) => name || []);
      const fields = body
        .split(';')
        .flatMap((member) => (member.trim() === '' ? [] : this.variables(member)));
      const layout = struct(names[0] ?? '', fields, Number(alignment));
      for (const name of names) this.structs.set(name, layout);
    }
  }

  read(text: string): MockType {
    const [base = '', ...pointers] = text.split('*');
    const words = (base.match(/[\w:]+/g) ?? []).filter(
      (word) => !/^(?:const|struct|enum|static|__\w+__)$/.test(word),
    );
    const spelled = words.join(' ').replace(/^std::|(?<=short|long) int$/g, '');
    let type = this.#named(ALIASES.get(spelled) ?? spelled);
    if (ALIASES.has(spelled))
      type = { ...type, entry: { tag: Tag.typedef, attributes: { name: spelled, type: type.entry } } };
    let qualifiers = base;
    for (const next of pointers) {
      const isConst = /\bconst\b/.test(qualifiers);
      const mangling = ['P', ...(isConst ? ['K'] : []), ...type.mangling];
      const target = isConst ? { tag: Tag.const, attributes: { type: type.entry } } : type.entry;
      const entry = { tag: Tag.pointer, attributes: { type: target } };
      type = {
        size: 8,
        alignment: 8,
        entry,
        mangling,
        plainMangling: mangling,
        pointeeAlignment: type.alignment,
      };
      qualifiers = next;
    }
    return type;
  }

  /** Reads `float a, *b, c[4][4]`. */
  variables(declaration: string): Variable[] {
    const [first = '', ...others] = declaration.split(',');
    const base = readParameter(first).type.replace(/[*[].*/s, '');
    return [first, ...others.map((other) => `${base} ${other}`)].map((text) => {
      const { type, name } = readParameter(text);
      const [element = '', ...bounds] = type.split('[');
      const { size, alignment, entry } = this.read(element);
      const counts = bounds.map((bound) => Number(/^\s*(\d+)\s*\]/.exec(bound)?.[1]));
      const length = counts.reduce((product, count) => product * count, 1);
      if (name === undefined || Number.isNaN(length)) throw new CannotRead(`"${text.trim()}"`);
      const children = counts.map((count) => ({ tag: Tag.subrange, attributes: { count } }));
      const array = { tag: Tag.array, attributes: { type: entry }, children };
      return { name, size: size * length, alignment, entry: counts.length > 0 ? array : entry };
    });
  }

  #named(name: string): MockType {
    const mangling = manglingOf(name);
    const integer = this.#enums.get(name);
    if (integer === undefined && this.#enums.has(name))
      throw new CannotRead(
        `the values of the enum ${name}, which would need no reading if it named its type`,
      );
    if (integer !== undefined && !this.#enums.has(integer)) {
      // A real compiler's debug information does not tell an enum of `bool` from one of bytes.
      const { entry } = this.read(integer === 'bool' ? 'unsigned char' : integer);
      return { ...this.read(integer), entry, mangling };
    }
    const layout = builtIn(name) ?? this.structs.get(name);
    if (!layout) throw new CannotRead(`the type "${name}"`);
    return { ...layout, mangling, plainMangling: mangling, pointeeAlignment: 1 };
  }
}
