import { INPUT_LIMITS } from '../limits.js';
import { checkLimit, ImageFault } from './contents.js';

export const EM_CUDA = 190;

const HEADER_SIZE = 64;
const PROGRAM_HEADER_SIZE = 56;
export const SECTION_HEADER_SIZE = 64;
const SYMBOL_SIZE = 24;
const SHT_SYMTAB = 2;
const SHT_RELA = 4;
const SHT_REL = 9;
const SHN_LORESERVE = 0xff00;

/** SHT_NULL and SHT_NOBITS, then CUDA's own types for global, local, shared and reserved shared memory. */
const TYPES_WITHOUT_BYTES = new Set([0, 8, 0x70000007, 0x70000009, 0x7000000a, 0x70000015]);

export interface ElfSection {
  readonly name: string;
  readonly type: number;
  readonly flags: number;
  readonly link: number;
  readonly info: number;
  /** Where it lies once loaded. */
  readonly address: number;
  /** Once loaded. */
  readonly size: number;
  /** Empty for a section that takes no room in the file. */
  readonly bytes: Buffer;
}

export interface ElfSymbol {
  readonly name: string;
  readonly type: number;
  readonly binding: number;
  readonly other: number;
  readonly isDefined: boolean;
  readonly section: ElfSection | undefined;
  /** In a cubin, its offset in its section. */
  readonly value: number;
  readonly size: number;
}

export interface Elf {
  readonly abiVersion: number;
  readonly type: number;
  readonly machine: number;
  readonly flags: number;
  readonly sections: readonly ElfSection[];
  readonly symbols: readonly ElfSymbol[];
}

export function isElf(file: Buffer): boolean {
  return file.length >= 4 && file.readUInt32BE(0) === 0x7f454c46;
}

/** Rounds above 2^53, which is past every bound that the result is checked against. */
export function readUint64(bytes: Buffer, offset: number): number {
  return bytes.readUInt32LE(offset) + bytes.readUInt32LE(offset + 4) * 2 ** 32;
}

/** The part of a file that a header points to. */
export function region(file: Buffer, offset: number, size: number, what: string): Buffer {
  if (offset + size > file.length) {
    throw new ImageFault(
      `it is truncated or damaged: ${what} ends at byte ${offset + size} of ${file.length}`,
    );
  }
  return file.subarray(offset, offset + size);
}

class ElfReader {
  readonly #file: Buffer;
  /** Regions may overlap, so a small file could otherwise ask for endless reading. */
  #budget: number;
  #nameBytes = 0;

  constructor(file: Buffer) {
    this.#file = file;
    this.#budget = 8 * file.length;
  }

