import sharp from 'sharp';

/** A grey image: one byte per pixel, row by row. */
export interface Image {
  readonly width: number;
  readonly height: number;
  readonly pixels: Uint8Array;
}

/** Reads an image upright and in grey. Transparent parts become white. */
export async function readImage(path: string): Promise<Image> {
  try {
    const { data, info } = await sharp(path)
      .autoOrient()
      .flatten({ background: 'white' })
      .toColourspace('b-w')
      .raw({ depth: 'uchar' })
      .toBuffer({ resolveWithObject: true });
    return { width: info.width, height: info.height, pixels: data };
  } catch (cause) {
    throw new Error(`Cannot read ${path} as a PNG or JPEG image: ${(cause as Error).message}`, { cause });
  }
}

export async function writePng(path: string, { width, height, pixels }: Image): Promise<void> {
  await sharp(pixels, { raw: { width, height, channels: 1 } })
    .toColourspace('b-w')
    .png()
    .toFile(path);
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
