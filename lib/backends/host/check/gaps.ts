// Parts a module's variables, so that an access just outside one cannot land in another.

import { readElf, readUint64 } from '../../../compile/image/elf.js';

const VARIABLE_SECTION = /^\.t?(?:bss|data)(?:$|\.(?!rel\.ro))/;
const [LEAST_GAP, MOST_GAP] = [1024, 64 * 1024];
/** A GPU's shared arrays get this in practice, and kernels that read them as vectors count on it. */
const LEAST_ALIGNMENT = 16;

const SECTION_TABLE_FIELD = 40;
const SECTION_HEADER = { bytes: 64, size: 32, alignment: 48 };

/**
 * The object has a section for each variable, and no option of the compilers or linkers pads those. So each is declared
 * longer. One that has contents then takes along what follows it in the file, which nothing may read.
 */
export function withGaps(object: Buffer): Buffer {
  const result = Buffer.concat([object, Buffer.alloc(MOST_GAP)]);
  readElf(object).sections.forEach(({ name, size }, index) => {
    if (size === 0 || !VARIABLE_SECTION.test(name)) return;
    const header = result.subarray(readUint64(object, SECTION_TABLE_FIELD) + index * SECTION_HEADER.bytes);
    const gap = Math.min(Math.max(size, LEAST_GAP), MOST_GAP);
    const alignment = Math.max(readUint64(header, SECTION_HEADER.alignment), LEAST_ALIGNMENT);
    header.writeBigUInt64LE(BigInt(size + gap), SECTION_HEADER.size);
    header.writeBigUInt64LE(BigInt(alignment), SECTION_HEADER.alignment);
  });
  return result;
}
