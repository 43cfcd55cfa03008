// Random programs over several streams, mostly unawaited, checked against plain sequential arrays.

import fc from 'fast-check';
import { output } from 'gpu-offload';
import { expectSameBytes } from './values.js';

const BUFFERS = 4;
const STREAMS = 3;
const KINDS = [
  'write',
  'read',
  'fill',
  'copy',
  'add',
  'sum',
  'run',
  'run-buffer',
  'replace',
  'upload',
  'event',
  'wait',
];

const step = fc.record({
  kind: fc.constantFrom(...KINDS),
  a: fc.nat(BUFFERS - 1),
  b: fc.nat(BUFFERS - 1),
  c: fc.nat(BUFFERS - 1),
  stream: fc.nat(STREAMS),
  value: fc.integer({ min: -99, max: 99 }),
});

/** The lengths take the small, medium and large staging paths. */
const program = fc.record({
  length: fc.constantFrom(1, 300, 300, 20_000, 20_000, 600_000),
  steps: fc.array(step, { minLength: 10, maxLength: 50, size: 'max' }),
});

export const programs = (numRuns, seed = 2026) => fc.sample(program, { numRuns, seed });

export async function runProgram(gpu, module, { length: n, steps }) {
  const streams = Array.from({ length: STREAMS }, () => gpu.stream());
  const buffers = Array.from({ length: BUFFERS }, () => gpu.alloc('i32', n));
  const model = buffers.map(() => new Int32Array(n));
  const [add, sum] = [module.kernel('add'), module.kernel('sum')];
  const checks = [];
  const check = (actual, expected) => checks.push([actual, expected]);
  const ramp = (start) => new Int32Array(n).map((_, i) => start + i);
  const plus = (x, y) => x.map((value, i) => value + y[i]);

  for (const { kind, a, b, c, stream: streamIndex, value } of steps) {
    const stream = streams[streamIndex];
    const config = { threads: n, stream };
    if (kind === 'write') {
      model[a] = ramp(value);
      buffers[a].write(model[a], { stream });
    } else if (kind === 'read') {
      check(buffers[a].read({ stream }), model[a]);
    } else if (kind === 'fill') {
      model[a] = model[a].slice().fill(value, n >> 1);
      buffers[a].subarray(n >> 1).fill(value, { stream });
    } else if (kind === 'copy' && a !== b) {
      model[b] = model[a];
      buffers[a].copyTo(buffers[b], { stream });
    } else if (kind === 'add') {
      model[a] = model[a].map((element) => element + value);
      add.launch(config, n, value, buffers[a]);
    } else if (kind === 'sum') {
      model[c] = plus(model[a], model[b]);
      sum.launch(config, n, buffers[a], buffers[b], buffers[c]);
    } else if (kind === 'run') {
      const result = new Int32Array(n).fill(-1);
      const ran = sum.run(config, n, buffers[a], ramp(value), output(result));
      check(
        ran.then(() => result),
        plus(model[a], ramp(value)),
      );
    } else if (kind === 'run-buffer') {
      model[b] = plus(ramp(value), model[a]);
      sum.run(config, n, ramp(value), buffers[a], buffers[b]);
    } else if (kind === 'replace' || kind === 'upload') {
      buffers[a].dispose();
      model[a] = kind === 'upload' ? ramp(value) : new Int32Array(n);
      buffers[a] =
        kind === 'upload' ? await gpu.upload(model[a], { stream }) : gpu.alloc('i32', n, { stream });
    } else if (kind === 'event') {
      using event = streams[a % STREAMS].record();
      streams[b % STREAMS].wait(event);
    } else if (kind === 'wait') {
      await (stream ?? gpu).synchronize();
    }
  }

  for (const [index, buffer] of buffers.entries()) check(buffer.read(), model[index]);
  for (const resource of [...buffers, ...streams]) resource.dispose();
  const results = await Promise.all(checks.map(([actual]) => actual));
  for (const [index, result] of results.entries()) expectSameBytes(result, checks[index][1]);
  await gpu.synchronize();
}
