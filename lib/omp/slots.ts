// What is known of the words that a region is passed, and the check of a signature against that.

import { type DType, elementSize, isDType } from '../base/dtype.js';
import type { ParameterType } from '../base/signature.js';

export const WORD_SIZE = 8;

export type ScalarType = DType | 'bool';
export type AddressType = Extract<ParameterType, `${string}*`>;

/** One word, as the debug information describes it. */
export type Slot =
  /** It holds the scalar's bits, or the scalar's address. */
  | { readonly holds: 'value' | 'address'; readonly name: string; readonly type: ScalarType }
  /** It holds the pointer, or the pointer's address. */
  | { readonly holds: 'pointer' | 'address of pointer'; readonly name: string; readonly type: AddressType }
  | { readonly holds: 'nothing' };

/** What the tables or the code show of one word, where there is no debug information. */
export interface Clue {
  readonly isValue?: boolean | undefined;
  readonly isAddress?: boolean | undefined;
  /** Of the scalar that it holds. */
  readonly size?: number | undefined;
  /** It is an integer or a pointer, and never a scalar's address. */
  readonly isAddedTo?: boolean | undefined;
  /** The type of a float that is loaded from it. */
  readonly float?: 'f32' | 'f64' | undefined;
  /** Which ways a clause of the source copies what it points to. */
  readonly map?: 'to' | 'from' | 'tofrom' | undefined;
}

export interface Evidence {
  /** Or why they are not known, as a clause. */
  readonly slots: readonly Slot[] | string;
  readonly count?: number | undefined;
  /** There are at least this many words. */
  readonly leastCount?: number | undefined;
  /** A signature must fit one list of each group. A group has several where the file leaves open which is the region's. */
  readonly clues: readonly (readonly (readonly (Clue | undefined)[])[])[];
}

/** Whether a scalar of this type is passed by its address. */
export type AddressRule = (type: ScalarType) => boolean;

export const isScalar = (type: string): type is ScalarType => type === 'bool' || isDType(type);
export const isFloat = (type: string): boolean => /^b?f/.test(type);
const sizeOf = (type: ScalarType) => (type === 'bool' ? 1 : elementSize(type));
const isConst = (type: string) => type.startsWith('const ');
const targetOf = (type: string) => type.replace(/^const |\*$/g, '');

/** Integers of one size have the same bits, whatever their sign. */
function haveSameBits(a: string, b: string): boolean {
  if (!isScalar(a) || !isScalar(b)) return a === 'void' || b === 'void';
  return isFloat(a) || isFloat(b) ? a === b : sizeOf(a) === sizeOf(b);
}

function fitsSlot(given: ParameterType, slot: Slot, isByAddress: AddressRule): boolean {
  if (slot.holds === 'nothing') return true;
  if (!haveSameBits(targetOf(given), targetOf(slot.type))) return false;
  if (!isScalar(given)) return slot.holds !== 'value';
  return slot.holds === (isByAddress(given) ? 'address' : 'value');
}

function describeSlots(slots: readonly Slot[], isByAddress: AddressRule): string {
  const spell = (slot: Slot) => {
    if (slot.holds === 'nothing') return 'an unused void*';
    return `${slot.type}${slot.holds === 'address' && !isByAddress(slot.type) ? '*' : ''} ${slot.name}`;
  };
  return slots.map(spell).join(', ');
}

/** A pointer may be called `const`, or not, at will. But where two have changed places, a result would be lost. */
function findSwap(signature: readonly ParameterType[], slots: readonly Slot[]): number {
  const differs = (given: string, slot: Slot | undefined, isGivenConst: boolean) =>
    slot?.holds === 'pointer' && isConst(given) === isGivenConst && isConst(slot.type) !== isGivenConst;
  return signature.findIndex(
    (given, index) =>
      differs(given, slots[index], true) &&
      signature.some((other, at) => differs(other, slots[at], false) && targetOf(other) === targetOf(given)),
  );
}

/**
 * Likewise, by the map clauses: a result is called `const`, and an input of its type is not. `tofrom` may be written
 * for what is only read, so it counts only if the signature leaves the region no other result. What the source
 * declares `const` is none.
 */
