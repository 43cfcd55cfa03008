// Runs every scenario, and prints a line of JSON for each. The argument is the thread that captures.
import { setTimeout as sleep } from 'node:timers/promises';
import { openWithKernels } from '../process/programs/work.js';
import {
  exchangeMode,
  GLOBAL,
  isAllocated,
  Neighbour,
  neighbourInWorker,
  THREAD_LOCAL,
} from './neighbour.js';
import { SCENARIOS } from './scenarios.js';

const here = new Neighbour();
const neighbour = process.argv[2] === 'worker' ? neighbourInWorker() : here;
// On the capturing thread either mode forbids unsafe calls, so the one that is not the default shows a restore best.
const mode = neighbour === here ? THREAD_LOCAL : GLOBAL;
exchangeMode(mode);

/** Work that waits for the capture's end would otherwise hide the results of all later scenarios. */
const giveUp = () => sleep(15_000).then(() => Promise.reject(new Error('The work never ended')));

/** A test shows these if the process is killed. They tell a slow run, an endless wait and a blocked thread apart. */
const log = (text) => console.error(`${process.uptime().toFixed(1)} s: ${text}`);
setInterval(log, 10_000, 'the event loop is turning').unref();

for (const [name, scenario] of Object.entries(SCENARIOS)) {
  const report = { name };
  const during = async (work, stream) => {
    log('the capture begins');
    await neighbour.begin(stream);
    try {
      await Promise.race([work(), giveUp()]);
    } finally {
      log('the capture ends');
      report.capture = await neighbour.end();
    }
  };
  log(name);
  const device = await openWithKernels();
  try {
    await scenario({ ...device, during, isAllocated });
    await device.gpu.synchronize();
  } catch (error) {
    report.error = error.stack;
  }
  report.lost = device.gpu.lost?.message;
  report.keepsMode = exchangeMode(mode) === mode;
  await device.gpu.close().catch((error) => (report.error ??= error.stack));
  console.log(JSON.stringify(report));
}
process.exit();
