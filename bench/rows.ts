// What is measured, and against which targets. To add a row, list it here and give each of its
// contenders a workload of that name.
import { ARRAY_ROWS } from './array-rows.js';
import { KERNEL_ROWS } from './kernel-rows.js';
import { LAUNCH_ROWS } from './launch-rows.js';
import { bandwidth, DELAY, GiB, KiB, LONG_TIME, type Metric, MiB, SHARE, SIZE, TIME } from './metrics.js';
import { STRUCT_ROWS } from './struct-rows.js';
import { SWEEP_ROWS, type SweepKind } from './sweep-rows.js';
import { THROUGHPUT_ROWS } from './throughput-rows.js';

export const CONTENDER_TITLES = {
  library: 'gpu-offload',
  generated: 'gpu-offload, generated kernels alone',
  cpp: 'C++ on the driver',
  cupy: 'CuPy',
  jax: '`jax.jit`',
  fused: 'Hand-fused',
  opencl: 'gpu-offload on OpenCL',
  koffi: 'koffi',
  host: 'gpu-offload on host',
  pocl: 'PoCL',
  baseline: 'Baseline',
} as const;

export type ContenderName = keyof typeof CONTENDER_TITLES;

/** The contenders that are processes. A row's baseline is run by one of them. */
export type ProgramName = Exclude<ContenderName, 'baseline'>;

/** The library has one column, whichever device a row puts it on. */
export function columnOf(name: ContenderName): ContenderName {
  return name === 'opencl' || name === 'host' ? 'library' : name;
}

export interface Target {
  readonly bound: 'at most' | 'under' | 'at least';
  /** A multiple of the rival's figure, or without a rival a figure in the row's unit. */
  readonly limit: number;
  readonly rival?: ContenderName;
  /** Any of the row's other contenders that is faster takes the rival's place. */
  readonly orFasterPeer?: true;
  /** The limit is on what the figure has over the rival's, in the row's unit. */
  readonly isExcess?: true;
}

export interface Plan {
  readonly bytes: number;
  /** How many calls one sample times together. */
  readonly calls: number;
  /** Samples taken and thrown away before the first round. */
  readonly warmUp: number;
  readonly rounds: number;
  /** Samples in each round. */
  readonly samples: number;
  /** An untimed sleep before each sample of a round. The warm-up has none. */
  readonly idleMs?: number;
}

/** Other work that a row is compared with, measured in the same rounds. */
export interface Baseline {
  readonly title: string;
  readonly program: ProgramName;
  readonly workload: string;
  /** These three default to the row's. The metric must have the row's unit. */
  readonly bytes?: number;
  readonly calls?: number;
  readonly metric?: Metric;
}

export interface Row {
  /** For `--only`. */
  readonly name: string;
  /** Also for `--only`. */
  readonly group?: string;
  /** By default, the row's name. */
  readonly workload?: string;
  readonly title: string;
  /** The first is the one that the targets apply to. */
  readonly contenders: readonly [ProgramName, ...ProgramName[]];
  /** The workloads that a contender runs instead of the row's. Its fastest counts. */
  readonly forms?: Partial<Record<ProgramName, readonly string[]>>;
  readonly baseline?: Baseline;
  /** Pins every contender to this many cores. */
  readonly cores?: number | undefined;
  /** Its column, if the row is part of the sweep. */
  readonly sweep?: SweepKind;
  readonly plan: Plan;
  readonly metric: Metric;
  readonly targets: readonly Target[];
}

/** Everyone who has a cell in the row. */
export function entrantsOf({ contenders, baseline }: Row): readonly ContenderName[] {
  return baseline === undefined ? contenders : [...contenders, 'baseline'];
}

export function programsOf({ contenders, baseline }: Row): readonly ProgramName[] {
  return baseline === undefined ? contenders : [...contenders, baseline.program];
}

export function titleIn(row: Row, name: ContenderName): string {
  return name === 'baseline' && row.baseline !== undefined ? row.baseline.title : CONTENDER_TITLES[name];
}

const EVERYONE = ['library', 'cpp', 'cupy'] as const;
const COPY_BYTES = 256 * MiB;

function callRow(name: string, title: string, bytes: number, calls: number, ...targets: Target[]): Row {
  // V8 needs some thousands of calls to optimise a path.
  const plan = { bytes, calls, warmUp: Math.ceil(10_000 / calls), rounds: 9, samples: 5 };
  return { name, title, contenders: EVERYONE, plan, metric: TIME, targets };
}

function pinnedCopyRow(name: string, title: string): Row {
  const plan = { bytes: COPY_BYTES, calls: 1, warmUp: 1, rounds: 5, samples: 3 };
  return {
    name,
    title,
    contenders: EVERYONE,
    plan,
    metric: bandwidth(1),
    targets: [{ bound: 'at least', limit: 0.95, rival: 'cpp', orFasterPeer: true }],
  };
}

