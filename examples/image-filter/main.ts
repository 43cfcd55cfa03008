// Finds the edges in an image: a blur, then a Sobel filter, both on the device.
import { openDevice } from 'gpu-offload';
import { compileFilters, perPixel } from './filters.js';
import { drawSample, readImage, writePng } from './image.js';
import { parseOptions } from './options.js';
import * as reference from './reference.js';

async function main(): Promise<void> {
  const { input, sampleSize, out } = parseOptions(process.argv.slice(2));
  const image = input === undefined ? drawSample(...sampleSize) : await readImage(input);
  const { width, height, pixels } = image;

  await using gpu = await openDevice('auto');
  console.log(`${input ?? 'A drawn sample'}, ${width}x${height}, on ${gpu.info.name} (${gpu.info.id})`);

  const { blur, sobel } = await timed('compile', () => compileFilters(gpu));

  using original = await timed('upload', () => gpu.upload(pixels));
  using blurred = gpu.allocUnsafe('u8', pixels.length);
  using edges = gpu.allocUnsafe('u8', pixels.length);

  await timed('blur and edges', () => {
    blur.launch(perPixel(width, height), width, height, original, blurred);
    sobel.launch(perPixel(width, height), width, height, blurred, edges);
    // Only the timing needs this wait: `read` is ordered after the launches anyway.
    return gpu.synchronize();
  });
  const result = await timed('download', () => edges.read());
  await writePng(out, { width, height, pixels: result });

  const expected = await timed('JS reference', () => reference.sobel(reference.blur(image)).pixels);
  const wrong = expected.findIndex((value, index) => value !== result[index]);
  if (wrong !== -1) {
    const place = `(${wrong % width}, ${Math.floor(wrong / width)})`;
    throw new Error(`Pixel ${place} of ${out} is ${result[wrong]}; the reference has ${expected[wrong]}.`);
  }
  console.log(`Wrote ${out}. Every pixel matches the reference.`);
}

async function timed<T>(step: string, work: () => T | Promise<T>): Promise<T> {
  const start = performance.now();
  const result = await work();
  console.log(`  ${step.padEnd(16)}${(performance.now() - start).toFixed(2).padStart(9)} ms`);
  return result;
}

try {
  await main();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
