// Ranks that are processes, on the GPU if there is one and otherwise on `host`.

import { expect, it, onTestFinished } from 'vitest';
import { startProcesses } from '../support/ranks.js';

const device = process.env.GPU_OFFLOAD_DEVICE?.startsWith('cuda') ? process.env.GPU_OFFLOAD_DEVICE : 'host';
const LOOPBACK = '0100007F';

async function start(size) {
  const ranks = await startProcesses(size, device);
  onTestFinished(ranks.stop);
  return ranks;
}

it.each([
  ['killed', 'SIGKILL', 2],
  ['killed', 'SIGKILL', 0],
  ['made to exit', 'exit', 1],
  ['frozen', 'SIGSTOP', 1],
])(
  'fails the others when a rank is %s (%s, rank %i) in mid-collective, and they go on',
  async (_, how, victim) => {
    const { runAt, exits } = await start(3);
    const survivors = [0, 1, 2].filter((rank) => rank !== victim);
    const isFrozen = how === 'SIGSTOP';
    const given = { victim, how, timeout: !isFrozen ? 40_000 : device === 'host' ? 2500 : 8000 };
    runAt(victim, 'interrupted', given).catch(() => {});
    const failures = await Promise.all(survivors.map((rank) => runAt(rank, 'interrupted', given)));
    if (device !== 'host') console.log(failures);
    for (const { code, milliseconds } of failures) {
      expect(code).toBe('GROUP_FAILED');
      if (!isFrozen) expect(milliseconds).toBeLessThan(given.timeout);
    }
    if (!isFrozen) expect(await exits[victim]).toEqual(how === 'exit' ? [0, null] : [null, how]);
    const gathered = await Promise.all(survivors.map((rank) => runAt(rank, 'regrouped', { survivors })));
    expect(gathered).toEqual([survivors, survivors]);
  },
);

it('listens only on the given interface, and lets processes end with their groups open', async () => {
  const { run, children, exits } = await start(2);
  const addresses = new Set((await run('listening')).flat());
  expect([...addresses]).toEqual(device === 'host' ? [] : [LOOPBACK]);
  for (const child of children) child.disconnect();
  expect(await Promise.all(exits)).toEqual([
    [0, null],
    [0, null],
  ]);
});
