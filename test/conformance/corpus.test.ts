import { openDevice } from 'gpu-offload';
import { afterAll, describe, expect, it } from 'vitest';
import { CORPUS, cases, TEMPLATES, TOLERANCE } from '../support/corpus.js';
import { backend, isMock } from '../support/target.js';

const isCudaCpp = !isMock && backend !== 'opencl';

function expectClose(actual, expected) {
  const tolerance = TOLERANCE[expected.constructor.name];
  if (tolerance === undefined) return expect(actual).toEqual(expected);
  const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  expect(largest(actual.map((value, i) => value - expected[i]))).toBeLessThanOrEqual(
    tolerance * largest(expected),
  );
}

describe.runIf(isCudaCpp).each(cases())('$name', ({ name, config, args, initial, expected }) => {
  const resultOn = async (selector) => {
    const result = initial?.slice() ?? new expected.constructor(expected.length);
    await (await corpusOn(selector)).kernel(name).run(config, ...args, result);
    return result;
  };

  it('agrees with JavaScript', async () => {
    expectClose(await resultOn(undefined), expected);
  });

  it.runIf(backend === 'cuda')('gives the same on the host device', async () => {
    expectClose(await resultOn('host'), await resultOn(undefined));
  });
});

const devices = [];
const modules = new Map();

async function corpusOn(selector) {
  if (!modules.has(selector)) {
    const device = await openDevice(selector);
    devices.push(device);
    modules.set(selector, await device.compile(CORPUS, { kernels: TEMPLATES }));
  }
  return modules.get(selector);
}

afterAll(() => Promise.all(devices.map((device) => device.close())));
