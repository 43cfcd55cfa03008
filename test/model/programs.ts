// Random programs over several streams, mostly unawaited, checked against a sequential model.

import fc from 'fast-check';
import { output } from 'gpu-offload';
import { expect } from 'vitest';
import { expectSameBytes, turns } from '../support/values.js';
import { ABORTABLE, BUFFERS, fatesFor, ramp, simulate } from './sequential.js';

const STREAMS = 3;
/** The model tries three fates for each call that an abort rejected. */
const MOST_ABORTED_WRITERS = 5;
const KINDS = ['write', 'read', 'fill', 'copy', 'add', 'sum', 'graph', 'run', 'run-buffer'];
const OTHER_KINDS = ['replace', 'upload', 'event', 'wait', 'abort', 'pause', 'new-stream'];

const step = fc.record({
  kind: fc.constantFrom(...KINDS, ...OTHER_KINDS),
  a: fc.nat(BUFFERS - 1),
  b: fc.nat(BUFFERS - 1),
  c: fc.nat(BUFFERS - 1),
  stream: fc.nat(STREAMS),
  value: fc.integer({ min: -99, max: 99 }),
  hasSignal: fc.boolean(),
});

/** The lengths take the small, medium and large staging paths. */
const program = fc.record({
  length: fc.constantFrom(1, 300, 300, 20_000, 20_000, 600_000),
  steps: fc.array(step, { minLength: 10, maxLength: 50, size: 'max' }),
});

export const programs = (numRuns, seed) => fc.sample(program, { numRuns, seed });

const REASON = new Error('aborted by the program');
const ABORTED = Symbol('aborted');

/** The only failure allowed is the abort, whether it reaches a call directly or through spoilt bytes. */
const outcomeOf = (promise) => promise.catch((error) => (error === REASON ? ABORTED : Promise.reject(error)));

/** Gives each step's outcome, where it has one, and then each buffer's final contents. */
async function execute(gpu, module, { length: n, steps }) {
  const streams = Array.from({ length: STREAMS }, () => gpu.stream());
  const buffers = Array.from({ length: BUFFERS }, () => gpu.alloc('i32', n));
  const [add, sum] = [module.kernel('add'), module.kernel('sum')];
  const everyIndex = new Int32Array(n).map((_, index) => index);
  const outcomes = [];
  let controller = new AbortController();
  let writers = 0;
  const disposeAll = () => {
    for (const resource of [...buffers, ...streams]) resource.dispose();
  };
  // Even a program that fails leaves nothing behind, and hangs if any of its promises does.
  await using _ending = {
    [Symbol.asyncDispose]: () => {
      disposeAll();
      return Promise.allSettled(outcomes);
    },
  };

  for (const [index, { kind, a, b, c, value, hasSignal, stream: streamIndex }] of steps.entries()) {
    const stream = streams[streamIndex];
    const mayAbort = hasSignal && (!ABORTABLE.includes(kind) || ++writers <= MOST_ABORTED_WRITERS);
    const signal = mayAbort ? controller.signal : undefined;
    const config = { threads: n, stream };
    const values = () => ramp(everyIndex, value);
    const start = (promise) => {
      outcomes[index] = outcomeOf(promise);
      outcomes[index].catch(() => {});
    };
    if (kind === 'write') start(buffers[a].write(values(), { stream, signal }));
    else if (kind === 'read') start(buffers[a].read({ stream, signal }));
    else if (kind === 'fill') buffers[a].subarray(n >> 1).fill(value, { stream });
    else if (kind === 'copy' && a !== b) buffers[a].copyTo(buffers[b], { stream });
    else if (kind === 'add') add.launch(config, n, value, buffers[a]);
    else if (kind === 'sum') sum.launch(config, n, buffers[a], buffers[b], buffers[c]);
    else if (kind === 'graph') {
      using graph = gpu.capture(() => sum.launch(config, n, buffers[a], buffers[b], buffers[c]));
      graph.launch({ stream });
    } else if (kind === 'run') {
      const result = new Int32Array(n).fill(-1);
      start(sum.run({ ...config, signal }, n, buffers[a], values(), output(result)).then(() => result));
    } else if (kind === 'run-buffer') {
      start(sum.run({ ...config, signal }, n, values(), buffers[a], buffers[b]));
    } else if (kind === 'replace' || kind === 'upload') {
      buffers[a].dispose();
      buffers[a] =
        kind === 'upload' ? await gpu.upload(values(), { stream }) : gpu.alloc('i32', n, { stream });
    } else if (kind === 'event') {
      using event = streams[a % STREAMS].record();
      streams[b % STREAMS].wait(event);
    } else if (kind === 'new-stream') {
      streams[a % STREAMS].dispose();
      streams[a % STREAMS] = gpu.stream();
    } else if (kind === 'abort') {
      controller.abort(REASON);
      controller = new AbortController();
    } else if (kind === 'wait') await outcomeOf((stream ?? gpu).synchronize());
    else if (kind === 'pause') await turns(a + 1);
  }

  for (const [index, buffer] of buffers.entries()) outcomes[steps.length + index] = outcomeOf(buffer.read());
  disposeAll();
  const settled = await Promise.all(outcomes);
  while ((await outcomeOf(gpu.synchronize())) === ABORTED);
  return { outcomes: settled, everyIndex };
}

/** Checks a program, and says how many of its calls were aborted. */
export async function runProgram(gpu, module, program) {
  const { length, steps } = program;
  const { outcomes, everyIndex } = await execute(gpu, module, program);
  const isAborted = (index) => outcomes[index] === ABORTED;
  const open = [...steps.keys()].filter((index) => ABORTABLE.includes(steps[index].kind) && isAborted(index));

  // Results are linear in the index within each half, so the halves' ends tell the possible histories apart.
  const samples = Int32Array.of(0, Math.max(0, (length >> 1) - 1), length >> 1, length - 1);
  const explains = (fates) =>
    [...simulate(program, samples, fates)].every(([index, expected]) =>
      isAborted(index)
        ? expected === undefined || steps[index]?.hasSignal
        : expected && samples.every((at, sample) => outcomes[index][at] === expected[sample]),
    );
  const fates = fatesFor(open).find(explains);
  expect(fates, `no sequential history explains ${JSON.stringify(program)}`).toBeDefined();
  for (const [index, expected] of simulate(program, everyIndex, fates)) {
    if (!isAborted(index)) expectSameBytes(outcomes[index], expected);
  }
  return outcomes.filter((outcome) => outcome === ABORTED).length;
}
