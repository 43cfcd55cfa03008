import type { BackendKernel, Triple } from '../../base/backend.js';
import { checkInteger, isIntegerIn, outOfRange, wrongType } from '../../base/check.js';
import type { KernelAttributes } from '../../base/description.js';
import { BLOCK, GRID, type LaunchPacket, SHARED_BYTES } from '../../base/launch-packet.js';
import { type BlockTarget, checkChosenBlock, chooseBlock } from './block-choice.js';
import { checkResidency, clusterOf, residentBlocks } from './residency.js';

/** A size in one, two or three dimensions. */
export type Extent = number | readonly [x: number, y?: number, z?: number];

/** How many threads to start. */
export type Shape =
  | {
      /** At least this many. A kernel that checks its index may get spare threads in its last blocks. */
      threads: Extent;
      /** Chosen from the kernel's occupancy if left out. */
      block?: Extent | undefined;
      grid?: undefined;
    }
  | { grid: Extent; block: Extent; threads?: undefined };

export const AXES = [0, 1, 2] as const;
export const AXIS_NAMES = ['x', 'y', 'z'] as const;

/** Axes that are left out keep what `extent` has. */
export function readExtent(what: string, value: unknown, least: number, extent: Triple): void {
  if (typeof value === 'number') {
    extent[0] = checkInteger(what, value, least);
    return;
  }
  if (!Array.isArray(value) || value.length < 1 || value.length > 3) {
    throw wrongType(what, 'a number or [x, y?, z?]', value);
  }
  for (const axis of AXES) {
    const size: unknown = value[axis];
    if (axis > 0 && size === undefined) continue;
    extent[axis] = isIntegerIn(size, least, Number.MAX_SAFE_INTEGER)
      ? size
      : checkInteger(`${what}[${axis}]`, size, least);
  }
}

function checkAxes(what: string, name: string, extent: Triple, limit: Readonly<Triple>, unit: string): void {
  if (extent[0] <= limit[0] && extent[1] <= limit[1] && extent[2] <= limit[2]) return;
  const axis = AXES.find((candidate) => extent[candidate] > limit[candidate]) ?? 0;
  const expected = `at most ${limit[axis]} ${unit} along ${AXIS_NAMES[axis]}`;
  throw outOfRange(`The ${what} of ${name}`, expected, extent[axis]);
}

export function checkBlock(name: string, block: Triple, most: number, limits: BlockTarget['limits']): void {
  const size = block[0] * block[1] * block[2];
  if (size > most) throw outOfRange(`The block of ${name}`, `at most ${most} threads`, size);
  checkAxes('block', name, block, limits.maxBlock, 'threads');
}

/** Rounded up. */
const divided = (threads: Triple, cluster: Readonly<Triple>) =>
  AXES.map((axis) => Math.ceil(threads[axis] / cluster[axis])) as Triple;

function readCluster(kernel: BackendKernel, given: unknown): Readonly<Triple> | undefined {
  if (given === undefined) return clusterOf(kernel, undefined);
  const cluster: Triple = [1, 1, 1];
  readExtent('cluster', given, 1, cluster);
  return clusterOf(kernel, cluster);
}

/** Checks its arguments as a launch would. */
export function maxResidentBlocks(
  kernel: BackendKernel,
  { limits }: BlockTarget,
  given: { block?: unknown; sharedBytes?: unknown; cluster?: unknown },
): number {
  const { attributes, layout } = kernel;
  const block: Triple = [1, 1, 1];
  readExtent('block', given.block, 1, block);
  checkBlock(layout.name, block, attributes.maxThreadsPerBlock, limits);
  const sharedBytes = checkInteger(
    'sharedBytes',
    given.sharedBytes ?? 0,
    0,
    attributes.maxDynamicSharedBytes,
  );
  return residentBlocks(kernel, { block, sharedBytes, cluster: readCluster(kernel, given.cluster) });
}

/** Turns a launch config into checked geometry, in a packet's header. */
export class LaunchGeometry {
  /** In the whole grid. */
  threadCount = 0;
  /** Set to `threads` if the caller's block rounds it up along an axis whose index the kernel does not check. */
  unguardedRequest: number | undefined;
  readonly #name: string;
  readonly #attributes: KernelAttributes;
  readonly #limits: BlockTarget['limits'];
  readonly #kernel: BackendKernel;
  readonly #device: BlockTarget;
  readonly #packet: LaunchPacket;
  // The config that the header holds, unless it had an array, which may have changed since.
  #isRemembered = false;
  #threads: unknown;
  #grid: unknown;
  #block: unknown;
  #sharedBytes: unknown;
  #cluster: unknown;
  /** Whether some of its blocks must run together, so that not every grid will do. */
  #isBound = false;

  constructor(kernel: BackendKernel, device: BlockTarget, packet: LaunchPacket) {
    this.#name = kernel.layout.name;
    this.#attributes = kernel.attributes;
    this.#limits = device.limits;
    this.#kernel = kernel;
    this.#device = device;
    this.#packet = packet;
  }

