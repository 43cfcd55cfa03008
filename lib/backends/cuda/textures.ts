// Textures as CUDA arrays, and as linear memory for `tex1Dfetch`. A row that suits both has both.

import type { Status } from '../../addon/cuda.js';
import type { Span } from '../../base/backend.js';
import { finishAll, ignore } from '../../base/cleanup.js';
import { hasCode } from '../../base/errors.js';
import { roundUp } from '../../base/size-class.js';
import {
  ADDRESS_MODES,
  type BackendTexture,
  FILTERS,
  fitsIn,
  isFetchable,
  isSampled,
  type TextureFormat,
  type TextureLimits,
  type Textures,
  type Tiling,
  texelBytes,
  textureBytes,
} from '../../base/texture.js';
import type { Context } from './context.js';

/** CUarray_format values. */
export const ARRAY_FORMATS = {
  u8: 0x01,
  u16: 0x02,
  u32: 0x03,
  i8: 0x08,
  i16: 0x09,
  i32: 0x0a,
  f16: 0x10,
  f32: 0x20,
};
export const FOR_SURFACES = 2;
export const READ_AS_INTEGER = 1;
export const NORMALIZED_COORDINATES = 2;

/** CUdevice_attribute values. */
const LIMIT_ATTRIBUTES = {
  texture: [[21], [22, 23], [24, 25, 26]],
  surface: [[55], [56, 57], [58, 59, 60]],
  linear: 69,
};

type Destroyer = 'cuMemFree' | 'cuArrayDestroy' | 'cuTexObjectDestroy' | 'cuSurfObjectDestroy';

/**
 * An array is made of whole tiles. One is 64 bytes wide, and 8 rows high or a power of two times that. The driver tells
 * an array's size only once it exists, so these are the largest tiles that it is taken to choose.
 */
const TILE = { bytes: 64, leastRows: 8, mostRows: 128, mostLayers: 16 };

function arrayBytes(format: TextureFormat): number {
  const [width = 1, height = 1, depth = 1] = format.size;
  const padded = (length: number, most: number) =>
    roundUp(length, Math.min(most, 2 ** Math.ceil(Math.log2(length))));
  return (
    roundUp(width * texelBytes(format), TILE.bytes) *
    padded(Math.max(height, TILE.leastRows), TILE.mostRows) *
    padded(depth, TILE.mostLayers)
  );
}

export class CudaTextures implements Textures {
  readonly #context: Context;
  #limits: TextureLimits | undefined;

  constructor(context: Context) {
    this.#context = context;
  }

  get limits(): TextureLimits {
    const context = this.#context;
    const read = (attribute: number) => {
      const out: number[] = [];
      context.check(
        'cuDeviceGetAttribute',
        context.calls.cuDeviceGetAttribute(attribute, context.facts.handle, out),
      );
      return out[0] as number;
    };
    this.#limits ??= {
      texture: LIMIT_ATTRIBUTES.texture.map((axes) => axes.map(read)),
      surface: LIMIT_ATTRIBUTES.surface.map((axes) => axes.map(read)),
      linear: read(LIMIT_ATTRIBUTES.linear),
    };
    return this.#limits;
  }

  footprintOf(format: TextureFormat): number {
    const linear = isFetchable(format) ? textureBytes(format) : 0;
    return linear + (isSampled(format, this.limits) ? arrayBytes(format) : 0);
  }

  create(format: TextureFormat): Promise<BackendTexture | undefined> {
    return this.#context.exclusive(async () => {
      const undo: (() => Promise<void>)[] = [];
      try {
        return await this.#create(format, undo);
      } catch (error) {
        await finishAll(undo).catch(ignore);
        if (hasCode(error, 'OUT_OF_MEMORY')) return undefined;
        throw error;
      }
    });
  }

  async #create(format: TextureFormat, undo: (() => Promise<void>)[]): Promise<BackendTexture> {
    const context = this.#context;
    const {
      handle,
      calls: { background },
    } = context;
    const make = async (call: string, destroyer: Destroyer, start: (out: number[]) => Promise<Status>) => {
      const out: number[] = [];
      context.check(call, await start(out), { lead: 'Cannot make the texture' });
      const [made = 0] = out;
      undo.unshift(async () => context.check(destroyer, await background[destroyer](handle, made)));
      return made;
    };
    const { size, channels, dtype, filter, normalizedCoordinates, normalizedValues } = format;
    const [width = 0, height = 0, depth = 0] = size;
    const code = ARRAY_FORMATS[dtype];
    // A GPU samples a row as an image of one row, so a border along the axes that it lacks would be mixed in.
    const modeOf = (axis: number) => ADDRESS_MODES.indexOf(format.address[axis] ?? 'clamp');
    const flags =
      (normalizedValues ? 0 : READ_AS_INTEGER) | (normalizedCoordinates ? NORMALIZED_COORDINATES : 0);
    const textureOver = (memory: number, linearBytes: number) =>
      make('cuTexObjectCreate', 'cuTexObjectDestroy', (out) =>
        background.cuTexObjectCreate(
          handle,
          memory,
          linearBytes,
          code,
          channels,
          modeOf(0),
          modeOf(1),
          modeOf(2),
          FILTERS.indexOf(filter),
          flags,
          out,
        ),
      );

    const handles = { fetch: 0, texture: 0, surface: 0 };
    const destroy = () => context.exclusive(() => finishAll(undo));
    let linear = 0;
    if (isFetchable(format)) {
      const bytes = textureBytes(format);
      linear = await make('cuMemAlloc', 'cuMemFree', (out) => background.cuMemAlloc(handle, bytes, out));
      handles.fetch = await textureOver(linear, bytes);
    }
    if (!isSampled(format, this.limits)) return { memory: linear, tiled: undefined, handles, destroy };

    const usage = fitsIn(this.limits.surface, size) ? FOR_SURFACES : 0;
    const array = await make('cuArray3DCreate', 'cuArrayDestroy', (out) =>
      background.cuArray3DCreate(handle, width, height, depth, code, channels, usage, out),
    );
    handles.texture = await textureOver(array, 0);
    if (usage)
      handles.surface = await make('cuSurfObjectCreate', 'cuSurfObjectDestroy', (out) =>
        background.cuSurfObjectCreate(handle, array, out),
      );
    return { memory: array, tiled: { format, linear }, handles, destroy };
  }
}

/** Copies a run of an array's texels, from or to dense memory. That is at most five boxes: parts of rows, rows and layers. */
export function copyTexels(
  context: Context,
  array: Span,
  isIntoArray: boolean,
  address: number,
  stream: number,
): void {
  const { format } = array.tiled as Tiling;
  const [texels = 1, rows = 1] = format.size;
  const row = texels * texelBytes(format);
  const layer = row * rows;
  for (let done = 0; done < array.byteLength; ) {
    const [at, left] = [array.offset + done, array.byteLength - done];
    const [x, y, z] = [at % row, Math.floor((at % layer) / row), Math.floor(at / layer)];
    const width = Math.min(row - x, left);
    const height = width < row ? 1 : Math.min(rows - y, Math.floor(left / row));
    const depth = width * height < layer ? 1 : Math.floor(left / layer);
    const status = context.calls.cuMemcpy3DAsync(
      context.handle,
      array.memory,
      Number(isIntoArray),
      address + done,
      x,
      y,
      z,
      width,
      height,
      depth,
      stream,
    );
    context.check('cuMemcpy3DAsync', status);
    done += width * height * depth;
  }
}
