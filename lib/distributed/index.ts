/// <reference lib="esnext.disposable" preserve="true" />

import { Device } from '../api/device.js';
import { homeOf } from '../array/namespace.js';
import { checkInteger, checkOptions, wrongType } from '../base/check.js';
import { Group } from './group.js';
import { launchedAddress, launchedLocalRank, launchedPlace, MOST_RANKS } from './launchers.js';
import { parseAddress } from './meeting.js';
import { Rank } from './rank.js';

export type { ReduceOp } from '../base/collective.js';
export type { BufferOptions, Group, Reduced, ReduceOptions, RootOptions } from './group.js';

const DEFAULT_TIMEOUT_MS = 300_000;
/** The longest that a timer can wait. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** What is left out comes from the variables that torchrun, Open MPI and Slurm set. */
export interface GroupOptions {
  /** From 0 to `size - 1`. Give both or neither. */
  rank?: number | undefined;
  size?: number | undefined;
  /** `host:port` on rank 0's machine, where the ranks meet. Ranks in one thread need none, unless they use NCCL. */
  address?: string | undefined;
  /** How many milliseconds joining may take, and each operation once this rank is ready for it. 300,000 if left out. */
  timeout?: number | undefined;
}

function placeFor({ rank, size }: GroupOptions): { rank: number; size: number } {
  if (rank !== undefined || size !== undefined) {
    const count = checkInteger('size', size, 1, MOST_RANKS);
    return { rank: checkInteger('rank', rank, 0, count - 1) + 0, size: count };
  }
  const launched = launchedPlace(process.env);
  if (launched) return launched;
  throw new TypeError(
    'joinGroup() needs { rank, size }, since no launcher has set both, as torchrun does in RANK and WORLD_SIZE',
  );
}

/**
 * Resolves when every rank has joined. It rejects with `GROUP_FAILED` if they do not within the timeout.
 *
 * @example
 * ```ts
 * import { openDevice } from 'gpu-offload';
 * import { arrays } from 'gpu-offload/array';
 * import { joinGroup } from 'gpu-offload/distributed';
 *
 * async function work(rank: number) {
 *   await using gpu = await openDevice('host');
 *   await using group = await joinGroup(gpu, { rank, size: 2 });
 *   return await group.allReduce(arrays(gpu).asarray(rank + 1)).item();
 * }
 * console.log(await Promise.all([work(0), work(1)])); // => [ 3, 3 ]
 * ```
 */
export async function joinGroup(gpu: Device, options: GroupOptions = {}): Promise<Group> {
  if (!(gpu instanceof Device)) throw wrongType('The first argument of joinGroup()', 'an open device', gpu);
  checkOptions('joinGroup()', options, ['rank', 'size', 'address', 'timeout']);
  const { runtime } = Device.sessionOf(gpu);
  const { timeout = DEFAULT_TIMEOUT_MS } = options;
  const seat = { ...placeFor(options), timeout: checkInteger('timeout', timeout, 1, LONGEST_TIMEOUT_MS) };
  const address =
    options.address === undefined ? launchedAddress(process.env) : parseAddress(options.address);
  const areElsewhere = options.size === undefined || runtime.backend.libraries?.collectives !== undefined;
  if (!address && seat.size > 1 && areElsewhere)
    throw new TypeError(
      "joinGroup() needs an address, or MASTER_ADDR under a launcher, to find rank 0's machine",
    );
  return new Group(homeOf(gpu), await runtime.call(() => Rank.join(runtime, seat, address)));
}

/**
 * This process's number among its job's on this machine, which is usually the GPU to open. 0 without a launcher.
 *
 * @example
 * ```ts
 * import { localRank } from 'gpu-offload/distributed';
 *
 * console.log(`cuda:${localRank()}`); // => cuda:0
 * ```
 */
export function localRank(): number {
  return launchedLocalRank(process.env);
}
