// What torchrun, Open MPI and Slurm tell a process of its place in a job.

import { createHash } from 'node:crypto';
import { describe } from '../base/check.js';

type Environment = Readonly<Record<string, string | undefined>>;

export const MOST_RANKS = 65_536;
/** Below the ports that Linux hands out by itself, and below torchrun's 29400 and 29500. */
const FIRST_PORT = 20_000;
const PORTS = 9000;
const LOOPBACK = '127.0.0.1';

interface Launcher {
  readonly rank: string;
  readonly size: string;
  readonly localRank: string;
  /** The variables that tell one job from another, and are the same for all of its ranks. */
  readonly job: readonly string[];
  /** Rank 0's machine, where `MASTER_ADDR` does not name it. */
  host(env: Environment): string | undefined;
}

/** Of a list such as `node[001-015,020],other`. */
const firstNode = (list: string) => list.replace(/\[(\w+)[^\]]*\]/g, '$1').split(',')[0];

/** Each may be started by a later one, whose variables it then passes on. */
const LAUNCHERS: readonly Launcher[] = [
  {
    rank: 'RANK',
    size: 'WORLD_SIZE',
    localRank: 'LOCAL_RANK',
    job: ['TORCHELASTIC_RUN_ID'],
    host: () => undefined,
  },
  {
    rank: 'OMPI_COMM_WORLD_RANK',
    size: 'OMPI_COMM_WORLD_SIZE',
    localRank: 'OMPI_COMM_WORLD_LOCAL_RANK',
    job: ['PMIX_NAMESPACE', 'OMPI_MCA_ess_base_jobid'],
    // The URI is mpirun's own, so it serves only if rank 0 runs there. Version 5 does not set it.
    host: (env) =>
      env.OMPI_COMM_WORLD_LOCAL_SIZE === env.OMPI_COMM_WORLD_SIZE
        ? LOOPBACK
        : env.OMPI_MCA_orte_hnp_uri?.match(/tcp:\/\/([\d.]+)/)?.[1],
  },
  {
    rank: 'SLURM_PROCID',
    size: 'SLURM_NTASKS',
    localRank: 'SLURM_LOCALID',
    job: ['SLURM_JOB_ID', 'SLURM_STEP_ID'],
    host: ({ SLURM_STEP_NUM_NODES, SLURM_STEP_NODELIST = '' }) =>
      SLURM_STEP_NUM_NODES === '1' ? LOOPBACK : firstNode(SLURM_STEP_NODELIST),
  },
];

export interface Address {
  readonly host: string;
  readonly port: number;
  /** Ranks that differ in this are of different jobs. */
  readonly job: string;
}

function integerIn(env: Environment, variable: string, least: number, most: number): number {
  const text = env[variable]?.trim() ?? '';
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new RangeError(
    `${variable} must be an integer from ${least} to ${most}, but is ${describe(env[variable])}`,
  );
}

function launcherOf(env: Environment): Launcher | undefined {
  return LAUNCHERS.find(({ rank, size }) => env[rank] && env[size]);
}

/** Undefined if no launcher started the process. */
export function launchedPlace(env: Environment): { rank: number; size: number } | undefined {
  const launcher = launcherOf(env);
  if (!launcher) return undefined;
  const size = integerIn(env, launcher.size, 1, MOST_RANKS);
  return { rank: integerIn(env, launcher.rank, 0, size - 1), size };
}

export function launchedLocalRank(env: Environment): number {
  const variable = launcherOf(env)?.localRank;
  return variable && env[variable] ? integerIn(env, variable, 0, MOST_RANKS - 1) : 0;
}

/** Only torchrun names a port, and its own store holds that one. So each rank works out the same other port. */
export function launchedAddress(env: Environment): Address | undefined {
  const launcher = launcherOf(env);
  const host = env.MASTER_ADDR?.trim() || launcher?.host(env);
  if (!launcher || !host) return undefined;
  const job = ['MASTER_PORT', ...launcher.job].map((variable) => env[variable] ?? '').join(' ');
  const port = FIRST_PORT + (createHash('sha256').update(job).digest().readUInt32LE() % PORTS);
  return { host, port: port === Number(env.MASTER_PORT) ? port + 1 : port, job };
}
