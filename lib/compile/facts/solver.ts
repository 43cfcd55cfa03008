// Follows addresses and thread indexes through a module until nothing more can be learnt. A routine is followed once
// for each set of arguments that it gets, so that a helper which reads one buffer here and writes another there does
// not mix them up. Kernels share those instances.

import type { Pace } from '../pace.js';
import { type Call, type Code, type Statement, Unreadable, type Variable } from './code.js';
import {
  ACTS,
  CALLS_UNSEEN,
  CHECKS_AXIS,
  effectOf,
  GUARDS_AXIS,
  READS_BLOCK_INDEX,
  READS_GRID,
  READS_SIZE,
  READS_THREAD,
  READS_UNKNOWN,
  STORES_BY_AXIS,
  WRITES_UNKNOWN,
} from './effects.js';
import { type IndexedRoutine, Instance, indexed } from './instance.js';
import { type Accessor, Memory } from './memory.js';
import { ANYWHERE, START } from './position.js';
import {
  ADDRESS,
  AXES,
  added,
  addressOf,
  allJoined,
  BUFFER,
  BUFFER_ADDRESS,
  CHECKED_SHIFT,
  checked,
  checksIn,
  divided,
  EMPTY,
  joined,
  loaded,
  MEMBER_SHIFT,
  mixed,
  QUOTIENT_SHIFT,
  stepped,
  subtracted,
  UNKNOWN,
  UNKNOWN_VALUE,
  type Value,
  valueKey,
  withFlags,
  withoutParameters,
} from './value.js';

/** Real code takes a few units of work for each statement. These bounds keep the worst in proportion to its size. */
const WORK = { fixed: 8_000_000, perStatement: 64, atOnce: 1_000_000 };
/** Past this many statements in all instances, a routine's further calls share one. */
const COPIES = { fixed: 400_000, perStatement: 3 };
const ADDRESS_BYTES = 8;
const VIRTUAL_TABLE = /^_ZT[VTC]/;

interface Frame {
  readonly instance: Instance;
  /** A call to evaluate again, once the instances that it started have run. */
  resumeAt?: number | undefined;
}

export class Solver implements Accessor {
  readonly memory: Memory = new Memory(this);
  readonly #code: Code;
  readonly #pace: Pace;
  readonly #variables = new Map<string, Variable>();
  readonly #routines = new Map<string, IndexedRoutine>();
  /** The routines whose addresses are taken, by their number of parameters. */
  readonly #pointedTo = new Map<number, Set<string>>();
  readonly #instances = new Map<string, Instance>();
  readonly #running = new Map<IndexedRoutine, Instance>();
  readonly #stack: Frame[] = [];
  readonly #woken = new Set<Instance>();
  /** Effects that callers have yet to hear of. */
  readonly #news: [Instance, number][] = [];
  #current!: Instance;
  #index = 0;
  #work = 0;
  #workAtStep = 0;
  #mostWork = WORK.fixed;
  #copiesLeft = COPIES.fixed;

  private constructor(code: Code, pace: Pace) {
    this.#code = code;
    this.#pace = pace;
  }

  static async open(code: Code, pace: Pace): Promise<Solver> {
    const solver = new Solver(code, pace);
    await solver.#prepare();
    return solver;
  }

  /** Whether unrelated calls have had to share instances, so that one's parameters may be taken for another's. */
  get isCrowded(): boolean {
    return this.#copiesLeft < 0;
  }

