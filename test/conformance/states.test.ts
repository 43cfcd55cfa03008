import { describe } from 'vitest';
import { MAKERS, OPERATIONS } from '../support/operations.js';
import { crossWithStates } from '../support/states.js';
import { backend, isMock, loseDevice, target } from '../support/target.js';

const UNAVAILABLE = {
  mock: /elementwise|reduction/,
  host: /gpu\.load/,
  opencl: /gpu\.load|allocManaged|share|attach|texture|maxResidentBlocks|module\.(?:global|struct)/,
}[isMock ? 'mock' : backend];

const OWNED = [
  'buffer',
  'texture',
  'module',
  'stream',
  'event',
  'graph',
  'trace',
  'elementwise',
  'reduction',
  'typescript',
];

describe('every operation', { timeout: 300_000 }, () =>
  crossWithStates({
    listed: OPERATIONS,
    operations: OPERATIONS.filter(({ name }) => !UNAVAILABLE?.test(name)),
    makers: MAKERS,
    classes: [...OWNED, 'gpu', 'kernel'],
    disposable: [...OWNED, 'other'],
    async open(options) {
      const { mock, open } = target();
      return { mock, gpu: await open(options) };
    },
    lose: loseDevice,
  }),
);
