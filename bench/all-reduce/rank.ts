// One of this library's two ranks, for main.ts.
import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { openDevice } from 'gpu-offload';
import { joinGroup } from 'gpu-offload/distributed';

const [rank, device, address] = process.argv.slice(2);
await using gpu = await openDevice(`cuda:${device}`);
await using group = await joinGroup(gpu, { rank: Number(rank), size: 2, address });

for await (const line of createInterface(process.stdin)) {
  const [bytes, calls] = line.split(' ').map(Number) as [number, number];
  using buffer = gpu.alloc('f32', bytes / 4);
  buffer.fill(1);
  await gpu.synchronize();
  const [times, delays]: [number[], number[]] = [[], []];
  let tick = performance.now();
  const timer = setInterval(() => {
    delays.push(Math.max(0, performance.now() - tick - 1));
    tick = performance.now();
  }, 1);
  for (let call = 0; call < calls; call++) {
    const start = performance.now();
    await group.allReduce(buffer);
    times.push(performance.now() - start);
  }
  clearInterval(timer);
  assert.equal((await buffer.subarray(-1).read())[0], 2 ** calls);
  console.log(JSON.stringify({ times, delays: [0, ...delays] }));
}
