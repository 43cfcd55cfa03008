// The ranks of a group, as opens in this thread or as processes. Both kinds `run` a program at every rank.

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import { arrays } from 'gpu-offload/array';
import { joinGroup } from 'gpu-offload/distributed';
import { FAILURES } from '../distributed/failures.js';
import { RANDOM } from '../distributed/random.js';
import { RESULTS } from '../distributed/results.js';

const RANK = fileURLToPath(new URL('../distributed/rank.js', import.meta.url));

export const PROGRAMS = { ...RESULTS, ...RANDOM, ...FAILURES };

/** A loopback port that this test has just had. */
export async function freeAddress() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

export function joinAll(gpus, options = {}) {
  return Promise.all(gpus.map((gpu, rank) => joinGroup(gpu, { rank, size: gpus.length, ...options })));
}

/** With `isQuick`, programs keep to a few types, since each costs a compile. */
export async function runInThread(name, gpus, { address = undefined, isQuick = false } = {}) {
  const size = gpus.length;
  const groups = await joinAll(gpus, { address, timeout: 60_000 });
  const run = (gpu, rank) => {
    const join = (options) => joinGroup(gpu, { rank, size, address, timeout: 60_000, ...options });
    const np = arrays(gpu);
    return np.scope(() =>
      PROGRAMS[name]({ gpu, np, group: groups[rank], rank, size, join, isQuick, patience: 400 }),
    );
  };
  await Promise.all(gpus.map(run));
}

/** Each has its own `NCCL_HOSTID`, so that they can share a GPU. */
export async function startProcesses(size, device) {
  const address = await freeAddress();
  const children = Array.from({ length: size }, (_, rank) =>
    fork(RANK, [JSON.stringify({ rank, size, address })], {
      env: { ...process.env, GPU_OFFLOAD_DEVICE: device, NCCL_HOSTID: `rank-${rank}` },
      execArgv: [],
    }),
  );
  const exits = children.map((child) => once(child, 'exit'));
  const answerOf = async (rank) => {
    const [answer] = await Promise.race([
      once(children[rank], 'message'),
      exits[rank].then(([code, signal]) => [{ error: `rank ${rank} ended with ${signal ?? code}` }]),
    ]);
    if (answer.error) throw new Error(answer.error);
    return answer.result;
  };
  const runAt = (rank, name, given) => {
    children[rank].send({ name, given });
    return answerOf(rank);
  };
  const stop = async () => {
    for (const child of children) child.kill('SIGKILL');
    await Promise.all(exits);
  };
  await Promise.all(children.map((_, rank) => answerOf(rank))).catch((error) =>
    stop().then(() => Promise.reject(error)),
  );
  return {
    children,
    exits,
    runAt,
    stop,
    /** It waits for all, so that no answer is left over for the next program. */
    async run(name) {
      const answers = children.map((_, rank) => runAt(rank, name, undefined));
      await Promise.allSettled(answers);
      return Promise.all(answers);
    },
  };
}
