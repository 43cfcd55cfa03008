import { expect, it } from 'vitest';
import { mockDevice } from '../support/mock.js';
import { expectError, iota, KiB, MiB, turns } from '../support/values.js';

// Each test ends with the mock's check for leaks and misuse.

it.each(['cuMemAlloc', 'cuArray3DCreate', 'cuTexObjectCreate', 'cuSurfObjectCreate', 'cuMemcpy3DAsync'])(
  'a texture whose %s fails leaves nothing behind',
  async (call) => {
    const { gpu, mock } = await mockDevice();
    mock.failNext(call);
    await expectError(gpu.texture(iota(KiB)), 'DRIVER_ERROR', new RegExp(call));
    expect(gpu.memory().inUse).toBe(0);
    expect(await (await gpu.texture(iota(KiB))).read()).toEqual(iota(KiB));
  },
);

it("a texture can take all of a device's memory, even what the pool has cached", async () => {
  const { gpu } = await mockDevice({}, { devices: [{ totalMemory: MiB }] });
  gpu.alloc('u8', MiB / 2).dispose();
  using texture = await gpu.texture(iota(MiB / 4), { size: [512, 512] });
  expect(gpu.memory()).toMatchObject({ inUse: MiB, cached: 0, free: 0 });
  expect((await texture.read()).at(-1)).toBe(MiB / 4 - 1);
});

it('a texture waits for the work on the memory that it replaces', async () => {
  const { gpu, pause } = await mockDevice({ memoryLimit: MiB });
  const resume = pause();
  gpu.alloc('u8', MiB).dispose();
  const making = gpu.texture(iota(MiB / 4), { size: [512, 512] });
  await turns(20);
  resume();
  expect((await making).size).toEqual([512, 512]);
});

it('a texture waits for the memory of one that was disposed of while in use', async () => {
  const { gpu, pause } = await mockDevice({}, { devices: [{ totalMemory: MiB }] });
  const row = iota(160_000);
  const first = await gpu.texture(row, { fetch: true });
  const resume = pause();
  const writing = first.write(row, { stream: gpu.stream() });
  first.dispose();
  const making = gpu.texture(row, { fetch: true });
  await turns(50);
  resume();
  expect((await making).size).toEqual([160_000]);
  await writing;
});

it('a run that is waiting for memory gets that of a texture, once the work on it has ended', async () => {
  const { gpu, module, pause } = await mockDevice({}, { devices: [{ totalMemory: MiB }] });
  const texels = iota(MiB / 4);
  const texture = await gpu.texture(texels, { size: [512, 512] });
  const [resume, stream, values] = [pause(), gpu.stream(), new Int32Array(160 * KiB)];
  const reading = texture.read({ stream });
  const running = module.kernel('add').run({ threads: 1, stream }, 1, 5, values);
  texture.dispose();
  await turns(20);
  resume();
  await running;
  expect([values[0], (await reading).at(-1)]).toEqual([5, texels.at(-1)]);
});

it('closing waits for a texture that is being made, and frees it', async () => {
  const { gpu } = await mockDevice();
  const making = gpu.texture(iota(KiB));
  await gpu.close();
  await expectError((await making).read(), 'DISPOSED', /closed/);
});

it('a texture that failed work should have written fails its readers until it is written', async () => {
  const { gpu, mock } = await mockDevice();
  const texture = await gpu.texture(iota(4));
  mock.failNext('cuMemcpy3DAsync');
  await expectError(texture.write(iota(4)), 'DRIVER_ERROR');
  await expectError(texture.read(), 'DRIVER_ERROR');
  await texture.write(iota(4));
  expect(await texture.read()).toEqual(iota(4));
});
