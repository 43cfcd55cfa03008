// Where a module's variables lie. The object has a section for each, and no option of the compilers or linkers aligns or pads those.

import { readElf, readUint64, SECTION_HEADER_SIZE } from '../../compile/image/elf.js';

const VARIABLE_SECTION = /^\.t?(?:bss|data)(?:$|\.(?!rel\.ro))/;
const [LEAST_GAP, MOST_GAP] = [1024, 64 * 1024];
/** A GPU's shared arrays get this in practice, and kernels that read them as vectors count on it. */
const LEAST_ALIGNMENT = 16;

const SECTION_TABLE_FIELD = 40;
const SECTION_HEADER = { size: 32, alignment: 48 };

/**
 * With gaps, an access just outside one variable cannot land in another. Each section is declared longer, so one that has
 * contents takes along what follows it in the file, which nothing may read.
 */
export function withVariablesPlaced(object: Buffer, hasGaps: boolean): Buffer {
  const result = Buffer.concat([object, Buffer.alloc(hasGaps ? MOST_GAP : 0)]);
  readElf(object).sections.forEach(({ name, size }, index) => {
    if (size === 0 || !VARIABLE_SECTION.test(name)) return;
    const header = result.subarray(readUint64(object, SECTION_TABLE_FIELD) + index * SECTION_HEADER_SIZE);
    const gap = hasGaps ? Math.min(Math.max(size, LEAST_GAP), MOST_GAP) : 0;
    const alignment = Math.max(readUint64(header, SECTION_HEADER.alignment), LEAST_ALIGNMENT);
    header.writeBigUInt64LE(BigInt(size + gap), SECTION_HEADER.size);
    header.writeBigUInt64LE(BigInt(alignment), SECTION_HEADER.alignment);
  });
  return result;
}
