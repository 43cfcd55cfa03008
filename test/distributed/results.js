// What each rank of a healthy group runs. The expected values are worked out here, from every rank's input.

import assert from 'node:assert/strict';

const INTEGERS = ['i8', 'u8', 'i16', 'u16', 'i32', 'u32', 'i64', 'u64'];
const FLOATS = ['f16', 'bf16', 'f32', 'f64'];
const FOLDS = {
  sum: (values) => values.reduce((a, b) => a + b),
  prod: (values) => values.reduce((a, b) => a * b),
  min: (values) => Math.min(...values),
  max: (values) => Math.max(...values),
  mean: (values) => FOLDS.sum(values) / values.length,
};

function range(length, value = (index) => index) {
  const values = [];
  for (let index = 0; index < length; index++) values.push(value(index));
  return values;
}

function across(size, op, input) {
  const inputs = range(size, input);
  return inputs[0].map((_, index) => FOLDS[op](inputs.map((values) => values[index])));
}

const tagged = (rank, length) => range(length, (index) => 1000 * rank + index);
const valuesOf = async (data) => [...(await data.read())].map(Number);

/** It compares from the first difference on, since a diff of long arrays would take minutes. */
async function check(data, expected, what = '') {
  const values = await valuesOf(data);
  const first = Math.max(
    0,
    values.findIndex((value, index) => !Object.is(value, expected[index])),
  );
  const excerpt = (all) => ({ what, length: all.length, first, values: all.slice(first, first + 8) });
  assert.deepEqual(excerpt(values), excerpt(expected));
}

/** For each kind: its options, and the lengths and result at a rank. `undefined` is no result. */
function expectations(size, rank, count) {
  const part = (values, index) => values.slice(index * count, (index + 1) * count);
  const root = size - 1;
  const total = (length) => across(size, 'sum', (each) => tagged(each, length));
  const all = (values) => [].concat(...range(size, values));
  return [
    ['allReduce', {}, count, total(count)],
    ['reduce', { root }, count, rank === root ? total(count) : undefined],
    ['broadcast', { root }, count, tagged(root, count)],
    ['allGather', undefined, count, all((each) => tagged(each, count))],
    ['reduceScatter', {}, size * count, part(total(size * count), rank)],
    ['allToAll', undefined, size * count, all((each) => part(tagged(each, size * count), rank))],
  ];
}

const upload = (gpu, values) => gpu.upload(new Int32Array(values));

