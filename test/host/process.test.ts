import { describe, expect, it } from 'vitest';
import { asModuleUrl, cleanly, runScript, withLibrary } from '../support/child.js';

const launchEndless = `
  const gpu = await openDevice('host');
  const module = await gpu.compile('__global__ void spin(volatile int* started) { for (*started = 1;;) __syncthreads(); }');
  const started = await gpu.allocManaged('i32', 1);
  module.kernel('spin').launch({ grid: 64, block: 32 }, started);
  while (started.array[0] === 0) await new Promise((resolve) => setTimeout(resolve, 1));`;

describe('a process that uses the host device', () => {
  it.each([
    ['by itself', ''],
    ['by process.exit()', 'process.exit(0);'],
  ])('ends %s while a kernel runs', async (_, ending) => {
    expect(await runScript(`${launchEndless} console.log('running'); ${ending}`)).toEqual(cleanly('running'));
  });

  it("stops a terminated worker's kernel", async () => {
    const worker = withLibrary(`${launchEndless}
      (await import('node:worker_threads')).parentPort.postMessage('running');
      await gpu.synchronize();`);
    const result = await runScript(`
      const { Worker } = await import('node:worker_threads');
      const { readFileSync } = await import('node:fs');
      const worker = new Worker(new URL(${JSON.stringify(asModuleUrl(worker))}));
      await new Promise((resolve) => worker.once('message', resolve));
      const isLoaded = () => readFileSync('/proc/self/maps', 'utf8').includes('memfd:gpu-offload');
      console.log(isLoaded());
      await worker.terminate();
      while (isLoaded()) await new Promise((resolve) => setTimeout(resolve, 10));`);
    expect(result).toEqual(cleanly('true'));
  });

  it("prints to stdout, and leaves WebAssembly's traps to Node", async () => {
    const result = await runScript(`
      const gpu = await openDevice('host');
      const module = await gpu.compile('__global__ void hello() { printf("%d %.1f %s\\\\n", threadIdx.x, 0.5f, "ok"); }');
      await module.kernel('hello').run({ grid: 1, block: 2 });
      // A function that loads from a memory of no pages.
      const wasm = Buffer.from('0061736d010000000105016000017f030201000503010000070501016600000a0901070041002802000b', 'hex');
      try {
        new WebAssembly.Instance(new WebAssembly.Module(wasm)).exports.f();
      } catch (error) {
        console.log(error.name);
      }`);
    expect(result).toEqual(cleanly('0 0.5 ok\n1 0.5 ok\nRuntimeError'));
  });
});
