import type { SavedReport } from './report.js';
import { formatNumber } from './table.js';

/** Times and rates both become speeds, as multiples of the rival's, so further right is always better. */
interface Bar {
  readonly title: string;
  readonly rival: string;
  readonly speed: number;
  readonly targetSpeed: number;
  readonly met: boolean;
}

const WIDTH = 876;
const MARGIN = 12;
const TOP = 66;
const LINE = 19;
const PLOT = { left: 345, right: 600 };
const FIGURE_RIGHT = 655;

// The background is painted, so the text stays readable on a page whose theme is not the system's.
const STYLE = `
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #fff } .muted { fill: #59636e } .heading { font-weight: 600; font-size: 14px }
.met { fill: #3987e5 } .missed { fill: #e0762b }
.grid { stroke: #d1d9e0 } .par { stroke: #818b98 } .target { stroke: #1f2328; stroke-width: 2 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .page { fill: #0d1117 } .muted { fill: #9198a1 }
  .grid { stroke: #3d444d } .target { stroke: #f0f6fc }
}`;

/** One bar for each measured target that has a rival, on a logarithmic scale. */
export function renderChart(report: SavedReport): string {
  const bars = barsOf(report);
  if (bars.length === 0) throw new Error('Nothing to chart: no row was measured against a rival');
  const powers = bars.flatMap(({ speed, targetSpeed }) => [Math.log2(speed), Math.log2(targetSpeed)]);
  const lowest = Math.floor(Math.min(-1, ...powers));
  const highest = Math.ceil(Math.max(1, ...powers));
  const xOf = (speed: number) =>
    Math.round(PLOT.left + ((Math.log2(speed) - lowest) / (highest - lowest)) * (PLOT.right - PLOT.left));
  const bottom = TOP + bars.length * LINE;
  const height = bottom + MARGIN;

  const grid = Array.from({ length: highest - lowest + 1 }, (_, step) => 2 ** (lowest + step)).flatMap(
    (speed) => [
      rule(speed === 1 ? 'par' : 'grid', xOf(speed), TOP, bottom),
      label(speed < 1 ? `1/${1 / speed}` : `${speed}×`, xOf(speed), TOP - 6, 'middle', 'muted'),
    ],
  );
  const rows = bars.flatMap(({ title, rival, speed, targetSpeed, met }, index) => {
    const y = TOP + index * LINE;
    const left = Math.min(xOf(1), xOf(speed));
    const width = Math.max(1, Math.abs(xOf(speed) - xOf(1)));
    return [
      label(title, PLOT.left - MARGIN, y + 14, 'end'),
      `<rect class="${met ? 'met' : 'missed'}" x="${left}" y="${y + 5}" width="${width}" height="10"/>`,
      rule('target', xOf(targetSpeed), y + 3, y + 17),
      label(`${formatNumber(speed)}×`, FIGURE_RIGHT, y + 14, 'end'),
      label(met ? rival : `${rival} (missed)`, FIGURE_RIGHT + 6, y + 14, 'start', 'muted'),
    ];
  });
  const heading = "gpu-offload's speed, as a multiple of its rival's";
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    `<title>${heading}</title>`,
    `<style>${STYLE}\n</style>`,
    `<rect class="page" width="${WIDTH}" height="${height}" rx="6"/>`,
    label(heading, MARGIN, 22, 'start', 'heading'),
    label('Further right is faster. A tick marks the target.', MARGIN, 40, 'start', 'muted'),
    ...grid,
    ...rows,
    '</svg>\n',
  ].join('\n');
}

function barsOf({ rows }: SavedReport): Bar[] {
  return rows.flatMap(({ title, verdicts }) =>
    verdicts.flatMap((verdict) => {
      if (verdict.outcome === 'not measured' || verdict.rivalTitle === undefined) return [];
      const { bound, limit } = verdict.target;
      const speedOf = (ratio: number) => (bound === 'at least' ? ratio : 1 / ratio);
      const met = verdict.outcome === 'met';
      return [
        { title, rival: verdict.rivalTitle, speed: speedOf(verdict.value), targetSpeed: speedOf(limit), met },
      ];
    }),
  );
}

function rule(style: string, x: number, top: number, bottom: number): string {
  return `<line class="${style}" x1="${x}" x2="${x}" y1="${top}" y2="${bottom}"/>`;
}

function label(markdown: string, x: number, y: number, anchor: string, style?: string): string {
  const text = markdown.replaceAll('`', '').replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x}" y="${y}" text-anchor="${anchor}"${style ? ` class="${style}"` : ''}>${text}</text>`;
}
