// Usage: npm run bench -- [--only name,name] [--json file] [--chart file.svg]
//        npm run bench -- --from file.json --chart file.svg   (redraws, and measures nothing)
// The table goes to stdout and progress to stderr. The exit status is 1 if a contender failed or gave
// a wrong result; a missed target or a contender that is not installed only shows in the table.
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { renderChart } from './chart.js';
import { COMMANDS } from './commands.js';
import { Contender } from './contender.js';
import { hasFailure, measureRow, type RowResult } from './measure.js';
import { messageOf } from './protocol.js';
import { type Report, type SavedReport, toSaved } from './report.js';
import { CONTENDER_TITLES, programsOf, type Row, selectRows } from './rows.js';
import { renderTable } from './table.js';

async function measureRows(rows: readonly Row[]): Promise<Report> {
  const scratch = await mkdtemp(join(tmpdir(), 'gpu-offload-bench-'));
  const names = [...new Set(rows.flatMap(programsOf))];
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

async function measureAndPrint(only: string | undefined): Promise<SavedReport> {
  const report = await measureRows(selectRows(only));
  console.log(`${report.setup.map((line) => `- ${line}`).join('\n')}\n\n${renderTable(report.results)}`);
  if (report.results.some(hasFailure)) process.exitCode = 1;
  return toSaved(report);
}

try {
  const text = { type: 'string' } as const;
  const { only, json, chart, from } = parseArgs({
    options: { only: text, json: text, chart: text, from: text },
  }).values;
  if (from !== undefined && (chart === undefined || only !== undefined)) {
    throw new Error('--from redraws a whole saved run: give it --chart, and no --only');
  }
  const saved =
    from === undefined
      ? await measureAndPrint(only)
      : (JSON.parse(await readFile(from, 'utf8')) as SavedReport);
  if (json !== undefined) await writeFile(json, `${JSON.stringify(saved)}\n`);
  if (chart !== undefined) await writeFile(chart, renderChart(saved));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
