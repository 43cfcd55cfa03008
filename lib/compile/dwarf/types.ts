// Turns DWARF's types into layouts. NVIDIA's compiler describes a class as the C struct that it lowers it to, with no
// namespaces, alignments or enums' underlying types. So none of those is read, and every compiler gives the same answer.

import { type DType, elementSize, isDType } from '../../base/dtype.js';
import {
  type BytesLayout,
  type FieldLayout,
  POINTER_SIZE,
  type PointerLayout,
  type ScalarLayout,
  type ValueLayout,
} from '../../base/value-layout.js';
import { INPUT_LIMITS } from '../limits.js';
import { HANDLE_TYPES, scalarType, tupleType, vectorType } from '../signature/declared-type.js';
import { demangle } from '../signature/mangled.js';
import { Attribute, Encoding, Tag } from './codes.js';
import { Cursor, damaged } from './cursor.js';
import type { Entry } from './dwarf.js';

const OP_PLUS_UCONST = 0x23;
const WRAPPERS = new Set<number>([Tag.typedef, Tag.const, Tag.volatile, Tag.restrict, Tag.atomic]);
const POINTERS = new Set<number>([Tag.pointer, Tag.reference, Tag.rvalueReference]);
const RECORDS = new Set<number>([Tag.struct, Tag.class, Tag.union]);
const PREFIXES = new Map<number | undefined, string>([
  [Encoding.float, 'f'],
  [Encoding.signed, 'i'],
  [Encoding.signedChar, 'i'],
  [Encoding.unsigned, 'u'],
  [Encoding.unsignedChar, 'u'],
  [Encoding.utf, 'u'],
]);

// The members that lowering adds: a base class, a virtual base or the virtual table, and padding.
const LOWERED_BASE = /^__b_/;
const LOWERED_VIRTUAL = /^(?:__v_|__vptr$|_vptr[.$])/;
const LOWERED_PADDING = /^__(?:nv_no_debug_)?dummy/;
/** Made up for a type that has none. */
const LOWERED_NAME = /^(?:__[CE]\d+$|_Z)/;

export interface EnumSign {
  readonly isSigned: boolean;
  readonly isBitFieldSigned: boolean;
}

/** `field` is a C++ expression of the enum's type, if one is known. Undefined if the sign is not. */
export type SignFinder = (type: Entry, field: string | undefined) => EnumSign | undefined;

interface Unwrapped {
  /** Undefined for `void`. */
  readonly inner: Entry | undefined;
  readonly isConst: boolean;
  /** The typedefs on the way, outermost first. */
  readonly aliases: readonly string[];
}

/** Looks through typedefs and qualifiers, and through arrays if asked. */
export function unwrap(type: Entry | undefined, throughArrays = false): Unwrapped {
  let [inner, isConst] = [type, false];
  const aliases: string[] = [];
  for (
    let steps = 0;
    inner && (WRAPPERS.has(inner.tag) || (throughArrays && inner.tag === Tag.array));
    steps++
  ) {
    if (steps > INPUT_LIMITS.nesting) throw damaged('a type is defined by itself');
    isConst ||= inner.tag === Tag.const;
    if (inner.tag === Tag.typedef) aliases.push(inner.name ?? '');
    inner = inner.type;
  }
  return { inner, isConst, aliases };
}

const sizeOf = (type: Entry | undefined) => type?.number(Attribute.byteSize) ?? 0;
const bytesOf = (size: number, reason: string): BytesLayout => ({ kind: 'bytes', size, reason });

function scalarOf(type: string | undefined, size: number): ScalarLayout | undefined {
  const fits = type === 'bool' ? size === 1 : isDType(type) && elementSize(type) === size;
  return fits ? { kind: 'scalar', type: type as DType | 'bool', size } : undefined;
}

function baseLayout(type: Entry): ScalarLayout | undefined {
  const [encoding, size] = [type.number(Attribute.encoding), sizeOf(type)];
  if (encoding === Encoding.boolean) return scalarOf('bool', size);
  return scalarOf(type.name === '__bf16' ? 'bf16' : `${PREFIXES.get(encoding)}${8 * size}`, size);
}

/** Undefined if it is not a constant, as a virtual base's is not. */
function offsetOf(member: Entry): number | undefined {
  const expression = member.block(Attribute.memberLocation);
  if (!expression) return member.number(Attribute.memberLocation) ?? 0;
  return expression[0] === OP_PLUS_UCONST ? new Cursor(expression, 1).leb128() : undefined;
}

