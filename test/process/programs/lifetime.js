// node lifetime.js <scenario> <seed> [repeats]. It prints "done" at the point where it sets about ending.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { becomeBusy, checkResults, openWithKernels, pause, prepareWork, seeded } from './work.js';

const [scenario, seed, repeats = '1'] = isMainThread ? process.argv.slice(2) : workerData;

const random = seeded(seed);
const choose = (choices) => choices[Math.floor(random() * choices.length)];
const startWorker = (role) => new Worker(new URL(import.meta.url), { workerData: [role, random()] });
const say = (text) => (isMainThread ? console.log(text) : parentPort.postMessage(text));

const ENDINGS = {
  natural() {},
  exit: () => process.exit(),
  uncaught() {
    setImmediate(() => {
      throw new Error('on purpose');
    });
  },
};

async function endBusy(end) {
  await becomeBusy(await openWithKernels(), random);
  say('done');
  end();
}

/** It checks its results, then leaves work pending unless it closes. */
async function serve(ending) {
  const device = await openWithKernels();
  await checkResults(device, Math.floor(random() * 1000));
  if (ending === 'close') await device.gpu.close();
  else (await prepareWork(device, random))();
  say('done');
  if (ending === 'terminate') setInterval(ENDINGS.natural, 1000);
  else ENDINGS[ending]?.();
}

const WORKER_ENDINGS = ['close', 'terminate', ...Object.keys(ENDINGS)];

async function runWorker() {
  const ending = choose(WORKER_ENDINGS);
  const worker = startWorker(`serve-${ending}`);
  const seen = [];
  worker.on('error', (error) => seen.push(error.message));
  worker.on('message', async (text) => {
    seen.push(text);
    if (ending === 'terminate') await pause(random, 30).then(() => worker.terminate());
  });
  await new Promise((resolve) => worker.on('exit', resolve));
  assert.deepEqual(seen.sort(), ending === 'uncaught' ? ['done', 'on purpose'] : ['done']);
}

/** One in five is caught while it is still opening the device. */
async function busyWorker() {
  const worker = startWorker('busy');
  await (random() < 0.2 ? pause(random, 1000) : once(worker, 'message'));
  return worker;
}

async function repeat(round) {
  for (let count = 0; count < Number(repeats); count++) await round();
  say('done');
}

const SCENARIOS = {
  ...Object.fromEntries(Object.entries(ENDINGS).map(([name, end]) => [name, () => endBusy(end)])),
  // What the worker held is being released while the process goes on or ends, with or without the addon.
  async terminate() {
    await (await busyWorker()).terminate();
    await pause(random, 150);
    if (random() < 0.3) await checkResults(await openWithKernels(), 1);
    say('done');
    choose([ENDINGS.natural, ENDINGS.exit])();
  },
  async 'exit-over-worker'() {
    await busyWorker();
    say('done');
    process.exit();
  },
  together: () => repeat(() => Promise.all(Array.from({ length: 8 }, runWorker))),
  'in-turn': () => repeat(runWorker),
};

const ROLES = {
  busy: () => endBusy(() => setInterval(ENDINGS.natural, 1000)),
  ...Object.fromEntries(WORKER_ENDINGS.map((ending) => [`serve-${ending}`, () => serve(ending)])),
};

await (isMainThread ? SCENARIOS : ROLES)[scenario]();
