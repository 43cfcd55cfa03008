// Shared memory when the driver fails or the device is full.

import { arrays } from 'gpu-offload/array';
import { expect, it } from 'vitest';
import { mockDevice, mockMachine } from '../support/mock.js';
import { MiB } from '../support/values.js';

const SHAREABLE = { shareable: true };

const WAYS = {
  alloc: async (gpu) => gpu.alloc('u8', 8, SHAREABLE).share(),
  upload: async (gpu) => (await gpu.upload(new Uint8Array(8), SHAREABLE)).share(),
  array: (gpu) => arrays(gpu).asarray(new Uint8Array(8)).share(),
};

it.each(
  Object.keys(WAYS).flatMap((way) =>
    ['cuMemGetAllocationGranularity', 'cuMemCreate', 'cuMemMap', 'cuMemsetD8Async'].map((call) => [
      way,
      call,
    ]),
  ),
)('sharing by %s leaves nothing behind when %s fails', async (way, call) => {
  const machine = mockMachine();
  const gpu = await machine.open();
  machine.mock.failNext(call, 'CUDA_ERROR_NOT_SUPPORTED');
  await expect(WAYS[way](gpu)).rejects.toMatchObject({ code: 'UNSUPPORTED', call });
  await gpu.trim();
  expect(machine.mock.state.exchange.openCount).toBe(0);
});

it('an attach that fails, or that a close overtakes, leaves nothing behind', async () => {
  const { gpu, mock, open } = await mockDevice({}, { devices: [{}, {}] });
  const token = await gpu.alloc('u8', 8, SHAREABLE).share();
  mock.failNext('cuMemMap', 'CUDA_ERROR_OUT_OF_MEMORY');
  await expect(gpu.attach(token)).rejects.toMatchObject({ code: 'OUT_OF_MEMORY' });
  await expect((await open('cuda:1')).attach(token)).rejects.toMatchObject({
    code: 'NOT_FOUND',
    message: expect.stringContaining('an open of the same device'),
  });
  const other = await open();
  await Promise.all([other.attach(token), other.close()]);
  expect(mock.state.exchange.openCount).toBe(1);
});

it('an aborted wait for shareable memory gives it back', async () => {
  const { gpu, mock } = await mockDevice();
  const controller = new AbortController();
  const waiting = gpu.allocAsync('u8', 8, { ...SHAREABLE, signal: controller.signal });
  while (!mock.calls.includes('cuMemCreate')) await new Promise(setImmediate);
  controller.abort();
  await expect(waiting).rejects.toMatchObject({ name: 'AbortError' });
  await expect.poll(() => [mock.state.exchange.openCount, gpu.memory().inUse]).toEqual([0, 0]);
});

it('shareable and ordinary buffers take turns with all of a device', async () => {
  const { gpu } = await mockDevice({}, { devices: [{ totalMemory: 12 * MiB }] });
  for (const shareable of [false, true, true, false, true]) {
    gpu.alloc('u8', 8 * MiB, { shareable }).dispose();
    (await gpu.allocAsync('u8', 8 * MiB, { shareable: !shareable })).dispose();
  }
  await gpu.trim();
  expect(gpu.memory().free).toBe(12 * MiB);
});

it('disposed memory stays mapped until its work has ended', async () => {
  const { gpu, open, pause } = await mockDevice();
  const [other, buffer] = [await open(), gpu.alloc('u8', 4, SHAREABLE)];
  const same = await other.attach(await buffer.share({ writable: true }));
  const resume = pause();
  same.fill(9);
  const read = same.read();
  for (const each of [same, buffer]) each.dispose();
  await new Promise((resolve) => setTimeout(resolve, 20));
  resume();
  expect(await read).toEqual(Uint8Array.of(9, 9, 9, 9));
});

it('a copy between shared memory and another GPU goes through the host', async () => {
  const { gpu, open, count } = await mockDevice(
    {},
    { devices: [{ peerAccess: true }, { peerAccess: true }] },
  );
  const other = await open('cuda:1');
  const [shared, target] = [await gpu.upload(Uint8Array.of(1, 2), SHAREABLE), other.alloc('u8', 2)];
  while (count('cuMemcpyPeerAsync') === 0) {
    gpu.alloc('u8', 2).copyTo(target);
    await target.read();
  }
  shared.copyTo(target);
  expect([await target.read(), count('cuMemcpyPeerAsync')]).toEqual([Uint8Array.of(1, 2), 1]);
});

it("a mock kernel that writes read-only memory faults, as a GPU's does", async () => {
  const { gpu, mock, open } = await mockDevice();
  mock.define('sneak', ['const u8*'], (_, bytes) => bytes.fill(9));
  const other = await open();
  const same = await other.attach(await gpu.alloc('u8', 4, SHAREABLE).share());
  const address = Number(same.handle.memory);
  const module = await other.compile('__global__ void sneak(const unsigned char* bytes) {}');
  await expect(module.kernel('sneak').run({ threads: 1 }, same)).rejects.toMatchObject({
    code: 'DEVICE_LOST',
  });
  expect(mock.state.memory.bytes(address, 1)[0]).toBe(0);
});
