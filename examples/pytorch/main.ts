// Hands an array to a PyTorch model and takes its result back. Only tokens cross the pipe.
// It needs a python3 with PyTorch, or GPU_OFFLOAD_PYTHON naming one.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { openDevice } from 'gpu-offload';
import { arrays } from 'gpu-offload/array';

const [ROWS, CLASSES] = [4096, 10];
// This file runs from build/. In an application, the module is in node_modules/gpu-offload/python.
const inProject = (path: string) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));

await using gpu = await openDevice('auto');
const np = arrays(gpu);

using logits = np.rng(1).random([ROWS, CLASSES], { dtype: 'f32' }).mul(8);
using probabilities = np.zeros([ROWS, CLASSES], { dtype: 'f32' });
const request = { input: await logits.share(), output: await probabilities.share({ writable: true }) };

const model = promisify(execFile)(
  process.env.GPU_OFFLOAD_PYTHON ?? 'python3',
  ['-B', inProject('examples/pytorch/model.py')],
  { env: { ...process.env, PYTHONPATH: inProject('python') } },
);
// Other users can read a command line, so tokens stay off it.
model.child.stdin?.end(JSON.stringify(request));
await model;

const weights = np.exp(logits);
const expected = weights.div(weights.sum({ axis: 1, keepdims: true }));
const error = await probabilities.sub(expected).abs().max().item();
console.log(`PyTorch's softmax of ${ROWS} rows on ${gpu.info.name} (${gpu.info.id})`);
console.log(`  differs from ours by at most ${error.toExponential(1)}`);
