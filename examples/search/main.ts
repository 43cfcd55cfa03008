// Keeps embeddings on the device, and finds those nearest to a query.
import { openDevice, output } from 'gpu-offload';

// Relative to the compiled program, which lies in build/examples/search/.
const KERNELS = new URL('../../../examples/search/search.cu', import.meta.url);
const [COUNT, DIMENSIONS, K] = [50_000, 384, 5];
const [BLOCKS, BLOCK] = [32, 256];

interface Match {
  row: number;
  score: number;
}

const embeddings = new Float32Array(COUNT * DIMENSIONS);
for (let i = 0, state = 1; i < embeddings.length; i++) {
  state = (state * 48271) % 0x7fffffff;
  embeddings[i] = state / 0x7fffffff - 0.5;
}
const embeddingAt = (row: number) => embeddings.subarray(row * DIMENSIONS, (row + 1) * DIMENSIONS);
const topK = (matches: Match[]) => matches.sort((a, b) => b.score - a.score).slice(0, K);

await using gpu = await openDevice('auto');
const module = await gpu.compile(KERNELS, { defines: { BLOCK } });
const cosines = module.kernel('cosines', ['i32', 'i32', 'const f32*', 'const f32*', 'f32*']);
const best = module.kernel('best', ['i32', 'i32', 'f32*', 'f32*', 'i32*']);
using index = await gpu.upload(embeddings);

async function search(query: Float32Array): Promise<Match[]> {
  using scores = gpu.allocUnsafe('f32', COUNT);
  const [bestScores, bestRows] = [new Float32Array(BLOCKS * K), new Int32Array(BLOCKS * K)];
  // The second call reads what the first writes, so the library orders them.
  await Promise.all([
    cosines.run({ threads: COUNT * 32, block: BLOCK }, COUNT, DIMENSIONS, index, query, scores),
    best.run({ grid: BLOCKS, block: BLOCK }, COUNT, K, scores, output(bestScores), output(bestRows)),
  ]);
  return topK(Array.from(bestRows, (row, i) => ({ row, score: bestScores[i] as number })));
}

function searchInJavaScript(query: Float32Array): Match[] {
  const dot = (a: Float32Array, b: Float32Array) =>
    a.reduce((sum, value, i) => sum + value * (b[i] as number), 0);
  const cosine = (a: Float32Array) => dot(a, query) / Math.sqrt(dot(a, a) * dot(query, query));
  return topK(Array.from({ length: COUNT }, (_, row) => ({ row, score: cosine(embeddingAt(row)) })));
}

// A blend of two rows, which should come first and second.
const query = embeddingAt(1234).map((value, i) => 2 * value + (embeddingAt(40_000)[i] as number));
await search(query);
const start = performance.now();
const matches = await search(query);
const milliseconds = (performance.now() - start).toFixed(2);

console.log(`Searched ${COUNT} embeddings in ${milliseconds} ms on ${gpu.info.name} (${gpu.info.id})`);
for (const { row, score } of matches) console.log(`  row ${String(row).padEnd(7)}${score.toFixed(4)}`);
const isRight = searchInJavaScript(query).every(({ row }, rank) => row === matches[rank]?.row);
console.log(isRight ? 'The ranking matches JavaScript.' : 'JavaScript ranks them differently.');
if (!isRight) process.exitCode = 1;