/** Before DWARF 4, bits are counted from the top of a word that lies at the member's offset. */
function bitField(name: string, member: Entry, width: number, whole: ScalarLayout): FieldLayout {
  const wordBits = 8 * (member.number(Attribute.byteSize) ?? whole.size);
  const first =
    member.number(Attribute.dataBitOffset) ??
    8 * (offsetOf(member) ?? 0) + wordBits - (member.number(Attribute.bitOffset) ?? 0) - width;
  const bits = { start: first % 8, width: Math.min(width, 8 * whole.size) };
  const size = Math.ceil((bits.start + bits.width) / 8);
  return { name, offset: Math.floor(first / 8), layout: { ...whole, size, bits } };
}

/** Why no object can stand for these fields. Old versions of LLVM misplace a packed bit-field that is as wide as its type. */
function findFault(fields: readonly FieldLayout[], size: number): string | undefined {
  const names = new Set<string>();
  let end = 0;
  for (const { name, offset, layout } of fields.toSorted((a, b) => a.offset - b.offset)) {
    if (names.has(name)) return `has two fields called ${name}`;
    if (name === '__proto__') return `has a field called ${name}`;
    names.add(name);
    const { start = 0, width = 8 * layout.size } = (layout.kind === 'scalar' && layout.bits) || {};
    const isEmpty = layout.kind === 'struct' && layout.fields.length === 0;
    if (8 * offset + start < (isEmpty ? 0 : end) || offset + layout.size > size)
      return `has the field ${name}, which overlaps another`;
    if (!isEmpty) end = 8 * offset + start + width;
  }
  return undefined;
}

function nameOf({ inner, aliases }: Unwrapped): string {
  // NVRTC 12 and earlier give a symbol for a template's instance or a member of a namespace.
  const own = demangle(inner?.name ?? '')?.name.replace(/^(?:\w+::)+/, '') ?? inner?.name;
  return (own === undefined || LOWERED_NAME.test(own) ? (aliases.at(-1) ?? '(unnamed)') : own).replace(
    /, ?/g,
    ', ',
  );
}

export class TypeReader {
  readonly #signOf: SignFinder;
  /** The alignments that the compiler was asked for. */
  readonly #alignments: ReadonlyMap<Entry | undefined, number>;
  /** A type may hold another many times over, so a short source could otherwise ask for endless fields. */
  #partsLeft = 0;
  #depth = 0;

  constructor(signOf: SignFinder, alignments: ReadonlyMap<Entry | undefined, number> = new Map()) {
    this.#signOf = signOf;
    this.#alignments = alignments;
  }

  /** `spelling` is the type's name at global scope. */
  layoutOf(type: Entry | undefined, spelling?: string): ValueLayout {
    this.#partsLeft = INPUT_LIMITS.structFields;
    const layout = this.#layout(type, spelling && `(*(${spelling}*)0)`);
    if (this.#partsLeft >= 0) return layout;
    const limits = `${INPUT_LIMITS.structFields} fields or ${INPUT_LIMITS.nesting} levels`;
    return bytesOf(layout.size, `it has more than ${limits}, which is the limit`);
  }

  /** A pointer to the type. */
  pointerTo(target: Entry | undefined): PointerLayout {
    const { inner, isConst } = unwrap(target, true);
    const isArray = unwrap(target).inner?.tag === Tag.array;
    const element = inner && this.#elementOf(inner);
    const dtype = element === 'bool' ? 'u8' : element;
    const pointee = dtype && !isArray ? dtype : 'void';
    return {
      kind: 'pointer',
      type: isConst ? `const ${pointee}*` : `${pointee}*`,
      size: POINTER_SIZE,
      pointeeAlignment: this.#alignmentOf(inner),
    };
  }

  /** A scalar's type, or that of a vector's lanes. A pointer to an enum takes any buffer, as a parameter's does. */
  #elementOf(type: Entry): DType | 'bool' | undefined {
    if (type.tag === Tag.base) return baseLayout(type)?.type;
    return RECORDS.has(type.tag)
      ? (scalarType(type.name ?? '') ?? vectorType(type.name ?? '')?.dtype)
      : undefined;
  }