  #holds(threads: unknown, grid: unknown, block: unknown, sharedBytes: unknown, cluster: unknown): boolean {
    return (
      threads === this.#threads &&
      grid === this.#grid &&
      block === this.#block &&
      sharedBytes === this.#sharedBytes &&
      cluster === this.#cluster &&
      this.#isRemembered
    );
  }

  /** As from one step of a loop to the next. The new grid is a valid one, along x alone. */
  #differsInGridAlone(
    threads: unknown,
    grid: unknown,
    block: unknown,
    sharedBytes: unknown,
    cluster: unknown,
  ): grid is number {
    return (
      threads === undefined &&
      this.#holds(threads, this.#grid, block, sharedBytes, cluster) &&
      !this.#isBound &&
      isIntegerIn(grid, 0, this.#limits.maxGrid[0])
    );
  }

  #setGrid(grid: number): void {
    this.#packet.invalidate();
    this.#packet.header[GRID] = grid;
    this.threadCount = grid * (this.#block as number);
    this.#grid = grid;
  }

  set(threads: unknown, grid: unknown, block: unknown, sharedBytes: unknown, cluster?: unknown): void {
    if (this.#holds(threads, grid, block, sharedBytes, cluster)) return;
    if (this.#differsInGridAlone(threads, grid, block, sharedBytes, cluster)) {
      this.#setGrid(grid);
      return;
    }
    this.#resolve(threads, grid, block, sharedBytes, cluster);
    this.#isRemembered =
      typeof threads !== 'object' &&
      typeof grid !== 'object' &&
      typeof block !== 'object' &&
      typeof cluster !== 'object';
    this.#threads = threads;
    this.#grid = grid;
    this.#block = block;
    this.#sharedBytes = sharedBytes;
    this.#cluster = cluster;
  }

  /** Refuses an argument that has an element, or a few, for each thread that was asked for but not for the spare ones. */
  checkSpareThreads(what: string, length: number): void {
    const asked = this.unguardedRequest;
    if (!asked || length < asked) return;
    const perThread = length % asked === 0 ? length / asked : 1;
    if (perThread * this.threadCount <= length) return;
    const isClustered = this.#packet.cluster ?? this.#kernel.clusters?.declared;
    const remedy = isClustered
      ? 'Give threads that fill whole clusters'
      : 'Leave out the block, give one that divides the threads';
    throw new RangeError(
      `${what} has ${length} elements, but with that ${isClustered ? 'cluster' : 'block'} ${asked} threads become ` +
        `${this.threadCount}, and ${this.#name} does not check its index. ${remedy}, or check the index`,
    );
  }

  /** Changes nothing if it throws. */
  #resolve(
    threads: unknown,
    givenGrid: unknown,
    givenBlock: unknown,
    givenShared: unknown,
    givenCluster: unknown,
  ): void {
    const grid: Triple = [1, 1, 1];
    const block: Triple = [1, 1, 1];
    if (
      threads === undefined ? givenGrid === undefined || givenBlock === undefined : givenGrid !== undefined
    ) {
      const fault =
        threads !== undefined
          ? 'it has both threads and grid'
          : `its ${givenGrid === undefined ? 'threads and grid are' : 'block is'} undefined`;
      throw new TypeError(
        `The launch of ${this.#name} takes either { threads, block? } or { grid, block }, but ${fault}`,
      );
    }
    if (givenBlock !== undefined) {
      readExtent('block', givenBlock, 1, block);
      checkBlock(this.#name, block, this.#attributes.maxThreadsPerBlock, this.#limits);
    }
    const cluster = readCluster(this.#kernel, givenCluster);
    const sharedBytes = checkInteger('sharedBytes', givenShared, 0, this.#attributes.maxDynamicSharedBytes);
    let unguardedRequest: number | undefined;
    let guessedFor: Triple | undefined;
    if (threads === undefined) {
      readExtent('grid', givenGrid, 0, grid);
    } else {
      readExtent('threads', threads, 0, grid);
      if (givenBlock === undefined && this.#kernel.layout.fixedBlockAxes) guessedFor = [...grid];
      if (givenBlock === undefined)
        chooseBlock(this.#kernel, this.#device, cluster ? divided(grid, cluster) : grid, sharedBytes, block);
      if (
        this.#kernel.layout.unguardedAxes?.some(
          (isUnguarded, axis) =>
            isUnguarded && (grid[axis] as number) % ((block[axis] as number) * (cluster?.[axis] ?? 1)) > 0,
        )
      )
        unguardedRequest = grid[0] * grid[1] * grid[2];
      grid[0] = Math.ceil(grid[0] / block[0]);
      grid[1] = Math.ceil(grid[1] / block[1]);
      grid[2] = Math.ceil(grid[2] / block[2]);
      if (this.#kernel.layout.isOneBlock && grid[0] * grid[1] * grid[2] > 1)
        throw this.#tooManyForOneBlock(givenBlock !== undefined);
      if (cluster)
        for (const axis of AXES) grid[axis] = Math.ceil(grid[axis] / cluster[axis]) * cluster[axis];
    }
    checkAxes('grid', this.#name, grid, this.#limits.maxGrid, 'blocks');
    const isBound = cluster !== undefined || this.#kernel.layout.syncsGrid === true;
    if (isBound) checkResidency(this.#kernel, grid, { block, sharedBytes, cluster });
    if (guessedFor) checkChosenBlock(this.#kernel, this.#device, guessedFor, block);
    const { header } = this.#packet;
    this.#isBound = isBound;
    this.#packet.invalidate();
    this.#packet.cluster = this.#kernel.clusters?.declared ? undefined : cluster;
    header[SHARED_BYTES] = sharedBytes;
    for (let axis = 0; axis < 3; axis++) {
      header[GRID + axis] = grid[axis] as number;
      header[BLOCK + axis] = block[axis] as number;
    }
    this.unguardedRequest = unguardedRequest;
    this.threadCount = grid[0] * grid[1] * grid[2] * block[0] * block[1] * block[2];
  }

  #tooManyForOneBlock(hasBlock: boolean): RangeError {
    const limit = hasBlock
      ? 'the one that was given'
      : `one of at most ${this.#attributes.maxThreadsPerBlock}`;
    return new RangeError(
      `${this.#name} reads its thread's index but never its block's, so every block would repeat the first, and its ` +
        `threads do not fit in ${limit}. Use the block's index in the kernel, or give { grid, block }`,
    );
  }
}
