// NCCL for the mock, in place of the addon's calls, with the parameters and constants of nccl.h. A kernel holds its
// stream until those of the other ranks run too. When one is aborted, the others end well, with garbage.

import { setImmediate } from 'node:timers/promises';
import { elementSize } from '../../lib/base/dtype.js';
import { combine } from '../../lib/distributed/combine.js';

const TYPES = ['i8', 'u8', 'i32', 'u32', 'i64', 'u64', 'f16', 'f32', 'f64', 'bf16'];
const OPS = ['sum', 'prod', 'max', 'min', 'mean'];
const STOPPED = -1;
const GARBAGE = 0xee;

/** The parameters before the communicator and the stream. */
const PARAMETERS = {
  ncclAllReduce: ['source', 'target', 'count', 'type', 'op'],
  ncclReduce: ['source', 'target', 'count', 'type', 'op', 'root'],
  ncclReduceScatter: ['source', 'target', 'count', 'type', 'op'],
  ncclBroadcast: ['source', 'target', 'count', 'type', 'root'],
  ncclAllGather: ['source', 'target', 'count', 'type'],
  ncclSend: ['source', 'count', 'type', 'peer'],
  ncclRecv: ['target', 'count', 'type', 'peer'],
};

const outcome = (status, handle = 0) => ({ status, message: status > 0 ? 'as the test asked' : '', handle });

export class StandInNccl {
  readonly nccl = this;
  readonly live = new Set();
  /** The status that a method gives the next rank to call it. */
  readonly failures = new Map();
  /** While it is set, kernels run and do not end. */
  isStalled = false;
  running = 0;
  settings = undefined;
  readonly #state;
  readonly #symbols = [];
  /** By the first byte of their id. */
  readonly #cliques = [];
  #nextHandle = 1;

  constructor(mock) {
    this.#state = mock.state;
    mock.vendorLibraries = this;
  }

