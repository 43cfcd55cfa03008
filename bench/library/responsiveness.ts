// What long operations cost the rest of the program: event-loop delay, and CPU time spent waiting.
import type { Request } from '../protocol.js';
import { lengthOf } from '../serve.js';
import { type Activity, compiling, downloading, spinning, uploading } from './activities.js';
import { probeDelay } from './delay-probe.js';
import type { Workbench, Workloads } from './workbench.js';

async function delayDuring(samples: number, prepared: Promise<Activity>): Promise<number[]> {
  using activity = await prepared;
  const delays = await probeDelay(samples, () => activity.perform());
  await activity.check();
  return delays;
}

async function delayDuringPinnedCopies(bench: Workbench, request: Request): Promise<number[]> {
  const array = await bench.hostArray('pinned', lengthOf(request));
  const half = Math.ceil(request.samples / 2);
  return [
    ...(await delayDuring(half, uploading(bench, array))),
    ...(await delayDuring(half, downloading(bench, array.length, array))),
  ];
}

/** Some driver calls, such as loading a module, block for as long as any kernel runs. */
async function delayOnBusyDevice(bench: Workbench, request: Request): Promise<number[]> {
  const length = lengthOf(request);
  using spin = await spinning(bench);
  using compile = await compiling(bench);
  using upload = await uploading(bench, await bench.hostArray('plain', length));
  using download = await downloading(bench, length, new Uint32Array(length));

  const delays = await probeDelay(request.samples, () => {
    let busy = true;
    const repeatWhileBusy = async (...activities: Activity[]) => {
      while (busy) for (const activity of activities) await activity.perform();
    };
    const kernel = spin.perform().finally(() => {
      busy = false;
    });
    return Promise.all([kernel, repeatWhileBusy(compile), repeatWhileBusy(upload, download)]);
  });
  for (const activity of [spin, compile, upload, download]) await activity.check();
  return delays;
}

/** Samples are the CPU time of all the process's threads, as a fraction of the time waited. */
async function cpuShareOfWait(bench: Workbench, { samples }: Request): Promise<number[]> {
  using spin = await spinning(bench);
  const shares: number[] = [];
  while (shares.length < samples) {
    const start = performance.now();
    const usageBefore = process.cpuUsage();
    await spin.perform();
    const { user, system } = process.cpuUsage(usageBefore);
    shares.push((user + system) / 1000 / (performance.now() - start));
  }
  await spin.check();
  return shares;
}

export const RESPONSIVENESS_WORKLOADS: Workloads = {
  'delay-upload': async (bench, request) =>
    delayDuring(request.samples, uploading(bench, await bench.hostArray('plain', lengthOf(request)))),
  'delay-download': async (bench, request) => {
    const array = await bench.hostArray('plain', lengthOf(request));
    return delayDuring(request.samples, downloading(bench, array.length, array));
  },
  'delay-download-new': (bench, request) =>
    delayDuring(request.samples, downloading(bench, lengthOf(request))),
  'delay-pinned': delayDuringPinnedCopies,
  'delay-compile': (bench, { samples }) => delayDuring(samples, compiling(bench)),
  'delay-kernel': (bench, { samples }) => delayDuring(samples, spinning(bench)),
  'delay-busy': delayOnBusyDevice,
  'wait-cpu': cpuShareOfWait,
};
