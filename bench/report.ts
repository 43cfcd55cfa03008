import type { RowResult } from './measure.js';
import { titleIn } from './rows.js';
import { judge } from './verdicts.js';

export interface Report {
  /** The hardware and each contender's versions. */
  readonly setup: string[];
  readonly results: RowResult[];
}

/** What `--json` writes. It is all that the chart needs, so a saved run can be redrawn. */
export type SavedReport = ReturnType<typeof toSaved>;

export function toSaved({ setup, results }: Report) {
  const rows = results.map((result) => {
    const { name, title, plan, metric } = result.row;
    const verdicts = judge(result).map((verdict) => ({
      ...verdict,
      rivalTitle: verdict.target.rival && titleIn(result.row, verdict.target.rival),
    }));
    return { name, title, plan, unit: metric.unit, cells: result.cells, verdicts };
  });
  return { setup, rows };
}
