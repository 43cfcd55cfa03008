import { messageOf, type Request } from './protocol.js';
import { type ContenderName, entrantsOf, type ProgramName, type Row } from './rows.js';
import { type Summary, summarize } from './statistics.js';

/** A contender's tools are not installed, or the machine is too small for the work. Unlike other errors, this does not fail the run. */
export class MissingError extends Error {}

export type Cell =
  | { readonly status: 'measured'; readonly summary: Summary; readonly values: readonly number[] }
  | { readonly status: 'missing' | 'failed'; readonly reason: string };

export interface RowResult {
  readonly row: Row;
  readonly cells: Partial<Record<ContenderName, Cell>>;
}

export type Sampler = (program: ProgramName, request: Request) => Promise<number[]>;

/** Which program does what to fill one cell. */
function assignmentOf(row: Row, name: ContenderName) {
  const { bytes, calls } = row.plan;
  const usual = { workload: row.workload ?? row.name, bytes, calls, metric: row.metric };
  return name === 'baseline'
    ? { program: row.contenders[0], ...usual, ...row.baseline }
    : { program: name, ...usual };
}

/**
 * Runs a row's contenders one at a time, in interleaved rounds that each start with the next
 * contender, so that drift in the machine's speed falls on all alike. One that fails sits out the rest.
 */
export async function measureRow(row: Row, sample: Sampler): Promise<RowResult> {
  const { warmUp, rounds, samples } = row.plan;
  const entrants = entrantsOf(row);
  const cells: RowResult['cells'] = {};

  async function take(name: ContenderName, count: number, keep: boolean): Promise<void> {
    const cell = cells[name];
    if (cell !== undefined && cell.status !== 'measured') return;
    const { program, workload, bytes, calls, metric } = assignmentOf(row, name);
    try {
      const taken = await sample(program, { workload, bytes, calls, samples: count });
      if (!keep) return;
      const values = [...(cell?.values ?? []), ...taken.map((each) => metric.fromSample(each, bytes))];
      cells[name] = { status: 'measured', summary: summarize(values), values };
    } catch (error) {
      cells[name] = {
        status: error instanceof MissingError ? 'missing' : 'failed',
        reason: messageOf(error),
      };
    }
  }

  if (warmUp > 0) for (const name of entrants) await take(name, warmUp, false);
  for (let round = 0; round < rounds; round++) {
    const first = round % entrants.length;
    for (const name of [...entrants.slice(first), ...entrants.slice(0, first)]) {
      await take(name, samples, true);
    }
  }
  return { row, cells };
}

export function hasFailure({ cells }: RowResult): boolean {
  return Object.values(cells).some((cell) => cell.status === 'failed');
}
