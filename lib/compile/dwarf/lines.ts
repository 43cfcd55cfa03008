// Where a linked file's code came from, by DWARF 4 with one unit.

import type { Elf } from '../image/elf.js';
import type { Pace } from '../pace.js';
import { Attribute, Tag } from './codes.js';
import { Cursor, damaged } from './cursor.js';
import { type Entry, readEntries } from './dwarf.js';
import { sectionsOfElf } from './sections.js';

/** The code from `start` up to `end` is of this line, or was inlined at it. */
export type Stretch = readonly [start: number, end: number, file: number, line: number];

export interface Lines {
  readonly files: readonly string[];
  /** Of those that have an address, the first is the innermost. */
  readonly stretches: readonly Stretch[];
}

const Opcode = {
  extended: 0,
  copy: 1,
  advancePc: 2,
  advanceLine: 3,
  setFile: 4,
  constAddPc: 8,
  fixedAdvancePc: 9,
};
const Extended = { endSequence: 1, setAddress: 2 };
const LAST_OPCODE = 255;
const ADDRESS_BYTES = 8;

function readFileNames(cursor: Cursor): string[] {
  const text = () => cursor.string().toString();
  const [folders, files] = [[''], ['']];
  for (let folder = text(); folder; folder = text()) folders.push(folder.replace(/\/?$/, '/'));
  for (let name = text(); name; name = text()) {
    const [folder] = [cursor.leb128(), cursor.leb128(), cursor.leb128()];
    files.push(name.startsWith('/') ? name : (folders[folder] ?? '') + name);
  }
  return files;
}

async function readLineTable(section: Buffer, pace: Pace) {
  const outer = new Cursor(section);
  const cursor = new Cursor(outer.bytes(outer.unsigned(4)));
  const version = cursor.unsigned(2);
  if (version > 4) throw damaged(`its line table is of DWARF ${version}`);
  const header = new Cursor(cursor.bytes(cursor.unsigned(4)));
  const unit = header.unsigned(1);
  header.bytes(version === 4 ? 2 : 1);
  const [lineBase, lineRange, firstSpecial] = [
    header.bytes(1).readInt8(),
    header.unsigned(1),
    header.unsigned(1),
  ];
  const operandCounts = header.bytes(firstSpecial - 1);
  const files = readFileNames(header);

  const stretches: Stretch[] = [];
  let [address, file, line] = [0, 1, 1];
  let last: readonly [address: number, file: number, line: number] | undefined;
  const addRow = () => {
    if (last && last[0] < address) stretches.push([last[0], address, last[1], last[2]]);
    last = [address, file, line];
  };
  const advanceOf = (opcode: number) => unit * Math.floor((opcode - firstSpecial) / lineRange);
  while (!cursor.isAtEnd) {
    if (pace.isDue()) await pace.rest();
    const opcode = cursor.unsigned(1);
    if (opcode >= firstSpecial) {
      address += advanceOf(opcode);
      line += lineBase + ((opcode - firstSpecial) % lineRange);
      addRow();
    } else if (opcode === Opcode.extended) {
      const operands = new Cursor(cursor.bytes(cursor.leb128()));
      const extended = operands.unsigned(1);
      if (extended === Extended.setAddress) address = operands.unsigned(ADDRESS_BYTES);
      if (extended !== Extended.endSequence) continue;
      addRow();
      [address, file, line, last] = [0, 1, 1, undefined];
    } else if (opcode === Opcode.copy) addRow();
    else if (opcode === Opcode.advancePc) address += unit * cursor.leb128();
    else if (opcode === Opcode.advanceLine) line += cursor.leb128(true);
    else if (opcode === Opcode.setFile) file = cursor.leb128();
    else if (opcode === Opcode.constAddPc) address += advanceOf(LAST_OPCODE);
    else if (opcode === Opcode.fixedAdvancePc) address += cursor.unsigned(2);
    else for (let left = operandCounts[opcode - 1] ?? 0; left > 0; left--) cursor.leb128();
  }
  return { files, stretches };
}

function* rangesOf(entry: Entry, section: Buffer, unitBase: number): Generator<[start: number, end: number]> {
  const [low, list] = [entry.number(Attribute.lowPc), entry.number(Attribute.ranges)];
  if (low !== undefined) yield [low, low + (entry.number(Attribute.highPc) ?? 0)];
  if (list === undefined) return;
  for (let cursor = new Cursor(section, list), base = unitBase; ; ) {
    const [start, end] = [cursor.signed64(), cursor.signed64()];
    if (start === 0 && end === 0) return;
    if (start === -1) base = end;
    else yield [base + start, base + end];
  }
}

/** Throws an `ImageFault`. */
export async function readLines(elf: Elf, pace: Pace): Promise<Lines> {
  const section = (wanted: string) =>
    elf.sections.find(({ name }) => name === wanted)?.bytes ?? Buffer.alloc(0);
  const { files, stretches } = await readLineTable(section('.debug_line'), pace);
  const entries = await readEntries(sectionsOfElf(elf), pace);
  const [ranges, base] = [section('.debug_ranges'), entries[0]?.number(Attribute.lowPc) ?? 0];
  for (const entry of entries.reverse()) {
    if (pace.isDue()) await pace.rest();
    if (entry.tag !== Tag.inlinedCall) continue;
    const [file, line] = [entry.number(Attribute.callFile) ?? 0, entry.number(Attribute.callLine) ?? 0];
    for (const [start, end] of rangesOf(entry, ranges, base)) stretches.push([start, end, file, line]);
  }
  return { files, stretches };
}