function swapIn(
  signature: readonly ParameterType[],
  clues: readonly (Clue | undefined)[],
  slots: readonly Slot[],
): string | undefined {
  const pointers = signature.flatMap((given, index) =>
    isScalar(given) ? [] : { given, number: index + 1, map: clues[index]?.map },
  );
  const hasResult = pointers.some(({ given, map }) => !isConst(given) && map !== 'to');
  for (const { given, number, map } of pointers) {
    if (!isConst(given) || !(map === 'from' || (map === 'tofrom' && !hasResult))) continue;
    const slot = slots[number - 1];
    if (slot && 'type' in slot && isConst(slot.type)) continue;
    const input = pointers.find((other) => other.map === 'to' && other.given === `${targetOf(given)}*`);
    if (input)
      return (
        `parameter ${number} is mapped ${map} and parameter ${input.number} only to, but the signature says ` +
        `${given} and ${input.given}, so they seem to have changed places. If they have not, leave out const`
      );
  }
  return undefined;
}

/** What a group's lists all object to, in the words of the first. */
const objectionOf = (
  clues: Evidence['clues'],
  object: (list: readonly (Clue | undefined)[]) => string | undefined,
) => clues.map((lists) => lists.map(object)).find((found) => found.length > 0 && found.every(Boolean))?.[0];

/** What the word is instead, or undefined if it fits. */
function contradiction(
  given: ParameterType,
  clue: Clue | undefined,
  isByAddress: AddressRule,
): string | undefined {
  const { isValue, isAddress, size, isAddedTo, float } = clue ?? {};
  const holdsValue = isScalar(given) && !isByAddress(given);
  if (isValue && !holdsValue) return isScalar(given) ? 'an integer' : 'a scalar';
  if (isAddress && holdsValue)
    return isByAddress('f32') ? 'a float, a pointer or a mapped scalar' : 'a pointer or a mapped scalar';
  if (!isScalar(given)) return undefined;
  if (size !== undefined && size !== sizeOf(given)) return `a scalar of ${size} bytes`;
  if (isAddedTo && !holdsValue) return isByAddress('i64') ? 'a pointer' : 'a pointer or an integer';
  return float && float !== given ? `${float} or a pointer` : undefined;
}

/** Why the signature does not fit, or undefined if it may. */
export function findRegionMismatch(
  name: string,
  signature: readonly ParameterType[],
  { slots, count, leastCount = 0, clues }: Evidence,
  isByAddress: AddressRule,
): string | undefined {
  const isKnown = typeof slots !== 'string';
  const remedy = isKnown
    ? `. Its parameters are ${describeSlots(slots, isByAddress)}; leave the signature out to pass them by name`
    : '';
  const exact = isKnown ? slots.length : count;
  if (signature.length !== (exact ?? Math.max(leastCount, signature.length)))
    return `${name} has ${exact ?? `at least ${leastCount}`} parameters, but the signature has ${signature.length}${remedy}`;

  const swap = objectionOf(clues, (list) => swapIn(signature, list, isKnown ? slots : []));
  const swapped = swap && `In ${name}, ${swap}${remedy || '. Build with -g to pass them by name'}`;
  if (isKnown) {
    const unfit = signature.findIndex((given, index) => !fitsSlot(given, slots[index] as Slot, isByAddress));
    const index = unfit < 0 ? findSwap(signature, slots) : unfit;
    const actual = describeSlots(slots.slice(index, index + 1), isByAddress);
    return index < 0
      ? swapped
      : `Parameter ${index + 1} of ${name} is ${actual}, but the signature says ${signature[index]}${remedy}`;
  }
  const mismatchWith = (list: readonly (Clue | undefined)[]) =>
    signature
      .map((given, index) => {
        const actual = contradiction(given, list[index], isByAddress);
        return (
          actual &&
          `Parameter ${index + 1} of ${name} is ${actual}, but the signature says ${given}. Build with -g to pass them by name`
        );
      })
      .find(Boolean);
  return objectionOf(clues, mismatchWith) ?? swapped;
}
