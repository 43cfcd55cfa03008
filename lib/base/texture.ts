// What the runtime and the backends agree on about textures.

import { elementSize } from './dtype.js';

export const TEXTURE_DTYPES = ['u8', 'i8', 'u16', 'i16', 'u32', 'i32', 'f16', 'f32'] as const;
/** The element types that a texture can hold. */
export type TextureDType = (typeof TEXTURE_DTYPES)[number];

// Both are in the order of CUDA's enums.
export const ADDRESS_MODES = ['wrap', 'clamp', 'mirror', 'border'] as const;
export const FILTERS = ['point', 'linear'] as const;

/** What a coordinate outside a texture reads. `border` gives zeros. */
export type AddressMode = (typeof ADDRESS_MODES)[number];

export interface TextureFormat {
  readonly dtype: TextureDType;
  /** In texels, for each of its one to three axes. */
  readonly size: readonly number[];
  readonly channels: 1 | 2 | 4;
  readonly filter: (typeof FILTERS)[number];
  /** For each axis. */
  readonly address: readonly AddressMode[];
  readonly normalizedCoordinates: boolean;
  readonly normalizedValues: boolean;
  /** Set if a row is only for `tex1Dfetch`, or never. */
  readonly fetch?: boolean | undefined;
}

export const texelBytes = ({ dtype, channels }: TextureFormat): number => elementSize(dtype) * channels;

export const textureBytes = (format: TextureFormat): number =>
  format.size.reduce((bytes, length) => bytes * length, texelBytes(format));

export const givesFloats = ({ dtype, normalizedValues }: TextureFormat): boolean =>
  normalizedValues || dtype === 'f16' || dtype === 'f32';

/** By the number of axes less one, the most texels along each. */
type SizeLimits = readonly (readonly number[])[];

export interface TextureLimits {
  readonly texture: SizeLimits;
  readonly surface: SizeLimits;
  /** A longer row than `texture` allows is kept in linear memory, which only `tex1Dfetch` can read. */
  readonly linear: number;
}

export const fitsIn = (limits: SizeLimits, size: readonly number[]): boolean =>
  size.every((length, axis) => length <= (limits[size.length - 1]?.[axis] ?? 0));

/**
 * Whether `tex1Dfetch` can read it. On a GPU that reads only linear memory, where filters and coordinates are ignored,
 * and all else reads only arrays. Each gives zeros for the other.
 */
export const isFetchable = ({ size, filter, normalizedCoordinates, fetch }: TextureFormat): boolean =>
  size.length === 1 && filter === 'point' && !normalizedCoordinates && fetch !== false;

/** Whether the other functions can read it. */
export const isSampled = ({ size, fetch }: TextureFormat, limits: TextureLimits): boolean =>
  !fetch && fitsIn(limits.texture, size);

/** How a kernel reaches a texture: by `tex1Dfetch`, by any other sampling, or as a surface. */
export type HandleKind = 'fetch' | 'texture' | 'surface';

/** Texels that the driver lays out itself. A queue copies only whole ones. */
export interface Tiling {
  readonly format: TextureFormat;
  /** The address of a second copy for `tex1Dfetch`, which copies also write and surfaces do not, or 0. */
  readonly linear: number;
}

export interface BackendTexture {
  /** The `memory` of its spans, in which its texels seem to lie row after row. */
  readonly memory: number;
  /** Set if they do not. */
  readonly tiled: Tiling | undefined;
  /** What a kernel is passed. It may be 0 for a kind that the format or the limits rule out. */
  readonly handles: Readonly<Record<HandleKind, number>>;
  /** None of its work is pending. */
  destroy(): Promise<void>;
}

export interface Textures {
  readonly limits: TextureLimits;
  /** The memory that one takes, padding and copies included. */
  footprintOf(format: TextureFormat): number;
  /** The format is within the limits. Undefined when the device is out of memory. */
  create(format: TextureFormat): Promise<BackendTexture | undefined>;
}

/** What code can do with a handle. The host device's header numbers them in this order. */
export const TEXTURE_USES = [
  'tex1Dfetch<int>',
  'tex1Dfetch<float>',
  'tex1D<int>',
  'tex1D<float>',
  'tex2D<int>',
  'tex2D<float>',
  'tex3D<int>',
  'tex3D<float>',
  'surf1D',
  'surf2D',
  'surf3D',
  'texLayered',
  'surfLayered',
] as const;
export type TextureUse = (typeof TEXTURE_USES)[number];
