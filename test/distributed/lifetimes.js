// What ranks that are processes run while one of them ends.

import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

const LISTENING = '0A';

function socketsOfProcess() {
  return readdirSync('/proc/self/fd').flatMap((descriptor) => {
    try {
      return /^socket:\[(\d+)\]/.exec(readlinkSync(`/proc/self/fd/${descriptor}`))?.[1] ?? [];
    } catch {
      return [];
    }
  });
}

export const LIFETIMES = {
  /** The victim stops itself a while into a run of large collectives. The others tell how and when theirs failed. */
  async interrupted({ gpu, rank, join }, { victim, how, timeout }) {
    const group = await join({ timeout });
    const buffer = gpu.alloc('f32', gpu.info.backend === 'cuda' ? 2 ** 25 : 2 ** 16);
    await group.allReduce(buffer);
    const stop = () => (how === 'exit' ? process.exit(0) : process.kill(process.pid, how));
    if (rank === victim) setTimeout(stop, 30);
    const start = performance.now();
    try {
      for (;;) await group.allReduce(buffer);
    } catch ({ code, message }) {
      const milliseconds = performance.now() - start;
      await group.close();
      buffer.dispose();
      return { code, message, milliseconds };
    }
  },

  async regrouped({ np, rank, join }, { survivors }) {
    const group = await join({ rank: survivors.indexOf(rank), size: survivors.length });
    const ranks = await group.allGather(np.asarray([rank])).toArray();
    await group.close();
    return ranks;
  },

  /** The address of each socket that this process listens on, as the kernel writes it. */
  async listening({ np, group }) {
    await group.allReduce(np.asarray([1])).item();
    const own = socketsOfProcess();
    return readdirSync('/proc/self/net')
      .filter((table) => /^tcp6?$/.test(table))
      .flatMap((table) => readFileSync(`/proc/self/net/${table}`, 'utf8').split('\n'))
      .map((line) => line.trim().split(/\s+/))
      .filter((fields) => fields[3] === LISTENING && own.includes(fields[9]))
      .map((fields) => fields[1].split(':')[0]);
  },
};
