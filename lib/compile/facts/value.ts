// What a register or a piece of memory may hold: which thread indexes it derives from, and where it may point.

import type { Step } from './code.js';
import { ANYWHERE, keyOf, merged, moved, type Position, START } from './position.js';

/** One bit for each axis whose index it derives from. */
export const AXES = 0b111;
/** The same again, for an index that has been divided. */
export const QUOTIENT_SHIFT = 3;
/** And again, for a value that a comparison or a clamp of the index has had a part in. */
export const CHECKED_SHIFT = 10;
const CHECKED = AXES << CHECKED_SHIFT;
const INDEXES = AXES | (AXES << QUOTIENT_SHIFT) | CHECKED;
/** It is an address, moved by offsets at most. Without this its places are only what it was computed from. */
export const ADDRESS = 1 << 6;
/** It may point into an argument's buffer, or the heap. */
export const BUFFER = 1 << 7;
/** It may have come from outside, and so point at any variable whose address has escaped. */
export const UNKNOWN = 1 << 8;
/** It is too narrow for a pointer. It may be part of one that is being copied, until arithmetic shows it is a number. */
const NARROW = 1 << 9;
/** From here on are the `blockMember`s that a piece of memory holds. No register has them once it is loaded. */
export const MEMBER_SHIFT = 13;

/** Something that an address can point into. */
export interface Region {
  readonly id: number;
  /**
   * `kept` is a parameter's buffer as seen through memory that other kernels use too. `pointee` is whatever the
   * pointers in a variable lead to, at any depth.
   */
  readonly kind: 'variable' | 'pointee' | 'shared' | 'local' | 'routine' | 'parameter' | 'kept';
  /** A symbol, or a parameter's index. */
  readonly name: string;
}

export interface Place {
  readonly region: Region;
  readonly position: Position;
}

export interface Value {
  readonly flags: number;
  /** At most one in each region, in order of their ids. */
  readonly places: readonly Place[];
}

export const EMPTY: Value = { flags: 0, places: [] };
export const UNKNOWN_VALUE: Value = { flags: UNKNOWN, places: [] };
export const BUFFER_ADDRESS: Value = { flags: ADDRESS | BUFFER, places: [] };

export function addressOf(region: Region, position = START): Value {
  return { flags: ADDRESS, places: [{ region, position }] };
}

export function withFlags(value: Value, flags: number): Value {
  return flags === value.flags ? value : { flags, places: value.places };
}

/** The value, with these axes' indexes checked on the way to it. */
export function checked(value: Value, axes = value.flags): Value {
  return withFlags(value, value.flags | ((axes & AXES) << CHECKED_SHIFT));
}

/** Nothing but the checks that have had a part in the value. */
export function checksIn({ flags }: Value): Value {
  return withFlags(EMPTY, flags & CHECKED);
}

export function withoutIndexes(value: Value): Value {
  return withFlags(value, value.flags & ~INDEXES);
}

export const isPointee = ({ region }: Place): boolean => region.kind === 'pointee';

/** A value from outside, which may lead wherever the pointers in the same variables as `source` do. */
export function unknownLike(source: Value): Value {
  return source.places.some(isPointee)
    ? { flags: UNKNOWN, places: source.places.filter(isPointee) }
    : UNKNOWN_VALUE;
}

function asNumber(value: Value): Value {
  if (!(value.flags & NARROW)) return value;
  return { flags: value.flags & ~NARROW, places: value.places.filter((place) => !isPointee(place)) };
}

/** Whether the contents of a region are followed. */
export function holdsValues({ kind }: Region): boolean {
  return kind === 'variable' || kind === 'shared' || kind === 'local';
}

export function valueKey({ flags, places }: Value): string {
  return `${flags}${places.map(({ region, position }) => `:${region.id} ${keyOf(position)}`).join('')}`;
}