  read(): Elf {
    const header = region(this.#file, 0, HEADER_SIZE, 'the ELF header');
    if (header[4] !== 2 || header[5] !== 1) throw new ImageFault('it is not a 64-bit little-endian ELF file');
    for (const segment of this.#table(header, 32, 54, PROGRAM_HEADER_SIZE, 'program')) {
      region(this.#file, readUint64(segment, 8), readUint64(segment, 32), 'a segment');
    }
    const sections = this.#sections(header);
    const symbols = this.#symbols(sections);
    const machine = header.readUInt16LE(18);
    // A host file's relocations name addresses, not offsets, and never reach the driver.
    if (machine === EM_CUDA) checkRelocations(sections, symbols.length);
    return {
      abiVersion: header.readUInt8(8),
      type: header.readUInt16LE(16),
      machine,
      flags: header.readUInt32LE(48),
      sections,
      symbols,
    };
  }

  #spend(bytes: number): void {
    this.#budget -= bytes;
    if (this.#budget < 0)
      throw new ImageFault('it is damaged: its sections or names overlap many times over');
  }

  #table(header: Buffer, offsetField: number, sizeField: number, entrySize: number, kind: string): Buffer[] {
    const count = header.readUInt16LE(sizeField + 2);
    if (count > 0 && header.readUInt16LE(sizeField) !== entrySize) {
      throw new ImageFault(`it is damaged: its ${kind} headers are not ${entrySize} bytes each`);
    }
    const offset = readUint64(header, offsetField);
    const table = region(this.#file, offset, count * entrySize, `the ${kind} header table`);
    return Array.from({ length: count }, (_, index) => table.subarray(index * entrySize));
  }

  #string(table: Buffer | undefined, offset: number): string {
    const end = table?.indexOf(0, offset) ?? -1;
    if (!table || end < 0) throw new ImageFault('it is damaged: a name lies outside its string table');
    this.#spend(end - offset);
    this.#nameBytes += end - offset;
    checkLimit(this.#nameBytes, INPUT_LIMITS.nameBytes, 'bytes of names');
    return table.toString('utf8', offset, end);
  }

  #sections(header: Buffer): ElfSection[] {
    const entries = this.#table(header, 40, 58, SECTION_HEADER_SIZE, 'section');
    if (entries.length === 0) {
      throw new ImageFault(`its section count is 0; from 1 to ${SHN_LORESERVE - 1} are supported`);
    }
    const contents = entries.map((entry, index) => {
      if (TYPES_WITHOUT_BYTES.has(entry.readUInt32LE(4))) return this.#file.subarray(0, 0);
      const bytes = region(this.#file, readUint64(entry, 24), readUint64(entry, 32), `section ${index}`);
      this.#spend(bytes.length);
      return bytes;
    });
    const names = contents[header.readUInt16LE(62)];
    return entries.map((entry, index) => {
      const link = entry.readUInt32LE(40);
      if (link >= entries.length) throw new ImageFault(`it is damaged: section ${index} links to no section`);
      return {
        name: this.#string(names, entry.readUInt32LE(0)),
        type: entry.readUInt32LE(4),
        flags: entry.readUInt32LE(8),
        link,
        info: entry.readUInt32LE(44),
        address: readUint64(entry, 16),
        size: readUint64(entry, 32),
        bytes: contents[index] as Buffer,
      };
    });
  }

  #symbols(sections: readonly ElfSection[]): ElfSymbol[] {
    const table = sections.find(({ type }) => type === SHT_SYMTAB);
    if (!table) return [];
    const { bytes } = table;
    if (bytes.length % SYMBOL_SIZE !== 0) throw new ImageFault('it is damaged: its last symbol is cut short');
    checkLimit(bytes.length / SYMBOL_SIZE, INPUT_LIMITS.records, 'symbols');
    const symbols: ElfSymbol[] = [];
    for (let offset = 0; offset < bytes.length; offset += SYMBOL_SIZE) {
      const index = bytes.readUInt16LE(offset + 6);
      if (index >= sections.length && index < SHN_LORESERVE) {
        throw new ImageFault('it is damaged: a symbol lies in a section that does not exist');
      }
      const info = bytes.readUInt8(offset + 4);
      symbols.push({
        name: this.#string(sections[table.link]?.bytes, bytes.readUInt32LE(offset)),
        type: info & 0xf,
        binding: info >> 4,
        other: bytes.readUInt8(offset + 5),
        isDefined: index !== 0,
        section: sections[index],
        value: readUint64(bytes, offset + 8),
        size: readUint64(bytes, offset + 16),
      });
    }
    return symbols;
  }
}

/** A cubin has one symbol table. In those of CUDA 12.0 to 12.2, `sh_link` can name another section in its place. */
function checkRelocations(sections: readonly ElfSection[], symbolCount: number): void {
  for (const { name, type, info, bytes } of sections) {
    if (type !== SHT_REL && type !== SHT_RELA) continue;
    const entrySize = type === SHT_REL ? 16 : 24;
    const patchedSize = sections[info]?.bytes.length ?? 0;
    for (let offset = 0; offset < bytes.length; offset += entrySize) {
      const isSound =
        offset + entrySize <= bytes.length &&
        readUint64(bytes, offset) < patchedSize &&
        bytes.readUInt32LE(offset + 12) < symbolCount;
      if (!isSound) throw new ImageFault(`it is damaged: a relocation in ${name} points outside the file`);
    }
  }
}

/** For each relocation, the section that it patches and the symbol that it names. */
export function* relocatedSymbols({
  sections,
  symbols,
}: Elf): Generator<[ElfSection | undefined, ElfSymbol | undefined]> {
  for (const { type, info, bytes } of sections) {
    if (type !== SHT_REL && type !== SHT_RELA) continue;
    for (let offset = 0; offset < bytes.length; offset += type === SHT_REL ? 16 : 24)
      yield [sections[info], symbols[bytes.readUInt32LE(offset + 12)]];
  }
}

/** Reads a 64-bit ELF file, checking that every table, segment, section, name and relocation lies inside it. */
export function readElf(file: Buffer): Elf {
  return new ElfReader(file).read();
}
