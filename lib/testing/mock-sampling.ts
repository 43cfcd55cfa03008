// What a JavaScript kernel is given for a texture or a surface. The rules are those of builtins/sampling.h on the
// host device.

import { ARRAY_CLASSES, type ArrayTypes, elementSize } from '../base/dtype.js';
import { widen } from '../base/half.js';
import { type TextureDType, type TextureFormat, textureBytes } from '../base/texture.js';
import type { MockBlock } from './mock-memory.js';

/** A texture or a surface, in a JavaScript kernel. */
export interface MockTexture {
  readonly size: readonly number[];
  readonly channels: number;
  /** Row after row. A kernel writes a surface through this. */
  readonly elements: ArrayTypes[TextureDType];
  /** The channels that `tex1D`, `tex2D` or `tex3D` gives. */
  sample(...coordinates: number[]): number[];
  /** Those that `tex1Dfetch` gives. */
  fetch(x: number): number[];
}

/** A filter's weights have 8 bits. */
const STEPS = 256;

/** Undefined in the border. */
function addressed({ size, address }: TextureFormat, axis: number, index: number): number | undefined {
  const length = size[axis] as number;
  const turn = ((index % (2 * length)) + 2 * length) % (2 * length);
  const clamped = Math.min(Math.max(index, 0), length - 1);
  if (address[axis] === 'wrap') return turn % length;
  if (address[axis] === 'mirror') return Math.min(turn, 2 * length - 1 - turn);
  return address[axis] === 'border' && clamped !== index ? undefined : clamped;
}

function floatOf({ dtype, normalizedValues }: TextureFormat, element: number): number {
  if (dtype === 'f16') {
    const bits = new Uint32Array(1);
    widen('f16', Uint16Array.of(element), bits);
    return new Float32Array(bits.buffer)[0] as number;
  }
  const most = 2 ** (8 * elementSize(dtype) - (dtype.startsWith('i') ? 1 : 0)) - 1;
  return normalizedValues ? Math.fround(Math.max(-1, element / most)) : element;
}

/** A corner's share of `STEPS`. An H200 splits the whole along z, then x, then y, and rounds each time. */
function weightOf(fractions: readonly number[], corner: number): number {
  return [2, 0, 1].reduce((weight, axis) => {
    const half = axis === 1 && corner % 2 === 0 ? STEPS / 2 - 1 : STEPS / 2;
    const upper = Math.floor((weight * (fractions[axis] ?? 0) + half) / STEPS);
    return (corner >> axis) & 1 ? upper : weight - upper;
  }, STEPS);
}

const LEAST_NORMAL = 2 ** -126;
const flushed = (value: number) => (Math.abs(value) < LEAST_NORMAL ? value * 0 : value);
const clamp = (value: number, least: number, most: number) => Math.min(Math.max(value, least), most);

/** In `STEPS` of a texel. */
function placeOf(format: TextureFormat, axis: number, coordinate: number): number {
  const length = format.size[axis] as number;
  const near = clamp(flushed(Math.fround(coordinate)) || 0, -(2 ** 30), 2 ** 30);
  const longest = Math.max(...format.size);
  const steps = 2 ** (longest <= 8192 ? 21 : longest <= 65536 ? 22 : 23);
  const scaled = format.normalizedCoordinates ? (Math.floor(near * steps) / steps) * length : near;
  if (format.filter !== 'linear') return Math.floor(scaled) * STEPS;
  const place = Math.round((scaled - 0.5) * STEPS);
  return format.address[axis] === 'clamp' ? clamp(place, 0, (length - 1) * STEPS) : place;
}

interface Tap {
  /** NaN in the border. */
  readonly texel: number;
  readonly weight: number;
  readonly layer: number;
}

/** The texels that a sample mixes. */
function tapsAt(format: TextureFormat, coordinates: readonly number[]): Tap[] {
  const { size } = format;
  const places = size.map((_, axis) => placeOf(format, axis, coordinates[axis] ?? 0));
  const fractions = places.map((place) => place - Math.floor(place / STEPS) * STEPS);
  return Array.from({ length: 2 ** size.length }, (_, corner) => corner)
    .filter((corner) => fractions.every((fraction, axis) => fraction > 0 || !((corner >> axis) & 1)))
    .map((corner) => ({
      texel: places.reduceRight((texel, place, axis) => {
        const index = addressed(format, axis, Math.floor(place / STEPS) + ((corner >> axis) & 1));
        return texel * (size[axis] as number) + (index ?? Number.NaN);
      }, 0),
      weight: weightOf(fractions, corner),
      layer: corner >> 2,
    }));
}

const unitOf = (value: number, digits: number) => 2 ** (Math.floor(Math.log2(value)) + 1 - digits);

/** Within each layer, values are cut off 4 bits below the last place of the largest. Ties round away from zero. */
function mixedFloats(taps: readonly (Tap & { value: number })[], isHalf: boolean): number {
  const digits = isHalf ? 11 : 24;
  const unbounded = taps.filter(({ value }) => !Number.isFinite(value));
  if (unbounded.length > 0) return unbounded.reduce((sum, { value }) => sum + value, 0);
  const weighty = taps.filter(({ weight }) => weight > 0);
  let sum = -0;
  for (const { value, weight, layer } of weighty) {
    const sizes = weighty.map((other) => (other.layer === layer ? Math.abs(other.value) : 0));
    const unit = unitOf(Math.max(...sizes, LEAST_NORMAL), digits + 4);
    sum += (Math.trunc(value / unit) * unit * weight) / STEPS;
  }
  const unit = unitOf(Math.max(Math.abs(sum), isHalf ? 2 ** -14 : 2 ** -200), digits);
  return flushed(Math.sign(sum) * Math.round(Math.abs(sum) / unit) * unit);
}

/** `sum` is of the integers themselves, times their weights. The result has 16 bits. */
function mixedIntegers(dtype: TextureDType, sum: number): number {
  if (dtype.startsWith('u')) return (((dtype === 'u8' ? 257 : 1) * sum + 128) >> 8) / 65535;
  const wide = dtype === 'i16' ? (sum + 128) >> 8 : sum + ((sum + 16 * (sum >> 12) + 64) >> 7);
  return Math.max(-1, wide / 32767);
}

export function mockTexture(format: TextureFormat, { buffer, kind }: MockBlock): MockTexture {
  const { dtype, size, channels, filter } = format;
  const elements = new ARRAY_CLASSES[dtype](buffer, 0, textureBytes(format) / elementSize(dtype));
  const sample = (...coordinates: number[]) => {
    const taps = tapsAt(format, coordinates);
    return Array.from({ length: channels }, (_, channel) => {
      const elementOf = ({ texel }: Tap) => elements[texel * channels + channel] ?? 0;
      if (filter !== 'linear') return floatOf(format, elementOf(taps[0] as Tap));
      if (format.normalizedValues)
        return Math.fround(
          mixedIntegers(
            dtype,
            taps.reduce((sum, tap) => sum + tap.weight * elementOf(tap), 0),
          ),
        );
      return mixedFloats(
        taps.map((tap) => ({ ...tap, value: flushed(floatOf(format, elementOf(tap))) })),
        dtype === 'f16',
      );
    });
  };
  // A GPU fetches zeros from an array.
  const fetch = (x: number) =>
    Array.from({ length: channels }, (_, channel) =>
      kind === 'array' ? 0 : floatOf(format, elements[x * channels + channel] ?? 0),
    );
  return { size, channels, elements, sample, fetch };
}
