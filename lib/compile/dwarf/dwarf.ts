// Reads the tree of entries in DWARF 2 to 5. What they mean is left to its users.

import { checkLimit, ImageFault } from '../image/contents.js';
import { INPUT_LIMITS } from '../limits.js';
import type { Pace } from '../pace.js';
import { Attribute, Tag } from './codes.js';
import { Cursor, damaged } from './cursor.js';
import { firstInList } from './location-lists.js';

export interface DebugSections {
  /** By name, such as `.debug_info`, with any relocations applied. */
  readonly contents: ReadonlyMap<string, Buffer>;
  /** Functions' symbols by address. GCC records no symbol for a C++ function that is private to its file. */
  readonly symbols?: ReadonlyMap<number, string> | undefined;
}

/** Strings are looked up and decoded only when they are asked for. */
type Value =
  | number
  | { readonly kind: 'block' | 'text'; readonly bytes: Buffer }
  | { readonly kind: 'entry' | 'string index' | '.debug_str' | '.debug_line_str'; readonly at: number };

interface Abbreviation {
  readonly tag: number;
  readonly hasChildren: boolean;
  readonly attributes: readonly { readonly name: number; readonly form: number; readonly constant: number }[];
}

interface Unit {
  readonly start: number;
  readonly version: number;
  readonly addressSize: number;
  readonly sections: DebugSections['contents'];
  /** Those of all units, by their offsets in the section. */
  readonly entries: ReadonlyMap<number, Entry>;
  root?: Entry;
}

const IMPLICIT_CONSTANT = 0x21;
const INDIRECT = 0x16;
const OFFSET_BYTES = 4;
const FIRST_RESERVED_LENGTH = 0xfffffff0;
/** By a unit's type in DWARF 5, the bytes that its header has beyond those of a plain one. */
const EXTRA_HEADER_BYTES = [0, 0, 12, 0, 8, 8, 12];
/** An inlined copy refers to a definition, and that to a declaration. */
const MOST_ORIGINS = 4;
const NO_BYTES = Buffer.alloc(0);

const the = (kind: 'entry' | 'string index' | '.debug_str' | '.debug_line_str', at: number) => ({ kind, at });
const block = (cursor: Cursor, length: number): Value => ({ kind: 'block', bytes: cursor.bytes(length) });
const skip = (size: number) => (cursor: Cursor) => void cursor.bytes(size);

/** By form. Those that give nothing refer to what is not read: other files, type units, addresses and lists. */
const FORMS: Readonly<Record<number, (cursor: Cursor, unit: Unit) => Value | undefined>> = {
  1: (cursor, { addressSize }) => cursor.unsigned(addressSize),
  3: (cursor) => block(cursor, cursor.unsigned(2)),
  4: (cursor) => block(cursor, cursor.unsigned(4)),
  5: (cursor) => cursor.unsigned(2),
  6: (cursor) => cursor.unsigned(4),
  // LLVM writes a negative constant this way.
  7: (cursor) => cursor.signed64(),
  8: (cursor) => ({ kind: 'text', bytes: cursor.string() }),
  9: (cursor) => block(cursor, cursor.leb128()),
  10: (cursor) => block(cursor, cursor.unsigned(1)),
  11: (cursor) => cursor.unsigned(1),
  12: (cursor) => cursor.unsigned(1),
  13: (cursor) => cursor.leb128(true),
  14: (cursor) => the('.debug_str', cursor.unsigned(OFFSET_BYTES)),
  15: (cursor) => cursor.leb128(),
  16: (cursor, unit) => the('entry', cursor.unsigned(unit.version === 2 ? unit.addressSize : OFFSET_BYTES)),
  17: (cursor, { start }) => the('entry', start + cursor.unsigned(1)),
  18: (cursor, { start }) => the('entry', start + cursor.unsigned(2)),
  19: (cursor, { start }) => the('entry', start + cursor.unsigned(4)),
  20: (cursor, { start }) => the('entry', start + cursor.unsigned(8)),
  21: (cursor, { start }) => the('entry', start + cursor.leb128()),
  23: (cursor) => cursor.unsigned(OFFSET_BYTES),
  24: (cursor) => block(cursor, cursor.leb128()),
  25: () => 1,
  26: (cursor) => the('string index', cursor.leb128()),
  27: (cursor) => void cursor.leb128(),
  28: skip(4),
  29: skip(OFFSET_BYTES),
  30: skip(16),
  31: (cursor) => the('.debug_line_str', cursor.unsigned(OFFSET_BYTES)),
  32: skip(8),
  34: (cursor) => void cursor.leb128(),
  35: (cursor) => void cursor.leb128(),
  36: skip(8),
  37: (cursor) => the('string index', cursor.unsigned(1)),
  38: (cursor) => the('string index', cursor.unsigned(2)),
  39: (cursor) => the('string index', cursor.unsigned(3)),
  40: (cursor) => the('string index', cursor.unsigned(4)),
  41: skip(1),
  42: skip(2),
  43: skip(3),
  44: skip(4),
};

