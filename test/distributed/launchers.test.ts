import { once } from 'node:events';
import { createServer } from 'node:net';
import { joinGroup, localRank } from 'gpu-offload/distributed';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { launchedAddress, launchedLocalRank, launchedPlace } from '../../lib/distributed/launchers.js';
import { mockMachine } from '../support/mock.js';

afterEach(() => vi.unstubAllEnvs());

const TORCHRUN = { RANK: '5', WORLD_SIZE: '8', LOCAL_RANK: '1', MASTER_ADDR: 'head', MASTER_PORT: '29500' };
const SLURM = {
  SLURM_PROCID: '3',
  SLURM_NTASKS: '4',
  SLURM_LOCALID: '2',
  SLURM_JOB_ID: '77',
  SLURM_STEP_NODELIST: 'node[008-015,020],other',
};
const MPI = {
  OMPI_COMM_WORLD_RANK: '1',
  OMPI_COMM_WORLD_SIZE: '6',
  OMPI_COMM_WORLD_LOCAL_RANK: '1',
  OMPI_COMM_WORLD_LOCAL_SIZE: '3',
};

it.each([
  ['torchrun', TORCHRUN, [5, 8, 1, 'head']],
  ['torchrun under Slurm', { ...SLURM, ...TORCHRUN }, [5, 8, 1, 'head']],
  ['Slurm', SLURM, [3, 4, 2, 'node008']],
  ['Slurm, with plain names', { ...SLURM, SLURM_STEP_NODELIST: 'a-1,b[2-3]' }, [3, 4, 2, 'a-1']],
  ['Slurm, with two ranges', { ...SLURM, SLURM_STEP_NODELIST: 'r[1,4]n[07-09]' }, [3, 4, 2, 'r1n07']],
  ['Slurm, on one node', { ...SLURM, SLURM_STEP_NUM_NODES: '1' }, [3, 4, 2, '127.0.0.1']],
  ['Slurm, with MASTER_ADDR', { ...SLURM, MASTER_ADDR: 'fast' }, [3, 4, 2, 'fast']],
  [
    'Open MPI 4',
    { ...SLURM, ...MPI, OMPI_MCA_orte_hnp_uri: '15.0;tcp://192.0.2.1,192.0.2.2:3' },
    [1, 6, 1, '192.0.2.1'],
  ],
  ['Open MPI 5', MPI, [1, 6, 1, undefined]],
  ['Open MPI, on one machine', { ...MPI, OMPI_COMM_WORLD_LOCAL_SIZE: '6' }, [1, 6, 1, '127.0.0.1']],
  ['no launcher', { RANK: '', MASTER_ADDR: 'head' }, [undefined, undefined, 0, undefined]],
])('reads the variables of %s', (_, env, expected) => {
  const place = launchedPlace(env);
  expect([place?.rank, place?.size, launchedLocalRank(env), launchedAddress(env)?.host]).toEqual(expected);
});

it('gives all ranks of a job one port, and other jobs others', () => {
  const portOf = (env) => launchedAddress(env).port;
  expect(portOf({ ...TORCHRUN, RANK: '0', LOCAL_RANK: '0' })).toBe(portOf(TORCHRUN));
  const jobs = [TORCHRUN, { ...TORCHRUN, MASTER_PORT: '29501' }, SLURM, { ...SLURM, SLURM_STEP_ID: '1' }];
  expect(new Set([29_500, 29_501, ...jobs.map(portOf)]).size).toBe(6);
});

it.each([
  [{ RANK: '8' }, 'RANK must be an integer from 0 to 7, but is "8"'],
  [{ WORLD_SIZE: '2x' }, 'WORLD_SIZE must be an integer from 1 to 65536, but is "2x"'],
])('refuses %o', (wrong, message) => {
  expect(() => launchedPlace({ ...TORCHRUN, ...wrong })).toThrow(message);
});

it("joins from torchrun's variables while its store holds MASTER_PORT", async () => {
  const listen = async (port) => {
    const server = createServer().listen(port, '127.0.0.1');
    onTestFinished(() => server.close());
    await once(server, 'listening');
    return server;
  };
  // The port that follows from the variables must be free.
  const store = await vi.waitFor(async () => {
    const server = await listen(0);
    const env = {
      ...TORCHRUN,
      WORLD_SIZE: '2',
      MASTER_ADDR: '127.0.0.1',
      MASTER_PORT: `${server.address().port}`,
    };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    await once((await listen(launchedAddress(process.env).port)).close(), 'close');
    return server;
  });
  const onConnection = vi.fn();
  store.on('connection', onConnection);
  const { open } = mockMachine();
  const joins = [await open(), await open()].map((gpu, rank) => {
    vi.stubEnv('RANK', `${rank}`);
    return joinGroup(gpu);
  });
  expect((await Promise.all(joins)).map(({ rank, size }) => [rank, size])).toEqual([
    [0, 2],
    [1, 2],
  ]);
  expect(localRank()).toBe(1);
  expect(onConnection).not.toHaveBeenCalled();
});
