import { describe } from '../../base/check.js';
import { OffloadError } from '../../base/errors.js';
import { type Flag, valuesOf } from '../../compile/flags.js';

export interface TranslatedFlags {
  /** For the system's compiler. */
  readonly options: readonly string[];
  /** Whether a product and a sum may become one instruction. */
  readonly isFused: boolean;
  /** Whether the code is for stepping through. */
  readonly isDebug: boolean;
}

/** Those that only tune code for a GPU have no effect here. Unknown flags are errors, as on a GPU. */
export function translateFlags(flags: readonly Flag[], label: string): TranslatedFlags {
  const unknown = flags.find(({ role }) => role === 'unknown');
  if (unknown) {
    const message = `Cannot compile ${label}: the host device does not know the flag ${describe(unknown.name)}`;
    throw new OffloadError('COMPILE_FAILED', message);
  }
  // The built-in headers need C++17, which accepts the earlier dialects' kernels.
  const dialects = valuesOf(flags, 'std').filter((value) => !/^c\+\+(?:03|11|14)$/.test(value));
  const isFast = flags.some(({ name }) => name === 'use_fast_math');
  const flushes = (valuesOf(flags, 'ftz').at(-1) ?? String(isFast)) === 'true';
  return {
    options: [
      ...(isFast ? ['-D__GPU_OFFLOAD_FAST_MATH__', '-fno-builtin-powf'] : []),
      ...(flushes ? ['-D__GPU_OFFLOAD_FTZ__'] : []),
      ...(flags.some(({ name }) => name === 'disable-warnings') ? ['-w'] : []),
      ...dialects.map((value) => `-std=${value}`),
    ],
    isFused: valuesOf(flags, 'fmad').at(-1) !== 'false',
    isDebug: flags.some(({ name }) => name === 'debug' || name === 'device-debug'),
  };
}
