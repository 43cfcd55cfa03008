import { describe, expect, it } from 'vitest';
import { statusName } from '../../lib/backends/opencl/status.js';
import { cleanly, runScript } from '../support/child.js';
import { expectError, iota, MiB } from '../support/values.js';
import { driver, machineWith, needsDevice, ONE, open, scratchFolder, selector } from './device.js';
import { watchedDriver } from './watched-driver.js';

const SOURCE = 'typedef int whole; kernel void next(global whole* value) { *value += 1; }';

/** With neither a type nor unified memory, a device counts as having memory of its own. */
const withOwnMemory = async (device, name, out) =>
  name === 0x1000 || name === 0x1035 ? -30 : driver.clGetDeviceInfo(device, name, out);

describe('without a device', () => {
  it.each([
    [-19, 'CL_KERNEL_ARG_INFO_NOT_AVAILABLE'],
    [-54, 'CL_INVALID_WORK_GROUP_SIZE'],
    [-72, 'CL_MAX_SIZE_RESTRICTION_EXCEEDED'],
    [-1001, 'CL_PLATFORM_NOT_FOUND_KHR'],
    [-25, 'OpenCL status -25'],
  ])('%d is named %s', (status, name) => {
    expect(statusName(status)).toBe(name);
  });

  it('a missing loader is an empty list, and a remedy on open', async () => {
    const { stdout } = await runScript(
      `const error = await openDevice('opencl').catch((error) => error);
      console.log((await listDevices()).some(({ backend }) => backend === 'opencl'), error.code, error.message);`,
      { GPU_OFFLOAD_LIBOPENCL: '/no/such/loader.so' },
    );
    expect(stdout).toMatch(
      /^false NO_DEVICE .*GPU_OFFLOAD_LIBOPENCL.*\/no\/such\/loader\.so.*ocl-icd-libopencl1.*pocl-opencl-icd/,
    );
  });

  it('so is a loader with no platform', async () => {
    const machine = machineWith({
      open: async () => '',
      background: { clGetPlatformIDs: async () => -1001 },
    });
    expect(await machine.list()).toEqual([]);
    await expectError(machine.open('opencl'), 'NO_DEVICE', /CL_PLATFORM_NOT_FOUND_KHR.*pocl-opencl-icd/);
  });
});

