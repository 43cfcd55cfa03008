// Four workers search one index, which the device holds only once.
import { on, once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { openDevice } from 'gpu-offload';
import { type ArrayToken, arrays } from 'gpu-offload/array';

const [COUNT, DIMENSIONS, WORKERS] = [50_000, 384, 4];

await using gpu = await openDevice('auto');
const np = arrays(gpu);

if (isMainThread) {
  // Real ones would come from `await np.load(fileURL, { dtype: 'f32' })`.
  using index = np.scope(() => {
    const embeddings = np.rng(1).random([COUNT, DIMENSIONS], { dtype: 'f32' }).sub(0.5);
    return embeddings.div(np.linalg.vectorNorm(embeddings, { axis: 1, keepdims: true }));
  });
  const token = await index.share();
  const workers = Array.from(
    { length: WORKERS },
    () => new Worker(new URL(import.meta.url), { workerData: token }),
  );

  // Each query is a row of the index, which should come first.
  const ask = async (worker: Worker, number: number) => {
    worker.postMessage(await np.scope(() => index.at(1000 * (number + 1)).read()));
    const [{ rows, bytes }] = await once(worker, 'message');
    await worker.terminate();
    return `  worker ${number} found rows ${rows.join(', ')}, and keeps ${bytes} bytes of its own`;
  };
  const answers = await Promise.all(workers.map(ask));
  console.log(`An index of ${Math.round(token.size / 2 ** 20)} MiB on ${gpu.info.name} (${gpu.info.id})`);
  console.log(answers.join('\n'));
} else if (parentPort) {
  using index = await np.attach(workerData as ArrayToken<'f32'>);
  for await (const [query] of on(parentPort, 'message')) {
    const rows = await np.scope(() =>
      index
        .matmul(np.asarray(query as Float32Array))
        .topk(3)
        .indices.toArray(),
    );
    parentPort.postMessage({ rows, bytes: gpu.memory().inUse });
  }
}
