// What a module's kernels do that ordinary compiled C++ would get wrong, as the first pass's object shows it.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: the patterns are of machine code

import type { ElfSymbol } from '../../compile/image/elf.js';
import type { SourceMarks } from './source-marks.js';

export interface Needs {
  /** They use volatile memory or `__activemask`, where it shows which lanes of a warp run together. */
  readonly lockstep: boolean;
  /** They may convert a float to an integer. */
  readonly saturation: boolean;
  /** They may shift by a count that is not a constant. */
  readonly shifts: boolean;
  /** They may cast a pointer to a type that needs more alignment. */
  readonly alignment: boolean;
  /** They have dynamic shared memory, whose end is watched. */
  readonly fence: boolean;
}

/** The library's own kernels say all that they mean. */
export const NO_NEEDS: Needs = {
  lockstep: false,
  saturation: false,
  shifts: false,
  alignment: false,
  fence: false,
};

/** Functions at which a lane waits for its turn. */
export const TURN = /^(?:__tsan_(?:unaligned_)?volatile_|_ZN13__gpu_offload8TakeTurnE)/;

/** How a truncating conversion starts: on x86-64 in its SSE, VEX and EVEX forms. Other bytes can match, at no harm. */
const CONVERSION = new RegExp(
  process.arch === 'x64'
    ? String.raw`\x0f\x2c|\xc5.\x2c|\xc4..\x2c|\x62...[\x2c\x78]`
    : String.raw`[\x38\x39\x78\x79][\x1e\x9e]|[\xb8-\xbb][\xa1\xe1][\x5e\x7e]`,
  's',
);

/** Likewise for a shift by a register. */
const SHIFT =
  process.arch === 'x64'
    ? /\xd3[\xe0-\xef\xf8-\xff\x65\x6d\x7d\xa5\xad\xbd]|\xc4..\xf7/s
    : /[\x20-\x2b][\xc0-\xdf][\x1a\x9a]/;
/** The sections of the built-in functions, whose counts are in range. */
const BUILT_IN = /__gpu_offload|cooperative_groups|^\.text\._Z\d+__/;

/** `reached` is all that the kernels refer to, at any depth. */
export function needsOf(reached: Iterable<ElfSymbol>): Needs {
  const symbols = [...reached];
  const code = [
    ...new Set(symbols.flatMap(({ section }) => (section?.name.startsWith('.text') ? section : []))),
  ];
  return {
    ...NO_NEEDS,
    lockstep: symbols.some(({ name }) => TURN.test(name)),
    saturation: code.some(({ bytes }) => CONVERSION.test(bytes.toString('latin1'))),
    shifts: code.some(({ name, bytes }) => !BUILT_IN.test(name) && SHIFT.test(bytes.toString('latin1'))),
  };
}

/** Adds those that only the source's text shows. */
export function withMarks(needs: Needs, marks: SourceMarks, hasDynamicShared: boolean): Needs {
  return { ...needs, alignment: marks.castsPointers, fence: hasDynamicShared && !marks.sizesExternShared };
}
