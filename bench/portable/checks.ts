// Test data and checks. The floats are small integers, so results are exact in any order of summation.
import { checkPattern } from '../library/pattern.js';

export function smallIntegers(length: number, seed: number): Float32Array {
  const values = new Float32Array(length);
  for (let i = 0; i < length; i++) values[i] = 1 + (Math.imul(i + seed, 2654435761) >>> 29);
  return values;
}

/** The values began as the pattern, and have been tripled `times` times. */
export function checkTripled(values: Uint32Array, times: number): void {
  let factor = 1;
  for (let time = 0; time < times; time++) factor = Math.imul(factor, 3);
  checkPattern(values, values.length, factor);
}

export function checkScaled(y: Float32Array, x: Float32Array, factor: number): void {
  const wrong = x.findIndex((value, i) => y[i] !== factor * value);
  if (wrong >= 0) throw new Error(`Wrong result at element ${wrong}`);
}

/** Compares c·v with a·(b·v). No weight in v is zero, so any one wrong element shows. */
export function checkProduct(c: Float32Array, a: Float32Array, b: Float32Array): void {
  const side = Math.sqrt(a.length);
  const times = (matrix: Float32Array, vector: Float64Array) =>
    vector.map((_, row) =>
      vector.reduce((sum, weight, k) => sum + weight * (matrix[row * side + k] as number), 0),
    );
  const weights = Float64Array.from({ length: side }, (_, k) => k + 1);
  const expected = times(a, times(b, weights));
  const wrong = times(c, weights).findIndex((value, row) => value !== expected[row]);
  if (wrong >= 0) throw new Error(`Wrong result in row ${wrong}`);
}
