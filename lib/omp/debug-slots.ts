// A region's arguments, from the debug information of the copy that its compiler makes for the host.

import { Attribute, Encoding, Tag } from '../compile/dwarf/codes.js';
import { Cursor } from '../compile/dwarf/cursor.js';
import type { Entry } from '../compile/dwarf/dwarf.js';
import { type EnumSign, TypeReader, unwrap } from '../compile/dwarf/types.js';
import type { TableUses } from './gcc-code.js';
import { type AddressType, isFloat, type ScalarType, type Slot, WORD_SIZE } from './slots.js';

const [OP_DEREF, OP_PLUS_UCONST, OP_REG0, OP_BREG0, REGISTERS] = [0x06, 0x23, 0x50, 0x70, 32];

/** Its message says why the arguments cannot go by name. */
export class Unnamed extends Error {}

const isReference = (type: Entry | undefined) =>
  type?.tag === Tag.reference || type?.tag === Tag.rvalueReference;

/** What a variable is, once any reference to it is looked through. */
function referentOf(type: Entry | undefined): Entry | undefined {
  const { inner } = unwrap(type);
  return isReference(inner) ? inner?.type : type;
}

/** A host's compiler records the underlying type. It gives `unsigned` to an enum that names none, which is an `i32` here. */
function signOf(type: Entry): EnumSign | undefined {
  const encoding = unwrap(type.type).inner?.number(Attribute.encoding);
  if (encoding === undefined) return undefined;
  const fitsInt = (each: Entry) => (each.number(Attribute.constValue) ?? 0) < 2 ** 31;
  const isStated = encoding === Encoding.signed || encoding === Encoding.signedChar;
  const isInt = type.number(Attribute.byteSize) === 4 && type.childrenOf(Tag.enumerator).every(fitsInt);
  return { isSigned: isStated || isInt, isBitFieldSigned: isStated };
}

function scalarOf(type: Entry | undefined): ScalarType | undefined {
  const { inner } = unwrap(type);
  const layout =
    inner?.tag === Tag.base || inner?.tag === Tag.enumeration
      ? new TypeReader(signOf).layoutOf(type)
      : undefined;
  return layout?.kind === 'scalar' ? layout.type : undefined;
}

/** An array of any shape is passed as its elements. */
function pointerTo(target: Entry | undefined): AddressType {
  const { inner, isConst } = unwrap(target, true);
  const { type } = new TypeReader(signOf).pointerTo(inner);
  return (isConst ? `const ${type}` : type) as AddressType;
}

/** `isAddress` says that the word holds the variable's address, as it must for an array or a struct. */
function slotOf(name: string, type: Entry | undefined, isAddress: boolean): Slot {
  const [{ inner }, scalar] = [unwrap(type), scalarOf(type)];
  if (scalar) return { holds: isAddress ? 'address' : 'value', name, type: scalar };
  if (inner?.tag === Tag.pointer)
    return { holds: isAddress ? 'address of pointer' : 'pointer', name, type: pointerTo(inner.type) };
  if (isAddress) return { holds: 'pointer', name, type: pointerTo(type) };
  throw new Unnamed(`no JavaScript value stands for ${name}`);
}

/** Gives a name that has been used a number, as in `vla`, `vla1`. */
function uniqueNames(names: readonly string[], own: readonly boolean[]): string[] {
  const taken = new Set(names.filter((_, index) => own[index]));
  let number = 0;
  return names.map((name, index) => {
    let unique = name;
    while (!own[index] && taken.has(unique)) unique = `${name}${++number}`;
    taken.add(unique);
    return unique;
  });
}

/**
 * Clang makes a function with the source's types, and another around it that takes the words. It adds parameters for
 * the bounds of variable-length arrays and for the values of some clauses.
 */
export function clangSlots(functions: ReadonlyMap<string, Entry>, symbol: string): Slot[] | undefined {
  const [typed, words] = [`${symbol}_debug__`, symbol].map((name) =>
    functions.get(name)?.childrenOf(Tag.parameter),
  );
  if (!typed || typed.length !== words?.length) return undefined;
  const isOwn = typed.map((parameter) => !parameter.isArtificial);
  const names = uniqueNames(
    typed.map(({ name = 'unnamed' }) => name),
    isOwn,
  );
  return typed.map(({ type }, index) => {
    const name = names[index] as string;
    const slot = slotOf(name, referentOf(type), isReference(unwrap(words[index]?.type).inner));
    if (slot.holds === 'address of pointer') throw new Unnamed(`it takes the address of the pointer ${name}`);
    // A variable-length array is described as its first element.
    const followsBound = !isOwn[index - 1] && typed[index - 1]?.name === 'vla';
    return slot.holds === 'address' && followsBound
      ? { holds: 'pointer', name, type: pointerTo(referentOf(type)) }
      : slot;
  });
}

