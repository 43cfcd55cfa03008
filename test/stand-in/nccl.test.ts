// Groups of mock GPUs that have the stand-in for NCCL, and meet on a loopback port.

import { setTimeout } from 'node:timers/promises';
import { arrays } from 'gpu-offload/array';
import { joinGroup } from 'gpu-offload/distributed';
import { afterEach, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { mockMachine } from '../support/mock.js';
import { freeAddress, joinAll, PROGRAMS, runInThread } from '../support/ranks.js';
import { StandInNccl } from './nccl.js';

const ILLEGAL_ADDRESS = 700;
const REMOTE_ERROR = 6;
const failed = (pattern) => ({ code: 'GROUP_FAILED', message: expect.stringMatching(pattern) });

beforeEach(() => vi.stubEnv('GPU_OFFLOAD_LIBNCCL', 'stand-in.so').stubEnv('NCCL_HOSTID', undefined));
afterEach(() => vi.unstubAllEnvs());

async function setUp(indexes = [0, 1, 2]) {
  const machine = mockMachine({ devices: [{}, {}, {}] });
  const nccl = new StandInNccl(machine.mock);
  const gpus = await Promise.all(indexes.map((index) => machine.open(`cuda:${index}`)));
  onTestFinished(async () => {
    await machine.finish();
    expect(nccl.live.size).toBe(0);
  });
  return { nccl, gpus, address: await freeAddress(), mock: machine.mock };
}

async function stalled(timeout = 60_000) {
  const setting = await setUp();
  const { nccl, gpus, address } = setting;
  const groups = await joinAll(gpus, { address, timeout });
  const buffers = gpus.map((gpu) => gpu.alloc('i32', 8));
  nccl.isStalled = true;
  const pending = groups.map((group, rank) => group.allReduce(buffers[rank]).catch((error) => error));
  await vi.waitUntil(() => nccl.running === 3, { timeout: 20_000, interval: 5 });
  return { ...setting, groups, buffers, pending };
}

it.each(Object.keys(PROGRAMS))('%s', async (name) => {
  const { gpus, address } = await setUp();
  await runInThread(name, gpus, { address });
});

it("keeps NCCL to the address's interface, and refuses a group that needs another", async () => {
  const { nccl, gpus, address } = await setUp([0, 1]);
  await joinAll(gpus, { address });
  expect(nccl.settings).toEqual(
    expect.arrayContaining(['NCCL_SOCKET_IFNAME==lo', 'NCCL_RAS_ENABLE=0', 'NCCL_COMM_ID']),
  );
  nccl.settings = nccl.settings.with(0, 'NCCL_SOCKET_IFNAME==other');
  await expect(joinGroup(gpus[0], { rank: 0, size: 1 })).rejects.toMatchObject({
    code: 'UNSUPPORTED',
    message: expect.stringContaining('one interface in a process'),
  });
});

it('tells every rank that two are on one GPU', async () => {
  const { gpus, address } = await setUp([0, 0, 1]);
  const joins = gpus.map((gpu, rank) => joinGroup(gpu, { rank, size: 3, address }).catch((error) => error));
  expect(await Promise.all(joins)).toMatchObject(
    Array(3).fill(failed(/ranks 0 and 1 are on one GPU.*NCCL_HOSTID/)),
  );
});

it('needs an address, and the library', async () => {
  vi.stubEnv('GPU_OFFLOAD_LIBNCCL', 'none');
  const { gpus, address } = await setUp([0]);
  await expect(joinGroup(gpus[0], { rank: 0, size: 2 })).rejects.toThrow(/needs an address/);
  await expect(joinGroup(gpus[0], { rank: 0, size: 2, address })).rejects.toMatchObject({
    code: 'UNSUPPORTED',
  });
});

it.each(['connect', 'submit', 'finish'])(
  'fails every rank if NCCL fails one in %s, and they can join again',
  async (method) => {
    const { nccl, gpus, address } = await setUp();
    const attempt = async (gpu, rank) => {
      await using group = await joinGroup(gpu, { rank, size: 3, address });
      using buffer = gpu.alloc('i32', 1);
      buffer.fill(2);
      await group.allReduce(buffer);
      return (await buffer.read())[0];
    };
    nccl.failures.set(method, REMOTE_ERROR);
    const errors = await Promise.all(gpus.map((gpu, rank) => attempt(gpu, rank).catch((error) => error)));
    expect(errors).toMatchObject(Array(3).fill(failed(/gave ncclRemoteError \(as the test asked\)/)));
    expect(await Promise.all(gpus.map(attempt))).toEqual([6, 6, 6]);
  },
);

it('keeps no result that an aborted kernel had a part in', async () => {
  const { nccl, buffers, pending } = await stalled();
  await nccl.abort([...nccl.live].find(({ rank }) => rank === 2));
  expect(await Promise.all(pending)).toMatchObject(Array(3).fill(failed(/rank 2 .* was aborted/)));
  for (const buffer of buffers) await expect(buffer.read()).rejects.toMatchObject({ code: 'GROUP_FAILED' });
});

it('aborts kernels that outlast the timeout, even while a load waits for them', async () => {
  const { gpus, pending } = await stalled(1500);
  const loaded = gpus[0].compile('__global__ void empty() {}');
  expect(await Promise.all(pending)).toMatchObject(
    Array(3).fill(failed(/ranks 0, 1, 2 did not finish collective 1/)),
  );
  await loaded;
});

it('fails the others when a device is lost in mid-collective', async () => {
  const { mock, gpus, pending } = await stalled();
  mock.state.devices[1].engine.fail(ILLEGAL_ADDRESS);
  const others = failed(/rank 1 could not do its part.*cuda:1 is lost/);
  expect(await Promise.all(pending)).toMatchObject([others, { code: 'DEVICE_LOST' }, others]);
  expect(await gpus[0].alloc('u8', 1).read()).toEqual(Uint8Array.of(0));
});

it('lets other work run while a collective does, or waits for a rank', async () => {
  const { nccl, gpus, pending } = await stalled();
  using stream = gpus[0].stream();
  expect(await (await gpus[0].upload(Uint8Array.of(4), { stream })).read({ stream })).toEqual(
    Uint8Array.of(4),
  );
  expect(await Promise.race([...pending, setTimeout(5, 'pending')])).toBe('pending');
  await nccl.abort([...nccl.live][0]);
  await Promise.all(pending);
});

it('joins and uses two groups at once, whichever each rank begins with', async () => {
  const { gpus, address } = await setUp([0, 1]);
  const addresses = [address, await freeAddress()];
  const joins = gpus.flatMap((gpu, rank) =>
    (rank === 0 ? addresses : addresses.toReversed()).map((each) =>
      joinGroup(gpu, { rank, size: 2, address: each }),
    ),
  );
  const groups = await Promise.all(joins);
  const totals = groups.map((group) => group.allReduce(arrays(gpus[group.rank]).asarray([1])).item());
  expect(await Promise.all(totals)).toEqual([2, 2, 2, 2]);
});
