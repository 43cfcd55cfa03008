import { output } from 'gpu-offload';
import { expect } from 'vitest';
import { iota, KiB } from './values.js';

/** Unlike `Promise.all`, it hangs if any promise does, even after another has rejected. */
async function allSettle(...promises) {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

async function generated(gpu, x) {
  using negate = await gpu.elementwise({ in: { x: 'i32' }, out: { y: 'i32' }, body: 'y = -x' });
  using least = await gpu.reduction({ in: { y: 'i32' }, type: 'i32', combine: 'min(a, b)', identity: '0' });
  const y = new Int32Array(x.length);
  await negate.run({ x, y });
  expect(await least.run({ y })).toBe(-x.length);
}

/** Uses each kind of object and each path to the driver once, and checks the results. `peer` is another open. */
export async function fullWorkload(gpu, peer, source, runsGenerated = false) {
  const isCuda = gpu.info.backend === 'cuda';
  using trace = gpu.trace();
  using module = await gpu.compile(source);
  const [add, sum, n] = [module.kernel('add'), module.kernel('sum'), 20 * KiB];
  using stream = gpu.stream();
  using pinned = await gpu.allocPinned('i32', n);
  using buffer = await gpu.upload(iota(n), { stream });
  await trace.stop();
  using shared = isCuda ? await gpu.allocManaged('i32', n) : gpu.allocUnsafe('i32', n);
  using zeros = gpu.alloc('i32', n);
  using start = stream.record();
  add.launch({ threads: n }, n, 1, buffer);
  buffer.copyTo(shared, { stream });
  if (isCuda) module.global('counter', 'i32').fill(0);

  const [small, large, tile, kept] = [iota(4), iota(n), new Int32Array(4), iota(4)];
  const addOne = (values) => add.run({ threads: 4 }, 4, 1, values);
  const whileMapped = async () => {
    await using _mapping = await gpu.map({ tofrom: [kept] });
    await addOne(kept);
  };
  const abortSoon = () => {
    const controller = new AbortController();
    const running = add.run({ threads: n, signal: controller.signal }, n, 1, iota(n));
    setImmediate(() => controller.abort());
    return running.catch((error) => (error === controller.signal.reason ? undefined : Promise.reject(error)));
  };
  const [, , , , , called] = await allSettle(
    shared.read({ into: pinned.array }),
    addOne(small).then(() => addOne(small)),
    sum.run({ threads: n }, n, zeros, buffer, output(large)),
    gpu.copyRect({ from: { data: buffer, width: 10 }, to: { data: tile, width: 2 }, size: [2, 2] }),
    whileMapped(),
    stream.callback(() => 'called'),
    abortSoon(),
    runsGenerated && generated(gpu, buffer),
  );

  using graph = gpu.capture(() => {
    zeros.view('i64').fill(-2);
    for (const amount of [2, 3]) add.launch({ threads: n }, n, amount, zeros);
  });
  await gpu.trim();
  // On CUDA, the last of these go as a graph.
  for (let count = 1; count <= (isCuda ? 18 : 0); count++) add.launch({ threads: 1 }, 1, count, buffer);
  graph.launch({ stream });
  using far = peer.allocUnsafe('i32', n);
  zeros.copyTo(far);
  using end = stream.record();
  const [copied] = await allSettle(far.read(), end.elapsedSince(start));
  expect([pinned.array[9], small[3], large[9], tile[3], kept[3], called]).toEqual([
    10,
    5,
    10,
    12,
    4,
    'called',
  ]);
  expect([...copied.subarray(0, 2)]).toEqual([3, 4]);
}

/** Accepts only the library's own errors, which `using` may have wrapped. */
export function expectOffloadError(error, context) {
  if (error.name !== 'SuppressedError') expect(error.name, `${context}: ${error.stack}`).toBe('OffloadError');
  else for (const part of [error.error, error.suppressed]) expectOffloadError(part, context);
}
