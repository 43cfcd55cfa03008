import { messageOf, type Request } from './protocol.js';
import type { ContenderName, Row } from './rows.js';
import { type Summary, summarize } from './statistics.js';

/** A contender's tools are not installed. Unlike other errors, this does not fail the run. */
export class MissingError extends Error {}

export type Cell =
  | { readonly status: 'measured'; readonly summary: Summary; readonly values: readonly number[] }
  | { readonly status: 'missing' | 'failed'; readonly reason: string };

export interface RowResult {
  readonly row: Row;
  readonly cells: Partial<Record<ContenderName, Cell>>;
}

export type Sampler = (contender: ContenderName, request: Request) => Promise<number[]>;

/**
 * Runs a row's contenders one at a time, in interleaved rounds that each start with the next
 * contender, so that drift in the machine's speed falls on all alike. One that fails sits out the rest.
 */
export async function measureRow(row: Row, sample: Sampler): Promise<RowResult> {
  const { bytes, calls, warmUp, rounds, samples } = row.plan;
  const cells: RowResult['cells'] = {};

  async function take(name: ContenderName, count: number, keep: boolean): Promise<void> {
    const cell = cells[name];
    if (cell !== undefined && cell.status !== 'measured') return;
    try {
      const taken = await sample(name, { workload: row.name, bytes, calls, samples: count });
      if (!keep) return;
      const values = [...(cell?.values ?? []), ...taken.map((each) => row.metric.fromSample(each, bytes))];
      cells[name] = { status: 'measured', summary: summarize(values), values };
    } catch (error) {
      cells[name] = {
        status: error instanceof MissingError ? 'missing' : 'failed',
        reason: messageOf(error),
      };
    }
  }

  if (warmUp > 0) for (const name of row.contenders) await take(name, warmUp, false);
  for (let round = 0; round < rounds; round++) {
    const first = round % row.contenders.length;
    for (const name of [...row.contenders.slice(first), ...row.contenders.slice(0, first)]) {
      await take(name, samples, true);
    }
  }
  return { row, cells };
}

export function hasFailure({ cells }: RowResult): boolean {
  return Object.values(cells).some((cell) => cell.status === 'failed');
}
