// The addon's own waits for NCCL, on the stand-in. Each communicator must be aborted exactly once.

import { expect, it } from 'vitest';
import { cleanly, runWork } from '../support/child.js';
import { onStandIn, standInLibrary } from './index.js';

const ENTRY_POINT = new URL('../../dist/joined/distributed.js', import.meta.url);

const SET_UP = `
  const { joinGroup } = await import(${JSON.stringify(ENTRY_POINT)});
  const gpu = await openDevice();
  const join = (timeout) => joinGroup(gpu, { rank: 0, size: 1, timeout });
  const buffer = () => gpu.alloc('f32', 4);`;
const STALL = `${SET_UP} (await join()).allReduce(buffer()); await sleep(200);`;

const run = (script) =>
  runWork(script, { ...onStandIn(), GPU_OFFLOAD_LIBNCCL: standInLibrary(), NCCL_COMM_ID: 'to be unset' });

it('waits for calls in progress, and ends at an error or the timeout', async () => {
  const { stdout, ...rest } = await run(`${SET_UP}
    const messages = [];
    for (const [method, timeout] of [['allGather'], ['broadcast'], ['reduce'], ['allReduce', 1000]]) {
      const group = await join(timeout);
      messages.push(await group[method](buffer()).then(() => 'ok', ({ message }) => message));
      await group.close();
    }
    console.log(messages.join('\\n'));`);
  expect({ ...rest, stdout: '' }).toEqual(cleanly(''));
  expect(stdout.split('\n')).toEqual([
    ...Array(4).fill('aborted'),
    'ok',
    expect.stringContaining('ncclBroadcast gave ncclRemoteError (the last error)'),
    expect.stringContaining('ncclReduce gave ncclInvalidArgument'),
    expect.stringMatching(/did not (finish|end)/),
  ]);
});

it('aborts a call that would hold up the end of a process or a worker', async () => {
  const terminate = `
    const worker = startWorker(${JSON.stringify(`${STALL} parentPort.postMessage(0);`)});
    await once(worker, 'message');
    await worker.terminate();`;
  const results = await Promise.all([run(`${STALL} process.exit();`), run(terminate)]);
  expect(results).toEqual([cleanly('aborted'), cleanly('aborted')]);
});
