// The kernels of filters.cu in plain JavaScript. All arithmetic is on integers, so results are identical.
import type { Image } from './image.js';

const BLUR_WEIGHTS = [1, 4, 6, 4, 1];

export function blur(image: Image): Image {
  return mapPixels(image, (x, y) => {
    let sum = 0;
    for (let row = 0; row < 5; row++) {
      for (let column = 0; column < 5; column++) {
        const weight = (BLUR_WEIGHTS[row] as number) * (BLUR_WEIGHTS[column] as number);
        sum += weight * pixelAt(image, x + column - 2, y + row - 2);
      }
    }
    return Math.round(sum / 256);
  });
}

export function sobel(image: Image): Image {
  const column = (x: number, y: number) =>
    pixelAt(image, x, y - 1) + 2 * pixelAt(image, x, y) + pixelAt(image, x, y + 1);
  const row = (x: number, y: number) =>
    pixelAt(image, x - 1, y) + 2 * pixelAt(image, x, y) + pixelAt(image, x + 1, y);
  return mapPixels(image, (x, y) =>
    Math.min(255, Math.abs(column(x + 1, y) - column(x - 1, y)) + Math.abs(row(x, y + 1) - row(x, y - 1))),
  );
}

function pixelAt({ width, height, pixels }: Image, x: number, y: number): number {
  return pixels[Math.min(Math.max(y, 0), height - 1) * width + Math.min(Math.max(x, 0), width - 1)] as number;
}

function mapPixels({ width, height }: Image, valueAt: (x: number, y: number) => number): Image {
  const pixels = new Uint8Array(width * height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) pixels[y * width + x] = valueAt(x, y);
  }
  return { width, height, pixels };
}
