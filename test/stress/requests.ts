// The kinds of request that a server might mix. Each gives an array whose element i must be i + id.

import { output } from 'gpu-offload';
import { isMock } from '../support/target.js';

const RAMP = new Int32Array(300_000).map((_, index) => index);

export async function requestsOn(gpu, module) {
  const [add, sum] = [module.kernel('add'), module.kernel('sum')];
  const ramp = (n) => RAMP.slice(0, n);
  const requests = {
    async inPlace(id, n, signal) {
      const values = ramp(n);
      await add.run({ threads: n, signal }, n, id, values);
      return values;
    },
    async threeArrays(id, n, signal) {
      const result = new Int32Array(n);
      await sum.run({ threads: n, signal }, n, ramp(n), new Int32Array(n).fill(id), output(result));
      return result;
    },
    async onStream(id, n, signal) {
      using stream = gpu.stream();
      using buffer = await gpu.upload(ramp(n), { stream, signal });
      add.launch({ threads: n }, n, id, buffer);
      using event = stream.record();
      await event.synchronize();
      return await buffer.read({ stream, signal });
    },
    async mapped(id, n, signal) {
      const values = ramp(n);
      {
        await using _mapping = await gpu.map({ tofrom: [values] }, { signal });
        await add.run({ threads: n, signal }, n, id, values);
      }
      return values;
    },
    async asGraph(id, n, signal) {
      using buffer = await gpu.upload(ramp(n), { signal });
      using graph = gpu.capture(() => add.launch({ threads: n }, n, id, buffer));
      graph.launch();
      return await buffer.read({ signal });
    },
    async neverDisposed(id, n, signal) {
      const length = Math.min(n, 1000);
      const buffer = await gpu.upload(ramp(length), { signal });
      add.launch({ threads: length, stream: gpu.stream() }, length, id, buffer);
      return buffer.read({ signal });
    },
  };
  if (isMock) return requests;

  const shift = await gpu.elementwise({
    scalars: { a: 'i32' },
    in: { x: 'i32' },
    out: { y: 'i32' },
    body: 'y = x + a',
  });
  const most = await gpu.reduction({ in: { x: 'i32' }, type: 'i32', combine: 'max(a, b)', identity: '0' });
  return {
    ...requests,
    async generated(id, n, signal) {
      const y = new Int32Array(n);
      await shift.run({ a: id, x: ramp(n), y }, { signal });
      using x = await gpu.upload(y, { signal });
      y[n - 1] = await most.run({ x }, { signal });
      return y;
    },
  };
}
