// At the limit on queued work, a call is refused before it has changed anything, or is done whole.

import { arrays } from 'gpu-offload/array';
import { describe, expect, it } from 'vitest';
import { Device } from '../../lib/api/device.js';
import { MOST_QUEUED_CALLS } from '../../lib/runtime/queue/scheduler.js';
import { mockDevice, mockMachine, withRoom } from '../support/mock.js';
import { joinAll } from '../support/ranks.js';
import { failureOf, MiB } from '../support/values.js';

const ONE = { threads: 1 };
const REFUSAL = 'all the queued work';
const first = async (data) => (await data.read())[0];

/** Two opens in a group, and what gives each its own value of a pair. */
async function twoRanks() {
  const { open } = mockMachine();
  const gpus = [await open(), await open()];
  const upload = (...values) =>
    Promise.all(gpus.map((gpu, rank) => gpu.upload(Float32Array.of(values[rank]))));
  return { gpus, groups: await joinAll(gpus), upload };
}

describe.each([1, 2, 3, 4, 5, 6])('with room for %i calls', (room) => {
  it('a launch takes a struct that has yet to be written', async () => {
    const { gpu, module } = await mockDevice();
    const [map, values, stream] = [new Int32Array(2), gpu.alloc('f32', 1), gpu.stream()];
    const source = await gpu.upload(Int32Array.of(0x3f800000, 7));
    source.read({ into: map, stream });
    withRoom(gpu, room, () => module.kernel('affine').launch({ ...ONE, stream }, map, 1, values));
    expect(await first(values)).toBe(7);
  });

  it('an update in place keeps the old array', async () => {
    const { gpu } = await mockDevice();
    const np = arrays(gpu);
    let old = await np.upload(new Float32Array(MiB));
    const one = await np.upload(Float32Array.of(1));
    // So that its kernels are compiled, and its memory is at hand.
    for (let round = 0; round < 3; round++) {
      old = old.with(['0:1'], one.add(0));
      np.eval(old);
      await gpu.synchronize();
    }
    for (const buffer of Array.from({ length: 8 }, () => gpu.allocUnsafe('f32', 1))) buffer.dispose();
    const updated = old.with(['0:1'], one.add(1));
    await Promise.allSettled([withRoom(gpu, room, async () => np.eval(updated))]);
    await gpu.synchronize();
    expect([await first(old), await first(updated)]).toEqual([1, 2]);
  });

  it('an array whose indexes are checked can be read', async () => {
    const { gpu } = await mockDevice();
    const np = arrays(gpu);
    const [x, index] = [await np.upload(Float32Array.of(5, 6, 7)), await np.upload(Int32Array.of(2))];
    await np.take(x, index).read();
    const taken = np.take(x, index);
    withRoom(gpu, room, () => np.eval(taken));
    expect([await first(taken), await first(taken.add(1))]).toEqual([7, 8]);
  });

  it("a buffer's collective that goes through arrays is done", async () => {
    const { gpus, groups, upload } = await twoRanks();
    const max = (buffer, rank) => groups[rank].allReduce(buffer, { op: 'max' });
    await Promise.all((await upload(0, 0)).map(max));
    const pair = await upload(1, 2);
    await Promise.all([withRoom(gpus[0], room, () => max(pair[0], 0)), max(pair[1], 1)]);
    expect(await Promise.all(pair.map(first))).toEqual([2, 2]);
  });

  it("an array's collective is done", async () => {
    const { gpus, groups, upload } = await twoRanks();
    const pair = (await upload(1, 2)).map((buffer, rank) => arrays(gpus[rank]).asarray(buffer));
    const max = (rank) => groups[rank].allReduce(pair[rank], { op: 'max' });
    expect(await Promise.all([withRoom(gpus[0], room, () => max(0)), max(1)].map(first))).toEqual([2, 2]);
  });

  it('a copy between two opens is done', async () => {
    const { gpus, upload } = await twoRanks();
    const [target, source] = await upload(1, 2);
    source.fill(3);
    withRoom(gpus[0], room, () => source.copyTo(target));
    expect(await first(target)).toBe(3);
  });
});

describe('with no room', () => {
  it('a launch queues no part of itself', async () => {
    const { gpu, module } = await mockDevice();
    const { scheduler } = Device.sessionOf(gpu).runtime;
    const [map, values] = [new Int32Array(2), gpu.alloc('f32', 1)];
    gpu.alloc('i32', 2).read({ into: map });
    withRoom(gpu, 0, () => {
      expect(() => module.kernel('affine').launch(ONE, map, 1, values)).toThrow(REFUSAL);
      expect(scheduler.queuedCalls).toBe(MOST_QUEUED_CALLS);
    });
  });

  it.each(['sum', 'max'])('a %s of buffers fails the group, so no later one takes its place', async (op) => {
    const { gpus, groups, upload } = await twoRanks();
    const pair = await upload(1, 2);
    const reduce = (rank) => failureOf(groups[rank].allReduce(pair[rank], { op }));
    expect((await withRoom(gpus[0], 0, () => reduce(0))).message).toContain(REFUSAL);
    expect((await Promise.all([reduce(0), reduce(1)])).map(({ code }) => code)).toEqual(
      Array(2).fill('GROUP_FAILED'),
    );
  });

  it('the sending of a lazy array fails the group likewise', async () => {
    const { gpus, groups } = await twoRanks();
    const send = (value) => failureOf(groups[0].send(arrays(gpus[0]).full([1], value), 1));
    expect((await withRoom(gpus[0], 0, () => send(1))).message).toContain(REFUSAL);
    const errors = await Promise.all([send(2), failureOf(groups[1].receive(gpus[1].alloc('f32', 1), 0))]);
    expect(errors.map(({ code }) => code)).toEqual(Array(2).fill('GROUP_FAILED'));
  });
});
