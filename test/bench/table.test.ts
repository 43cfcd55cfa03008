import { describe, expect, it } from 'vitest';
import type { Cell, RowResult } from '../../bench/measure.js';
import { type Row, selectRows } from '../../bench/rows.js';
import { summarize } from '../../bench/statistics.js';
import { formatNumber, renderTable } from '../../bench/table.js';
import { judge } from '../../bench/verdicts.js';

const measured = (...values: number[]): Cell => ({ status: 'measured', summary: summarize(values), values });
const resultOf = (name: string, cells: RowResult['cells']) => ({ row: selectRows(name)[0] as Row, cells });
const outcomes = (result: RowResult) => judge(result).map(({ outcome }) => outcome);

describe('judge', () => {
  it('counts the limit itself as within "at most" and "at least", but not "under"', () => {
    expect(outcomes(resultOf('alloc', { library: measured(1), cupy: measured(2) }))).toEqual(['met']);
    expect(outcomes(resultOf('upload', { library: measured(32), cupy: measured(8) }))).toEqual(['met']);
    expect(outcomes(resultOf('staging', { library: measured(256) }))).toEqual(['missed']);
  });

  it('misses a time that is too long and a speed that is too low', () => {
    expect(outcomes(resultOf('alloc', { library: measured(1.01), cupy: measured(2) }))).toEqual(['missed']);
    expect(outcomes(resultOf('upload', { library: measured(31), cupy: measured(8) }))).toEqual(['missed']);
  });

  it('holds a delay to its 99th percentile', () => {
    expect(outcomes(resultOf('delay-kernel', { library: measured(0, 0, 0, 9, 9) }))).toEqual(['missed']);
  });
});

describe('renderTable', () => {
  it('shows figures, spreads, ratios, and why a cell is empty', () => {
    const missing: Cell = { status: 'missing', reason: 'no package' };
    const lines = renderTable([
      resultOf('launch', { library: measured(4, 5, 6), cpp: measured(4), cupy: missing }),
      resultOf('launch-wait', { library: measured(11), cpp: measured(10), cupy: missing }),
      resultOf('delay-kernel', { library: measured(0, 1) }),
      resultOf('staging', { library: { status: 'failed', reason: 'two\nlines' } }),
    ]).split('\n');
    expect(lines).toEqual([
      '| Work | gpu-offload | C++ on the driver | CuPy | Target |',
      '| --- | --- | --- | --- | --- |',
      '| Launch, 4 arguments | 5.00 µs (4.50–5.50) | 4.00 µs | missing | at most 1.15× C++ on the driver: 1.25×, **missed**; under 1× CuPy: not measured |',
      '| Launch, then wait | 11.0 µs | 10.0 µs | missing | at most 1.35× C++ on the driver: 1.10×, met |',
      '| Event-loop delay: a 1 s kernel | p99 0.990 ms (max 1.00, 2 samples) |  |  | under 3 ms: met |',
      '| Staging memory after 2 GiB copies | failed |  |  | under 256 MiB: not measured |',
      '',
      expect.stringContaining('Targets met: 2 of 5.'),
      '',
      '- gpu-offload failed in staging: two lines',
      '- CuPy is missing: no package',
    ]);
  });

  it('puts the library in one column on every device', () => {
    const lines = renderTable([
      resultOf('staging', { library: { status: 'missing', reason: 'no driver' } }),
      resultOf('opencl-run', { opencl: measured(30), koffi: measured(40) }),
    ]).split('\n');
    expect(lines[0]).toBe('| Work | gpu-offload | koffi | Target |');
    expect(lines[3]).toContain('| 30.0 µs | 40.0 µs | at most 1.2× koffi: 0.750×, met |');
    expect(lines.at(-1)).toBe('- gpu-offload is missing: no driver');
  });

  it.each([
    [0, '0.000'],
    [0.04567, '0.0457'],
    [99.97, '100'],
    [12345.6, '12346'],
  ])('writes %d as %s', (value, text) => {
    expect(formatNumber(value)).toBe(text);
  });
});
