import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { scratchFolder } from '../opencl/device.js';
import { asModuleUrl, cleanly, runScript, runWork, withLibrary } from '../support/child.js';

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
    // Were any of these collected, freeing it would wait for the kernel.
    const script = `${launchEndless}
      globalThis.kept = [gpu, module, started];
      await collectGarbage();
      console.log('running');
      ${ending}`;
    expect(await runWork(script)).toEqual(cleanly('running'));
  });

  it('stays for a running kernel in order to free its module', async () => {
    const script = `
      const gpu = await openDevice('host');
      const module = await gpu.compile('__global__ void wait(volatile int* go) { while (!*go) {} printf("ended"); }');
      const go = await gpu.allocManaged('i32', 1);
      module.kernel('wait').launch({ grid: 1, block: 1 }, go);
      module.dispose();
      setTimeout(() => (go.array[0] = 1), 200).unref();`;
    expect(await runScript(script)).toEqual(cleanly('ended'));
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

  it('lets a thread finish allocating its shared memory, under the lock of malloc, when a fault stops it', async () => {
    const preload = join(scratchFolder('preload-'), 'slow-malloc.so');
    const source = fileURLToPath(new URL('slow-malloc.cpp', import.meta.url));
    execFileSync('c++', ['-shared', '-fPIC', '-o', preload, source]);
    const result = await runScript(
      `const gpu = await openDevice('host', { onLost() {} });
      const module = await gpu.compile(\`__global__ void trap(volatile int* step) {
        __shared__ volatile char large[48000];
        for (large[0] = *step = 1; *step == 1;) {}
        __trap();
      }
      __global__ void idle() {}\`);
      const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
      const step = await gpu.allocManaged('i32', 1);
      module.kernel('trap').launch({ grid: 1, block: 1 }, step);
      while (step.array[0] === 0) await pause(1);
      module.kernel('idle').launch({ grid: 1, block: 1, stream: gpu.stream() });
      await pause(200);
      step.array[0] = 2;
      await gpu.close();`,
      { LD_PRELOAD: preload },
    );
    expect(result).toEqual(cleanly(expect.stringMatching(/^(<>)+$/)));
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
