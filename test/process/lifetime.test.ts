// Every way for a process or a worker to end, with work pending. Each round has timing of its own, by its seed.

import { availableParallelism } from 'node:os';
import { expect, it } from 'vitest';
import { scratchFolder } from '../opencl/device.js';
import { cleanly, runLifetime } from '../support/child.js';
import { isThorough } from '../support/thorough.js';
import { describeOnDevices } from './devices.js';

const ROUNDS = Number(process.env.GPU_OFFLOAD_TEST_ROUNDS?.trim() || (isThorough ? 2 : 1));
const FIRST_SEED = Number(process.env.GPU_OFFLOAD_TEST_SEED?.trim() || 1);
const PROCESSES_AT_ONCE = Math.ceil(availableParallelism() / 2);

const DONE = cleanly('done');
const THROWN = { ...DONE, code: 1, stderr: expect.stringContaining('Error: on purpose') };

const SCENARIOS = [
  { title: 'ends by itself', name: 'natural' },
  { title: 'ends by process.exit()', name: 'exit' },
  { title: 'ends by an uncaught exception', name: 'uncaught', expected: THROWN },
  { title: 'terminates a worker', name: 'terminate' },
  { title: 'ends by process.exit() while a worker is busy', name: 'exit-over-worker' },
  { title: 'has eight workers share the device', name: 'together', roundsPerProcess: 2 },
  { title: 'has workers use the device one after another', name: 'in-turn', roundsPerProcess: 10 },
];

describeOnDevices('a busy process', (variables) => {
  it.for(SCENARIOS)(
    `$title, ${ROUNDS} times`,
    { timeout: 60_000 * ROUNDS },
    async ({ name, expected = DONE, roundsPerProcess = 1 }) => {
      // A compile that is cut short leaves its files behind.
      const env = { ...variables(), TMPDIR: scratchFolder('tmp-'), POCL_CACHE_DIR: scratchFolder('pocl-') };
      let next = 0;
      const runRounds = async () => {
        while (next < ROUNDS) {
          const rounds = Math.min(roundsPerProcess, ROUNDS - next);
          const args = [name, FIRST_SEED + next, rounds];
          next += rounds;
          expect.soft(await runLifetime(args, env), `lifetime.js ${args.join(' ')}`).toEqual(expected);
        }
      };
      expect.hasAssertions();
      await Promise.all(Array.from({ length: PROCESSES_AT_ONCE }, runRounds));
    },
  );
});
