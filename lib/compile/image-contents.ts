import type { ParameterLayout } from '../base/signature.js';

/** The most that any CUDA device takes. */
export const MAX_PARAMETER_BYTES = 32_764;

/** What the PTX and cubin readers find, by symbol. */
export interface ImageContents {
  readonly kernels: ReadonlyMap<string, readonly ParameterLayout[]>;
  /** Sizes in bytes. */
  readonly globals: ReadonlyMap<string, number>;
  readonly needsLink: boolean;
}

/** Why an image is refused, as a clause. `checkImage` adds the image's name. */
export class ImageFault extends Error {}

const DRIVER_FUNCTIONS = new Set(['vprintf', 'malloc', 'free', '__assertfail']);

/** Whether the driver resolves this undefined symbol when it loads a module. */
export function isSuppliedByDriver(symbol: string): boolean {
  return DRIVER_FUNCTIONS.has(symbol) || symbol.startsWith('__cuda_syscall');
}
