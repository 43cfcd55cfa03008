// A compile is for one device, so of the architectures that flags name, one is built.

import type { NvrtcLibrary } from '../../addon/nvrtc.js';
import { OffloadError } from '../../base/errors.js';
import {
  architectureName,
  architectureOf,
  type ImageTarget,
  parseArchitecture,
  runsOn,
} from '../../compile/architecture.js';
import { type Flag, valuesOf } from '../../compile/flags.js';
import { chooseEntry } from '../../compile/image/image.js';
import { bestMajor } from './library-versions.js';
import { libraryRemedy } from './nvrtc-library.js';

/** A cubin needs no compiling by the driver, and loads even if NVRTC's minor version is ahead of it. */
function deviceArchitecture(library: NvrtcLibrary, target: ImageTarget): string {
  const device = architectureOf(target);
  if (library.architectures.includes(device)) return `sm_${device}`;
  const older = library.architectures.filter((architecture) => architecture < device);
  if (older.length > 0) return `compute_${Math.max(...older)}`;
  throw new OffloadError(
    'NO_COMPILER',
    `NVRTC ${library.major}.${library.minor} (${library.path}) compiles for sm_${Math.min(...library.architectures)} ` +
      `and later, and the device is sm_${device}. ${libraryRemedy(bestMajor(target))}`,
  );
}

/** As under nvcc, `-arch=sm_80` stands for a cubin and PTX. */
function requestedNames(flags: readonly Flag[]): string[] {
  const last = valuesOf(flags, 'gpu-architecture').at(-1);
  const codes = valuesOf(flags, 'generate-code').flatMap(
    (value) => value.replace(/\barch=\w+/, '').match(/\b(?:sm|compute)_\w+/g) ?? [value],
  );
  if (last === undefined || /^(?:native|all|all-major)$/.test(last)) return codes;
  return [...codes, last.replace('sm_', 'compute_'), last];
}

/**
 * The one that the driver would take from nvcc's fat binary. If none can run because the flags were written for older
 * cards, it is the device's own.
 */
export function chooseArchitecture(
  flags: readonly Flag[],
  library: NvrtcLibrary,
  target: ImageTarget,
): string {
  const names = requestedNames(flags);
  // NVRTC says what is wrong with it.
  const unreadable = names.findLast((name) => !parseArchitecture(name));
  if (unreadable !== undefined) return unreadable;
  const requested = names.flatMap((name) => {
    const architecture = parseArchitecture(name);
    return architecture ? [{ format: name.startsWith('sm_') ? 'cubin' : 'ptx', architecture } as const] : [];
  });
  const usable = requested.filter(
    ({ format, architecture }) =>
      library.architectures.includes(architecture.number) && runsOn(format, architecture, target),
  );
  if (usable.length > 0) {
    const { format, architecture } = chooseEntry(usable, target);
    return architectureName(architecture).replace('sm', format === 'cubin' ? 'sm' : 'compute');
  }
  const isOlder = requested.some(({ architecture }) => architecture.number <= architectureOf(target));
  return (isOlder ? undefined : names.at(-1)) ?? deviceArchitecture(library, target);
}