function joinedPlaces(a: readonly Place[], b: readonly Place[]): readonly Place[] {
  if (a === b || b.length === 0) return a;
  if (a.length === 0) return b;
  const places: Place[] = [];
  let hasGrown = false;
  let next = 0;
  for (const place of b) {
    while ((a[next]?.region.id ?? Infinity) < place.region.id) places.push(a[next++] as Place);
    const known = a[next]?.region === place.region ? a[next++] : undefined;
    const position = known ? merged(known.position, place.position) : place.position;
    hasGrown ||= position !== known?.position;
    places.push({ region: place.region, position });
  }
  return hasGrown ? places.concat(a.slice(next)) : a;
}

/** Either of two values. It is `a` itself if `b` adds nothing. */
export function joined(a: Value, b: Value): Value {
  const places = joinedPlaces(a.places, b.places);
  return places === a.places ? withFlags(a, a.flags | b.flags) : { flags: a.flags | b.flags, places };
}

/** By halves, since joining one at a time would take the square of their number. */
export function allJoined(values: readonly Value[], start = 0, end = values.length): Value {
  if (end - start <= 1) return values[start] ?? EMPTY;
  const middle = (start + end) >>> 1;
  return joined(allJoined(values, start, middle), allJoined(values, middle, end));
}

function repositioned(value: Value, move: (position: Position) => Position): Value {
  if (!value.places.some(({ region }) => holdsValues(region))) return value;
  const places = value.places.map((place) =>
    holdsValues(place.region) ? { region: place.region, position: move(place.position) } : place,
  );
  return { flags: value.flags, places };
}

/** An address moved by `offset`, which gives it no more than its indexes. */
export function stepped(address: Value, offset: Value, step: Step): Value {
  const value = repositioned(address, (position) => moved(position, step));
  return withFlags(value, value.flags | (offset.flags & INDEXES));
}

/** The places stay, since arithmetic can take an address apart and put it together again. */
export function mixed(a: Value, b: Value): Value {
  const value = repositioned(joined(asNumber(a), asNumber(b)), () => ANYWHERE);
  return withFlags(value, value.flags & ~ADDRESS);
}

/** What a load gives, of the values that its bytes may hold. */
export function loaded(held: Value, canBePointer: boolean): Value {
  const whole = withFlags(held, held.flags & ~NARROW & ((1 << MEMBER_SHIFT) - 1));
  if (canBePointer) return whole;
  const part = mixed(whole, EMPTY);
  return part.places.some(isPointee) ? withFlags(part, part.flags | NARROW) : part;
}

const BY_BYTES: Step = { offset: 0, stride: 1 };

export function added(a: Value, b: Value, step: Step): Value {
  if (!((a.flags | b.flags) & ADDRESS)) return mixed(a, b);
  const sum = (address: Value, offset: Value, by: Step) => {
    if (!(address.flags & ADDRESS)) return EMPTY;
    const value = stepped(address, offset, by);
    // A parameter with no type may be the offset.
    return address.flags & UNKNOWN ? joined(value, unknownLike(offset)) : value;
  };
  return joined(sum(a, b, step), sum(b, a, BY_BYTES));
}

/** The distance between two addresses points at neither. */
export function subtracted(a: Value, b: Value): Value {
  if (!(b.flags & ADDRESS)) return stepped(a, b, BY_BYTES);
  const indexes = { flags: (a.flags | b.flags) & INDEXES, places: [] };
  return b.flags & UNKNOWN ? mixed(a, indexes) : indexes;
}

export function divided(a: Value, b: Value): Value {
  const value = mixed(a, b);
  return withFlags(value, value.flags | ((value.flags & AXES) << QUOTIENT_SHIFT));
}

/** The value with each parameter's buffer taken for just any buffer. */
export function withoutParameters(value: Value): Value {
  const places = value.places.filter(({ region }) => region.kind !== 'parameter' && region.kind !== 'kept');
  return places.length === value.places.length ? value : { flags: value.flags | BUFFER, places };
}
