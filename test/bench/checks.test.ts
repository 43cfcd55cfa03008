import { expect, it } from 'vitest';
import { writePattern } from '../../bench/library/pattern.js';
import { checkProduct, checkScaled, checkTripled, smallIntegers } from '../../bench/portable/checks.js';

it('finds one wrong element of a product', () => {
  const [a, b] = [Float32Array.of(1, 2, 3, 4), Float32Array.of(5, 6, 7, 8)];
  checkProduct(Float32Array.of(19, 22, 43, 50), a, b);
  expect(() => checkProduct(Float32Array.of(19, 22, 43, 51), a, b)).toThrow('row 1');
});

it('finds a launch that did not run', () => {
  const x = smallIntegers(8, 1);
  const y = x.map((value) => 4 * value);
  checkScaled(y, x, 4);
  expect(() => checkScaled(y, x, 6)).toThrow('element 0');
  const values = writePattern(new Uint32Array(8)).map((value) => 9 * value);
  checkTripled(values, 2);
  expect(() => checkTripled(values, 3)).toThrow('element 0');
});
