// The constant tables of map kinds and sizes that a host program passes with a region. Nothing but its machine code
// ties them to the region, so they are sought among what the functions that name the region take the address of.

import { readUint64 } from '../compile/image/elf.js';
import type { Pace } from '../compile/pace.js';
import type { HostFile } from './host-file.js';
import type { Clue } from './slots.js';

const EM_X86_64 = 62;
const [LEA, MOV] = [0x8d, 0x8b];
/** Version 1, a 32-bit count, and a table of 32-bit offsets from the section's start. */
const FRAME_INDEX_HEADER = 0x011b033b;
const FRAME_INDEX_TABLE_AT = 12;
const R9 = 9;

// Of clang's map types.
const [TARGET_PARAM, LITERAL, IMPLICIT] = [0x20, 0x100, 0x200];
const KNOWN_FLAGS = 0x3fff;
/** Members of structs have entries too. */
const MOST_ENTRIES = 4096;

const GOMP_MAP_FIRSTPRIVATE_INT = 13;
/** By the two lowest bits of clang's map types, and by GCC's plain kinds. */
const MAPS = [undefined, 'to', 'from', 'tofrom'] as const;

/** An instruction whose operand is relative to the instruction pointer. */
interface Reference {
  readonly target: number;
  readonly register: number;
  /** Whether it takes the address, and does not load from it. */
  readonly isAddress: boolean;
}

/** A function that starts regions. */
export interface Caller {
  readonly references: readonly Reference[];
  readonly regionCount: number;
}

function* referencesIn(code: Buffer, address: number): Generator<Reference> {
  for (let at = 1; at + 6 <= code.length; at++) {
    const [prefix, opcode, operand] = [code[at - 1] as number, code[at], code[at + 1] as number];
    if ((opcode !== LEA && opcode !== MOV) || (prefix & 0xfb) !== 0x48 || (operand & 0xc7) !== 5) continue;
    const register = ((prefix & 4) << 1) | (operand >> 3);
    yield { target: address + at + 6 + code.readInt32LE(at + 2), register, isAddress: opcode === LEA };
  }
}

/** In order. The index for unwinding has every function, even in a stripped file. */
function functionStarts(file: HostFile): number[] {
  const { address = 0, bytes } = file.section('.eh_frame_hdr') ?? {};
  if (!bytes || bytes.length < FRAME_INDEX_TABLE_AT || bytes.readUInt32BE(0) !== FRAME_INDEX_HEADER)
    return [];
  const length = Math.floor((bytes.length - FRAME_INDEX_TABLE_AT) / 8);
  const starts = Array.from(
    { length },
    (_, index) => address + bytes.readInt32LE(FRAME_INDEX_TABLE_AT + 8 * index),
  );
  return starts.sort((a, b) => a - b);
}

/** By each region's symbol, the first function that refers to an address in `marks`. Only x86-64 is read. */
export async function findCallers(
  file: HostFile,
  marks: ReadonlyMap<number, string>,
  pace: Pace,
): Promise<Map<string, Caller>> {
  const callers = new Map<string, Caller>();
  const text = file.section('.text');
  if (file.elf.machine !== EM_X86_64 || !text || marks.size === 0) return callers;
  const starts = functionStarts(file).filter((start) => start >= text.address);
  for (const [index, start] of starts.entries()) {
    const code = text.bytes.subarray(start - text.address, (starts[index + 1] ?? Infinity) - text.address);
    const references = [...referencesIn(code, start)];
    const symbols = new Set(references.flatMap(({ target }) => marks.get(target) ?? []));
    for (const symbol of symbols)
      if (!callers.has(symbol)) callers.set(symbol, { references, regionCount: symbols.size });
    if (pace.isDue(1 + code.length / 256)) await pace.rest();
  }
  return callers;
}

/** The places of the first `count` parameters in what may be a table of map types, with their flags. */
function clangKinds(table: Buffer, count: number): { at: number; flags: number }[] | undefined {
  const kinds = [];
  for (let at = 0; kinds.length < count; at += 8) {
    if (at + 8 > table.length || at >= 8 * MOST_ENTRIES) return undefined;
    const flags = table.readUInt32LE(at);
    if (flags > KNOWN_FLAGS || (at === 0 && !(flags & TARGET_PARAM))) return undefined;
    if (flags & TARGET_PARAM) kinds.push({ at, flags });
  }
  return kinds;
}

/** One list for each table that may be the region's. Clang always passes the map types as a constant. */
export function clangClues(file: HostFile, { references, regionCount }: Caller, count: number): Clue[][] {
  const addresses = [
    ...new Set(references.flatMap(({ target, isAddress }) => (isAddress ? target : []))),
  ].sort((a, b) => a - b);
  const tables = addresses.flatMap((address, index) => {
    const kinds = clangKinds(file.from(address), count);
    return kinds ? { address, start: addresses[index - 1] ?? 0, kinds } : [];
  });
  return tables.map(({ address, start, kinds }) => {
    // A literal that was asked for may also be a pointer from is_device_ptr.
    const clues = kinds.map(({ flags }) => ({
      isValue: (flags & LITERAL) !== 0 && (flags & IMPLICIT) !== 0,
      isAddress: !(flags & LITERAL),
      map: flags & IMPLICIT ? undefined : MAPS[flags & 3],
    }));
    // Where all sizes are constant they come just before. No map type is 4, so a table with that is not one of those.
    const isAdjacent = address - start === 8 * count || address - start === 8 * (count + (count % 2));
    const table = file.from(start);
    if (regionCount > 1 || !isAdjacent || table.length < 8 * count || kinds.at(-1)?.at !== 8 * (count - 1))
      return clues;
    const sizes = kinds.map(({ at }, index) => (clues[index]?.isValue ? readUint64(table, at) : undefined));
    const areSizes = sizes.includes(4) && sizes.every((size = 1) => [1, 2, 4, 8].includes(size));
    return areSizes ? clues.map((clue, index) => ({ ...clue, size: sizes[index] })) : clues;
  });
}

/**
 * One list for each table that may be the region's. GCC has a constant table only if no section may be empty, so there
 * is none to give unless each of the function's regions has one. It is the sixth argument of the call.
 */
export function gccClues(file: HostFile, kindTables: ReadonlyMap<number, number>, caller: Caller): Clue[][] {
  const addresses = new Set(
    caller.references.flatMap(({ target, register }) =>
      register === R9 && kindTables.has(target) ? target : [],
    ),
  );
  if (addresses.size !== caller.regionCount) return [];
  return Array.from(addresses, (address) => {
    const table = file.from(address).subarray(0, Math.min(2 * MOST_ENTRIES, kindTables.get(address) ?? 0));
    return Array.from({ length: table.length >> 1 }, (_, index) => {
      const kind = table[2 * index] as number;
      // A pointer from is_device_ptr has that kind too, so only the other kinds tell anything.
      return kind === GOMP_MAP_FIRSTPRIVATE_INT ? {} : { isAddress: true, map: MAPS[kind] };
    });
  });
}
