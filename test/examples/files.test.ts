import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import sharp from 'sharp';
import { afterAll, describe, expect, it } from 'vitest';
import { drawSample, readImage, writePng } from '../../examples/image-filter/image.js';
import { parseOptions } from '../../examples/image-filter/options.js';

const folder = mkdtempSync(join(tmpdir(), 'image-filter-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** 16x8 pixels: black on the left, white on the right. */
function halves() {
  const pixels = Uint8Array.from({ length: 16 * 8 }, (_, index) => (index % 16 < 8 ? 0 : 255));
  return sharp(pixels, { raw: { width: 16, height: 8, channels: 1 } });
}

describe('readImage', () => {
  it.each([
    ['rgb.png', halves()],
    ['palette.png', halves().png({ palette: true })],
    ['grey.png', halves().toColourspace('b-w')],
    ['alpha.png', halves().ensureAlpha()],
    ['grey-alpha.png', halves().ensureAlpha().toColourspace('b-w')],
    ['rgb16.png', halves().toColourspace('rgb16')],
    ['rgba16.png', halves().ensureAlpha().toColourspace('rgb16')],
    ['grey16.png', halves().toColourspace('grey16')],
    ['cmyk.jpg', halves().toColourspace('cmyk')],
  ])('reads %s as one byte per pixel', async (name, source) => {
    await source.toFile(join(folder, name));
    const { width, height, pixels } = await readImage(join(folder, name));
    expect([width, height, pixels.length]).toEqual([16, 8, 128]);
    expect(pixels[0]).toBeLessThan(48);
    expect(pixels[15]).toBeGreaterThan(240);
  });

  it('makes transparent parts white', async () => {
    const path = join(folder, 'transparent.png');
    await halves().ensureAlpha(0).toFile(path);
    expect(new Set((await readImage(path)).pixels)).toEqual(new Set([255]));
  });

  it('turns a photo upright', async () => {
    const path = join(folder, 'turned.jpg');
    await halves().withMetadata({ orientation: 6 }).toFile(path);
    const { width, height, pixels } = await readImage(path);
    expect([width, height]).toEqual([8, 16]);
    expect(pixels[7]).toBeLessThan(16);
    expect(pixels[15 * 8]).toBeGreaterThan(240);
  });

  it('reads back what writePng wrote', async () => {
    const path = join(folder, 'sample.png');
    const sample = drawSample(37, 21);
    await writePng(path, sample);
    expect([...(await readImage(path)).pixels]).toEqual([...sample.pixels]);
  });

  it('names a file that is missing or is not an image', async () => {
    writeFileSync(join(folder, 'text.png'), 'words');
    await expect(readImage(join(folder, 'text.png'))).rejects.toThrow(/Cannot read .*text\.png/);
    await expect(readImage(join(folder, 'absent.png'))).rejects.toThrow(/Cannot read .*absent\.png/);
  });
});

describe('parseOptions', () => {
  it('takes a size and an output file', () => {
    expect(parseOptions(['--size', '6000x4000', '--out', 'a.png'])).toEqual({
      input: undefined,
      sampleSize: [6000, 4000],
      out: 'a.png',
    });
  });

  it.each(['0x10', '10', '10x', '1.5x2', '99999x1'])('refuses the size %s', (size) => {
    expect(() => parseOptions(['--size', size])).toThrow('--size takes WxH');
  });

  it('refuses to overwrite the input, under any name', () => {
    const [input, link] = [join(folder, 'input.png'), join(folder, 'link.png')];
    writeFileSync(input, '');
    symlinkSync(input, link);
    expect(() => parseOptions([input, '--out', input])).toThrow('would overwrite');
    expect(() => parseOptions([input, '--out', link])).toThrow('would overwrite');
  });
});