  async open(path, symbols) {
    return { error: '', path, functions: symbols.map((symbol) => this.#symbols.push(symbol)) };
  }

  async callInBackground(_context, call) {
    this.#demand(
      this.#symbols[call.function - 1] === 'ncclGetUniqueId' && this.settings,
      'a call out of place',
    );
    const id = call.arguments[0].slice().fill(this.#cliques.push({ ranks: [], meetings: new Map() }) - 1);
    return { status: 0, cells: [id] };
  }

  configure(settings) {
    this.settings ??= settings;
    return this.settings;
  }

  create(context) {
    const stop = {};
    const stopped = new Promise((resolve) => Object.assign(stop, { resolve }));
    return { device: this.#state.inContext(context), stop, stopped, handle: 0, turn: 0 };
  }

  async connect(own, id, size, rank) {
    const clique = this.#cliques[id[127]];
    Object.assign(own, { clique, size, rank, handle: this.#nextHandle++ });
    this.live.add(own);
    clique.ranks[rank] = own;
    return this.#locking(own, 'connect', () => this.#meet(own, 'connect', size, {}, () => {}));
  }

  submit(own, calls) {
    const named = calls.map((call) => ({ name: this.#symbols[call.function - 1], args: call.arguments }));
    this.#demand(named.shift().name === 'ncclGroupStart' && named.pop().name === 'ncclGroupEnd', 'no group');
    const work = named.map(({ name, args }) => {
      this.#demand(args.length === PARAMETERS[name].length + 2 && args.at(-2) === own.handle, name);
      return { name, ...Object.fromEntries(PARAMETERS[name].map((key, index) => [key, args[index]])) };
    });
    const run = async () => {
      this.running++;
      await Promise.race([own.stopped, Promise.all(work.map((call) => this.#run(own, call)))]);
      this.running--;
    };
    return this.#locking(own, 'submit', () => {}).then((result) => {
      if (result.status === 0)
        own.kernel = this.#state.submit(own.device, named[0].args.at(-1), { uses: [], run });
      return result;
    });
  }

  finish(own) {
    const { engine } = own.device;
    return this.#wait(own, 'finish', () => engine.until(() => own.kernel.state === 'done'));
  }

  async abort(own) {
    own.isAborted = true;
    own.stop.resolve();
    for (const { arrivals, end } of own.clique?.meetings.values() ?? []) {
      if (!arrivals.some((each) => each.own === own && each.name)) continue;
      for (const each of arrivals) if (each.target) this.#state.memory.bytes(each.target, 1).fill(GARBAGE);
      end();
    }
    await setImmediate();
    this.live.delete(own);
  }

  #demand(condition, what) {
    if (!condition) this.#state.misuses.push(`NCCL: ${what}`);
  }

  /** NCCL holds the driver's lock meanwhile. */
  async #locking(own, method, wait) {
    own.device.lockedBy = method;
    await setImmediate();
    const result = await this.#wait(own, method, wait);
    own.device.lockedBy = undefined;
    return result;
  }

  async #wait(own, method, wait) {
    let status = this.failures.get(method) ?? 0;
    this.failures.delete(method);
    if (status === 0) await Promise.race([own.stopped, wait()]);
    if (own.isAborted) status = STOPPED;
    if (status !== 0) await this.abort(own);
    return outcome(status, own.handle);
  }

  #meet(own, key, count, call, act) {
    const { meetings } = own.clique;
    const meeting = meetings.get(key) ?? { arrivals: [] };
    meeting.ended ??= new Promise((end) => Object.assign(meeting, { end }));
    meetings.set(key, meeting);
    if (meeting.arrivals.push({ own, ...call }) === count && !(call.name && this.isStalled)) {
      meetings.delete(key);
      act(meeting.arrivals.sort((a, b) => a.own.rank - b.own.rank));
      meeting.end();
    }
    return meeting.ended;
  }

  #run(own, call) {
    const { memory } = this.#state;
    const { name, count, peer, root } = call;
    const [dtype, op] = [TYPES[call.type], OPS[call.op]];
    const bytes = count * elementSize(dtype);
    const read = ({ source }, part = 0) => memory.bytes(source + part * bytes, bytes).slice();
    const write = ({ target }, data, part = 0) => memory.bytes(target + part * bytes, bytes).set(data);
    this.#demand(!/min|max/.test(op) || !dtype.includes('f'), 'it would pass over NaN');
    this.#demand(op !== 'mean' || dtype.includes('f'), 'it would truncate a mean');
    this.#demand(op !== 'mean' || own.size !== 3, 'it would scale by an inexact third');
    this.#checkInPlace(own, call, bytes);
    if (peer !== undefined) {
      const key = name === 'ncclSend' ? `${own.rank} ${peer}` : `${peer} ${own.rank}`;
      return this.#meet(own, key, 2, call, (ends) =>
        write(
          ends.find((each) => each.target),
          read(ends.find((each) => each.source)),
        ),
      );
    }
    return this.#meet(own, own.turn++, own.size, call, (all) => {
      const alike = new Set(all.map((each) => [each.name, each.count, each.type, each.op, each.root].join()));
      this.#demand(alike.size === 1, 'the ranks disagree');
      const reduced = (part) =>
        combine(
          all.map((each) => read(each, part)),
          dtype,
          op,
        );
      const results = all.map((_, rank) => {
        if (name === 'ncclBroadcast') return [read(all[root])];
        if (name === 'ncclAllGather') return all.map((each) => read(each));
        if (name === 'ncclReduce' && rank !== root) return [];
        return [reduced(name === 'ncclReduceScatter' ? rank : 0)];
      });
      for (const [rank, parts] of results.entries())
        for (const [part, data] of parts.entries()) write(all[rank], data, part);
    });
  }

  #checkInPlace({ rank, size }, { name, source, target }, bytes) {
    if (!source || !target) return;
    const [gives, takes] = [name === 'ncclReduceScatter' ? size : 1, name === 'ncclAllGather' ? size : 1];
    const isApart = source + gives * bytes <= target || target + takes * bytes <= source;
    const offset = (gives > 1 ? rank * bytes : 0) - (takes > 1 ? rank * bytes : 0);
    this.#demand(isApart || target === source + offset, `${name} has buffers that overlap`);
  }
}