/** A debugging information entry. One that completes another has that one's attributes too. */
export class Entry {
  readonly tag: number;
  readonly parent: Entry | undefined;
  readonly children: Entry[] = [];
  readonly #unit: Unit;
  readonly #abbreviation: Abbreviation;
  readonly #values: readonly (Value | undefined)[];

  constructor(
    unit: Unit,
    abbreviation: Abbreviation,
    values: (Value | undefined)[],
    parent: Entry | undefined,
  ) {
    this.tag = abbreviation.tag;
    this.parent = parent;
    this.#unit = unit;
    this.#abbreviation = abbreviation;
    this.#values = values;
  }

  get name(): string | undefined {
    return this.#text(Attribute.name);
  }

  get linkageName(): string | undefined {
    return this.#text(Attribute.linkageName) ?? this.#text(Attribute.mipsLinkageName);
  }

  /** Undefined for `void`. */
  get type(): Entry | undefined {
    return (this.#holder(Attribute.type) ?? this).#entry(Attribute.type);
  }

  /** Whether the compiler made it up. */
  get isArtificial(): boolean {
    return Boolean(this.#holder(Attribute.artificial)?.number(Attribute.artificial));
  }

  /** The expression for where a variable lies, or lies first if it moves. */
  get firstLocation(): Buffer | undefined {
    const list = this.number(Attribute.location);
    if (list === undefined) return this.block(Attribute.location);
    const { sections, version } = this.#unit;
    return firstInList(
      new Cursor(sections.get(version < 5 ? '.debug_loc' : '.debug_loclists') ?? NO_BYTES, list),
      version,
    );
  }

  /** Only its own, here and in `block`. */
  number(attribute: number): number | undefined {
    const value = this.#own(attribute);
    return typeof value === 'number' ? value : undefined;
  }

  block(attribute: number): Buffer | undefined {
    const value = this.#own(attribute);
    return typeof value === 'object' && value.kind === 'block' ? value.bytes : undefined;
  }

  childrenOf(tag: number): Entry[] {
    return this.children.filter((child) => child.tag === tag);
  }

  #own(attribute: number): Value | undefined {
    return this.#values[this.#abbreviation.attributes.findIndex(({ name }) => name === attribute)];
  }

  #entry(attribute: number): Entry | undefined {
    const value = this.#own(attribute);
    if (typeof value !== 'object' || value.kind !== 'entry') return undefined;
    const entry = this.#unit.entries.get(value.at);
    if (!entry) throw damaged('an entry refers to none');
    return entry;
  }

  #holder(attribute: number, originsLeft = MOST_ORIGINS): Entry | undefined {
    if (this.#own(attribute) !== undefined) return this;
    const origin = this.#entry(Attribute.abstractOrigin) ?? this.#entry(Attribute.specification);
    return origin && originsLeft > 0 ? origin.#holder(attribute, originsLeft - 1) : undefined;
  }

  #text(attribute: number): string | undefined {
    const holder = this.#holder(attribute) ?? this;
    const value = holder.#own(attribute);
    if (typeof value !== 'object') return undefined;
    const { sections, root } = holder.#unit;
    const cursorAt = (section: string, at: number) => new Cursor(sections.get(section) ?? NO_BYTES, at);
    const decoded = (bytes: Buffer) => bytes.toString('utf8', 0, INPUT_LIMITS.mangledLength);
    if ('bytes' in value) return decoded(value.bytes);
    if (value.kind !== 'string index') return decoded(cursorAt(value.kind, value.at).string());
    const slot = (root?.number(Attribute.stringOffsetsBase) ?? 0) + OFFSET_BYTES * value.at;
    return decoded(
      cursorAt('.debug_str', cursorAt('.debug_str_offsets', slot).unsigned(OFFSET_BYTES)).string(),
    );
  }
}

class DwarfReader {
  readonly entries = new Map<number, Entry>();
  readonly #sections: DebugSections['contents'];
  readonly #pace: Pace;
  readonly #tables = new Map<number, Map<number, Abbreviation>>();
  /** Tables may overlap, and an attribute may take no bytes, so a small file could otherwise ask for endless reading. */
  #budget: number;

