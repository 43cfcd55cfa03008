// What each rank runs of a group that fails. `join` gives a new group of the same ranks.

import assert from 'node:assert/strict';

const failed = (message) => ({ code: 'GROUP_FAILED', message });

/** The last rank makes the second call, and the others the first. */
const disagreement = (usual, odd, message) => async (context) => {
  const { gpu, rank, size, join } = context;
  const group = await join();
  const buffer = gpu.alloc('f32', 6);
  await assert.rejects((rank < size - 1 ? usual : odd)({ ...context, group, buffer }), failed(message));
  await group.close();
};

const sum = ({ group, buffer }) => group.allReduce(buffer);

export const FAILURES = {
  'ranks disagree on the operation': disagreement(
    sum,
    ({ group }) => group.barrier(),
    /disagree on collective 1.*barrier\(\)/,
  ),
  'ranks disagree on a count': disagreement(
    sum,
    ({ group, buffer }) => group.allReduce(buffer.subarray(6)),
    /disagree.*f32\[0\]/,
  ),
  'ranks disagree on a type': disagreement(
    sum,
    ({ group, buffer }) => group.allReduce(buffer.view('i32')),
    /disagree.*i32\[6\]/,
  ),
  'ranks disagree on an op': disagreement(
    sum,
    ({ group, buffer }) => group.allReduce(buffer, { op: 'prod' }),
    /disagree.*'prod'/,
  ),
  'ranks disagree on a root': disagreement(
    ({ group, buffer }) => group.broadcast(buffer),
    ({ group, buffer }) => group.broadcast(buffer, { root: 1 }),
    /disagree.*root: 1/,
  ),
  'ranks disagree on a shape': disagreement(
    ({ group, np }) => group.allGather(np.asarray([[1, 2]])).read(),
    ({ group, np }) => group.allGather(np.asarray([[1], [2]])).read(),
    /disagree.*f64\[2, 1\]/,
  ),
  'ranks disagree on a message': disagreement(
    ({ group, buffer, size }) => group.send(buffer, size - 1),
    ({ group, buffer }) => group.receive(buffer.subarray(1), 0),
    /disagree on message 1 from rank 0.*f32\[5\]/,
  ),

  async 'every rank receives and then sends the same elements'({ gpu, np, rank, size, join }) {
    const [from, to] = [(rank + size - 1) % size, (rank + 1) % size];
    const buffer = gpu.alloc('f32', 4);
    const expected = failed(/wait for one another for ever: at rank \d, message 1 .* follows message 1/);
    for (const calls of [
      (group) => [group.receive(buffer, from), group.send(buffer, to)],
      (group) => [group.send(group.receive({ dtype: 'f32', shape: [4] }, from).add(1), to)],
    ]) {
      const group = await join();
      for (const call of calls(group)) await assert.rejects(call, expected);
      await group.close();
      buffer.fill(0);
    }
    // One rank that starts the chain, however late, makes it no circle.
    const group = await join();
    if (rank === 0) await new Promise((resolve) => setTimeout(resolve, 150));
    const started = rank === 0 && group.send(np.asarray(1), to);
    const count = group.receive({ dtype: 'f64', shape: [] }, from);
    await (started || group.send(count.add(1), to));
    assert.equal(await count.item(), rank || size);
    await group.close();
  },

  async 'a rank has a poisoned input'({ gpu, np, rank, join }) {
    const group = await join();
    const x = np.asarray([1, 2]).take(np.asarray(Int32Array.of(0, rank === 1 ? 9 : 1)));
    const result = group.allReduce(x);
    const later = gpu.alloc('f32', 4);
    const expected = failed(/rank 1 could not do its part of collective 1: .*9/);
    await assert.rejects(result.read(), rank === 1 ? { code: 'OUT_OF_BOUNDS' } : expected);
    await assert.rejects(group.allReduce(later), expected);
    await assert.rejects(later.read(), expected);
    later.fill(3);
    assert.deepEqual([...(await later.read())], [3, 3, 3, 3]);
    await group.close();
  },

  async 'a rank does not come, and the others go on in a new group'({ gpu, np, rank, size, join, patience }) {
    const group = await join({ timeout: patience });
    const buffer = gpu.alloc('f32', 4);
    if (rank !== 1) {
      const unawaited = group.allReduce(buffer);
      await assert.rejects(group.barrier(), failed(/rank 1 did not come to collective 1, allReduce/));
      await assert.rejects(unawaited, { code: 'GROUP_FAILED' });
    }
    const second = await join();
    await assert.rejects(group.barrier(), { code: 'GROUP_FAILED' });
    await group.close();
    assert.equal(await second.allReduce(np.asarray([1])).item(), size);
    await second.close();
  },

  async 'rank 0 closes early, and only what needs it fails'({ np, rank, size, join }) {
    const group = await join();
    if (rank === 0) return group.close();
    await new Promise((resolve) => setTimeout(resolve, 20));
    if (size > 2 && rank === 1) await group.send(np.asarray([5]), 2);
    if (rank === 2) assert.equal(await group.receive({ dtype: 'f64', shape: [1] }, 1).item(), 5);
    await assert.rejects(group.barrier(), failed(/rank 0 closed the group/));
    await group.close();
  },
};