export const RESULTS = {
  async 'every collective of arrays'({ np, group, rank, size }) {
    for (const [kind, options, length, expected] of expectations(size, rank, 6)) {
      const given = np.asarray(Int32Array.from(tagged(rank, length)), { shape: [-1, 3] });
      const result = group[kind](given, options);
      assert.deepEqual(result.shape, [(expected?.length ?? length) / 3, 3], kind);
      await check(result, expected ?? tagged(rank, length), kind);
      await check(given, tagged(rank, length), kind);
    }
  },

  async 'every collective into a buffer, of several pieces'({ gpu, group, rank, size }) {
    const stream = gpu.stream();
    for (const [kind, options, length, expected] of expectations(size, rank, 33_001)) {
      const given = await upload(gpu, tagged(rank, length));
      const into = gpu.alloc('i32', expected?.length ?? length);
      await group[kind](given, { ...options, into, stream });
      await check(into, expected ?? range(length, () => 0), kind);
      await check(given, tagged(rank, length), kind);
    }
  },

  async 'every collective in place, in a view that has neighbours'({ gpu, group, rank, size }) {
    const count = 5;
    for (const [kind, options, length, expected] of expectations(size, rank, count)) {
      const given = tagged(rank, length);
      const before =
        kind === 'allGather'
          ? range(size, (each) => given.map((x) => (each === rank ? x : -1))).flat()
          : given;
      const after =
        kind === 'reduceScatter' ? given.toSpliced(rank * count, count, ...expected) : (expected ?? given);
      const whole = await upload(gpu, [7, ...before, 7]);
      group[kind](whole.subarray(1, -1), options);
      await check(whole, [7, ...after, 7], kind);
    }
  },

  async 'a buffer that overlaps its result'({ gpu, group, rank, size }) {
    const whole = await upload(gpu, tagged(rank, 9));
    await group.allReduce(whole.subarray(0, 8), { into: whole.subarray(1) });
    await check(whole, [1000 * rank, ...across(size, 'sum', (each) => tagged(each, 8))]);
  },

  async 'every op for every real type'({ np, group, rank, size, isQuick }) {
    for (const dtype of isQuick ? ['i16'] : [...INTEGERS, ...FLOATS]) {
      const sign = dtype.startsWith('u') ? 1 : -1;
      const input = (each) => [each + 1, sign * 2 * (each + 1), 3 - each];
      const pending = Object.keys(FOLDS).map(async (op) => {
        const given = np.asarray(input(rank), { dtype });
        const result = group.allReduce(given, { op });
        assert.equal(result.dtype, op === 'mean' ? given.mean().dtype : dtype);
        const results = [result];
        if (op !== 'mean' || FLOATS.includes(dtype)) {
          const buffer = given.toBuffer();
          group.allReduce(buffer, { op });
          results.push(np.asarray(buffer, { transfer: true }));
        }
        for (const each of results) await check(each, across(size, op, input), `${op} of ${dtype}`);
      });
      await Promise.all(pending);
    }
  },

  async 'integers wrap, and keep all 64 bits'({ np, group, size }) {
    const large = 2n ** 60n + 1n;
    assert.equal(await group.allReduce(np.asarray(BigInt64Array.of(large))).item(), BigInt(size) * large);
    assert.deepEqual(await group.allReduce(np.asarray(Int8Array.of(100))).read(), Int8Array.of(100 * size));
    assert.deepEqual(
      await group.allReduce(np.asarray(Int16Array.of(30_000))).read(),
      Int16Array.of(30_000 * size),
    );
  },

  async 'NaN wins a min or a max, whichever rank has it'({ np, group, rank, size, isQuick }) {
    const input = (each) => [
      ...range(size, (index) => (index === each ? NaN : index)),
      ...[each === 0 ? -0 : 0, each === 0 ? -Infinity : Infinity, -1.5 * each],
    ];
    for (const dtype of isQuick ? ['f32'] : FLOATS) {
      for (const op of ['min', 'max']) {
        const given = np.asarray(input(rank), { dtype });
        await check(group.allReduce(given, { op }), across(size, op, input), `${op} of ${dtype}`);
        const buffer = given.toBuffer();
        await group.reduce(buffer, { op });
        await check(
          np.asarray(buffer, { transfer: true }),
          rank === 0 ? across(size, op, input) : input(rank),
        );
      }
    }
  },

  async 'means of integers, bool and large halves'({ np, group, rank, size, isQuick }) {
    const mean = (value, dtype, kind = 'allReduce') =>
      group[kind](np.asarray([value], { dtype }), { op: 'mean' });
    await check(mean(32_000 + 2 * rank, 'i16'), [32_000 + size - 1]);
    if (isQuick) return;
    await check(mean(rank === 0, 'bool'), [Math.fround(1 / size)]);
    await check(mean(60_000, 'f16'), [60_000]);
    await check(mean(rank + 4, 'i32', 'reduce'), [rank === 0 ? 4 + (size - 1) / 2 : rank + 4]);
  },

  async 'bool and complex arrays'({ np, group, rank, size, isQuick }) {
    const flags = np.asarray([true, rank === 0, false]);
    assert.deepEqual(await group.allReduce(flags, { op: 'min' }).toArray(), [true, size === 1, false]);
    assert.deepEqual(await group.allReduce(flags, { op: 'max' }).toArray(), [true, true, false]);
    if (isQuick) return;
    for (const dtype of ['f32', 'f64']) {
      const input = (each) => [each, 2 * each + 1];
      const z = np.complex(...input(rank).map((part) => np.asarray([part], { dtype })));
      for (const op of ['sum', 'mean']) await check(group.allReduce(z, { op }), across(size, op, input));
      await check(group.allGather(z), range(size, input).flat());
    }
  },

  async 'views, scalars and lazy arrays'({ np, group, rank, size }) {
    const x = np.asarray(Int32Array.from(tagged(rank, 6)), { shape: [2, 3] });
    const total = across(size, 'sum', (each) => tagged(each, 6));
    await check(
      group.allReduce(x.T),
      [0, 3, 1, 4, 2, 5].map((index) => total[index]),
    );
    await check(group.allReduce(x.at(1)), total.slice(3));
    const own = np.asarray(rank, { dtype: 'i32' });
    assert.equal(await group.allReduce(own, { op: 'max' }).toArray(), size - 1);
    assert.deepEqual(await group.allGather(own).toArray(), range(size));
  },

  async 'empty arrays and buffers'({ gpu, np, group, rank, size }) {
    const none = gpu.alloc('f32', 0);
    for (const [kind, options] of expectations(size, rank, 0)) {
      const result = group[kind](np.zeros([0, 2]), options);
      assert.deepEqual([result.shape, await valuesOf(result)], [[0, 2], []]);
      await group[kind](none, options);
    }
    await group.allReduce(none, { op: 'max' });
    if (size > 1)
      await Promise.all([group.send(none, (rank + 1) % size), group.receive(none, (rank + size - 1) % size)]);
  },

  async 'a result that is never read is still issued'({ np, group, rank, size }) {
    const first = group.allReduce(np.asarray(Int32Array.of(1)));
    if (rank === 0) first.dispose();
    const second = group.allReduce(np.asarray(Int32Array.of(10)));
    await check(second, [10 * size]);
    if (rank > 0) await check(first, [size]);
  },

  async 'work on other streams keeps program order'({ gpu, group, rank, size }) {
    const one = gpu.stream();
    const other = gpu.stream();
    const x = gpu.alloc('i32', 1000);
    const y = gpu.alloc('i32', 1000);
    // One rank is ready for the second collective before the first.
    if (rank === 0) one.callback(() => new Promise((resolve) => setTimeout(resolve, 30)));
    x.fill(1, { stream: one });
    group.allReduce(x, { stream: one });
    y.fill(2);
    group.allReduce(y, { stream: other });
    const reads = [valuesOf(x), valuesOf(y)];
    group.allReduce(x, { into: y, stream: other });
    x.fill(-1);
    const seen = await Promise.all([...reads, valuesOf(y), valuesOf(x)]);
    assert.deepEqual(
      seen.map((values) => [...new Set(values)]),
      [[size], [2 * size], [size * size], [-1]],
    );
  },

  async 'messages go round a ring, whichever call comes first'({ gpu, np, group, rank, size }) {
    if (size === 1) return assert.rejects(group.send(np.zeros([1]), 0), /must be another than this one/);
    const [next, previous] = [(rank + 1) % size, (rank + size - 1) % size];
    const arrays = [1, 2].map((length) => group.receive({ dtype: 'i32', shape: [length] }, previous));
    await Promise.all(
      [1, 2].map((length) => group.send(np.asarray(Int32Array.from(tagged(rank, length))), next)),
    );
    for (const array of arrays) await check(array, tagged(previous, array.size));

    const stream = gpu.stream();
    const one = await upload(gpu, tagged(rank, 70_000));
    group.send(one, next, { stream });
    group.receive(one, previous, { stream });
    await stream.synchronize();
    await check(one, tagged(previous, 70_000));
  },

  async 'the edges of one buffer go both ways at once'({ gpu, group, rank, size }) {
    if (size === 1) return;
    const [next, previous] = [(rank + 1) % size, (rank + size - 1) % size];
    const row = await upload(gpu, [-1, ...tagged(rank, 2), -1]);
    const cell = (index) => row.subarray(index, index + 1);
    for (const round of [1, 2]) {
      cell(1).fill(1000 * rank + round);
      group.receive(cell(0), previous);
      group.receive(cell(3), next);
      group.send(cell(2), next);
      group.send(cell(1), previous);
      await check(row, [1000 * previous + 1, 1000 * rank + round, 1000 * rank + 1, 1000 * next + round]);
    }
    // What is passed on is what has just come.
    if (rank > 0) group.receive(cell(0), previous);
    if (next > 0) group.send(cell(0), next);
    await check(cell(0), [1000 * (size - 1) + 1]);
    await gpu.synchronize();
  },

  async 'a barrier waits for the last rank'({ np, group, rank, size }) {
    if (rank === size - 1) await new Promise((resolve) => setTimeout(resolve, 50));
    const entered = Date.now();
    await group.barrier();
    const left = Date.now();
    assert.ok(left >= (await valuesOf(group.allGather(np.asarray([entered])))).at(-1));
  },
};
