// Faults that users of similar libraries reported, and that only the real addon can have.

import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { scratchFolder } from '../opencl/device.js';
import { describeOnDevices } from '../process/devices.js';
import { onStandIn, standInLibrary } from '../stand-in/index.js';
import { cleanly, runLifetime, runNode, runScript, runWork } from '../support/child.js';
import { isThorough } from '../support/thorough.js';

const LOADER = new URL('../../dist/addon/load.js', import.meta.url);
const ROUND_TRIP = `console.log((await (await gpu.upload(Int32Array.of(4, 2))).read()).join(''));`;

describe('the CUDA driver', () => {
  it('Invalid context on a copy', async () => {
    // Nothing but the copy itself can have bound the context on the worker's thread.
    const script = `
      const gpu = await openDevice();
      const [source, target] = [await gpu.upload(Int32Array.of(42)), await gpu.upload(Int32Array.of(0))];
      const [from, to] = [source, target].map(({ handle }) => Number(handle.memory) + handle.offset);
      const stream = gpu.stream();
      const copy = [gpu.handles.context, to, from, 4, await stream.handle()];
      const load = ${JSON.stringify(`const { loadAddon } = await import(${JSON.stringify(LOADER)});`)};
      await once(startWorker(load + 'console.log(loadAddon().cuda.cuMemcpyDtoDAsync(' + copy + '));'), 'exit');
      console.log((await target.read({ stream }))[0]);`;
    expect(await runWork(script, onStandIn())).toEqual(cleanly('0\n42'));
  });

  it('Driver not found on WSL', async () => {
    const folder = scratchFolder();
    symlinkSync(standInLibrary(), join(folder, 'libcuda.so.1'));
    const script = `console.log((await openDevice('cuda')).info.name);`;
    expect(await runScript(script, { LD_LIBRARY_PATH: folder, GPU_OFFLOAD_LIBCUDA: undefined })).toEqual(
      cleanly('Stand-in'),
    );
  });

  it('Error 34 at start', async () => {
    const folder = scratchFolder();
    const stub = join(folder, 'libcuda.so.1');
    symlinkSync(standInLibrary(), stub);
    const { stdout } = await runScript(
      `await openDevice('cuda').catch((error) => console.log(error.code, error.status, error.message));`,
      { LD_LIBRARY_PATH: folder, GPU_OFFLOAD_LIBCUDA: undefined, STAND_IN_CUDA_IS_STUB: '1' },
    );
    expect(stdout).toMatch(/^NO_DEVICE CUDA_ERROR_STUB_LIBRARY .*link stub/);
    expect(stdout).toContain(stub);
  });

  it('Free gives INVALID_CONTEXT', async () => {
    // The stand-in's unversioned symbols all answer so.
    const script = `
      const gpu = await openDevice();
      const before = gpu.memory().free;
      const buffer = gpu.allocUnsafe('u8', 2 ** 20);
      console.log(gpu.memory().free < before);
      buffer.dispose();
      await gpu.trim();
      console.log(gpu.memory().free === before);
      ${ROUND_TRIP}
      await gpu.close();`;
    expect(await runScript(script, onStandIn())).toEqual(cleanly('true\ntrue\n42'));
  });
});

describeOnDevices('the addon', (variables) => {
  it('Fatal error under Vitest', async () => {
    const config = fileURLToPath(new URL('in-thread/vitest.config.js', import.meta.url));
    const test = fileURLToPath(new URL('in-thread/await.check.js', import.meta.url));
    const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', config, test];
    const { code, stdout } = await runNode(vitest, variables());
    expect(stdout).toMatch(/Tests +1 passed/);
    expect(code).toBe(0);
  });

  it('Second worker cannot load the addon', async () => {
    // The main thread never loads it, so only the first worker stood between it and being unloaded.
    const script = `
      const source = 'const gpu = await openDevice(); ' + ${JSON.stringify(ROUND_TRIP)};
      for (let i = 0; i < 2; i++) await once(startWorker(source), 'exit');`;
    expect(await runWork(script, variables())).toEqual(cleanly('42\n42'));
  });

  it('Hang or segfault at exit', async () => {
    const script = `
      const { add, buffer } = await openWithKernels().then(({ gpu, add }) => ({ add, buffer: gpu.alloc('i32', 1) }));
      await collectGarbage();
      add.launch({ threads: 1 }, 1, 42, buffer);
      console.log((await buffer.read())[0]);`;
    expect(await runWork(script, variables())).toEqual(cleanly('42'));
  });

  it('An idle process burns a core', async () => {
    const script = `
      const device = await openWithKernels();
      await checkResults(device, 1);
      device.delay(20);
      await device.gpu.synchronize();
      await sleep(200);
      const before = process.cpuUsage();
      await sleep(1000);
      const { user, system } = process.cpuUsage(before);
      console.log((user + system) / 1e6);`;
    const result = await runWork(script, variables());
    expect(result).toEqual(cleanly(expect.stringMatching(/^[\d.]+$/)));
    expect(Number(result.stdout)).toBeLessThan(0.1);
  });

  it('Crash after the script ends', async () => {
    for (const scenario of ['exit', 'terminate'])
      expect(await runLifetime([scenario, 0], variables())).toEqual(cleanly('done'));
  });

  it('`fs.readFile` takes 500 ms', async () => {
    // With one thread in libuv's pool, the file would have to wait for a kernel if any wait held that.
    const script = `
      import { readFile } from 'node:fs/promises';
      const { gpu, delay } = await openWithKernels();
      const streams = Array.from({ length: 8 }, () => gpu.stream());
      for (const stream of streams) delay(2000, stream);
      const waits = streams.map((stream) => stream.synchronize().then(() => 'kernel'));
      await sleep(50);
      console.log(await Promise.race([...waits, readFile('package.json').then(() => 'file')]));
      process.exit();`;
    expect(await runWork(script, { ...variables(), UV_THREADPOOL_SIZE: '1' })).toEqual(cleanly('file'));
  });

  it('Crash under rapid calls', async () => {
    const calls = isThorough ? 100_000 : 20_000;
    const script = `
      const gpu = await openDevice();
      const buffer = gpu.alloc('i32', 1000);
      for (let i = 0; i < ${calls}; i++) {
        buffer.subarray(i % 1000, (i % 1000) + 1).write(Int32Array.of(i));
        if (i % 1000 === 0) await new Promise(setImmediate);
        if (i % 10_000 === 0) gc();
      }
      console.log((await buffer.read()).every((value, i) => value === ${calls - 1000} + i));`;
    expect(await runScript(script, variables())).toEqual(cleanly('true'));
  });
});
