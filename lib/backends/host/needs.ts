// What a module's kernels do that ordinary compiled C++ would get wrong, as the first pass's object shows it.

import type { ElfSymbol } from '../../compile/image/elf.js';

export interface Needs {
  /** They use volatile memory or `__activemask`, where it shows which lanes of a warp run together. */
  readonly lockstep: boolean;
  /** They may convert a float to an integer. */
  readonly saturation: boolean;
}

/** The library's own kernels say all that they mean. */
export const NO_NEEDS: Needs = { lockstep: false, saturation: false };

/** Functions at which a lane waits for its turn. */
export const TURN = /^(?:__tsan_(?:unaligned_)?volatile_|_ZN13__gpu_offload8TakeTurnE)/;

/** How a truncating conversion starts: on x86-64 in its SSE, VEX and EVEX forms. Other bytes can match, at no harm. */
const CONVERSION = new RegExp(
  process.arch === 'x64'
    ? String.raw`\x0f\x2c|\xc5.\x2c|\xc4..\x2c|\x62...[\x2c\x78]`
    : String.raw`[\x38\x39\x78\x79][\x1e\x9e]|[\xb8-\xbb][\xa1\xe1][\x5e\x7e]`,
  's',
);

/** `reached` is all that the kernels refer to, at any depth. */
export function needsOf(reached: Iterable<ElfSymbol>): Needs {
  const symbols = [...reached];
  const code = symbols.flatMap(({ section }) => (section?.name.startsWith('.text') ? [section.bytes] : []));
  return {
    lockstep: symbols.some(({ name }) => TURN.test(name)),
    saturation: code.some((bytes) => CONVERSION.test(bytes.toString('latin1'))),
  };
}
