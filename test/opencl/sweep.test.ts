import { expect, it } from 'vitest';
import { OPENCL_SOURCE } from '../support/kernels-opencl.js';
import { isThorough } from '../support/thorough.js';
import { expectOffloadError, fullWorkload } from '../support/workload.js';
import { machineWith, needsDevice, open, selector } from './device.js';
import { watchedDriver } from './watched-driver.js';

const OUT_OF_HOST_MEMORY = -6;

needsDevice();

// Polls vary in number from run to run, so each kind of call is swept by itself.
it('with each driver call failing in turn, every promise settles, nothing leaks, and the device is usable or lost', async () => {
  const peer = await open();
  const counts = new Map();
  async function attempt(refuse, context) {
    const tolerate = (error) => void expectOffloadError(error, context);
    let isArmed = true;
    const { live, replaced } = watchedDriver((name) => (isArmed ? refuse(name) : undefined));
    const gpu = await machineWith(replaced).open(selector).catch(tolerate);
    const hasFailed =
      gpu && (await fullWorkload(gpu, peer, OPENCL_SOURCE, true).catch((error) => tolerate(error) ?? true));
    for (const device of [gpu, peer]) await device?.synchronize().catch(tolerate);
    isArmed = false;
    if (hasFailed && !gpu.lost) await fullWorkload(gpu, peer, OPENCL_SOURCE, true);
    await gpu?.close().catch(tolerate);
    expect([...live], context).toEqual([]);
  }

  await attempt(() => undefined, 'filling the cache');
  await attempt((name) => void counts.set(name, (counts.get(name) ?? 0) + 1), 'counting');
  // What the driver refuses to release is not the library's leak, and the queries only describe devices.
  const swept = [...counts].filter(([name]) => /^cl(?!Release|Get(Device|Platform)|EnqueueUnmap)/.test(name));
  for (const [call, count] of swept) {
    for (let skip = 0; skip < count; skip += isThorough ? 1 : 4) {
      let left = skip;
      await attempt(
        (name) => (name === call && left-- === 0 ? OUT_OF_HOST_MEMORY : undefined),
        `${call} ${skip}`,
      );
    }
  }
  expect(swept.length).toBeGreaterThan(10);
}, 600_000);
