// The programs assert at every rank. On a GPU each rank is a process, since NCCL takes no two in one.

import { afterAll, beforeAll, describe, it } from 'vitest';
import { PROGRAMS, runInThread, startProcesses } from '../support/ranks.js';
import { backend, isMock, target } from '../support/target.js';

const usesNccl = !isMock && backend === 'cuda';

describe.each(usesNccl ? [2, 3] : [isMock ? 2 : 3])('a group of %i', (size) => {
  let processes = null;
  beforeAll(async () => {
    if (usesNccl) processes = await startProcesses(size, process.env.GPU_OFFLOAD_DEVICE);
  });
  afterAll(() => processes?.stop());

  it.each(Object.keys(PROGRAMS))('%s', async (name) => {
    if (usesNccl) return void (await processes.run(name));
    const { open } = target();
    const gpus = await Promise.all(Array.from({ length: size }, () => open()));
    await runInThread(name, gpus, { isQuick: !isMock });
  });
});
