import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import {
  clangGeometry,
  GCC_STACK_BYTES_PER_WARP,
  gccOpenAccGeometry,
  gccOpenMpGeometry,
} from '../../lib/omp/geometry.js';

const CASES = JSON.parse(readFileSync(new URL('../fixtures/launch-geometry.json', import.meta.url), 'utf8'));

/** Where the fixture records a fault of the original runtime without correcting it. */
const CORRECTED = {
  // OMP_NUM_TEAMS=0 is unset, so the trip count still sizes the launch.
  L28: { blocks: 7813, threads: 128 },
  L38: { error: 'no workers' },
  L46: { error: 'execution mode' },
  L47: { error: 'execution mode' },
  // A multiprocessor holds 32 blocks at most, however few registers they use.
  G9: { grid: [4224, 1, 1], block: [32, 1, 1], stackBytes: 4224 * 131072 },
  // The variable's vector length counts, and default workers are lowered until they fit.
  A7: { grid: [100, 1, 1], block: [128, 8, 1] },
  A8: { grid: [16896, 1, 1], block: [32, 32, 1] },
  A13: { grid: [264, 1, 1], block: [64, 15, 1] },
};

function hardware(overrides = {}) {
  const device = { ...CASES.defaultDevice, ...overrides };
  return {
    maxBlocks: device.maxGridX,
    maxThreads: device.maxBlockX,
    warpSize: device.warpSize,
    multiprocessors: device.smCount,
    threadsPerMultiprocessor: device.maxThreadsPerSm,
    registersPerMultiprocessor: device.regsPerSm,
  };
}

const variables = (env = {}) => ({
  numTeams: env.OMP_NUM_TEAMS ?? 0,
  teamLimit: env.OMP_TEAM_LIMIT ?? 0,
  threadLimit: env.OMP_TEAMS_THREAD_LIMIT ?? 0,
});

const SOLVERS = {
  llvm15(input) {
    const kernel = { mode: input.mode, maxThreadsPerBlock: input.kernelMaxThreads, defaultTeams: 128 };
    const { grid, block } = clangGeometry(hardware(input.device), variables(input.env), kernel, input);
    return { blocks: grid[0], threads: block[0] };
  },
  libgompOpenMP(input) {
    const kernel = { registers: input.regsPerThread, maxThreadsPerBlock: input.kernelMaxThreads };
    const { grid, block } = gccOpenMpGeometry(hardware(), variables(), kernel, { ...input, tripCount: 0 });
    return { grid, block, stackBytes: grid[0] * block[1] * GCC_STACK_BYTES_PER_WARP };
  },
  libgompOpenACC: ({ compiled, requested, envDims, kernelMaxThreads, occupancy }) =>
    gccOpenAccGeometry(hardware(), {
      compiled,
      requested,
      defaults: envDims,
      maxThreadsPerBlock: kernelMaxThreads,
      occupancy: () => (occupancy ? { blocks: occupancy[0], threads: occupancy[1] } : undefined),
    }),
};

const ALL = Object.entries(SOLVERS).flatMap(([group, solve]) =>
  CASES[group].map((each) => ({ ...each, solve })),
);

test('the fixture has all its cases', () => expect(ALL).toHaveLength(70));

test.each(ALL)('$id', ({ id, input, output, corrected, solve }) => {
  const expected = CORRECTED[id] ?? corrected ?? output;
  if (expected.error) expect(() => solve(input)).toThrow(expected.error);
  else expect(solve(input)).toEqual(expected);
});

test('a GCC kernel that allows less than a warp is refused', () => {
  const input = { numTeams: 0, threadLimit: 0, regsPerThread: 32, kernelMaxThreads: 16 };
  expect(() => SOLVERS.libgompOpenMP(input)).toThrow('a team needs 32');
});
