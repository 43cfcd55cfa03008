// Lloyd's algorithm, with the points spread over ranks. Only the sums and the counts pass between them.
//
//   torchrun --no-python --nproc-per-node 2 node build/examples/k-means-ranks/main.js
//   node build/examples/k-means-ranks/main.js RANK SIZE 127.0.0.1:29600     (once for each rank)
import { listDevices, openDevice } from 'gpu-offload';
import { arrays, type NDArray } from 'gpu-offload/array';
import { joinGroup, localRank } from 'gpu-offload/distributed';

const [COUNT_PER_RANK, FEATURES, K] = [50_000, 16, 8];
const MOST_ROUNDS = 50;

const [rank, size, address] = process.argv.slice(2);
const gpus = (await listDevices()).filter(({ backend }) => backend === 'cuda').length;
await using gpu = await openDevice(gpus > 1 ? `cuda:${(rank ? Number(rank) : localRank()) % gpus}` : 'auto');
await using group = await joinGroup(gpu, rank ? { rank: Number(rank), size: Number(size), address } : {});
const np = arrays(gpu);

/** Gives each centre the mean of all ranks' points that are nearest to it. One that has none stays. */
function improve(points: NDArray<'f32'>, centres: NDArray<'f32'>): NDArray<'f32'> {
  const nearest = centres.square().sum({ axis: 1 }).sub(points.matmul(centres.T).mul(2)).argmin({ axis: 1 });
  const sums = group.allReduce(centres.zerosLike().with([nearest], points, { combine: 'add' }));
  const counts = group.allReduce(nearest.bincount({ length: K })).at(':', null);
  return np.where(counts.greater(0), sums.div(counts), centres);
}

// Every rank has its own points. Point i is near the true centre i % K, so rank 0's first K make a good start.
const truth = np.rng(7).random([K, FEATURES], { dtype: 'f32' }).mul(10);
const noise = np
  .rng(100 + group.rank)
  .random([COUNT_PER_RANK / K, K, FEATURES], { dtype: 'f32' })
  .sub(0.5);
const points = truth.add(noise.mul(8)).reshape([COUNT_PER_RANK, FEATURES]).eval();

// All ranks get the same centres, so they stop after the same round.
let centres = group.broadcast(points.at(`:${K}`));
let rounds = 0;
for (let moved = Infinity; moved > 1e-3 && rounds < MOST_ROUNDS; rounds++) {
  using old = centres;
  centres = np.scope(() => improve(points, old));
  moved = await np.scope(() => centres.sub(old).abs().max().item());
}

const error = await centres.sub(truth).abs().max().item();
const where = `rank ${group.rank} of ${group.size}, on ${gpu.info.name} (${gpu.info.id})`;
console.log(`Clustered ${COUNT_PER_RANK * group.size} points in ${rounds} rounds as ${where}`);
console.log(`Every centre is within ${error.toFixed(2)} of the true one`);
