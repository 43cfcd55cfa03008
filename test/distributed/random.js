// Random programs of unawaited calls, on overlapping views and several streams, against a model of every rank's memory.

import assert from 'node:assert/strict';

const SEEDS = Number(process.env.GPU_OFFLOAD_TEST_SEEDS ?? 3);
const STEPS = 30;
const PART = 4;

/** Each makes its calls, and gives what the target then holds at a rank. `inputs` is every rank's source. */
const CALLS = [
  ({ source, target, stream, group, step }) => {
    const valuesAt = (rank) =>
      Int32Array.from({ length: source.length }, (_, index) => 100 * rank + step + index);
    target.write(valuesAt(group.rank), { stream });
    return valuesAt;
  },
  ({ source, target, stream, group, sum }) => {
    group.allReduce(source, { into: target, stream });
    return () => sum;
  },
  ({ source, target, stream, group, np, sum }) => {
    const total = group.allReduce(np.asarray(source)).toBuffer();
    total.copyTo(target, { stream });
    total.dispose();
    return () => sum;
  },
  ({ source, target, stream, group, inputs, below }) => {
    const root = below(group.size);
    group.broadcast(source, { into: target, stream, root });
    return () => inputs[root];
  },
  ({ source, target, stream, group, inputs }) => {
    group.allToAll(source, { into: target, stream });
    return (rank) => inputs.flatMap((input) => [...input.subarray(rank * PART, (rank + 1) * PART)]);
  },
  ({ source, target, stream, group, inputs, below, overlaps }) => {
    const { size } = group;
    const distance = 1 + below(size - 1);
    const senderOf = (rank) => (rank + size - distance) % size;
    const calls = [
      () => group.send(source, (group.rank + distance) % size, { stream }),
      () => group.receive(target, senderOf(group.rank), { stream }),
    ];
    for (const call of below(2) && !overlaps ? calls.reverse() : calls) call();
    return (rank) => inputs[senderOf(rank)];
  },
];

async function runProgram({ gpu, np, group }, seed) {
  let state = seed;
  const below = (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
  const length = group.size * PART;
  const streams = [undefined, gpu.stream(), gpu.stream()];
  const buffers = [0, 1].map(() => gpu.alloc('i32', 2 * length));
  const models = buffers.map(() => Array.from({ length: group.size }, () => new Int32Array(2 * length)));
  const [reads, expected] = [[], []];
  for (let step = 0; step < STEPS; step++) {
    const [from, to, start, place] = [below(2), below(2), below(length + 1), below(length + 1)];
    const inputs = models[from].map((model) => model.slice(start, start + length));
    const resultAt = CALLS[step < 4 ? 0 : below(CALLS.length)]({
      ...{ group, np, step, below, inputs },
      source: buffers[from].subarray(start, start + length),
      target: buffers[to].subarray(place, place + length),
      overlaps: from === to && Math.abs(start - place) < length,
      stream: streams[below(3)],
      sum: inputs.reduce((total, input) => total.map((value, index) => value + input[index])),
    });
    for (const [rank, model] of models[to].entries()) model.set(resultAt(rank), place);
    if (below(3) > 0) continue;
    reads.push(buffers[to].read({ stream: streams[below(3)] }));
    expected.push(models[to][group.rank].slice());
  }
  assert.deepEqual({ seed, reads: await Promise.all(reads) }, { seed, reads: expected });
  await gpu.synchronize();
  for (const each of [...buffers, ...streams]) each?.dispose();
}

export const RANDOM = {
  async 'random programs give what their order says'(context) {
    for (let seed = 1; seed <= SEEDS; seed++) await runProgram(context, seed);
  },
};
