// What a process with a real device does at its edges. Faults are sticky, so each case has its own process.

import { describe, expect, it } from 'vitest';
import { asModuleUrl, cleanly, runScript, withLibrary } from '../support/child.js';
import { backend, isMock } from '../support/target.js';

const SET_UP = `
  const lost = [];
  const gpu = await openDevice(undefined, { onLost: (error) => lost.push(error) });
  const module = await gpu.compile(SOURCE);
  const delay = (milliseconds, stream) => module.kernel('delay').launch({ grid: 1, block: 1, stream }, milliseconds);`;

const BUSY = `${SET_UP}
  const buffer = gpu.alloc('u8', 2 ** 27);
  const pinned = await gpu.allocPinned('u8', 2 ** 27);
  await buffer.read();
  buffer.write(pinned.array);
  buffer.read();
  delay(200, gpu.stream());
  gpu.compile(SOURCE, { defines: { UNIQUE: Math.random() } });
  await new Promise((resolve) => setTimeout(resolve, 3));`;

describe.skipIf(isMock || backend !== 'cuda')('a process with a real GPU', () => {
  it.each([
    ['ends by itself without close', BUSY],
    ['ends by process.exit() with work pending', `${BUSY} process.exit();`],
  ])('%s', async (_, script) => {
    expect(await runScript(script)).toEqual(cleanly(''));
  });

  it('goes on after a busy worker is terminated', async () => {
    const worker = withLibrary(
      `import { parentPort } from 'node:worker_threads'; ${BUSY} parentPort.postMessage(0);`,
    );
    const script = `
      import { Worker } from 'node:worker_threads';
      import { once } from 'node:events';
      for (let round = 0; round < 2; round++) {
        const worker = new Worker(new URL(${JSON.stringify(asModuleUrl(worker))}));
        await once(worker, 'message');
        await worker.terminate();
      }
      const gpu = await openDevice();
      console.log((await (await gpu.upload(new Int32Array([4, 2]))).read()).join(''));`;
    expect(await runScript(script)).toEqual(cleanly('42'));
  });

  it("leaves libuv's threads free while it waits", async () => {
    const script = `
      import { readFile } from 'node:fs/promises';
      ${SET_UP}
      const streams = Array.from({ length: 8 }, () => gpu.stream());
      for (const stream of streams) delay(1000, stream);
      const waits = streams.map((stream) => stream.synchronize().then(() => 'kernel'));
      await new Promise((resolve) => setTimeout(resolve, 5));
      console.log(await Promise.race([...waits, readFile('package.json').then(() => 'file')]));`;
    expect(await runScript(script)).toEqual(cleanly('file'));
  });

  it('rejects everything after a fault, naming the first cause', async () => {
    const script = `${SET_UP}
      const [buffer, managed] = [gpu.alloc('i32', 2 ** 20), await gpu.allocManaged('i32', 4)];
      delay(20);
      module.kernel('add').launch({ threads: 1 }, 1, 1, null);
      const pending = [buffer.read(), gpu.synchronize(), buffer.write(new Int32Array(2 ** 20))];
      const errors = await Promise.all(pending.map((promise) => promise.catch((error) => error)));
      errors.push(await gpu.upload(new Int32Array(1)).catch((error) => error));
      await gpu.close();
      errors.push(await openDevice().catch((error) => error));
      console.log(gpu.lost.code, gpu.lost.status, errors.every((e) => e === gpu.lost), lost.length, managed.array.length);`;
    expect(await runScript(script)).toEqual(cleanly('DEVICE_LOST CUDA_ERROR_ILLEGAL_ADDRESS true 1 0'));
  });

  it('keeps a pinned array usable after its device has been forgotten, and frees it afterwards', async () => {
    const script = `
      const collect = async () => { for (let i = 0; i < 10; i++) { gc(); await new Promise((r) => setTimeout(r, 30)); } };
      const other = await openDevice();
      let array = await openDevice().then(async (gpu) => (await gpu.allocPinned('i32', 4)).array);
      await collect();
      const buffer = await other.upload(array.fill(7));
      array = undefined;
      await collect();
      console.log((await buffer.read()).join(''));`;
    expect(await runScript(script)).toEqual(cleanly('7777'));
  });
});
