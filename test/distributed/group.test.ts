// A group's arguments, and how it fits with the rest of a device.

import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { arrays } from 'gpu-offload/array';
import { joinGroup } from 'gpu-offload/distributed';
import { expect, it, onTestFinished } from 'vitest';
import { folderWith } from '../compile/helpers.js';
import { mockMachine } from '../support/mock.js';
import { joinAll, PROGRAMS, runInThread } from '../support/ranks.js';

async function setUp(options = {}) {
  const { open } = mockMachine();
  const gpus = [await open('cuda', options), await open('cuda', options)];
  const groups = await joinAll(gpus);
  const [gpu] = gpus;
  const both = (work) =>
    Promise.all(groups.map((group, rank) => work(group, gpus[rank], arrays(gpus[rank]))));
  return { gpus, groups, both, gpu, group: groups[0], np: arrays(gpu), buffer: gpu.alloc('i32', 3) };
}

it('gives a group of one the same results', async () => {
  const { open } = mockMachine();
  for (const name of Object.keys(PROGRAMS).slice(0, 3)) await runInThread(name, [await open()]);
});

it.each([
  [undefined, /needs \{ rank, size \}/],
  [{ rank: 0 }, /size must be an integer/],
  [{ rank: 2, size: 2 }, /rank must be an integer from 0 to 1/],
  [{ rank: 0, size: 1, timeout: 0 }, /timeout must be/],
  [{ rank: 0, size: 1, port: 1 }, /has no option "port"/],
  ...['localhost', ':80', '127.0.0.1:0', '127.0.0.1:65536', 80].map((address) => [
    { rank: 0, size: 2, address },
    /written host:port/,
  ]),
  ...['0.0.0.0:1', '[::]:1', '[::ffff:0.0.0.0]:1'].map((address) => [
    { rank: 0, size: 2, address },
    /one of rank 0's interfaces/,
  ]),
])('refuses to join with %o', async (options, message) => {
  await expect(joinGroup(await mockMachine().open(), options)).rejects.toThrow(message);
});

it('refuses a wrong call without taking a place in the order', async () => {
  const { gpus, both, gpu, group, np, buffer } = await setUp();
  const x = np.zeros([3]);
  const throwing = [
    [() => group.allReduce([1]), /must be an NDArray or a DeviceBuffer/],
    [() => group.allReduce(x, { op: 'avg' }), /one of sum, prod, min, max, mean/],
    [() => group.allReduce(x, { root: 0 }), /no option "root"/],
    [() => group.allGather(x, { into: x }), /left out for an array/],
    [() => group.broadcast(x, { root: 2 }), /from 0 to 1/],
    [() => group.reduceScatter(x), /first axis that 2 ranks can share equally/],
    [() => group.allToAll(np.asarray(1)), /first axis/],
    [() => group.allReduce(x.astype('bool')), /takes numbers for 'sum', but got bool/],
    ...['prod', 'min', 'max'].map((op) => [
      () => group.allReduce(x.astype('c64'), { op }),
      /takes real numbers/,
    ]),
    [() => group.allReduce(arrays(gpus[1]).zeros([3])), /belongs to another device/],
    [() => group.receive({ shape: [1] }, 1), /a DeviceBuffer, or \{ dtype, shape \}/],
    [() => gpu.capture(() => group.allReduce(x)), /during capture/],
  ];
  for (const [call, message] of throwing) await expect(async () => call()).rejects.toThrow(message);
  const rejecting = [
    [group.allReduce(buffer, { op: 'mean' }), /floats for 'mean', but got i32/],
    [group.allReduce(buffer, { into: gpu.alloc('u32', 3) }), /must be a buffer of i32/],
    [group.allGather(buffer, { into: buffer }), /must have the length 6, but has 3/],
    [group.allGather(buffer), /2 ranks can share equally/],
    [group.allReduce(gpus[1].alloc('i32', 3)), /belongs to another device/],
    [group.barrier({ stream: gpus[1].stream() }), /belongs to another device/],
    [group.send(buffer, 0), /another than this one/],
    [group.receive(buffer, 2), /from 0 to 1/],
  ];
  await Promise.all(rejecting.map(([promise, message]) => expect(promise).rejects.toThrow(message)));
  expect(await both((each, _, { asarray }) => each.allReduce(asarray([2])).item())).toEqual([4, 4]);
});