  /** At most the true one. */
  #alignmentOf(type: Entry | undefined): number {
    if (!type) return 1;
    if (POINTERS.has(type.tag)) return POINTER_SIZE;
    const isScalar = type.tag === Tag.base || type.tag === Tag.enumeration || scalarType(type.name ?? '');
    const natural = isScalar ? Math.min(POINTER_SIZE, sizeOf(type)) : vectorType(type.name ?? '')?.alignment;
    return this.#alignments.get(type) ?? (natural || 1);
  }

  /** `at` is an expression for the value, here and below. */
  #layout(type: Entry | undefined, at: string | undefined): ValueLayout {
    const unwrapped = unwrap(type);
    const [inner, name] = [unwrapped.inner, nameOf(unwrapped)];
    if (this.#depth >= INPUT_LIMITS.nesting) this.#partsLeft = 0;
    if (--this.#partsLeft < 0 || !inner) return bytesOf(sizeOf(inner), `${name} is unknown`);
    if (POINTERS.has(inner.tag)) return this.pointerTo(inner.type);
    const handle = unwrapped.aliases.map((alias) => HANDLE_TYPES.get(alias)).find(Boolean);
    if (handle) return { kind: 'pointer', type: handle, size: POINTER_SIZE, pointeeAlignment: 1 };
    this.#depth++;
    const layout = this.#layoutByTag(inner, name, at);
    this.#depth--;
    return layout ?? bytesOf(sizeOf(inner), `no JavaScript value stands for ${name}`);
  }

  #layoutByTag(type: Entry, name: string, at: string | undefined): ValueLayout | undefined {
    if (type.tag === Tag.base) return baseLayout(type);
    if (type.tag === Tag.enumeration)
      return (
        this.#enum(type, at, 'isSigned') ??
        bytesOf(sizeOf(type), `the compiler does not tell which integer ${name} is`)
      );
    if (type.tag === Tag.array) return this.#array(type, at);
    if (type.tag === Tag.union) return bytesOf(sizeOf(type), `${name} is a union`);
    return RECORDS.has(type.tag) ? this.#struct(type, name, at) : undefined;
  }

  #enum(type: Entry, at: string | undefined, use: keyof EnumSign): ScalarLayout | undefined {
    const sign = this.#signOf(type, at);
    return sign && scalarOf(`${sign[use] ? 'i' : 'u'}${8 * sizeOf(type)}`, sizeOf(type));
  }

  #array(type: Entry, at: string | undefined): ValueLayout {
    const ranges = type.childrenOf(Tag.subrange);
    return ranges.reduceRight(
      (element, range): ValueLayout => {
        const length = range.number(Attribute.count) ?? (range.number(Attribute.upperBound) ?? -1) + 1;
        return { kind: 'array', element, length, size: length * element.size };
      },
      this.#layout(type.type, at && at + '[0]'.repeat(ranges.length)),
    );
  }

  #struct(type: Entry, name: string, at: string | undefined): ValueLayout {
    const size = sizeOf(type);
    const half = scalarOf(scalarType(name), size);
    if (half) return half;
    const fields = size === 0 ? 'is not defined' : this.#fieldsOf(type, at);
    if (typeof fields === 'string') return bytesOf(size, `${name} ${fields}`);
    const fault = findFault(fields, size);
    if (fault) return bytesOf(size, `${name} ${fault}`);
    const element = fields[0]?.layout;
    // std::array's one member has a name of its library's choosing.
    if (name.startsWith('array<') && element?.kind === 'array' && fields.length === 1) return element;
    if (element?.kind === 'scalar' && fields.length === tupleType(name)?.lanes)
      return { kind: 'array', element, length: fields.length, size };
    return { kind: 'struct', name, fields, size };
  }

  /** Or why it has none to give. */
  #fieldsOf(type: Entry, at: string | undefined): FieldLayout[] | string {
    const fields: FieldLayout[] = [];
    for (const member of type.children) {
      if (member.tag !== Tag.member && member.tag !== Tag.inheritance) continue;
      const { name = '' } = member;
      if (member.number(Attribute.declaration) || LOWERED_PADDING.test(name)) continue;
      const offset = offsetOf(member);
      if (offset === undefined || member.number(Attribute.virtuality) || LOWERED_VIRTUAL.test(name))
        return 'has virtual functions or bases';
      const { inner } = unwrap(member.type);
      const width = member.number(Attribute.bitSize);
      if (name === '' || LOWERED_BASE.test(name)) {
        if (inner?.tag === Tag.union) return 'has an anonymous union';
        const inherited = inner && RECORDS.has(inner.tag) ? this.#inheritedFrom(inner, at) : [];
        if (typeof inherited === 'string') return inherited;
        for (const field of inherited) fields.push({ ...field, offset: offset + field.offset });
        continue;
      }
      const own = at && `${at}.${name}`;
      const layout = this.#layout(member.type, own);
      if (width !== undefined) {
        const whole = inner?.tag === Tag.enumeration ? this.#enum(inner, own, 'isBitFieldSigned') : layout;
        if (whole?.kind !== 'scalar')
          return `has the bit-field ${name}, and ${layout.kind === 'bytes' ? layout.reason : 'that is no integer'}`;
        fields.push(bitField(name, member, width, whole));
      } else if (layout.kind === 'bytes' && layout.size === 0)
        return `has the field ${name}, and ${layout.reason}`;
      else if (layout.size > 0) fields.push({ name, offset, layout });
    }
    return fields;
  }

  #inheritedFrom(base: Entry, at: string | undefined): FieldLayout[] | string {
    if (this.#depth >= INPUT_LIMITS.nesting) this.#partsLeft = 0;
    if (--this.#partsLeft < 0) return [];
    this.#depth++;
    const fields = this.#fieldsOf(base, at);
    this.#depth--;
    return fields;
  }
}