  constructor(sections: DebugSections['contents'], pace: Pace) {
    this.#sections = sections;
    this.#pace = pace;
    this.#budget = 8 * [...sections.values()].reduce((sum, { length }) => sum + length, 0);
  }

  async read(): Promise<void> {
    const info = this.#sections.get('.debug_info') ?? NO_BYTES;
    for (const cursor = new Cursor(info); !cursor.isAtEnd; ) {
      const start = cursor.position;
      const length = cursor.unsigned(OFFSET_BYTES);
      if (length >= FIRST_RESERVED_LENGTH) throw new ImageFault('its debug information is 64-bit DWARF');
      cursor.bytes(length);
      await this.#unit(new Cursor(info.subarray(0, cursor.position), start + OFFSET_BYTES), start);
    }
  }

  #spend(work: number): void {
    this.#budget -= work;
    if (this.#budget < 0) throw damaged('its entries overlap many times over');
  }

  async #unit(cursor: Cursor, start: number): Promise<void> {
    const version = cursor.unsigned(2);
    if (version < 2 || version > 5) throw new ImageFault(`its debug information is DWARF ${version}`);
    const [type = 0, statedSize] = version === 5 ? cursor.bytes(2) : [];
    const table = this.#table(cursor.unsigned(OFFSET_BYTES));
    const addressSize = statedSize ?? cursor.unsigned(1);
    if (addressSize !== 8) throw damaged(`its addresses have ${addressSize} bytes`);
    cursor.bytes(EXTRA_HEADER_BYTES[type] ?? 0);
    const unit: Unit = { start, version, addressSize, sections: this.#sections, entries: this.entries };

    for (let parent: Entry | undefined; !cursor.isAtEnd; ) {
      if (this.#pace.isDue()) await this.#pace.rest();
      const offset = cursor.position;
      const code = cursor.leb128();
      if (code === 0) {
        parent = parent?.parent;
        continue;
      }
      const abbreviation = table.get(code);
      if (!abbreviation) throw damaged('an entry has no abbreviation');
      this.#spend(abbreviation.attributes.length);
      const values = abbreviation.attributes.map(({ form, constant }) => {
        if (form === IMPLICIT_CONSTANT) return constant;
        const read = FORMS[form === INDIRECT ? cursor.leb128() : form];
        if (!read) throw new ImageFault(`its debug information has the unknown form ${form}`);
        return read(cursor, unit);
      });
      const entry = new Entry(unit, abbreviation, values, parent);
      unit.root ??= entry;
      parent?.children.push(entry);
      checkLimit(this.entries.set(offset, entry).size, INPUT_LIMITS.records, 'entries of debug information');
      if (abbreviation.hasChildren) parent = entry;
    }
  }

  #table(offset: number): Map<number, Abbreviation> {
    let table = this.#tables.get(offset);
    if (table) return table;
    table = new Map();
    const cursor = new Cursor(this.#sections.get('.debug_abbrev') ?? NO_BYTES, offset);
    for (let code = cursor.leb128(); code !== 0; code = cursor.isAtEnd ? 0 : cursor.leb128()) {
      const [tag, hasChildren] = [cursor.leb128(), cursor.unsigned(1) !== 0];
      const attributes = [];
      for (let name = cursor.leb128(), form = cursor.leb128(); name !== 0; ) {
        attributes.push({ name, form, constant: form === IMPLICIT_CONSTANT ? cursor.leb128(true) : 0 });
        [name, form] = [cursor.leb128(), cursor.leb128()];
      }
      this.#spend(1 + attributes.length);
      table.set(code, { tag, hasChildren, attributes });
    }
    this.#tables.set(offset, table);
    return table;
  }
}

/** Each comes before its children. Throws an `ImageFault`, as they can later. */
export async function readEntries({ contents }: DebugSections, pace: Pace): Promise<Entry[]> {
  const reader = new DwarfReader(contents, pace);
  await reader.read();
  return [...reader.entries.values()];
}

/** The functions that have code, by symbol. */
export async function readFunctions(sections: DebugSections, pace: Pace): Promise<Map<string, Entry>> {
  const { symbols } = sections;
  const functions = new Map<string, Entry>();
  for (const entry of await readEntries(sections, pace)) {
    if (entry.tag !== Tag.function || entry.number(Attribute.declaration)) continue;
    const symbol = entry.linkageName ?? symbols?.get(entry.number(Attribute.lowPc) ?? -1) ?? entry.name;
    if (symbol !== undefined && !functions.has(symbol)) functions.set(symbol, entry);
    if (pace.isDue()) await pace.rest();
  }
  return functions;
}
