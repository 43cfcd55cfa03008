import { arrays } from 'gpu-offload/array';
import { expect, it } from 'vitest';
import { checkProgram } from '../numpy/check.js';
import { drawProgram } from '../numpy/graphs/graph.js';
import { useNumPy } from '../numpy/numpy.js';
import { formatProgram } from '../numpy/program.js';
import { seedBatches } from '../numpy/share.js';
import { shrink } from '../numpy/shrink.js';
import { mockMachine } from '../support/mock.js';
import { isMock, target } from '../support/target.js';
import { isThorough } from '../support/thorough.js';

const numpy = useNumPy();

/** So that compiles overlap, and evaluations meet on the device. */
const IN_FLIGHT = 4;
/** One in this many has its steps run on the device too, which takes a compile for each. */
const STEPPED_ON_DEVICE = 16;
const SHRINKING_MS = 10_000;
const TIMEOUT_MS = 600_000;

const batches = isMock ? seedBatches(isThorough ? 400 : 150, 50) : seedBatches(12, 64);

it.each(batches.map((seeds) => [seeds.length, seeds[0], seeds]))(
  '%i random graphs agree with NumPy, and fused with their steps (from seed %i)',
  async (_count, first, seeds) => {
    const gpu = await target({ seed: first }).open();
    const np = arrays(gpu);
    const onMock = isMock ? np : arrays(await mockMachine().open());
    const waiting = [...seeds];
    const failures = [];
    const work = async () => {
      for (let seed = waiting.shift(); seed !== undefined; seed = waiting.shift()) {
        // A hash, so that each worker of a long run has some.
        const isStepped = (Math.imul(seed, 0x9e3779b1) >>> 0) / 2 ** 32 < 1 / STEPPED_ON_DEVICE;
        const setting = { numpy, np, stepper: isStepped ? np : onMock };
        const program = drawProgram(onMock, seed);
        const outcome = await checkProgram(setting, program);
        if (outcome.fault) failures.push({ seed, setting, program, outcome });
      }
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, work));

    if (failures.length > 0) {
      const [{ seed, setting, program, outcome }] = failures;
      const smallest = await shrink(setting, program, outcome, SHRINKING_MS);
      const all = failures.map((failure) => `Seed ${failure.seed}: ${failure.outcome.fault.split('\n')[0]}`);
      const repeat = `GPU_OFFLOAD_TEST_SEED=${seed} GPU_OFFLOAD_TEST_GRAPHS=1 npm run test:arrays -- graphs`;
      expect.fail([...all, '', repeat, formatProgram(smallest.program), smallest.fault].join('\n'));
    }
    await gpu.synchronize();
    await expect.poll(() => gpu.memory().inUse).toBe(0);
  },
  TIMEOUT_MS,
);
