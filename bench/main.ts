// Usage: npm run bench -- [--only name,name] [--json file]
// The table goes to stdout and progress to stderr. The exit status is 1 if a contender failed or gave
// a wrong result; a missed target or a contender that is not installed only shows in the table.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { COMMANDS } from './commands.js';
import { Contender } from './contender.js';
import { hasFailure, measureRow, type RowResult } from './measure.js';
import { messageOf } from './protocol.js';
import { CONTENDER_TITLES, type Row, selectRows } from './rows.js';
import { renderTable } from './table.js';
import { judge } from './verdicts.js';

interface Report {
  /** The hardware and each contender's versions. */
  readonly setup: string[];
  readonly results: RowResult[];
}

async function measureRows(rows: readonly Row[]): Promise<Report> {
  const scratch = await mkdtemp(join(tmpdir(), 'gpu-offload-bench-'));
  const names = [...new Set(rows.flatMap((row) => row.contenders))];
  const contenders = new Map(names.map((name) => [name, new Contender(() => COMMANDS[name](scratch))]));
  try {
    await Promise.all([...contenders.values()].map((contender) => contender.start()));
    const results: RowResult[] = [];
    for (const row of rows) {
      const start = performance.now();
      results.push(
        await measureRow(row, (name, request) => (contenders.get(name) as Contender).sample(request)),
      );
      console.error(`${row.name}: ${((performance.now() - start) / 1000).toFixed(1)} s`);
    }
    const versions = [...contenders].flatMap(([name, { version }]) =>
      version === undefined ? [] : [`${CONTENDER_TITLES[name]}: ${version}`],
    );
    return { setup: [`Host: ${cpus()[0]?.model}, ${availableParallelism()} cores`, ...versions], results };
  } finally {
    await Promise.all([...contenders.values()].map((contender) => contender[Symbol.asyncDispose]()));
    await rm(scratch, { recursive: true, force: true });
  }
}

function toJson({ setup, results }: Report): string {
  const rows = results.map((result) => {
    const { name, title, plan, metric } = result.row;
    return { name, title, plan, unit: metric.unit, cells: result.cells, verdicts: judge(result) };
  });
  return `${JSON.stringify({ setup, rows })}\n`;
}

try {
  const { values } = parseArgs({ options: { only: { type: 'string' }, json: { type: 'string' } } });
  const report = await measureRows(selectRows(values.only));
  console.log(`${report.setup.map((line) => `- ${line}`).join('\n')}\n\n${renderTable(report.results)}`);
  if (report.results.some(hasFailure)) process.exitCode = 1;
  if (values.json !== undefined) await writeFile(values.json, toJson(report));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
