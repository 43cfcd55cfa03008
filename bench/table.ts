import type { Cell, RowResult } from './measure.js';
import type { Metric } from './metrics.js';
import { CONTENDER_TITLES, type ContenderName, columnOf, entrantsOf, type Row, titleIn } from './rows.js';
import { judge, type Verdict } from './verdicts.js';

const LEGEND =
  'Figures are medians, with the quartiles in brackets. Event-loop delay is how late a 1 ms timer fires, ' +
  'not counting its period. Every result was checked.';

/** The results as Markdown: one table, its legend, and the reason for each cell without a figure. */
export function renderTable(results: readonly RowResult[]): string {
  const contenders = [...new Set(results.flatMap(({ row }) => entrantsOf(row)))];
  const columns = [...new Set(contenders.map(columnOf))];
  const header = ['Work', ...columns.map((name) => CONTENDER_TITLES[name]), 'Target'];
  const body = results.map((result) => [
    result.row.title,
    ...columns.map((column) => formatCell(cellIn(column, result), result.row.metric)),
    judge(result)
      .map((verdict) => formatVerdict(verdict, result.row))
      .join('; '),
  ]);
  const table = [header, header.map(() => '---'), ...body].map((cells) => `| ${cells.join(' | ')} |`);
  const paragraphs = [
    table,
    [`${formatTally(results)} ${LEGEND}`],
    contenders.flatMap((name) => notesOn(name, results)),
  ];
  return paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

/** Three significant digits, without an exponent. */
export function formatNumber(value: number): string {
  return value >= 99.95 ? value.toFixed(0) : value < 0.001 ? value.toFixed(3) : value.toPrecision(3);
}

function cellIn(column: ContenderName, { row, cells }: RowResult): Cell | undefined {
  const name = entrantsOf(row).find((contender) => columnOf(contender) === column);
  return name && cells[name];
}

function formatCell(cell: Cell | undefined, { unit, statistic }: Metric): string {
  if (cell === undefined) return '';
  if (cell.status !== 'measured') return cell.status;
  const { count, lowerQuartile, upperQuartile, max } = cell.summary;
  const figure = `${formatNumber(cell.summary[statistic])} ${unit}`;
  if (statistic === 'p99') return `p99 ${figure} (max ${formatNumber(max)}, ${count} samples)`;
  return count === 1 ? figure : `${figure} (${formatNumber(lowerQuartile)}–${formatNumber(upperQuartile)})`;
}

function formatVerdict(verdict: Verdict, row: Row): string {
  const { bound, limit, rival } = verdict.target;
  const goal =
    rival === undefined
      ? `${bound} ${limit} ${row.metric.unit}`
      : `${bound} ${limit}× ${titleIn(row, rival)}`;
  if (verdict.outcome === 'not measured') return `${goal}: not measured`;
  const ratio = rival === undefined ? '' : `${formatNumber(verdict.value)}×, `;
  return `${goal}: ${ratio}${verdict.outcome === 'met' ? 'met' : '**missed**'}`;
}

function formatTally(results: readonly RowResult[]): string {
  const verdicts = results.flatMap(judge);
  return `Targets met: ${verdicts.filter(({ outcome }) => outcome === 'met').length} of ${verdicts.length}.`;
}

/** One note for each distinct reason, since a contender that cannot start gives the same in every row. */
function notesOn(name: ContenderName, results: readonly RowResult[]): string[] {
  const notes = new Map<string, { status: string; rows: string[] }>();
  for (const { row, cells } of results) {
    const cell = cells[name];
    if (cell === undefined || cell.status === 'measured') continue;
    const note = notes.get(cell.reason) ?? { status: cell.status, rows: [] };
    note.rows.push(row.name);
    notes.set(cell.reason, note);
  }
  return [...notes].map(([reason, { status, rows }]) => {
    const what = status === 'missing' ? 'is missing' : `failed in ${rows.join(', ')}`;
    return `- ${CONTENDER_TITLES[name]} ${what}: ${reason.trim().replace(/\s+/g, ' ')}`;
  });
}
