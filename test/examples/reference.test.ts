import { describe, expect, it } from 'vitest';
import type { Image } from '../../examples/image-filter/image.js';
import { blur, sobel } from '../../examples/image-filter/reference.js';

function imageOf(...rows: number[][]): Image {
  return { width: rows[0]?.length ?? 0, height: rows.length, pixels: Uint8Array.from(rows.flat()) };
}

describe('blur', () => {
  it('spreads a point by the binomial weights', () => {
    const dark = [0, 0, 0, 0, 0];
    // 128 is half of the weights' sum, so each weight is halved, and halves round up.
    expect(blur(imageOf(dark, dark, [0, 0, 128, 0, 0], dark, dark))).toEqual(
      imageOf([1, 2, 3, 2, 1], [2, 8, 12, 8, 2], [3, 12, 18, 12, 3], [2, 8, 12, 8, 2], [1, 2, 3, 2, 1]),
    );
  });

  it('repeats the border outwards', () => {
    // The first pixel counts (1 + 4 + 6)/16, then (1 + 4)/16, then 1/16.
    expect(blur(imageOf([160, 0, 0, 0]))).toEqual(imageOf([110, 50, 10, 0]));
    expect(blur(imageOf([0], [0], [0], [160]))).toEqual(imageOf([0], [10], [50], [110]));
  });

  it('keeps white white', () => {
    expect(blur(imageOf([255]))).toEqual(imageOf([255]));
  });
});

describe('sobel', () => {
  it('gives four times the height of a step, in either direction', () => {
    expect(sobel(imageOf([10, 10, 30, 30]))).toEqual(imageOf([0, 80, 80, 0]));
    expect(sobel(imageOf([30], [30], [10], [10]))).toEqual(imageOf([0], [80], [80], [0]));
  });

  it('adds the two gradients', () => {
    // Beside the point one gradient is 2 * 7; diagonally from it both are 7.
    expect(sobel(imageOf([0, 0, 0], [0, 7, 0], [0, 0, 0]))).toEqual(
      imageOf([14, 14, 14], [14, 0, 14], [14, 14, 14]),
    );
  });

  it('caps at 255', () => {
    expect(sobel(imageOf([0, 64]))).toEqual(imageOf([255, 255]));
  });
});
