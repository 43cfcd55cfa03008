// It needs both folders of headers that the package carries: the host device's, and the one for host calls.
import assert from 'node:assert/strict';
import { openDevice, output } from 'gpu-offload';
import { arrays } from 'gpu-offload/array';
import { joinGroup } from 'gpu-offload/distributed';
import { serveHostCalls } from 'gpu-offload/omp';
import { MockMachine } from 'gpu-offload/testing';

await using gpu = await openDevice('host');
using module = await gpu.compile(`
  #include <gpu-offload/host-calls.h>
  __global__ void ask(int* answer) { *answer = gpu_offload::call<int>("twice", 21).value; }`);
using _calls = await serveHostCalls(module, { twice: (value: number) => 2 * value });

const answer = new Int32Array(1);
await module.kernel('ask', ['i32*']).run({ grid: 1, block: 1 }, output(answer));
assert.equal(answer[0], 42);
assert.equal(await arrays(gpu).asarray(answer).mul(2n).item(), 84);
await using group = await joinGroup(gpu, { rank: 0, size: 1 });
assert.deepEqual(await group.allGather(arrays(gpu).asarray(answer)).read(), answer);
assert.equal((await new MockMachine().listDevices())[0]?.backend, 'cuda');