it('only reads an attached buffer that is not writable', async () => {
  const { both, gpu, group } = await setUp();
  const attached = await gpu.attach(await (await gpu.upload(Int32Array.of(9), { shareable: true })).share());
  await expect(group.allReduce(attached)).rejects.toThrow(TypeError);
  await expect(group.receive(attached, 1)).rejects.toThrow(TypeError);
  const values = await both(async (each, own) => {
    const buffer = each.rank === 0 ? attached : own.alloc('i32', 1);
    await each.broadcast(buffer);
    return (await buffer.read())[0];
  });
  expect(values).toEqual([9, 9]);
});

it('finishes its pending calls when it is closed, and takes no more', async () => {
  const { both, group } = await setUp();
  const totals = await both(async (each, _, np) => {
    const total = each.allReduce(np.asarray([3]));
    await each.close();
    return total.item();
  });
  expect(totals).toEqual([6, 6]);
  await expect(group.barrier()).rejects.toMatchObject({ code: 'DISPOSED' });
  expect(inspect(group)).toMatch(/^Group \{\s+rank: 0,\s+size: 2,\s+device: 'cuda:0',\s+closed: true\s+\}$/);
});

it('leaves when its device is closed', async () => {
  const { gpus, group } = await setUp();
  const pending = group.barrier().catch((error) => error);
  await gpus[1].close();
  expect((await pending).message).toMatch(/rank 1 closed the group/);
});

it('keeps a failure that nothing awaited for synchronize, once', async () => {
  const { gpu, groups, group, buffer } = await setUp();
  await groups[1].close();
  group.allReduce(buffer);
  group.barrier();
  await expect(gpu.synchronize()).rejects.toMatchObject({ code: 'GROUP_FAILED' });
  await gpu.synchronize();
});

it("reports the failure of an array's collective that nothing reads, and not again after a read", async () => {
  const { both } = await setUp();
  await both(async (group, gpu, np) => {
    const total = group.allReduce(np.zeros([1 + group.rank]));
    await expect(group.rank === 0 ? gpu.synchronize() : total.add(1).read()).rejects.toThrow(/disagree/);
    await gpu.synchronize();
  });
});

it("gives no warning of a collective's failure while a read of its array is under way", async () => {
  const { both } = await setUp();
  const warnings = [];
  const note = ({ code }) => warnings.push(code);
  process.on('warning', note);
  onTestFinished(() => void process.off('warning', note));
  await both(async (group, gpu, np) => {
    using stream = gpu.stream();
    stream.callback(() => setTimeout(50));
    await expect(group.allReduce(np.zeros([1 + group.rank])).read({ stream })).rejects.toThrow(/disagree/);
  });
  expect(warnings).toEqual([]);
});

it('replaces a buffer that a failed group has poisoned', async () => {
  const { gpus, both } = await setUp();
  const buffers = gpus.map((gpu) => gpu.alloc('i32', 2));
  await both((group) =>
    expect(group.allReduce(buffers[group.rank].subarray(1 - group.rank))).rejects.toThrow(/disagree/),
  );
  buffers[0].fill(3);
  await Promise.all((await joinAll(gpus)).map((group) => group.broadcast(buffers[group.rank])));
  expect(await buffers[1].read()).toEqual(Int32Array.of(3, 3));
});

it('reports the failure of a collective whose result is empty', async () => {
  const { both } = await setUp();
  await both(async (group, gpu, np) => {
    const gathered = group.allGather(np.zeros([group.rank]));
    await expect(group.rank === 0 ? gpu.synchronize() : gathered.read()).rejects.toThrow(/disagree/);
  });
});

