// What a process on CUDA does at its edges. Faults are sticky, so each case has its own process.

import { expect, it } from 'vitest';
import { cleanly, runScript, runWork } from '../support/child.js';
import { describeOnDevices } from './devices.js';

const SET_UP = `
  const lost = [];
  const gpu = await openDevice(undefined, { onLost: (error) => lost.push(error) });
  const module = await gpu.compile(SOURCE);
  const delay = (milliseconds, stream) => module.kernel('delay').launch({ grid: 1, block: 1, stream }, milliseconds);`;

describeOnDevices(
  'a process',
  (variables) => {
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
      expect(await runScript(script, variables())).toEqual(
        cleanly('DEVICE_LOST CUDA_ERROR_ILLEGAL_ADDRESS true 1 0'),
      );
    });

    it('keeps a pinned array usable after its device has been forgotten, and frees it afterwards', async () => {
      const script = `
      const other = await openDevice();
      let array = await openDevice().then(async (gpu) => (await gpu.allocPinned('i32', 4)).array);
      await collectGarbage();
      const buffer = await other.upload(array.fill(7));
      array = undefined;
      await collectGarbage();
      console.log((await buffer.read()).join(''));`;
      expect(await runWork(script, variables())).toEqual(cleanly('7777'));
    });
  },
  'cuda',
);
