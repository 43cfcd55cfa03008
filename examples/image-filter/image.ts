import { writeFile } from 'node:fs/promises';
import sharp from 'sharp';

/** A grey image: one byte per pixel, row by row. */
export interface Image {
  readonly width: number;
  readonly height: number;
  readonly pixels: Uint8Array;
}

/** Decodes a file or its bytes, upright and in grey. Transparent parts become white. */
export async function decodeImage(input: string | Buffer, maxPixels?: number): Promise<Image> {
  const { data, info } = await sharp(input, { limitInputPixels: maxPixels ?? true })
    .autoOrient()
    .flatten({ background: 'white' })
    .toColourspace('b-w')
    .raw({ depth: 'uchar' })
    .toBuffer({ resolveWithObject: true });
  return { width: info.width, height: info.height, pixels: data };
}

export function encodePng({ width, height, pixels }: Image): Promise<Buffer> {
  return sharp(pixels, { raw: { width, height, channels: 1 } })
    .toColourspace('b-w')
    .png()
    .toBuffer();
}

export async function readImage(path: string): Promise<Image> {
  try {
    return await decodeImage(path);
  } catch (cause) {
    throw new Error(`Cannot read ${path} as a PNG or JPEG image: ${(cause as Error).message}`, { cause });
  }
}

export async function writePng(path: string, image: Image): Promise<void> {
  await writeFile(path, await encodePng(image));
}

/** Draws rings over a chequerboard, with a fine grain for the blur to remove. */
export function drawSample(width: number, height: number): Image {
  const pixels = new Uint8Array(width * height);
  const cell = Math.ceil(Math.min(width, height) / 12);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const ring = Math.floor(Math.sqrt((x - width / 2) ** 2 + (y - height / 2) ** 2) / cell);
      const square = Math.floor(x / cell) + Math.floor(y / cell);
      const shade = ring < 5 ? 30 + 190 * (ring % 2) : 100 + 50 * (square % 2);
      const grain = Math.imul(x ^ (y << 14), 0x9e3779b1) >>> 28;
      pixels[y * width + x] = shade + grain;
    }
  }
  return { width, height, pixels };
}
