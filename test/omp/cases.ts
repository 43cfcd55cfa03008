// What must hold of every compiler's regions. Each compiler has a file of its own, since a fault on a real
// device lasts for the process.

import { readFileSync } from 'node:fs';
import { output } from 'gpu-offload';
import { loadImage } from 'gpu-offload/omp';
import { describe, expect, test } from 'vitest';
import { withRoom } from '../support/mock.js';
import { imageFile, isMock, openTarget } from './images.js';
import { byName, defineStandIns, memoryAt } from './stand-ins.js';

const ramp = (Type, length, value = (i) => i) => Type.from({ length }, (_, i) => value(i));

export function regionCases(compiler, file, model = 'openmp') {
  const loop = (tripCount) => (model === 'openmp' ? { tripCount } : {});
  // Only clang 15 must be told that a region has no teams.
  const alone = compiler === 'clang-15' ? { numTeams: 1 } : {};

  async function setUp(context, name) {
    const url = imageFile(context, compiler, file);
    const { gpu, mock } = await openTarget(context);
    const image = await loadImage(gpu, url, { env: {} });
    if (mock) defineStandIns(mock, compiler, image.regions);
    const region = file.includes('-g') && image.region(name);
    return { gpu, image, run: region ? (config, args) => region.run(config, args) : byName(image, name) };
  }

  describe(`${compiler}/${file}`, () => {
    test('saxpy on typed arrays', async (context) => {
      const { run } = await setUp(context, 'saxpy');
      for (const n of [0, 5, 20_003]) {
        const [x, y] = [ramp(Float32Array, n), ramp(Float32Array, n, () => 1)];
        await run(loop(n), { n, a: 2.5, x, y });
        expect(y).toEqual(ramp(Float32Array, n, (i) => 1 + 2.5 * i));
      }
    });

    test('saxpy on a buffer and a mapped array, in stream order', async (context) => {
      const { gpu, run } = await setUp(context, 'saxpy');
      const n = 1000;
      const x = ramp(Float32Array, n);
      await using _held = await gpu.map({ to: [x] });
      x.fill(0);
      using stream = gpu.stream();
      using y = gpu.alloc('f32', n + 1);
      for (const a of [1, 2]) run({ ...loop(n), stream }, { n, a, x, y: y.subarray(1) });
      expect(await y.read()).toEqual(ramp(Float32Array, n + 1, (i) => 3 * Math.max(0, i - 1)));
    });

    test('a reduction', async (context) => {
      const { run } = await setUp(context, 'sum');
      const [n, total] = [200_000, Float64Array.of(5)];
      await run(loop(n), { n, x: ramp(Float64Array, n), total });
      expect(total[0]).toBe(5 + (n * (n - 1)) / 2);
    });

    test('reductions at the same time', async (context) => {
      const { run } = await setUp(context, 'sum');
      const sizes = [700, 9000, 1, 30_000, 4096, 129];
      const totals = sizes.map(() => Float64Array.of(-1));
      await Promise.all(
        sizes.map((n, i) => run(loop(n), { n, x: ramp(Float64Array, n), total: output(totals[i]) })),
      );
      expect(totals.map(([total]) => total)).toEqual(sizes.map((n) => (n * (n - 1)) / 2));
    });

    test('a nested loop', async (context) => {
      const { run } = await setUp(context, 'table');
      const [rows, columns] = [37, 301];
      const cells = new Int32Array(rows * columns);
      await run(loop(rows), { rows, columns, cells: output(cells) });
      expect(cells).toEqual(
        ramp(Int32Array, cells.length, (i) => 1000 * Math.floor(i / columns) + (i % columns)),
      );
    });

    if (model !== 'openmp') return;

    test('a generic-mode region runs its serial code once', async (context) => {
      const { image, run } = await setUp(context, 'phases');
      const { mode } = image.regions.find(({ name }) => name === 'phases');
      expect(mode).toBe(compiler === 'gcc-12' ? undefined : 'generic');
      const values = ramp(Int32Array, 500);
      await run(alone, { n: 500, values });
      expect(values).toEqual(ramp(Int32Array, 500, (i) => (i === 0 ? 200 + 998 : 2 * i)));
    });

    test('a device global', async (context) => {
      const { image, run } = await setUp(context, 'bump');
      const counter = image.global('counter', 'i32');
      // The mock gives globals no initial value.
      if (isMock) counter.fill(7);
      const before = new Int32Array(1);
      await run(alone, { step: -10, before });
      expect([before[0], ...(await counter.read())]).toEqual([7, -3]);
      counter.fill(50);
      await run(alone, { step: 1, before });
      expect([before[0], ...(await counter.read())]).toEqual([50, 51]);
    });

    test('the device sees its team count and its number', async (context) => {
      const { gpu, run } = await setUp(context, 'census');
      const counts = Int32Array.of(-1, -1);
      await run({ numTeams: 5, threadLimit: 4 }, { counts });
      expect([...counts]).toEqual([5, gpu.info.index]);
    });
  });
}

function defineConstructors(mock, url) {
  const construct = (launch) => launch.global('answer', 'i32').fill(42);
  const events = [];
  const symbols = new Set(readFileSync(url, 'latin1').match(/__omp_offloading_\w+_l\d+(?:_[cd]tor)?\b/g));
  for (const symbol of symbols) {
    if (symbol.endsWith('_ctor')) mock.define(symbol, [], construct);
    if (symbol.endsWith('_dtor')) mock.define(symbol, [], () => events.push('destroyed'));
  }
  const listLength = (launch, phase) => {
    const [start, end] = ['start', 'end'].map(
      (bound) => launch.global(`__${phase}_array_${bound}`, 'u64')[0],
    );
    return memoryAt(mock, start, 'u64').subarray(0, Number(end - start) / 8).length;
  };
  mock.define('nvptx$device$init', [], (launch) => listLength(launch, 'init') === 1 && construct(launch));
  mock.define(
    'nvptx$device$fini',
    [],
    (launch) => listLength(launch, 'fini') === 1 && events.push('destroyed'),
  );
  return events;
}

export function constructorCases(compiler, file) {
  test(`${compiler}/${file}: constructors run on loading, and destructors after the last region`, async (context) => {
    const url = imageFile(context, compiler, file);
    const { gpu, mock } = await openTarget(context);
    const events = mock && defineConstructors(mock, url);
    const image = await loadImage(gpu, url, { env: {} });
    expect([...(await image.global('answer', 'i32').read())]).toEqual([42]);

    const ask = image.region('quiz::ask', ['i32*']);
    mock?.define(ask.info.symbol, compiler === 'clang-15' ? ['i32*'] : ['u64', 'i32*'], (launch, ...args) => {
      events.push('asked');
      args.at(-1).set(ramp(Int32Array, 4, (i) => launch.global('answer', 'i32')[0] + i));
    });
    const result = new Int32Array(4);
    const done = ask.run({ tripCount: 4 }, result);
    // Not even full queues may keep the destructors from running.
    if (mock) withRoom(gpu, 0, () => image.dispose());
    else image.dispose();
    await done;
    await gpu.synchronize();
    expect([...result]).toEqual([42, 43, 44, 45]);
    if (mock) expect(events).toEqual(['asked', 'destroyed']);
  });
}
