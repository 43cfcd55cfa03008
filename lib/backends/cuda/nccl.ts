// NCCL's collectives, as nccl.h declares them.

import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import type { NcclCalls, NcclOutcome } from '../../addon/libraries.js';
import { ignore } from '../../base/cleanup.js';
import type {
  Collective,
  CollectiveLibrary,
  Communicator,
  Ends,
  NetworkInterface,
  Seat,
} from '../../base/collective.js';
import { type DType, elementSize } from '../../base/dtype.js';
import { OffloadError } from '../../base/errors.js';
import type { LibrarySpec, VendorLibrary } from '../vendor-library.js';
import { addressOf } from './address.js';
import type { Context } from './context.js';
import type { SymbolCall } from './library.js';

const ID_BYTES = 128;
const BYTE = 1;
const TYPES: Partial<Record<DType, number>> = {
  i8: 0,
  u8: BYTE,
  i32: 2,
  u32: 3,
  i64: 4,
  u64: 5,
  f16: 6,
  f32: 7,
  f64: 8,
  bf16: 9,
};
const OPS = { sum: 0, prod: 1, max: 2, min: 3, mean: 4 };
const STATUS_NAMES: Readonly<Record<number, string>> = {
  1: 'ncclUnhandledCudaError',
  2: 'ncclSystemError',
  3: 'ncclInternalError',
  4: 'ncclInvalidArgument',
  5: 'ncclInvalidUsage',
  6: 'ncclRemoteError',
};
const REMOTE_ERROR = 6;
const TIMED_OUT = -2;

/** In the order that the addon takes them. */
const CONTROLS = ['ncclCommInitRankConfig', 'ncclCommGetAsyncError', 'ncclGetLastError', 'ncclCommAbort'];

export const ncclSpec = (cudaMajor: number): LibrarySpec => ({
  title: 'NCCL',
  variable: 'GPU_OFFLOAD_LIBNCCL',
  sonames: ['libnccl.so.2'],
  symbols: [
    ...CONTROLS,
    ...['ncclGetUniqueId', 'ncclGroupStart', 'ncclGroupEnd', 'ncclSend', 'ncclRecv'],
    ...['ncclAllReduce', 'ncclReduce', 'ncclBroadcast', 'ncclAllGather', 'ncclReduceScatter'],
  ],
  remedy:
    `Install 2.17 or later for CUDA ${cudaMajor} (\`conda install -c conda-forge nccl cuda-version=${cudaMajor}\` ` +
    `or \`pip install nvidia-nccl-cu${cudaMajor}\`)`,
});

function settingsFor({ name, isIPv6 }: NetworkInterface): string[] {
  return [
    // Without the second sign it would be a prefix.
    `NCCL_SOCKET_IFNAME==${name}`,
    `NCCL_SOCKET_FAMILY=${isIPv6 ? 'AF_INET6' : 'AF_INET'}`,
    // Its monitor listens on localhost, and each of the next two can choose another interface.
    'NCCL_RAS_ENABLE=0',
    'NCCL_COMM_ID',
    'NCCL_OOB_NET_IFNAME',
    // A blocking communicator cannot be aborted.
    'NCCL_COMM_BLOCKING',
  ];
}

interface Hold {
  users: number;
  readonly begun: Promise<unknown>;
  readonly end: () => void;
}

const holds = new WeakMap<Context, Hold>();

/**
 * Like `Context.exclusive`, but calls of this overlap. They wait for other ranks, which may have begun those of two
 * groups in the other order.
 */
async function holdingWork<T>(context: Context, calls: () => Promise<T>): Promise<T> {
  let hold = holds.get(context);
  if (!hold) {
    let end = ignore;
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    const begun = new Promise((begin) => context.exclusive(() => Promise.all([begin(undefined), ended])));
    hold = { users: 0, begun, end };
    holds.set(context, hold);
  }
  hold.users++;
  try {
    await hold.begun;
    return await calls();
  } finally {
    if (--hold.users === 0) {
      holds.delete(context);
      hold.end();
    }
  }
}

/** All but the last two arguments, which are the communicator and the stream. */
function callsFor({ kind, dtype, count, op, peer = 0 }: Collective, ends: Ends, size: number): SymbolCall[] {
  const [source, target] = [addressOf(ends.source), addressOf(ends.target)];
  const bytes = count * elementSize(dtype);
  const reduced = [source, target, count, TYPES[dtype] as number, OPS[op ?? 'sum']];
  const send = (offset: number, to: number): SymbolCall => ['ncclSend', [source + offset, bytes, BYTE, to]];
  const receive = (offset: number, from: number): SymbolCall => [
    'ncclRecv',
    [target + offset, bytes, BYTE, from],
  ];
  switch (kind) {
    case 'allReduce':
      return [['ncclAllReduce', reduced]];
    case 'reduce':
      return [['ncclReduce', [...reduced, peer]]];
    case 'reduceScatter':
      return [['ncclReduceScatter', reduced]];
    case 'broadcast':
      return [['ncclBroadcast', [source, target, bytes, BYTE, peer]]];
    case 'allGather':
      return [['ncclAllGather', [source, target, bytes, BYTE]]];
    case 'allToAll':
      return Array.from({ length: size }, (_, rank) => [
        send(rank * bytes, rank),
        receive(rank * bytes, rank),
      ]).flat();
    case 'send':
      return [send(0, peer)];
    case 'receive':
      return [receive(0, peer)];
  }
}

