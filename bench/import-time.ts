// What importing each entry point adds to starting Node. The runs are interleaved, so that a change in the
// machine's load falls on all alike.
import { spawnSync } from 'node:child_process';
import { summarize } from './statistics.js';

const ROUNDS = 41;
const TARGET_MS = 25;
const ENTRY_POINTS = [
  'gpu-offload',
  'gpu-offload/array',
  'gpu-offload/distributed',
  'gpu-offload/omp',
  'gpu-offload/testing',
];

interface Cost {
  readonly wall: number;
  readonly cpu: number;
}

/** Milliseconds for a whole process. It resolves the package from the working folder. */
function start(entryPoint?: string): Cost {
  const source = `${entryPoint ? `import '${entryPoint}';` : ''}
    const { user, system } = process.cpuUsage();
    process.stdout.write(String((user + system) / 1000));`;
  const before = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', source]);
  if (status !== 0) throw new Error(`Could not import ${entryPoint}: ${stderr}`);
  return { wall: performance.now() - before, cpu: Number(stdout) };
}

const added = new Map(ENTRY_POINTS.map((entryPoint) => [entryPoint, [] as Cost[]]));
for (let round = 0; round < ROUNDS; round++) {
  const bare = start();
  for (const [entryPoint, costs] of added) {
    const { wall, cpu } = start(entryPoint);
    costs.push({ wall: wall - bare.wall, cpu: cpu - bare.cpu });
  }
}

console.log(
  `Added to starting Node ${process.versions.node}, median of ${ROUNDS}; the target for the first is ${TARGET_MS} ms`,
);
for (const [entryPoint, costs] of added) {
  const show = (kind: keyof Cost) =>
    `${summarize(costs.map((cost) => cost[kind])).median.toFixed(1)} ms ${kind}`;
  console.log(`${entryPoint.padEnd(20)} ${show('wall')}, ${show('cpu')}`);
}
