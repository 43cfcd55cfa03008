import { describe, expect, it } from 'vitest';
import { summarize } from '../../bench/statistics.js';

describe('summarize', () => {
  it('sorts by value and interpolates between samples', () => {
    expect(summarize([100, 9, 20, 1])).toEqual({
      count: 4,
      lowerQuartile: 7,
      median: 14.5,
      upperQuartile: 40,
      p99: expect.closeTo(97.6),
      max: 100,
    });
  });

  it('leaves one outlier in 101 samples to the maximum', () => {
    expect(summarize([50, ...Array<number>(100).fill(1)])).toMatchObject({ p99: 1, max: 50 });
  });

  it('takes a single sample', () => {
    expect(summarize([3])).toMatchObject({ lowerQuartile: 3, median: 3, p99: 3 });
  });

  it.each([[[]], [[1, Number.NaN]], [[Number.POSITIVE_INFINITY]]])('refuses %j', (samples) => {
    expect(() => summarize(samples)).toThrow(RangeError);
  });
});
