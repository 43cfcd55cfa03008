import { describe, expect, it } from 'vitest';
import { backend, setUp, target } from '../support/target.js';
import { expectError, iota, KiB, MiB } from '../support/values.js';

describe('a device', () => {
  it('describes itself as listDevices does', async () => {
    const { open, list } = target();
    const { info, limits } = await open();
    expect(await list()).toContainEqual(info);
    expect(info.id).toBe(`${info.backend}:${info.index}`);
    expect(info.name).not.toBe('');
    expect(info.totalMemory).toBeGreaterThan(256 * MiB);
    expect(info.multiprocessors).toBeGreaterThan(0);
    expect(limits.maxThreadsPerBlock).toBeGreaterThanOrEqual(256);
    expect(limits.memoryLimit).toBe(Infinity);
  });

  it.runIf(backend === 'cuda')("gives CUDA's properties", async () => {
    const { info } = await target().open();
    expect(info.computeCapability).toMatch(/^\d+\.\d$/);
    expect(info.properties).toMatchObject({ unifiedAddressing: true, uuid: expect.stringMatching(/^GPU-/) });
  });

  it.skipIf(backend === 'opencl')("has CUDA's limits", async () => {
    const { limits } = await target().open();
    expect(limits).toMatchObject({
      maxThreadsPerBlock: 1024,
      maxBlock: [1024, 1024, 64],
      maxGrid: [2 ** 31 - 1, 65535, 65535],
      warpSize: 32,
      memoryLimit: Infinity,
    });
    expect(limits.maxSharedBytes).toBeGreaterThanOrEqual(48 * KiB);
  });

  it('can be closed twice and opened again', async () => {
    const { open } = target();
    for (let round = 0; round < 2; round++) {
      const gpu = await open();
      const buffer = await gpu.upload(iota(5));
      expect(await buffer.read()).toEqual(iota(5));
      await Promise.all([gpu.close(), gpu.close()]);
    }
  });

  it('finishes pending work before it closes', async () => {
    const { gpu, module, delay } = await setUp();
    const buffer = gpu.alloc('i32', 3);
    delay(20);
    module.kernel('add').launch({ threads: 3 }, 3, 7, buffer);
    const result = buffer.read();
    await gpu.close();
    expect([...(await result)]).toEqual([7, 7, 7]);
  });

  it('closes its children', async () => {
    const { gpu, module } = await setUp();
    const [buffer, stream, kernel] = [gpu.alloc('i32', 4), gpu.stream(), module.kernel('nothing')];
    const event = stream.record();
    const pinned = await gpu.allocPinned('u8', 16);
    await gpu.close();
    expect(pinned.array.length).toBe(0);
    for (const call of [
      () => gpu.alloc('u8', 1),
      () => gpu.upload(iota(1)),
      () => gpu.allocPinned('u8', 1),
      () => gpu.compile(''),
      () => gpu.stream(),
      () => gpu.synchronize(),
      () => gpu.memory(),
      () => gpu.trim(),
      () => buffer.read(),
      () => buffer.fill(0),
      () => stream.synchronize(),
      () => stream.record(),
      () => event.synchronize(),
      () => module.kernel('nothing'),
      () => kernel.launch({ threads: 1 }),
      () => kernel.run({ threads: 1 }),
    ]) {
      await expectError(call, 'DISPOSED', /closed/);
    }
    expect([stream.done, event.done, gpu.lost]).toEqual([true, true, undefined]);
    for (const child of [buffer, stream, event, module, pinned]) child.dispose();
  });

  it('is independent of another open', async () => {
    const { gpu, module, open } = await setUp();
    const other = await open({ memoryLimit: MiB });
    const [mine, theirs] = [gpu.alloc('i32', MiB), other.alloc('i32', 4)];
    expect(other.memory().inUse).toBe(256);
    const add = module.kernel('add');
    await expectError(() => add.launch({ threads: 4 }, 4, 1, theirs), TypeError, /Argument 3.*another open/);
    await expectError(() => mine.fill(0, { stream: other.stream() }), TypeError, /stream.*another device/);
    await expectError(() => gpu.stream().wait(other.stream().record()), TypeError, /event.*another device/);
    await other.close();
    add.launch({ threads: 2 }, 2, 5, mine);
    expect([...(await mine.subarray(0, 3).read())]).toEqual([5, 5, 0]);
  });

  it.runIf(backend === 'cuda')(
    'reports the stack and heap it was granted, and refuses conflicting ones',
    async () => {
      const { open } = target();
      const first = await open({ stackSize: 3001, heapSize: 32 * MiB });
      expect(first.limits).toMatchObject({ stackSize: 3008, heapSize: 32 * MiB });
      expect((await open()).limits.stackSize).toBe(3008);
      await expectError(open({ stackSize: 4096 }), 'CONFLICT', /stackSize.*3001.*4096/);
      await expectError(open({ heapSize: 64 * MiB }), 'CONFLICT', /heapSize/);
      await first.close();
      expect((await open({ stackSize: 4096 })).limits.stackSize).toBe(4096);
    },
  );

  it.runIf(backend === 'cuda')('names a stack size that the driver refuses', async () => {
    const error = await expectError(
      target().open({ stackSize: 2 ** 30 }),
      'DRIVER_ERROR',
      /stackSize to 1073741824/,
    );
    expect(error).toMatchObject({ call: 'cuCtxSetLimit', status: 'CUDA_ERROR_INVALID_VALUE' });
  });

  it.each([
    [{ memorylimit: 1 }, TypeError, /no option "memorylimit".*memoryLimit/],
    [{ memoryLimit: '1GB' }, TypeError, /memoryLimit must be an integer.*"1GB"/],
    [{ memoryLimit: -1 }, RangeError, /memoryLimit/],
    [{ heapSize: 0.5 }, RangeError, /heapSize/],
    [{ onLost: true }, TypeError, /onLost must be a function/],
    [{ cacheDir: 7 }, TypeError, /cacheDir/],
  ])('refuses the options %j', async (options, kind, message) => {
    await expectError(target().open(options), kind, message);
  });
});