  /** A kernel's effects are complete only when all kernels have run. Throws `Unreadable` if that is too much work. */
  async run(symbol: string, args: readonly Value[]): Promise<Instance> {
    const kernel = this.#start(this.#routines.get(symbol) as IndexedRoutine);
    this.#pass(kernel, args);
    while (this.#stack.length > 0 || this.#woken.size > 0 || this.#news.length > 0) {
      this.#step();
      if (this.#endStep()) await this.#pace.rest();
    }
    return kernel;
  }

  note(effect: number): void {
    this.#tell(this.#current, effect);
  }

  check({ flags }: Value): void {
    this.#noteAxes(CHECKS_AXIS, flags);
  }

  waker(): () => void {
    const [instance, index] = [this.#current, this.#index];
    return () => instance.wake(index);
  }

  spend(work: number): void {
    this.#work += work;
    if (this.#work > this.#mostWork || this.#work - this.#workAtStep > WORK.atOnce) throw new Unreadable();
  }

  #noteAxes(effect: number, axes: number): void {
    for (let axis = 0; axis < 3; axis++) if (axes & (1 << axis)) this.note(effect + axis);
  }

  #noteMembers(members: number): void {
    this.#noteAxes(READS_BLOCK_INDEX, members);
    this.#noteAxes(READS_SIZE, members >> 3);
  }

  /** For a value that may limit what is stored, whether or not it has been seen to be checked. */
  #guard({ flags }: Pick<Value, 'flags'>): void {
    this.#noteAxes(GUARDS_AXIS, flags | (flags >> CHECKED_SHIFT));
  }

