// Memory that is shared between threads and processes, on `host` or on GPU_OFFLOAD_DEVICE.

import { MockMachine } from 'gpu-offload/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { canShare, isGpu, startParty } from './parties.js';

const LENGTH = 1 << 20;
const gone = { code: 'NOT_FOUND', message: expect.stringContaining('last holder has let go') };

describe.skipIf(!canShare)('shared memory', () => {
  it('passes from holder to holder, as each is killed', async () => {
    const kinds = ['process', 'worker', 'process', 'worker'];
    const [exporter, ...others] = await Promise.all(kinds.map((kind) => startParty(kind)));
    const late = await startParty('worker');
    const token = await exporter.share(LENGTH, 7, { writable: true });
    let last = exporter;
    for (const [index, next] of others.entries()) {
      await next.attach(token);
      await last.kill();
      expect(await next.values()).toEqual([7 + index]);
      await next.call(({ gpu, held }, value) => {
        held.fill(value);
        return gpu.synchronize();
      }, 8 + index);
      last = next;
    }
    await last.kill();
    // What a worker held is released in the background.
    const attempt = () => late.attach(token).then(late.letGo, (error) => error);
    await expect.poll(attempt, { timeout: 20_000 }).toMatchObject(gone);
  });

  it('is found while one holder is stopped and the other is busy, and keeps neither alive', async () => {
    const [stopped, busy, visitor] = await Promise.all(
      ['process', 'process', 'worker'].map((kind) => startParty(kind)),
    );
    const token = await stopped.share(LENGTH, 3);
    await busy.attach(token);
    stopped.child.kill('SIGSTOP');
    await busy.call(() => {
      setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0));
    });
    await visitor.attach(token);
    expect(await visitor.values()).toEqual([3]);

    stopped.child.kill('SIGCONT');
    stopped.child.disconnect();
    expect(await stopped.ended).toBe(0);
  });

  it('is not held by the programs that a holder starts', async () => {
    const party = await startParty('process');
    const inherited = () =>
      party.call(() =>
        String(process.getBuiltinModule('child_process').execFileSync('ls', ['/proc/self/fd'])),
      );
    const before = await inherited();
    await party.attach(await party.share(LENGTH, 1));
    expect(await inherited()).toBe(before);
  });

  it.skipIf(process.getuid() !== 0)('is refused to another user', async () => {
    const [exporter, stranger] = await Promise.all([startParty('worker'), startParty('process')]);
    const token = await exporter.share(LENGTH, 1);
    await stranger.call(() => process.setuid(65534));
    await expect(stranger.attach(token)).rejects.toMatchObject({
      code: 'NOT_FOUND',
      message: expect.stringContaining('another user'),
    });
  });

  it('faults a write that the code does not show, and stays as it was', async () => {
    const [exporter, reader] = await Promise.all([startParty('worker'), startParty('process')]);
    await reader.attach(await exporter.share(LENGTH, 5));
    const write = reader.call(async ({ gpu, held }) => {
      const module = await gpu.compile('__global__ void poke(unsigned long long at) { *(int*)at = 0; }');
      await module.kernel('poke').run({ grid: 1, block: 1 }, held.handle.memory);
    });
    await expect(write).rejects.toMatchObject({ code: 'DEVICE_LOST' });
    expect(await exporter.values()).toEqual([5]);
    await reader.call(({ gpu }) => gpu.close());
    await exporter.letGo();
  });

  it.skipIf(isGpu)('names the cause when descriptors run out, and then recovers', async () => {
    const party = await startParty('process');
    const token = await party.share(LENGTH, 2);
    const outcomes = await party.call(async ({ gpu }, token) => {
      const { closeSync, openSync } = process.getBuiltinModule('fs');
      process
        .getBuiltinModule('child_process')
        .execFileSync('prlimit', [`--pid=${process.pid}`, '--nofile=64']);
      const taken = [];
      try {
        for (;;) taken.push(openSync('/dev/null'));
      } catch {
        const calls = [gpu.attach(token), gpu.allocAsync('u8', 1, { shareable: true })];
        const errors = await Promise.all(calls.map((call) => call.catch(({ message }) => message)));
        for (const descriptor of taken) closeSync(descriptor);
        return [...errors, (await gpu.attach(token)).length];
      }
    }, token);
    expect(outcomes).toEqual([
      expect.stringContaining('ulimit -n'),
      expect.stringContaining('ulimit -n'),
      LENGTH,
    ]);
  });
});

it("the mock's memory is shared between threads, and outlasts its exporter", async () => {
  const [exporter, holder] = await Promise.all([startParty('mock'), startParty('mock')]);
  const token = await exporter.share(LENGTH, 7, { writable: true });
  await holder.attach(token);
  await exporter.kill();
  const gpu = await new MockMachine().openDevice();
  onTestFinished(() => gpu.close());
  const same = await gpu.attach(token);
  expect(await same.subarray(0, 1).read()).toEqual(Uint32Array.of(7));
  same.fill(8);
  await gpu.synchronize();
  expect(await holder.values()).toEqual([8]);
});
