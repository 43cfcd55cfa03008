// Mock devices that meet on loopback ports.

import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { arrays } from 'gpu-offload/array';
import { joinGroup } from 'gpu-offload/distributed';
import { expect, it, onTestFinished, vi } from 'vitest';
import { linkOver } from '../../lib/distributed/link.js';
import { mockMachine } from '../support/mock.js';
import { freeAddress, joinAll, runInThread } from '../support/ranks.js';

const failed = (pattern) => ({ code: 'GROUP_FAILED', message: expect.stringMatching(pattern) });

async function setUp(size = 3) {
  const { open } = mockMachine();
  const gpus = await Promise.all(Array.from({ length: size }, () => open()));
  const address = await freeAddress();
  const join = (rank, options = {}) => joinGroup(gpus[rank], { rank, size, address, ...options });
  const port = Number(address.split(':')[1]);
  const call = () =>
    vi.waitFor(
      async () => {
        const socket = connect(port, '127.0.0.1').on('error', () => {});
        onTestFinished(() => socket.destroy());
        await once(socket, 'connect');
        return socket;
      },
      { timeout: 20_000, interval: 5 },
    );
  return { gpus, address, port, join, call };
}

async function serve(port, onSocket) {
  const server = createServer(onSocket).listen(port, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');
}

it.each([
  'every collective into a buffer, of several pieces',
  'messages go round a ring, whichever call comes first',
])('relays over sockets: %s', async (name) => {
  const { gpus, address } = await setUp();
  await runInThread(name, gpus, { address });
});

it('waits for a rank 0 that comes last, and frees the port once all are there', async () => {
  const { join, port } = await setUp();
  const others = [join(1), join(2)];
  await setTimeout(40);
  const groups = await Promise.all([join(0), ...others]);
  await serve(port, () => {});
  await Promise.all(groups.map((group) => group.barrier()));
});

it('is not disturbed by strangers', async () => {
  const { join, call } = await setUp(2);
  const first = join(0);
  const mark = Buffer.from('gpuo-gr1');
  const frame = (text, length = text.length) =>
    Buffer.concat([mark, Buffer.from(Uint32Array.of(length, 0).buffer), Buffer.from(text)]);
  const noises = [
    'GET / HTTP/1.1\r\n\r\n',
    frame('{'),
    frame('null'),
    frame('', 2 ** 31),
    frame('{"type":"go"}'),
    frame('{"type":"hello","job":"","size":2,"rank":{}}'),
  ];
  for (const noise of noises) {
    const socket = (await call()).resume();
    socket.write(noise);
    await new Promise((resolve) => socket.on('close', resolve));
  }
  const silent = [await call(), await call()];
  silent[1].write(mark.subarray(0, 3));
  const closed = silent.map((socket) => new Promise((resolve) => socket.resume().on('close', resolve)));
  const groups = await Promise.all([first, join(1)]);
  await Promise.all([...closed, ...groups.map((group) => group.barrier())]);
});

it('turns wrong ranks away, and goes on waiting for the right ones', async () => {
  const { gpus, join, call } = await setUp();
  const first = join(0);
  await expect(join(1, { size: 4 })).rejects.toMatchObject(failed(/rank 1 has the size 4, but rank 0 has 3/));
  const foreign = linkOver(await call());
  foreign.send({ type: 'hello', rank: 1, size: 3, job: 'other' });
  expect(await foreign.next()).toMatchObject({ reason: 'another job is meeting at this address' });
  const twins = [join(1), join(1)];
  await expect(Promise.race(twins)).rejects.toMatchObject(failed(/there is a rank 1 already/));
  const groups = await Promise.all([first, Promise.any(twins), join(2)]);
  const gathered = groups.map((group, rank) => group.allGather(arrays(gpus[rank]).asarray([rank])).toArray());
  expect(await Promise.all(gathered)).toEqual(Array(3).fill([0, 1, 2]));
});

it('names the ranks that did not come, and the address can be used again', async () => {
  const { gpus, address, join } = await setUp();
  await expect(join(1, { timeout: 30 })).rejects.toMatchObject(
    failed(/rank 0 did not come to 127.0.0.1:\d+ within 30 ms/),
  );
  const patient = join(0).catch((error) => error);
  const expected = failed(/rank 2 did not come to the meeting/);
  await expect(join(1, { timeout: 500 })).rejects.toMatchObject(expected);
  expect(await patient).toMatchObject(expected);
  await joinAll(gpus, { address });
});

it.each([0, 1])(
  'gives up when the device of rank %i is closed, and tells those that have come',
  async (rank) => {
    const { gpus, join } = await setUp();
    const joins = [0, 1].map((each) => join(each).catch((error) => error));
    // A twin is turned away only once rank 1 is there.
    joins.push(join(1).catch((error) => error));
    const refused = await Promise.race(joins.map((each, index) => each.then(() => index)));
    await gpus[rank].close();
    const errors = await Promise.all(joins.filter((_, index) => index !== refused));
    expect(errors[rank]).toMatchObject({ code: 'DISPOSED' });
    expect(errors[1 - rank]).toMatchObject(failed(/its device was closed|rank 1 has ended/));
  },
);

it('stops calling rank 0 when its device is closed', async () => {
  const { gpus, join, port } = await setUp();
  const called = new Promise((resolve) => serve(port, (socket) => resolve(socket.on('error', () => {}))));
  const joining = join(1).catch((error) => error);
  await called;
  await gpus[1].close();
  expect(await joining).toMatchObject({ code: 'DISPOSED' });
});

it('fails when a rank that has come goes away', async () => {
  const { join, call } = await setUp();
  const first = join(0);
  const socket = await call();
  const link = linkOver(socket);
  link.send({ type: 'hello', rank: 2, size: 3, job: '' });
  await link.next();
  socket.destroy();
  await expect(first).rejects.toMatchObject(failed(/rank 2 has ended/));
});

it('gives up on a rank 0 that stops answering', async () => {
  const { join, port } = await setUp(2);
  await serve(port, (socket) => linkOver(socket).send({ type: 'seated' }));
  await expect(join(1, { timeout: 300 })).rejects.toMatchObject(failed(/rank 0 did not answer/));
});

it('keeps an operation that was committed just before the group failed', async () => {
  const { join, port } = await setUp(2);
  await serve(port, (socket) => {
    const link = linkOver(socket);
    link.listen(({ type, key }) => {
      socket.cork();
      link.send({ type: { hello: 'seated', ready: 'go' }[type] ?? 'commit', key });
      if (type === 'hello') link.send({ type: 'data', rank: 0, bytes: new Uint8Array() });
      if (type === 'done' && key === 'collective 1') link.send({ type: 'failed', reason: 'just after' });
      socket.uncork();
    });
  });
  const group = await join(1);
  await group.barrier();
  await expect(group.barrier()).rejects.toMatchObject(failed(/just after/));
});

it('says so when another server has the port', async () => {
  const { join, port } = await setUp(2);
  await serve(port, (socket) => socket.on('error', () => {}).end('HTTP/1.1 400 Bad Request\r\n\r\n'));
  await expect(join(0)).rejects.toMatchObject(failed(/cannot listen at .*EADDRINUSE/));
  await expect(join(1)).rejects.toMatchObject(failed(/is not a rank 0/));
});