  #act(checks: Value): void {
    this.note(ACTS);
    this.#guard(checksIn(checks));
  }

  /** A store to a local acts only through the value that it leaves there. */
  #noteStore(address: Value, control: Value): void {
    const kinds = address.places.map(({ region }) => region.kind);
    const isOuter =
      address.flags & (BUFFER | UNKNOWN) || kinds.some((kind) => kind !== 'local' && kind !== 'shared');
    if (isOuter) this.#noteAxes(STORES_BY_AXIS, address.flags);
    if (isOuter || kinds.includes('shared')) this.#act(joined(address, control));
  }

  /** True if it is time to rest. */
  #endStep(): boolean {
    const work = this.#work - this.#workAtStep;
    this.#workAtStep = this.#work;
    return this.#pace.isDue(1 + work);
  }

  async #prepare(): Promise<void> {
    const { routines, variables } = this.#code;
    for (const [symbol, routine] of routines) {
      this.#routines.set(symbol, await indexed(routine, this.#pace));
      this.#mostWork += WORK.perStatement * (1 + routine.statements.length);
      this.#copiesLeft += COPIES.perStatement * routine.statements.length;
      for (const statement of routine.statements)
        if (statement.op === 'symbol') this.#pointTo(statement.name);
      if (this.#endStep()) await this.#pace.rest();
    }
    for (const variable of variables) this.#variables.set(variable.symbol, variable);
    for (const { symbol, addresses } of variables) {
      this.#mostWork += WORK.perStatement * (1 + addresses.length);
      const region = this.memory.named('variable', symbol);
      const values = [];
      for (const { offset, symbol: target } of addresses) {
        this.#pointTo(target);
        const position = offset === undefined ? ANYWHERE : { ...START, offset };
        values.push({ position, value: this.#addressOf(target, ANYWHERE) });
        if (this.#endStep()) await this.#pace.rest();
      }
      this.memory.preset(region, ADDRESS_BYTES, values);
      // The host can write any other variable.
      if (!VIRTUAL_TABLE.test(symbol)) {
        const value = withFlags(addressOf(this.memory.named('pointee', symbol)), UNKNOWN);
        this.memory.preset(region, 1, [{ position: ANYWHERE, value }]);
      }
      if (this.#endStep()) await this.#pace.rest();
    }
  }

  #pointTo(symbol: string): void {
    const count = this.#code.routines.get(symbol)?.parameters.length;
    if (count !== undefined)
      this.#pointedTo.set(count, (this.#pointedTo.get(count) ?? new Set()).add(symbol));
  }

  #addressOf(symbol: string, position = START): Value {
    if (this.#routines.has(symbol)) return addressOf(this.memory.named('routine', symbol));
    return addressOf(
      this.memory.named(this.#variables.has(symbol) ? 'variable' : 'shared', symbol),
      position,
    );
  }

  #tell(instance: Instance, effect: number): void {
    if (instance.effects.has(effect)) return;
    instance.effects.add(effect);
    if (effect === ACTS) for (const wake of instance.watchers.splice(0)) wake();
    if (instance.callers.size > 0) this.#news.push([instance, effect]);
  }

  #step(): void {
    this.spend(1);
    const frame = this.#stack.at(-1);
    if (frame) {
      this.#advance(frame);
      return;
    }
    const [instance, effect = 0] = this.#news.pop() ?? [];
    if (instance) {
      this.spend(instance.callers.size);
      for (const caller of instance.callers) this.#tell(caller, effect);
      return;
    }
    for (const woken of this.#woken) this.#stack.push({ instance: woken });
    this.#woken.clear();
  }

  /** Callees run first, so that an address which one returns is known before anything is added to it. */
  #advance(frame: Frame): void {
    const { instance } = frame;
    const { routine } = instance;
    const index = frame.resumeAt ?? instance.take();
    if (index === undefined) {
      this.#stack.pop();
      this.#running.delete(routine);
      return;
    }
    if (instance !== this.#current || !this.#running.has(routine)) this.#running.set(routine, instance);
    this.#current = instance;
    this.#index = index;
    const depth = this.#stack.length;
    const statement = routine.statements[index] as Statement;
    const value = this.#evaluate(statement, instance);
    if (value && 'result' in statement) this.spend(instance.give(statement.result, value));
    frame.resumeAt = this.#stack.length > depth ? index : undefined;
  }

  #evaluate(statement: Statement, instance: Instance): Value | undefined {
    const { memory } = this;
    const a = 'a' in statement ? instance.get(statement.a) : EMPTY;
    const b = 'b' in statement ? instance.get(statement.b) : EMPTY;
    const control = 'control' in statement ? instance.get(statement.control) : EMPTY;
    this.spend(a.places.length + b.places.length);
    switch (statement.op) {
      case 'symbol':
        return this.#addressOf(statement.name);
      case 'local':
        return addressOf(memory.add('local'));
      case 'unknown':
        return UNKNOWN_VALUE;
      case 'heap':
        return BUFFER_ADDRESS;
      case 'index':
        return { flags: 1 << statement.axis, places: [] };
      case 'either':
        return joined(a, b);
      case 'mix':
        return mixed(a, b);
      case 'divide':
        return divided(a, b);
      case 'subtract':
        return this.#moved(subtracted(a, b), a, b);
      case 'add':
        return this.#moved(added(a, b, statement.step), a, b);
      case 'step':
        return this.#moved(stepped(a, b, statement.step), a, b);
      case 'member':
        return withFlags(EMPTY, statement.members << MEMBER_SHIFT);
      case 'load': {
        const held = memory.load(a, statement.size);
        this.#noteMembers(held.flags >> MEMBER_SHIFT);
        return joined(loaded(held, statement.canBePointer), checksIn(a));
      }
      case 'check':
        this.check(a);
        return checked(a);
      case 'compare':
        this.check(a);
        return checksIn(checked(a));
      case 'negate':
        // Compilers spell `i % 10` as `i - i / 10 * 10`.
        this.#noteAxes(CHECKS_AXIS, a.flags >> QUOTIENT_SHIFT);
        return checked(a, a.flags >> QUOTIENT_SHIFT);
      case 'call':
        return this.#call(statement, instance, control);
      case 'store':
        this.#noteStore(a, control);
        memory.store(a, statement.size, joined(b, control));
        break;
      case 'copy':
        this.#noteStore(a, control);
        memory.copy(a, b, statement.size);
        break;
      case 'receive':
        if (b.places.some(({ region }) => region.kind === 'local')) memory.copy(a, b, statement.size);
        else memory.store(a, statement.size, b);
        break;
      case 'stop':
        this.#act(control);
        break;
      case 'guard':
        this.#guard(a);
        break;
      case 'inspect':
        this.#expose(a, false);
        break;
      case 'alter':
        this.#expose(a, true);
        break;
      case 'texture':
        for (const { region } of a.places)
          if (region.kind === 'parameter') this.note(effectOf(statement.use, region));
        break;
      case 'thread':
        this.note(READS_THREAD);
        break;
      case 'grid':
        this.note(READS_GRID);
        break;
      case 'block':
        this.#noteMembers(statement.members);
        break;
      case 'warp':
        this.#guard({ flags: AXES });
    }
    return undefined;
  }

  /** An address that is taken for an offset can still lead back to its object, as in `y[x - y]`. */
  #moved(result: Value, a: Value, b: Value): Value {
    this.memory.lose(a, result);
    this.memory.lose(b, result);
    return result;
  }

  #expose(value: Value, mayWrite: boolean): void {
    this.memory.expose(value, mayWrite ? 'written' : 'read');
    if (value.flags & UNKNOWN) this.note(mayWrite ? WRITES_UNKNOWN : READS_UNKNOWN);
  }

  #call({ callee, args: registers }: Call, caller: Instance, control: Value): Value {
    const args = registers.map((register) => caller.get(register));
    if (typeof callee === 'string') return this.#enter(callee, args, control);
    for (const value of args) this.memory.lose(value);
    const { flags, places } = caller.get(callee);
    const results = places
      .filter(({ region }) => this.#pointedTo.get(args.length)?.has(region.name))
      .map(({ region }) => this.#enter(region.name, args, control));
    if (flags & UNKNOWN) {
      // It can be any function that fits. That is a guess, which must not make a `const` parameter written.
      const vague = args.map(withoutParameters);
      for (const symbol of this.#pointedTo.get(args.length) ?? [])
        results.push(this.#enter(symbol, vague, control));
    }
    if (flags & UNKNOWN || results.length < places.length)
      results.push(this.#callUnseen(args, control, false));
    return allJoined(results);
  }

  /** `isCertain` is false where the callee is most likely among those that have been followed. */
  #callUnseen(args: readonly Value[], control: Value, isCertain: boolean): Value {
    const { hasUnseenCode } = this.#code;
    if (hasUnseenCode) this.note(CALLS_UNSEEN);
    if (!isCertain && !hasUnseenCode) {
      this.#act(control);
      for (const value of args) this.#guard(value);
      return EMPTY;
    }
    // It may clamp any argument, and store through any address at an offset that the others give.
    const result = checked(mixed(allJoined(args), UNKNOWN_VALUE));
    for (const value of args) {
      this.#expose(value, true);
      if (value.flags & ADDRESS) this.#noteStore(value, joined(control, checksIn(result)));
    }
    return result;
  }

  #enter(symbol: string, args: readonly Value[], control: Value): Value {
    const routine = this.#routines.get(symbol);
    if (!routine) return this.#callUnseen(args, control, true);
    this.spend(args.reduce((work, { places }) => work + 1 + places.length, 1));
    // Recursion would otherwise give each level its own locals, without end.
    let callee = this.#running.get(routine);
    if (!callee) {
      const key = `${symbol} ${args.map(valueKey).join()}`;
      const isShared = this.isCrowded && !this.#instances.has(key);
      callee = this.#instances.get(isShared ? symbol : key) ?? this.#start(routine);
      this.#instances.set(isShared ? symbol : key, callee);
    }
    this.#pass(callee, args);
    if (args.length !== routine.parameters.length) for (const value of args) this.memory.lose(value);
    for (const extra of args.slice(routine.parameters.length)) this.#expose(extra, true);
    if (!callee.callers.has(this.#current)) {
      callee.callers.add(this.#current);
      this.spend(callee.effects.size);
      for (const effect of callee.effects) this.note(effect);
    }
    if (callee.effects.has(ACTS)) this.#guard(control);
    callee.watchers.push(this.waker());
    return callee.get(routine.result);
  }

  #start(routine: IndexedRoutine): Instance {
    const instance = new Instance(routine, this.#woken);
    this.#copiesLeft -= 1 + routine.statements.length;
    this.#stack.push({ instance });
    return instance;
  }

  #pass(instance: Instance, args: readonly Value[]): void {
    for (const [index, register] of instance.routine.parameters.entries()) {
      this.spend(1 + instance.give(register, args[index] ?? UNKNOWN_VALUE));
    }
  }
}