/** NCCL may allocate and load kernels whenever it is given work, so other work is held back until it has launched. */
class NcclCommunicator implements Communicator {
  readonly #library: VendorLibrary;
  readonly #calls: NcclCalls;
  readonly #context: Context;
  readonly #seat: Seat;
  readonly #own: object;
  #handle = 0;
  #closed: Promise<void> | undefined;

  constructor(library: VendorLibrary, context: Context, seat: Seat) {
    this.#library = library;
    this.#calls = library.calls.nccl;
    this.#context = context;
    this.#seat = seat;
    this.#own = this.#calls.create(
      context.handle,
      CONTROLS.map((symbol) => library.addressOf(symbol)),
    );
  }

  async makeId(): Promise<Uint8Array> {
    const call = this.#library.callOf('ncclGetUniqueId', [new Uint8Array(ID_BYTES)]);
    const { status, cells } = await this.#library.calls.callInBackground(this.#context.handle, call);
    this.#check('ncclGetUniqueId', { status, message: '' });
    return cells[0] as Uint8Array;
  }

  async connect(id: Uint8Array): Promise<void> {
    const { size, rank, timeout } = this.#seat;
    const outcome = await holdingWork(this.#context, () =>
      this.#calls.connect(this.#own, id, size, rank, timeout),
    );
    this.#check('ncclCommInitRankConfig', outcome);
    this.#handle = outcome.handle;
  }

  async run(collective: Collective, ends: Ends, { handle: stream }: { handle: number }): Promise<void> {
    const [library, context] = [this.#library, this.#context];
    const { size, timeout } = this.#seat;
    const work = callsFor(collective, ends, size);
    const calls = [
      library.callOf('ncclGroupStart', []),
      ...work.map(([symbol, args]) => library.callOf(symbol, [...args, this.#handle, stream])),
      library.callOf('ncclGroupEnd', []),
    ];
    let outcome = await holdingWork(context, () => this.#calls.submit(this.#own, calls, timeout));
    if (outcome.status === 0) outcome = await this.#calls.finish(this.#own, stream, timeout);
    // An abort only tells the kernel to end.
    const status =
      outcome.status === 0
        ? context.calls.cuStreamQuery(context.handle, stream)
        : await context.calls.background.cuStreamSynchronize(context.handle, stream);
    context.check('cuStreamQuery', status);
    this.#check(work[0]?.[0] as string, outcome);
  }

  /** The abort cannot wait for its turn: a free that has the turn may be waiting for the kernel that it ends. */
  close(): Promise<void> {
    if (!this.#closed) {
      const aborted = this.#calls.abort(this.#own);
      this.#closed = holdingWork(this.#context, () => aborted).catch(ignore);
    }
    return this.#closed;
  }

  #check(call: string, { status, message }: Omit<NcclOutcome, 'handle'>): void {
    if (status === 0) return;
    if (status < 0) {
      const how = status === TIMED_OUT ? `did not end within ${this.#seat.timeout} ms` : 'was aborted';
      throw new OffloadError('DRIVER_ERROR', `${call} ${how}`, { call });
    }
    const name = STATUS_NAMES[status] ?? `status ${status}`;
    const hint =
      status === REMOTE_ERROR ? 'Another rank has ended, or cannot be reached' : 'NCCL_DEBUG=WARN tells more';
    const said = message.trim() && ` (${message.trim()})`;
    throw new OffloadError('DRIVER_ERROR', `${call} gave ${name}${said}. ${hint}`, {
      call,
      status: name,
    });
  }
}

export class Nccl implements CollectiveLibrary {
  readonly #library: VendorLibrary;
  readonly #context: Context;

  constructor(library: VendorLibrary, context: Context) {
    this.#library = library;
    this.#context = context;
  }

  /** NCCL knows a machine by its name and its boot, unless a variable names it. */
  async open(): Promise<string> {
    await this.#library.open();
    const { NCCL_HOSTID, NCCL_MULTI_RANK_GPU_ENABLE } = process.env;
    const { properties, index } = this.#context.facts.info;
    const boot = await readFile('/proc/sys/kernel/random/boot_id', 'utf8');
    const owner = NCCL_MULTI_RANK_GPU_ENABLE === '1' ? process.pid : '';
    return [NCCL_HOSTID ?? hostname() + boot.trim(), owner, properties.uuid ?? index].join(' ');
  }

  communicator(seat: Seat, network: NetworkInterface): Communicator {
    const wanted = settingsFor(network);
    const [first, second] = this.#library.calls.nccl.configure(wanted);
    if (first !== wanted[0] || second !== wanted[1]) {
      throw new OffloadError(
        'UNSUPPORTED',
        `NCCL keeps to one interface in a process. This one's first group chose ${first} and ${second}, ` +
          `but this group's address needs ${wanted[0]} and ${wanted[1]}`,
      );
    }
    return new NcclCommunicator(this.#library, this.#context, seat);
  }
}
