import type { RowResult } from './measure.js';
import type { ContenderName, Target } from './rows.js';

export type Verdict =
  | { readonly target: Target; readonly outcome: 'not measured' }
  /** `value` is what the limit bounds: a ratio to the rival, or the figure itself. */
  | { readonly target: Target; readonly outcome: 'met' | 'missed'; readonly value: number };

export function judge({ row, cells }: RowResult): Verdict[] {
  const figureOf = (name: ContenderName) => {
    const cell = cells[name];
    return cell?.status === 'measured' ? cell.summary[row.metric.statistic] : undefined;
  };
  return row.targets.map((target) => {
    const own = figureOf(row.contenders[0]);
    const base = target.rival === undefined ? 1 : figureOf(target.rival);
    if (own === undefined || base === undefined) return { target, outcome: 'not measured' };
    const value = own / base;
    return { target, outcome: isWithin(value, target) ? 'met' : 'missed', value };
  });
}

function isWithin(value: number, { bound, limit }: Target): boolean {
  switch (bound) {
    case 'at most':
      return value <= limit;
    case 'under':
      return value < limit;
    case 'at least':
      return value >= limit;
  }
}