/** Whether a variable lies where a word of the table points. Undefined if that cannot be told. */
function liesAtWord(variable: Entry, table: Entry, offset: number): boolean | undefined {
  const [own, tables] = [variable.firstLocation, table.firstLocation];
  if (!tables?.length) return undefined;
  if (own?.at(-1) !== OP_DEREF) return false;
  const register = tables.length === 1 ? (tables[0] as number) - OP_REG0 : -1;
  const start = Buffer.from(
    register >= 0 && register < REGISTERS ? [OP_BREG0 + register, 0] : [...tables, OP_DEREF],
  );
  if (own.length <= start.length || !own.subarray(0, start.length).equals(start)) return undefined;
  const rest = new Cursor(own, start.length);
  const added = own[start.length] === OP_PLUS_UCONST && rest.bytes(1) ? rest.leb128() : 0;
  return added === offset && rest.position === own.length - 1 ? true : undefined;
}

/** The variables that the region takes from outside come first, in the reverse of the table's order. */
function capturedBy(region: Entry): Entry[] {
  const variables = new Map<string, Entry>();
  for (const variable of region.childrenOf(Tag.variable)) {
    const { name } = variable;
    if (name && (name === 'this' || !variable.isArtificial) && !variables.has(name))
      variables.set(name, variable);
  }
  return [...variables.values()].reverse();
}

export interface GccTable {
  readonly count: number;
  /** Throws `Unnamed`. */
  slots(): Slot[];
}

/**
 * GCC describes the table as a struct, which lacks the words of array sections. Those are paired with the pointers and
 * arrays among the region's variables, but only if there are just as many as the device code loads.
 */
export function gccTable(
  region: Entry | undefined,
  uses: TableUses,
  isOpenAcc: boolean,
): GccTable | undefined {
  const [table] = region?.childrenOf(Tag.parameter) ?? [];
  const record = unwrap(unwrap(table?.type).inner?.type).inner;
  const size = record?.number(Attribute.byteSize);
  if (!region || !table || !record || size === undefined) return undefined;
  const count = Math.floor(size / WORD_SIZE);
  const members = new Map(
    record.childrenOf(Tag.member).map((member) => [member.number(Attribute.memberLocation), member]),
  );
  const named = new Set(Array.from(members.values(), ({ name }) => name));
  const captured = capturedBy(region);
  const variables = new Map(captured.map((variable) => [variable.name, variable]));

  /** OpenMP passes an integer in the word itself, unless it is mapped. */
  const isMapped = (variable: Entry | undefined, index: number) => {
    const { isValue, isAddress } = uses.clues.get(index) ?? {};
    if (isValue || isAddress) return isAddress === true;
    if (uses.isComplete && !uses.clues.has(index)) return false;
    return variable && !isReference(unwrap(variable.type).inner)
      ? liesAtWord(variable, table, index * WORD_SIZE)
      : undefined;
  };
  const memberSlot = ({ name = '', type: memberType }: Entry, index: number): Slot => {
    const variable = variables.get(name);
    if (!variable && !uses.clues.has(index) && uses.isComplete) return { holds: 'nothing' };
    const type = variable ? referentOf(variable.type) : unwrap(memberType).inner?.type;
    const scalar = scalarOf(type);
    // A pointer's word has the pointer's own type, unless it holds its address.
    const isPointer = unwrap(type).inner?.tag === Tag.pointer;
    if (isPointer) return slotOf(name, type, isOpenAcc || unwrap(memberType).inner !== unwrap(type).inner);
    const isAddress = !scalar || isOpenAcc || isFloat(scalar) || isMapped(variable, index);
    if (isAddress === undefined)
      throw new Unnamed(`its debug information does not show whether ${name} is mapped`);
    return slotOf(name, type, isAddress);
  };

  const slots = () => {
    const sections = captured.filter(({ name, type }) => {
      const tag = unwrap(referentOf(type)).inner?.tag;
      return !named.has(name) && (tag === Tag.pointer || tag === Tag.array);
    });
    const all = Array.from({ length: count }, (_, index) => members.get(index * WORD_SIZE));
    const isSection = (index: number) => !all[index] && (!uses.isComplete || uses.clues.has(index));
    if (all.filter((_, index) => isSection(index)).length !== sections.length)
      throw new Unnamed('its debug information does not show which array section is which');
    let next = 0;
    return all.map((member, index): Slot => {
      if (member) return memberSlot(member, index);
      const section = isSection(index) ? sections[next++] : undefined;
      if (!section) return { holds: 'nothing' };
      const type = referentOf(section.type);
      return slotOf(section.name as string, type, unwrap(type).inner?.tag === Tag.array);
    });
  };
  return { count, slots };
}
