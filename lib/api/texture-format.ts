// Checks what `texture()` is asked for. The driver would refuse some of this, and silently ignore more.

import { checkChoice, checkInteger, wrongType } from '../base/check.js';
import { type DType, elementSize } from '../base/dtype.js';
import {
  ADDRESS_MODES,
  type AddressMode,
  FILTERS,
  fitsIn,
  givesFloats,
  type HandleKind,
  isFetchable,
  isSampled,
  TEXTURE_DTYPES,
  type TextureDType,
  type TextureFormat,
  type TextureLimits,
  type TextureUse,
} from '../base/texture.js';
import type { Extent } from '../runtime/launch/geometry.js';
import type { TextureHandle } from '../runtime/launch/parameters.js';

/** How a texture is shaped and sampled. */
export interface TextureOptions {
  /** In texels, with x varying fastest. Without it, the texture is one row. */
  size?: Extent | undefined;
  /** The elements of each texel. The default is 1. */
  channels?: 1 | 2 | 4 | undefined;
  /** `linear` needs floats or `normalizedValues`. The default is `point`. */
  filter?: 'point' | 'linear' | undefined;
  /** For all axes, or for each. `wrap` and `mirror` need `normalizedCoordinates`. The default is `clamp`. */
  address?: AddressMode | readonly AddressMode[] | undefined;
  /** Whether coordinates run from 0 to 1. */
  normalizedCoordinates?: boolean | undefined;
  /** Whether 8-bit and 16-bit integers are read as floats from 0, or -1, to 1. */
  normalizedValues?: boolean | undefined;
  /** Whether a row is for `tex1Dfetch`, or for `tex1D` and surfaces. Without it, each kernel's code decides. */
  fetch?: boolean | undefined;
}

export const FORMAT_KEYS = [
  'size',
  'channels',
  'filter',
  'address',
  'normalizedCoordinates',
  'normalizedValues',
  'fetch',
];

const spell = (size: readonly number[] = []) => `[${size.join(', ')}]`;

function readDType(dtype: DType): TextureDType {
  const found = TEXTURE_DTYPES.find((each) => each === dtype);
  if (found) return found;
  throw new TypeError(`A texture cannot hold ${dtype}, only ${TEXTURE_DTYPES.join(', ')}`);
}

function readChannels(given: unknown): TextureFormat['channels'] {
  const channels = checkInteger('channels', given, 1, 4);
  if (channels !== 3) return channels as 1 | 2 | 4;
  throw new RangeError('channels must be 1, 2 or 4: no texture has 3, so pad each texel to 4');
}

function readSize(given: unknown): number[] {
  if (typeof given === 'number') return [checkInteger('size', given, 1)];
  if (!Array.isArray(given) || given.length < 1 || given.length > 3)
    throw wrongType('size', 'a number or [width, height?, depth?]', given);
  const axes = given.findLastIndex((length) => length !== undefined) + 1;
  return Array.from({ length: Math.max(axes, 1) }, (_, axis) =>
    checkInteger(`size[${axis}]`, given[axis], 1),
  );
}

function readAddress(given: unknown, axes: number): AddressMode[] {
  if (!Array.isArray(given)) return new Array(axes).fill(checkChoice('address', given, ADDRESS_MODES));
  if (given.length !== axes)
    throw new RangeError(
      `address must have a mode for each of the texture's ${axes} axes, but has ${given.length}`,
    );
  return Array.from(given, (mode, axis) => checkChoice(`address[${axis}]`, mode, ADDRESS_MODES));
}

function checkSampling(format: TextureFormat): void {
  const { dtype, filter, address, normalizedCoordinates, normalizedValues } = format;
  const canNormalize = dtype !== 'f16' && elementSize(dtype) <= 2;
  if (normalizedValues && !canNormalize)
    throw new TypeError(`normalizedValues is for integers of 8 and 16 bits, but the texture holds ${dtype}`);
  if (filter === 'linear' && !givesFloats(format)) {
    const remedy = canNormalize ? 'Set normalizedValues' : 'Convert it to f32';
    throw new TypeError(
      `The filter 'linear' needs a texture that gives floats, but this one gives ${dtype}. ${remedy}`,
    );
  }
  if (format.fetch && !isFetchable(format))
    throw new TypeError("fetch is for one row, with neither the filter 'linear' nor normalizedCoordinates");
  const repeating = address.find((mode) => mode === 'wrap' || mode === 'mirror');
  if (repeating && !normalizedCoordinates)
    throw new TypeError(
      `The address mode '${repeating}' needs normalizedCoordinates. Without them a GPU would clamp`,
    );
}

