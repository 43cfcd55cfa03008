// A texture is one block: its description, which a kernel's handle points at, and then its texels row after row.

import type { Backend } from '../../base/backend.js';
import {
  ADDRESS_MODES,
  FILTERS,
  TEXTURE_DTYPES,
  type TextureFormat,
  type Textures,
  textureBytes,
} from '../../base/texture.js';
import { TEXTURE_LIMITS } from './limits.js';

/** Mirrors `Texture` in builtins/textures.h. */
const DESCRIPTION_BYTES = 256;

function describe(format: TextureFormat): Uint8Array {
  const { dtype, channels, size, address, filter, normalizedCoordinates, normalizedValues } = format;
  const axes = [0, 1, 2];
  const words = Int32Array.of(
    ...axes.map((axis) => size[axis] ?? 1),
    ...axes.map((axis) => ADDRESS_MODES.indexOf(address[axis] ?? 'clamp')),
    TEXTURE_DTYPES.indexOf(dtype),
    channels,
    FILTERS.indexOf(filter),
    Number(normalizedCoordinates),
    Number(normalizedValues),
  );
  return new Uint8Array(words.buffer);
}

export function hostTextures(backend: Pick<Backend, 'allocate' | 'freeInBackground' | 'host'>): Textures {
  return {
    limits: TEXTURE_LIMITS,
    footprintOf: textureBytes,
    async create(format) {
      const block = backend.allocate(DESCRIPTION_BYTES + textureBytes(format));
      if (block === undefined) return undefined;
      backend.host.copyFromArray(describe(format), block);
      return {
        memory: block + DESCRIPTION_BYTES,
        tiled: undefined,
        handles: { fetch: block, texture: block, surface: block },
        destroy: () => backend.freeInBackground(block),
      };
    },
  };
}
