// Times an all-reduce between two processes, against PyTorch's call of the same NCCL. The two pairs take turns, so
// that a change in the machine's load falls on both alike. With one GPU, its ranks share that.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { listDevices } from 'gpu-offload';
import { sourcePath } from '../paths.js';
import { summarize } from '../statistics.js';

const RANKS = [0, 1];
const SIZES = [64 * 2 ** 20, 4096];
const TURNS = Number(process.argv[2] ?? 8);
const CALLS_PER_TURN = 6;

/** In milliseconds. Each delay is how late a timer of 1 ms was. */
interface Turn {
  readonly times: number[];
  readonly delays?: number[];
}

const gpus = (await listDevices()).filter(({ backend }) => backend === 'cuda');
if (gpus.length === 0) throw new Error('This needs an NVIDIA GPU');

/** A rank answers each line, of a size in bytes and a number of calls, with a `Turn`. */
function start(command: string, script: string, meetingPoint: string) {
  const ranks = RANKS.map((rank) => {
    const env = {
      ...process.env,
      ...(gpus.length === 1 && { NCCL_HOSTID: `rank-${rank}` }),
      NCCL_SOCKET_IFNAME: '=lo',
      NCCL_RAS_ENABLE: '0',
    };
    const args = [script, `${rank}`, `${rank % gpus.length}`, meetingPoint];
    const { stdin, stdout } = spawn(command, args, { env, stdio: ['pipe', 'pipe', 'inherit'] });
    return { stdin, lines: createInterface(stdout)[Symbol.asyncIterator]() };
  });
  return {
    turn: (bytes: number): Promise<Turn[]> =>
      Promise.all(
        ranks.map(async ({ stdin, lines }) => {
          stdin.write(`${bytes} ${CALLS_PER_TURN}\n`);
          const { done, value } = await lines.next();
          if (done) throw new Error(`${script} ended early`);
          return JSON.parse(value);
        }),
      ),
    end: () => ranks.map(({ stdin }) => stdin.end()),
  };
}

const server = createServer().listen(0, '127.0.0.1');
await once(server, 'listening');
const { port } = server.address() as AddressInfo;
await once(server.close(), 'close');
const folder = mkdtempSync(join(tmpdir(), 'all-reduce-'));
process.on('exit', () => rmSync(folder, { recursive: true }));

const pairs = [
  start(process.execPath, fileURLToPath(new URL('rank.js', import.meta.url)), `127.0.0.1:${port}`),
  start('python3', sourcePath('python/all_reduce.py'), join(folder, 'store')),
];
console.log(`Two ranks on ${gpus.length === 1 ? 'one' : 'two'} ${gpus[0]?.name}; medians and quartiles`);
for (const bytes of SIZES) {
  await Promise.all(pairs.map(({ turn }) => turn(bytes)));
  const turns: [Turn[], Turn[]] = [[], []];
  for (let round = 0; round < TURNS; round++)
    for (const [index, { turn }] of pairs.entries()) turns[index]?.push(...(await turn(bytes)));
  // The first call of a turn also waits for the other rank to read its line.
  const summaryOf = (own: Turn[]) => summarize(own.flatMap(({ times }) => times.slice(1)));
  const [ours, theirs] = [summaryOf(turns[0]), summaryOf(turns[1])];
  const show = ({ median, lowerQuartile, upperQuartile }: typeof ours) =>
    `${median.toFixed(2)} ms (${lowerQuartile.toFixed(2)}-${upperQuartile.toFixed(2)})`;
  const { p99, max } = summarize(turns[0].flatMap(({ delays = [] }) => delays));
  console.log(
    `${bytes} bytes: ${show(ours)} against PyTorch's ${show(theirs)}, ${(ours.median / theirs.median).toFixed(2)}x; ` +
      `event-loop delay ${p99.toFixed(2)} ms at the 99th percentile, and at most ${max.toFixed(2)}`,
  );
}
for (const { end } of pairs) end();
