import { describe, expect, it } from 'vitest';
import { renderChart } from '../../bench/chart.js';
import type { Cell, RowResult } from '../../bench/measure.js';
import { toSaved } from '../../bench/report.js';
import { type Row, selectRows } from '../../bench/rows.js';
import { summarize } from '../../bench/statistics.js';

const measured = (value: number): Cell => ({
  status: 'measured',
  summary: summarize([value]),
  values: [value],
});
const resultOf = (name: string, cells: RowResult['cells']) => ({ row: selectRows(name)[0] as Row, cells });

describe('renderChart', () => {
  const saved = toSaved({
    setup: [],
    results: [
      resultOf('graph', { library: measured(1), cpp: measured(0.5), baseline: measured(8) }),
      resultOf('dot', { library: measured(30), baseline: measured(20) }),
      resultOf('sum', { library: measured(30), cupy: { status: 'missing', reason: 'no package' } }),
      resultOf('staging', { library: measured(64) }),
    ],
  });

  it('shows times and rates as speeds, for the targets measured against a rival', () => {
    const svg = renderChart(saved);
    const bars = [...svg.matchAll(/<rect class="(met|missed)".*\n.*\n.*>(.*)<\/text>\n.*>(.*)<\/text>/g)];
    expect(bars.map((bar) => bar.slice(1))).toEqual([
      ['missed', '0.500×', 'C++ on the driver (missed)'],
      ['met', '8.00×', 'plain C++ launches'],
      ['met', '1.50×', "CuPy's sum"],
    ]);
  });

  it('draws the same from the JSON file', () => {
    expect(renderChart(JSON.parse(JSON.stringify(saved)))).toBe(renderChart(saved));
  });

  it('refuses a run with nothing to compare', () => {
    expect(() => renderChart({ setup: [], rows: [] })).toThrow('Nothing to chart');
  });
});