function libraryRow(name: string, title: string, metric: Metric, limit: number, plan: Partial<Plan>): Row {
  return {
    name,
    title,
    contenders: ['library'],
    plan: { bytes: 0, calls: 1, warmUp: 0, rounds: 1, samples: 1, ...plan },
    metric,
    targets: [{ bound: 'under', limit }],
  };
}

function delayRow(name: string, during: string): Row {
  return libraryRow(name, `Event-loop delay: ${during}`, DELAY, 3, { bytes: COPY_BYTES, samples: 800 });
}

function hostRow(name: string, title: string, bytes: number, calls: number, samples: number): Row {
  return {
    name,
    title: `\`host\`: ${title}`,
    contenders: ['host', 'pocl'],
    plan: { bytes, calls, warmUp: 1, rounds: 3, samples },
    metric: LONG_TIME,
    targets: [{ bound: 'at most', limit: 1.25, rival: 'pocl' }],
  };
}

/** The row, and the same work under the checker. */
function withChecked(row: Row): Row[] {
  const checked: Row = {
    ...row,
    name: `${row.name}-checked`,
    title: `${row.title}, checked`,
    contenders: ['host'],
    baseline: { title: 'unchecked', program: 'host', workload: row.name },
    plan: { ...row.plan, samples: 1 },
    targets: [{ bound: 'at most', limit: 30, rival: 'baseline' }],
  };
  return [row, checked];
}

const HALF_OF_CUPY: Target = { bound: 'at most', limit: 0.5, rival: 'cupy' };

const ROWS: readonly Row[] = [
  ...LAUNCH_ROWS,
  ...STRUCT_ROWS,
  callRow('alloc', 'Allocate and free 1 MiB', MiB, 2000, HALF_OF_CUPY),
  {
    ...callRow('run', '`run` on 4 KiB, with no loop in the kernel', 4 * KiB, 200, HALF_OF_CUPY, {
      bound: 'under',
      limit: 1,
      rival: 'cpp',
      orFasterPeer: true,
    }),
    forms: { cpp: ['run', 'run-alloc'], cupy: ['run', 'run-alloc'] },
  },
  pinnedCopyRow('page-locked-upload', 'Upload 256 MiB from a pinned array'),
  pinnedCopyRow('page-locked-download', 'Download 256 MiB into a pinned array'),
  delayRow('delay-upload', 'uploads'),
  delayRow('delay-download', 'downloads into an existing array'),
  delayRow('delay-download-new', 'downloads into new arrays'),
  delayRow('delay-pinned', 'pinned copies'),
  delayRow('delay-compile', 'uncached compiles'),
  delayRow('delay-kernel', 'a 1 s kernel'),
  delayRow('delay-busy', 'compiles and copies beside a 1 s kernel'),
  libraryRow('wait-cpu', 'Share of a core while awaiting a 1 s kernel', SHARE, 5, { samples: 3 }),
  libraryRow('idle-cpu', 'Share of a core in the idle second after copies', SHARE, 1, {
    bytes: 64 * MiB,
    samples: 3,
  }),
  libraryRow('staging', 'Staging memory after 2 GiB copies', SIZE, 256, { bytes: 2 * GiB }),
  ...THROUGHPUT_ROWS,
  ...ARRAY_ROWS,
  ...KERNEL_ROWS,
  {
    ...callRow('opencl-run', '`opencl`: `run` on 4 KiB (write, kernel, read)', 4 * KiB, 200, {
      bound: 'at most',
      limit: 1.2,
      rival: 'koffi',
    }),
    contenders: ['opencl', 'koffi'],
  },
  ...withChecked(hostRow('host-saxpy', 'saxpy of 16 Mi floats', 64 * MiB, 4, 5)),
  ...withChecked(hostRow('host-product', '1024×1024 matrix product in 16×16 tiles', 4 * MiB, 1, 2)),
  ...SWEEP_ROWS,
];

/**
 * The rows that a comma-separated list names, in the table's order; all of them without a list. An item
 * is a row or a group, or a pattern of rows in which `*` stands for any text.
 */
export function selectRows(list: string | undefined): readonly Row[] {
  if (list === undefined) return ROWS;
  const chosen = list.split(',').flatMap((item) => rowsMatching(item.trim()));
  return ROWS.filter((row) => chosen.includes(row));
}

function rowsMatching(item: string): Row[] {
  const pattern = new RegExp(`^${item.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*')}$`);
  const rows = ROWS.filter(({ name, group }) => group === item || pattern.test(name));
  if (rows.length > 0) return rows;
  const known = new Set(ROWS.flatMap(({ name, group }) => (group ? [group, name] : [name])));
  throw new Error(`No row is named '${item}'. The rows and groups: ${[...known].join(', ')}`);
}