it('fails what reads an empty result that failed, or anything made from it', async () => {
  const { both } = await setUp();
  const folder = folderWith();
  await both(async (group, _gpu, np) => {
    const fine = group.allReduce(np.zeros([0, 2]), { op: 'mean' });
    expect([await fine.toArray(), await fine.sum().item()]).toEqual([[], 0]);
    const result = group.allReduce(np.zeros([0, 1 + group.rank], { dtype: 'i16' }));
    const [flat, ones] = [result.reshape([0]), np.ones([2], { dtype: 'i16' })];
    const reads = [
      result.read(),
      result.add(1).toArray(),
      result.sum().add(1n).item(),
      np.concat([ones, flat]).read(),
      np.einsum('i,i', flat, flat).item(),
      np.broadcastArrays(flat, flat)[1].read(),
      result.sum().toBuffer().read(),
      np.matmul(result.sum().reshape([1, 1]), np.ones([1, 1], { dtype: 'i16' })).read(),
      np
        .matmul(flat.reshape([40, 0]), flat.reshape([0, 40]))
        .matmul(np.ones([40, 40], { dtype: 'i16' }))
        .read(),
      np.save(pathToFileURL(join(folder, `sum${group.rank}.npy`)), result.sum()),
      result.share(),
      np.save(pathToFileURL(join(folder, `${group.rank}.npy`)), result),
      group.receive({ dtype: 'f32', shape: [0] }, 1 - group.rank).read(),
    ];
    expect(await Promise.all(reads.map((read) => read.catch(({ code }) => code)))).toEqual(
      reads.map(() => 'GROUP_FAILED'),
    );
    expect(await np.add(ones, 1).toArray()).toEqual([2, 2]);
  });
});

it('finds no circle through a callback that only attaches a handler to a message', async () => {
  const { both } = await setUp();
  const results = await both(async (group, gpu) => {
    const buffer = gpu.alloc('i32', 1);
    if (group.rank === 1) {
      await Promise.all([group.receive(buffer, 0), group.send(buffer, 0)]);
    } else {
      const [stream, source] = [gpu.stream(), await gpu.upload(Int32Array.of(7))];
      const echo = group.receive(buffer, 1);
      const called = stream.callback(async () => {
        echo.catch(() => {});
        await setTimeout(200);
      });
      await Promise.all([called, group.send(source, 1, { stream }), echo]);
    }
    return (await buffer.read())[0];
  });
  expect(results).toEqual([7, 7]);
});

it('fails the others when a checked kernel that wrote the input faults', async () => {
  const { both } = await setUp();
  const errors = await both(async (group, gpu) => {
    const write = await gpu.kernel(['i32', 'i32*'], (index, values) => {
      values[index] = 1;
    });
    const buffer = gpu.alloc('i32', 3);
    write.launch({ threads: 1 }, 3 * group.rank, buffer);
    return group.allReduce(buffer).catch(({ code }) => code);
  });
  expect(errors).toEqual(['GROUP_FAILED', 'OUT_OF_BOUNDS']);
});

it('runs a loop whose results together would not fit, with no await', async () => {
  const { both } = await setUp({ memoryLimit: 2 ** 21 });
  const lasts = await both((group, _, np) => {
    let x = np.ones([2 ** 14]);
    for (let round = 0; round < 40; round++) {
      using old = x;
      x = group.allReduce(old);
    }
    return x.at(-1).item();
  });
  expect(lasts).toEqual([2 ** 40, 2 ** 40]);
});

it('has more receives pending than a device has queues to lend', async () => {
  const { both } = await setUp();
  const numbers = Array.from({ length: 80 }, (_, index) => index);
  const received = await both(async (group, _, np) => {
    const reads = numbers.map(() => group.receive({ dtype: 'f64', shape: [1] }, 1 - group.rank).item());
    await Promise.all(numbers.map((number) => group.send(np.asarray([number]), 1 - group.rank)));
    return Promise.all(reads);
  });
  expect(received).toEqual([numbers, numbers]);
});

it("reads a buffer only after its stream's earlier work, also by way of arrays", async () => {
  const { both } = await setUp();
  const values = await both(async (group, gpu) => {
    using stream = gpu.stream();
    const buffer = await gpu.allocManaged('i16', 1);
    stream.callback(() => setTimeout(20).then(() => buffer.array.fill(4)));
    await group.allReduce(buffer, { stream });
    return buffer.array[0];
  });
  expect(values).toEqual([8, 8]);
});

it('shows in a trace', async () => {
  const { gpu, both } = await setUp();
  using trace = gpu.trace();
  await both((group, own) => group.allReduce(own.alloc('f32', 2)));
  expect(JSON.stringify(await trace.stop())).toContain('allReduce');
});
