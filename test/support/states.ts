// Crosses a table of operations with every state. A call either works or gives the one error that its state has.

import { expect, it } from 'vitest';
import { detach, iota } from './values.js';

export const STATES = ['close', 'loss', 'capture'];
export const ALWAYS = Symbol('always');
export const NEVER = [];
export const CAPTURE = ['capture'];

/** What some objects are made from, and stop working without. */
const PARENTS = { kernel: 'module', region: 'image', calls: 'module', token: 'shareable' };

/** An operation needs the objects that its function names. `outlives` has the states in which it still works. */
const define = (isAsync) => (name, outlives, call) => {
  const named = call.toString().split('=>')[0].match(/\w+/g) ?? [];
  const needs = named.flatMap((object) => [object, PARENTS[object] ?? []].flat());
  return { name, call, isAsync, needs, outlives: outlives === ALWAYS ? [...needs, ...STATES] : outlives };
};
export const [now, later] = [define(false), define(true)];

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

const afterChange = (change) => async (objects, attempt) => {
  await change(objects);
  return attempt();
};

const unless =
  (state, error) =>
  ({ outlives }) =>
    outlives.includes(state) ? 'works' : error;

/**
 * - `listed` is the whole table, and `operations` the part that this device has.
 * - `makers` make each object from those before it. The methods of `classes` among them must all be listed.
 * - `open` gives `{ gpu }` and whatever else the makers need. `lose`, where it can be done, takes that too.
 */
export function crossWithStates({ listed, operations = listed, makers, classes, disposable, open, lose }) {
  const usersOf = (object) => operations.filter(({ needs }) => needs.includes(object));
  const closes = ({ name }) => name === 'gpu.close';

  async function scene(opened, needs) {
    const objects = { ...opened };
    for (const [name, make] of Object.entries(makers))
      if (needs.includes(name)) objects[name] = await make(objects);
    await opened.gpu.synchronize();
    return objects;
  }

  function expectOutcomes(candidates, actual, expected) {
    expect(actual).toEqual(Object.fromEntries(candidates.map((each) => [each.name, expected(each)])));
    expect(candidates.length).toBeGreaterThan(0);
  }

  /** Gives each operation new objects and puts them in the state. They share a device, which is slow to open. */
  async function cross(candidates, expected, { enter }) {
    const actual = {};
    const shared = await open();
    for (const operation of candidates) {
      const objects = await scene(closes(operation) ? await open() : shared, operation.needs);
      actual[operation.name] = await enter(objects, () => outcomeOf(operation, objects));
      await expectUsable(shared);
    }
    expectOutcomes(candidates, actual, expected);
  }

  /** For states of the whole device. All the objects are made first, and closing is tried last. */
  async function crossEnded(expected, end) {
    const opened = await open({ onLost() {} });
    const scenes = [];
    for (const operation of operations.toSorted((a, b) => closes(a) - closes(b)))
      scenes.push([operation, await scene(opened, operation.needs)]);
    await end(opened);
    const actual = {};
    for (const [operation, objects] of scenes) actual[operation.name] = await outcomeOf(operation, objects);
    expectOutcomes(operations, actual, expected);
  }

  it('is listed', async () => {
    const objects = await scene(
      await open(),
      operations.flatMap(({ needs }) => needs),
    );
    const names = new Set(listed.map(({ name }) => name.split(' ')[0]));
    const members = classes
      .filter((owner) => owner in objects)
      .flatMap((owner) =>
        Object.getOwnPropertyNames(Object.getPrototypeOf(objects[owner])).map(
          (member) => `${owner}.${member}`,
        ),
      );
    // Those of guardElements() are the same in every state.
    const isOperation = (name) => !/\.(constructor|then|toString|toJSON)$/.test(name);
    expect(members.filter((name) => !names.has(name) && isOperation(name))).toEqual([]);
  });

  it('works on live objects', () => cross(operations, () => 'works', { enter: afterChange(() => {}) }));

  it.for(disposable)('on a disposed %s', (name, { skip }) => {
    skip(usersOf(name).length === 0, 'this device has none');
    return cross(usersOf(name), unless(name, 'DISPOSED'), {
      enter: afterChange((objects) => objects[name].dispose()),
    });
  });

  it('on a closed device', () => crossEnded(unless('close', 'DISPOSED'), ({ gpu }) => gpu.close()));

  it.skipIf(!lose)('on a lost device', () =>
    crossEnded(unless('loss', 'DEVICE_LOST'), async (opened) => {
      await lose(opened);
      expect(opened.gpu.lost.code).toBe('DEVICE_LOST');
    }),
  );

  it('during a capture', () =>
    cross(operations, unless('capture', expect.stringMatching(/^TypeError: .*during capture/)), {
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
    }));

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
}