describe('a device', () => {
  needsDevice();

  it('is numbered across platforms', async () => {
    const clGetPlatformIDs = async (out) => {
      const status = await driver.background.clGetPlatformIDs(out);
      out[0] = Uint8Array.from([...out[0], ...out[0]]);
      return status;
    };
    const { length } = await machineWith().list();
    const doubled = machineWith({ background: { clGetPlatformIDs } });
    expect((await doubled.list()).map(({ id }) => id)).toEqual(
      Array.from(iota(2 * length), (n) => `opencl:${n}`),
    );
    await expectError(doubled.open('opencl:99'), 'NO_DEVICE', /no opencl:99; this machine has opencl:0/);
  });

  it('refuses what OpenCL does not have', async () => {
    await expectError(open({ stackSize: 1024 }), 'UNSUPPORTED', /stackSize/);
    await expectError(open({ heapSize: MiB }), 'UNSUPPORTED', /heapSize/);
    await expectError((await open()).allocManaged('u8', 1), 'UNSUPPORTED', /managed memory/);
  });

  it('finds a lazy driver out of memory when allocating, and stays usable', async () => {
    let isFull = true;
    const migrate = (queue, buffer) => (isFull ? -4 : driver.clEnqueueMigrateMemObjects(queue, buffer));
    const gpu = await open(
      {},
      {
        clEnqueueMigrateMemObjects: migrate,
        background: { clEnqueueMigrateMemObjects: migrate, clGetDeviceInfo: withOwnMemory },
      },
    );
    await expectError(() => gpu.alloc('u8', MiB), 'OUT_OF_MEMORY');
    await expectError(gpu.upload(iota(4)), 'OUT_OF_MEMORY');
    expect(gpu.memory().free).toBe(gpu.info.totalMemory);
    isFull = false;
    expect(await (await gpu.upload(iota(4))).read()).toEqual(iota(4));
  });

  it("never queues a migration behind unfinished work, which can crash NVIDIA's driver", async () => {
    const unfinished = [];
    const commandsAhead = [];
    let isAllocating = true;
    const finish = (queue) => {
      expect(unfinished).toContain(queue);
      unfinished.splice(unfinished.indexOf(queue), 1);
    };
    const migrate = (calls) => (queue, buffer) => {
      commandsAhead.push(unfinished.filter((other) => other === queue).length);
      unfinished.push(queue);
      return calls.clEnqueueMigrateMemObjects(queue, buffer);
    };
    // The JS thread may allocate at any moment of a wait on another thread.
    const interrupted = async (queue, wait) => {
      if (isAllocating) gpu.allocUnsafe('u8', MiB);
      const status = await wait;
      finish(queue);
      return status;
    };
    const gpu = await open(
      {},
      {
        clEnqueueMigrateMemObjects: migrate(driver),
        clFinish(queue) {
          finish(queue);
          return driver.clFinish(queue);
        },
        background: {
          clGetDeviceInfo: withOwnMemory,
          clEnqueueMigrateMemObjects: migrate(driver.background),
          clFinish: (queue) => interrupted(queue, driver.background.clFinish(queue)),
          clEnqueueMapBuffer(queue, ...rest) {
            unfinished.push(queue);
            return interrupted(queue, driver.background.clEnqueueMapBuffer(queue, ...rest));
          },
          clEnqueueUnmapMemObject(queue, ...rest) {
            unfinished.push(queue);
            return driver.background.clEnqueueUnmapMemObject(queue, ...rest);
          },
        },
      },
    );
    await Promise.all([gpu.upload(iota(4)), gpu.upload(iota(4)), gpu.allocPinned('u8', MiB)]);
    isAllocating = false;
    await gpu.close();
    expect(commandsAhead.length).toBeGreaterThan(4);
    expect(commandsAhead.filter((count) => count > 0)).toEqual([]);
    expect(unfinished).toEqual([]);
  });

  it('fails only the launch that the driver refuses', async () => {
    const gpu = await open({}, { clEnqueueNDRangeKernel: () => -5 });
    const next = (await gpu.compile(SOURCE)).kernel('next');
    await expectError(next.run(ONE, iota(1)), 'DRIVER_ERROR', /Cannot launch next.*CL_OUT_OF_RESOURCES/);
    expect(await (await gpu.upload(iota(4))).read()).toEqual(iota(4));
  });

  it.each([
    ['clGetEventInfo', 'CL_OUT_OF_RESOURCES', { eventStatus: () => -5 }],
    ['clGetEventInfo', 'NVIDIA_ILLEGAL_ACCESS', { eventStatus: () => 1, watchEvent: async () => -9999 }],
    ['clEnqueueReadBuffer', 'CL_INVALID_COMMAND_QUEUE', { clEnqueueReadBuffer: () => -36 }],
  ])('is lost when %s gives %s, and another open is not', async (call, status, replaced) => {
    const heard = [];
    const [gpu, other] = [await open({ onLost: (error) => heard.push(error) }, replaced), await open()];
    const next = (await gpu.compile(SOURCE)).kernel('next');
    const error = await expectError(next.run(ONE, iota(1)), 'DEVICE_LOST', /is lost/);
    expect(error).toMatchObject({ call, status });
    expect([gpu.lost, ...heard]).toEqual([error, error]);
    await gpu.close();
    expect(await (await other.upload(iota(4))).read()).toEqual(iota(4));
  });

  it('flushes what it waits for, and releases all that it makes', async () => {
    const { live, replaced } = watchedDriver();
    const gpu = await open({}, replaced);
    await expectError(gpu.compile('not code'), 'COMPILE_FAILED');
    const next = (await gpu.compile(`${SOURCE} // not cached`)).kernel('next');
    const [buffer, stream] = [gpu.alloc('i32', 2048), gpu.stream()];
    for (const start of [0, 1, 1024]) next.launch({ ...ONE, stream }, buffer.subarray(start));
    stream.record();
    const pinned = await gpu.allocPinned('i32', 2048);
    await buffer.read({ into: pinned.array });
    expect([0, 1, 2, 1024].map((index) => pinned.array[index])).toEqual([1, 1, 0, 1]);
    next.launch(ONE, buffer.subarray(1));
    await gpu.close();
    expect([...live]).toEqual([]);
  });

  // A block size that is new to PoCL, which then generates code while the process ends.
  const LAUNCH = 'next.launch({ grid: 1, block: 64 }, gpu.alloc("i32", 1));';

  it.each([
    ['by itself', ''],
    ['on process.exit() with work pending', `${LAUNCH} setTimeout(process.exit, 5);`],
    ['by itself with work pending', `${LAUNCH} setTimeout(() => {}, 5);`],
  ])('lets the process end %s', async (_, ending) => {
    const result = await runScript(
      `
      const gpu = await openDevice('${selector}');
      const next = (await gpu.compile('kernel void next(global int* value) { *value += 1; }')).kernel('next');
      const [value, config] = [new Int32Array(1), { grid: 1, block: 1 }];
      await next.run(config, value);
      console.log(value[0]);
      ${ending}`,
      { POCL_CACHE_DIR: scratchFolder('pocl-'), GPU_OFFLOAD_CACHE_DIR: scratchFolder() },
    );
    expect(result).toEqual(cleanly('1'));
  });
});
