// Every public operation in every state. A call either works or gives the one error that its state has.

import { describe, expect, it } from 'vitest';
import { OPERATIONS, scene } from '../support/operations.js';
import { backend, isMock, target } from '../support/target.js';
import { detach, failureOf, iota } from '../support/values.js';

const UNAVAILABLE = {
  mock: /elementwise|reduction/,
  host: /gpu\.load/,
  opencl: /gpu\.load|allocManaged|module\.global/,
}[isMock ? 'mock' : backend];

const DISPOSABLE = [
  'buffer',
  'other',
  'module',
  'stream',
  'event',
  'graph',
  'trace',
  'elementwise',
  'reduction',
];

const operations = OPERATIONS.filter(({ name }) => !UNAVAILABLE?.test(name));
const usersOf = (object) => operations.filter(({ needs }) => needs.includes(object));

/** What a call came to: `works`, an OffloadError's code, or the class and message of another error. */
async function outcomeOf({ call, isAsync }, objects) {
  const describeError = (error) => error.code ?? `${error.name}: ${error.message}`;
  let result: unknown;
  try {
    result = call(objects);
  } catch (error) {
    return isAsync ? `threw ${describeError(error)} instead of rejecting` : describeError(error);
  }
  expect(result instanceof Promise).toBe(isAsync);
  return Promise.resolve(result).then(() => 'works', describeError);
}

async function expectUsable({ gpu }) {
  expect(await (await gpu.upload(iota(3))).read()).toEqual(iota(3));
  await gpu.synchronize();
}

/** Gives each operation new objects, puts them in the state, and compares all the outcomes at once. */
async function cross(candidates, expected, { enter, after = expectUsable, endsDevice = false }) {
  const [actual, wanted] = [{}, {}];
  // Opening takes a GPU long, above all when nothing else holds its context.
  const lasting = await target().open();
  for (const operation of candidates) {
    const closes = operation.name === 'gpu.close';
    const machine = endsDevice || closes ? target() : undefined;
    const objects = await scene(machine ? await machine.open({ onLost() {} }) : lasting, operation.needs);
    actual[operation.name] = await enter(objects, () => outcomeOf(operation, objects), machine);
    wanted[operation.name] = expected(operation);
    if (!closes) await after(objects);
    if (machine) await objects.gpu.close();
  }
  expect(actual).toEqual(wanted);
  expect(candidates.length).toBeGreaterThan(0);
}

const afterChange = (change) => async (objects, attempt, machine) => {
  await change(objects, machine);
  return attempt();
};

describe('every operation', { timeout: 300_000 }, () => {
  it('is listed', async () => {
    const needs = [...new Set(operations.flatMap((operation) => operation.needs))];
    const objects = await scene(await target().open(), needs);
    const listed = new Set(OPERATIONS.map(({ name }) => name.split(' ')[0]));
    const members = Object.entries(objects).flatMap(([owner, object]) =>
      ArrayBuffer.isView(object) || ['other', 'pinned', 'mapping', 'association'].includes(owner)
        ? []
        : Object.getOwnPropertyNames(Object.getPrototypeOf(object)).map((member) => `${owner}.${member}`),
    );
    expect(members.filter((name) => !listed.has(name) && !name.endsWith('.constructor'))).toEqual([]);
  });

  it('works on live objects', () => cross(operations, () => 'works', { enter: afterChange(() => {}) }));

  it.for(DISPOSABLE)('on a disposed %s', (name, { skip }) => {
    skip(usersOf(name).length === 0, 'the mock cannot run generated kernels');
    return cross(usersOf(name), ({ outlives }) => (outlives.includes(name) ? 'works' : 'DISPOSED'), {
      enter: afterChange((objects) => objects[name].dispose()),
    });
  });

  it('on a closed device', () =>
    cross(operations, ({ outlives }) => (outlives.includes('close') ? 'works' : 'DISPOSED'), {
      enter: afterChange(({ gpu }) => gpu.close()),
      after() {},
      endsDevice: true,
    }));

  // A real GPU stays lost for the rest of its process.
  it.skipIf(!isMock && backend !== 'host')('on a lost device', () =>
    cross(operations, ({ outlives }) => (outlives.includes('loss') ? 'works' : 'DEVICE_LOST'), {
      enter: afterChange(async ({ gpu }, { mock }) => {
        mock?.define('trap', [], () => Promise.reject(new Error('trap')));
        const module = await gpu.compile('__global__ void trap() { __trap(); }');
        await failureOf(module.kernel('trap').run({ threads: 1 }));
      }),
      after: ({ gpu }) => expect(gpu.lost.code).toBe('DEVICE_LOST'),
      endsDevice: true,
    }),
  );

  it('during a capture', () =>
    cross(
      operations,
      ({ outlives }) =>
        outlives.includes('capture') ? 'works' : expect.stringMatching(/^TypeError: .*during capture/),
      {
        async enter({ gpu }, attempt) {
          let outcome: Promise<string>;
          try {
            gpu.capture(() => {
              outcome = attempt();
            });
          } catch (error) {
            expect(error.code ?? error.message).toMatch(/DISPOSED|during capture/);
          }
          return outcome;
        },
      },
    ));

  const takingArrays = usersOf('array');
  const CHANGES = {
    detached: (array) => detach(array),
    'shrunk past its end': (array) => array.buffer.resize(4),
  };

  it.each(Object.keys(CHANGES))('with an array that is %s', (change) =>
    cross(takingArrays, () => expect.stringMatching(/^TypeError: .*(detached|shrunk)/), {
      enter: afterChange(({ array }) => CHANGES[change](array)),
    }),
  );

  it('with an array whose buffer has grown', () =>
    cross(takingArrays, () => 'works', { enter: afterChange(({ array }) => array.buffer.resize(64)) }));

  it.each(Object.keys(CHANGES))('with an array that is %s just after the call', (change) =>
    cross(takingArrays, () => expect.stringMatching(/^works$|^TypeError: .*(detached|shrunk)/), {
      enter({ array }, attempt) {
        const outcome = attempt();
        CHANGES[change](array);
        return outcome;
      },
    }),
  );
});
