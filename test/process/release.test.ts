// What becomes of the things that a worker still holds when it ends.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { scratchFolder } from '../opencl/device.js';
import { onStandIn } from '../stand-in/index.js';
import { cleanly, runWork } from '../support/child.js';
import { hasNvrtc } from '../support/nvrtc.js';
import { describeOnDevices } from './devices.js';

const NOTHING = {
  contexts: 0,
  deviceBlocks: 0,
  pinnedBlocks: 0,
  streams: 0,
  events: 0,
  modules: 0,
  graphs: 0,
};
const KINDS = Object.keys(NOTHING);

const HOLD_EVERYTHING = `
  const device = await openWithKernels();
  globalThis.kept = [device, await prepareWork(device, Math.random), await device.gpu.allocManaged('i32', 4)];
  kept[1]();
  await device.gpu.synchronize();`;
const STAY = 'parentPort.postMessage(0); setInterval(() => {}, 1000);';

const started = (body) => `
  const worker = startWorker(${JSON.stringify(body)});
  const ended = new Promise((resolve) => worker.on('error', () => {}).on('exit', resolve));`;
const terminated = (body) =>
  `${started(body + STAY)} await once(worker, 'message'); await worker.terminate();`;

/** The script has the stand-in's latest counts as `census()`. Resolves with all that there have been. */
async function historyOf(script, stdout = '') {
  const file = join(scratchFolder(), 'census');
  const result = await runWork(
    `import { readFileSync } from 'node:fs';
    const census = () => JSON.parse(readFileSync(process.env.STAND_IN_CUDA_CENSUS, 'utf8').split('\\n').at(-2));
    ${script}`,
    { ...onStandIn(), STAND_IN_CUDA_CENSUS: file },
  );
  expect(result).toEqual(cleanly(stdout));
  return readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

const holdsEveryKind = (counts) => KINDS.every((kind) => counts[kind] > 0);

describe.skipIf(!hasNvrtc)('a worker on the stand-in CUDA', () => {
  it.each([
    ['is terminated', terminated(HOLD_EVERYTHING)],
    ['ends by itself', `${started(HOLD_EVERYTHING)} await ended;`],
    ['calls process.exit()', `${started(`${HOLD_EVERYTHING} process.exit();`)} await ended;`],
    ['throws', `${started(`${HOLD_EVERYTHING} throw new Error();`)} await ended;`],
    ['is terminated while closing', terminated(`${HOLD_EVERYTHING} device.gpu.close();`)],
  ])('gives everything back if it %s', async (_, script) => {
    const history = await historyOf(`${script} await until(() => census().contexts === 0);`);
    expect(history.some(holdsEveryKind)).toBe(true);
    expect(history.at(-1)).toMatchObject(NOTHING);
  });

  it('gives nothing back before its kernel has ended, and does not wait for that itself', async () => {
    const history = await historyOf(
      `${terminated(`${HOLD_EVERYTHING} device.delay(3000);`)}
      console.log(census().contexts);
      await until(() => census().contexts === 0);`,
      '1',
    );
    const release = history.slice(history.findLastIndex(holdsEveryKind) + 1);
    expect(new Set(release.map((counts) => counts.pendingCommands))).toEqual(new Set([0]));
    expect(release.at(-1)).toMatchObject(NOTHING);
  });

  it('gives back its reference to the context after a fault', async () => {
    const fault = `device.add.launch({ threads: 1 }, 1, 1, null); await device.gpu.synchronize().catch(() => {});`;
    const history = await historyOf(
      `${terminated(HOLD_EVERYTHING + fault)} await until(() => census().contexts === 0);`,
    );
    expect(history.at(-1).contexts).toBe(0);
  });

  it("leaves the main thread's device alone", async () => {
    await historyOf(
      `${HOLD_EVERYTHING}
      const before = JSON.stringify({ ...census(), pendingCommands: 0 });
      ${terminated(HOLD_EVERYTHING)}
      await until(() => census().contexts === 1);
      console.log(JSON.stringify(census()) === before);
      await checkResults(device, 1);`,
      'true',
    );
  });

  it.each([
    ['by itself', ''],
    ['by process.exit()', 'process.exit();'],
  ])('gives nothing back when the process ends %s', async (_, ending) => {
    const history = await historyOf(`
      ${HOLD_EVERYTHING}
      ${started(HOLD_EVERYTHING + STAY)}
      await once(worker, 'message');
      worker.unref();
      ${ending}`);
    expect(history.at(-1)).toMatchObject({ contexts: 2, graphs: 2 });
  });

  it('keeps pinned memory whose buffer it has moved to another thread', async () => {
    const post = `
      const gpu = await openDevice();
      gpu.alloc('i32', 4);
      const { array } = await gpu.allocPinned('u8', 2 ** 20);
      const start = (controller) => controller.enqueue(array.fill(7));
      const { value } = await new ReadableStream({ type: 'bytes', start }).getReader().read();
      parentPort.postMessage(value, [value.buffer]);`;
    const history = await historyOf(
      `${started(post)}
      const [array] = await once(worker, 'message');
      await ended;
      await until(() => census().deviceBlocks === 0);
      await sleep(200);
      console.log(array.length, array.every((value) => value === 7));`,
      `${2 ** 20} true`,
    );
    expect(history.at(-1)).toMatchObject({ contexts: 1, pinnedBlocks: 1, deviceBlocks: 0, modules: 0 });
  });
});

describeOnDevices('terminated workers', (variables, backend) => {
  it.skipIf(backend !== 'cuda')('can take more memory in all than the device has', async () => {
    const hold = `
      const gpu = await openDevice();
      globalThis.kept = gpu.allocUnsafe('u8', Math.ceil(gpu.info.totalMemory / 6));`;
    const script = `
      globalThis.kept = await openDevice();
      for (let round = 0; round < 8; round++) { ${terminated(hold)} await sleep(100); }
      console.log('done');`;
    expect(await runWork(script, variables())).toEqual(cleanly('done'));
  });

  it("give the host's memory back", async () => {
    // On the CPU, device memory is the host's too.
    const hold = `
      const gpu = await openDevice();
      globalThis.kept = [gpu.alloc('u8', 2 ** 28), await gpu.allocPinned('u8', 2 ** 28)];
      kept[0].write(kept[1].array);
      await gpu.synchronize();`;
    const script = `
      globalThis.kept = await openDevice();
      const before = process.memoryUsage.rss();
      for (let round = 0; round < 2; round++) { ${terminated(hold)} }
      await until(() => process.memoryUsage.rss() < before + 2 ** 28);
      console.log('done');`;
    expect(await runWork(script, variables())).toEqual(cleanly('done'));
  });
});
