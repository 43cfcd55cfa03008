import { describe, expect, it } from 'vitest';
import { asModuleUrl, cleanly, runScript, withLibrary } from '../support/child.js';
import { backend, isMock } from '../support/target.js';
import { KERNELS } from './set-up.js';

// On the CPU it outlasts the test, so that a kernel's own deadline cannot hide a hang. A GPU is not held so long.
const TIMEOUT = backend === 'host' ? 60_000 : 2000;

const served = (handler) => `
  import { serveHostCalls } from ${JSON.stringify(new URL('../../dist/joined/omp.js', import.meta.url))};
  const gpu = await openDevice();
  const module = await gpu.compile(new URL(${JSON.stringify(KERNELS)}));
  await serveHostCalls(module, { next: ${handler} }, { timeout: ${TIMEOUT} });
  const value = new Int32Array(1);
  const chain = (n) => module.kernel('chain').run({ grid: 1, block: 1 }, n, value);`;

describe.skipIf(isMock || backend === 'opencl')('a process that serves host calls', () => {
  it('stays for a kernel, then ends by itself with nothing disposed', async () => {
    const script = `${served('(x) => x + 1')} chain(10).then(() => console.log(value[0]));`;
    expect(await runScript(script)).toEqual(cleanly('10'));
  });

  it('ends by process.exit() while a kernel waits', async () => {
    expect(await runScript(`${served('() => process.exit()')} await chain(1);`)).toEqual(cleanly(''));
  });

  it('goes on after a worker is terminated while its kernel waits', async () => {
    const worker = withLibrary(`
      import { parentPort } from 'node:worker_threads';
      ${served('() => new Promise(() => parentPort.postMessage(0))')}
      await chain(1);`);
    const script = `
      import { Worker } from 'node:worker_threads';
      import { once } from 'node:events';
      const worker = new Worker(new URL(${JSON.stringify(asModuleUrl(worker))}));
      await once(worker, 'message');
      await worker.terminate();
      ${served('(x) => x + 1')}
      await chain(3);
      await gpu.close();
      console.log(value[0]);`;
    expect(await runScript(script)).toEqual(cleanly('3'));
  });
});