function checkSize(format: TextureFormat, limits: TextureLimits): void {
  const { size } = format;
  if (fitsIn(limits.texture, size)) return;
  const isFetched = isFetchable(format);
  if (isFetched && (size[0] as number) <= limits.linear) return;
  const most = isFetched ? [limits.linear] : limits.texture[size.length - 1];
  const condition =
    size.length === 1 && !isFetched ? " with the filter 'linear', normalizedCoordinates or fetch: false" : '';
  throw new RangeError(
    `The size of a ${size.length}D texture${condition} must be at most ${spell(most)} on this device, but is ${spell(size)}`,
  );
}

/** For a texture that is made from `length` elements. */
export function readFormat(
  dtype: DType,
  length: number,
  options: TextureOptions,
  limits: TextureLimits,
): TextureFormat {
  const {
    size: givenSize,
    channels: givenChannels = 1,
    filter = 'point',
    address = 'clamp',
    normalizedCoordinates = false,
    normalizedValues = false,
    fetch,
  } = options;
  const channels = readChannels(givenChannels);
  const size = readSize(givenSize === undefined ? Math.max(1, Math.ceil(length / channels)) : givenSize);
  const format = {
    dtype: readDType(dtype),
    size: Object.freeze(size),
    channels,
    filter: checkChoice('filter', filter, FILTERS),
    address: readAddress(address, size.length),
    normalizedCoordinates: checkChoice('normalizedCoordinates', normalizedCoordinates, [true, false]),
    normalizedValues: checkChoice('normalizedValues', normalizedValues, [true, false]),
    fetch: fetch === undefined ? fetch : checkChoice('fetch', fetch, [true, false]),
  };
  checkSampling(format);
  checkSize(format, limits);
  checkLength('The source of texture()', length, format);
  return format;
}

export function checkLength(what: string, length: number, { size, channels }: TextureFormat): void {
  const needed = size.reduce((product, each) => product * each, channels);
  if (length === needed) return;
  const texels = `${size.join(' x ')} texels${channels > 1 ? ` of ${channels} channels` : ''}`;
  throw new RangeError(`${what} must have ${needed} elements, for ${texels}, but has ${length}`);
}

/** Why a GPU would give nonsense for this use of the texture. Undefined if it would not. */
function misfit(use: TextureUse, format: TextureFormat, limits: TextureLimits): string | undefined {
  const { size, dtype } = format;
  const axes = Number(/\d/.exec(use)?.[0]);
  const name = use.replace(/<.*/, '');
  if (!axes) return 'the kernel takes it for a layered texture or a cubemap, which texture() does not make';
  if (axes !== size.length) return `the kernel uses it with ${name}, and its size is ${spell(size)}`;
  if (format.fetch === (name !== 'tex1Dfetch'))
    return `the kernel uses it with ${name}, and it was made with fetch: ${format.fetch}`;
  if (use.startsWith('surf')) return undefined;
  if (name === 'tex1D' && !fitsIn(limits.texture, size))
    return `the kernel uses it with tex1D, and only tex1Dfetch reads more than ${limits.texture[0]} texels`;
  if (name === 'tex1Dfetch' && !isFetchable(format))
    return "the kernel uses it with tex1Dfetch, which has neither the filter 'linear' nor normalizedCoordinates";
  if (use.endsWith('<float>') === givesFloats(format)) return undefined;
  if (givesFloats(format)) return `the kernel reads integers with ${name}, and the texture gives floats`;
  const remedy = elementSize(dtype) <= 2 ? '. Set normalizedValues' : '';
  return `the kernel reads floats with ${name}, and the texture gives ${dtype}${remedy}`;
}

const kindOf = (use: TextureUse): HandleKind => (use.startsWith('tex1Dfetch') ? 'fetch' : 'texture');

/**
 * The handle for a parameter, or undefined if two could serve and its code does not tell which. Code may choose among
 * its uses as it runs, so one that fits is enough.
 */
export function handleKindFor(
  what: string,
  { kind, uses }: TextureHandle,
  format: TextureFormat,
  limits: TextureLimits,
): HandleKind | undefined {
  const { size } = format;
  if (kind === 'surface' && !fitsIn(limits.surface, size))
    throw new RangeError(
      `${what} is a surface, whose size must be at most ${spell(limits.surface[size.length - 1])}, but is ${spell(size)}`,
    );
  if (kind === 'surface' && format.fetch)
    throw new TypeError(`${what} is a surface, but the texture was made with fetch: true`);
  const fitting = uses.filter((use) => !misfit(use, format, limits));
  if (uses[0] && fitting.length === 0)
    throw new TypeError(`${what} does not fit: ${misfit(uses[0], format, limits)}`);
  if (kind === 'surface' || !isFetchable(format)) return kind;
  if (!isSampled(format, limits)) return 'fetch';
  const [only, other] = new Set(fitting.map(kindOf));
  if (!other) return only;
  throw new TypeError(
    `${what} is read with both tex1Dfetch and tex1D, and on a GPU no handle serves both. Give each a parameter`,
  );
}
