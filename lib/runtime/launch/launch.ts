import type { Backend, BackendKernel, RoundTrip, Span } from '../../base/backend.js';
import { checkAttached, outOfRange } from '../../base/check.js';
import { elementSize } from '../../base/dtype.js';
import { HEADER_BYTES, LaunchPacket } from '../../base/launch-packet.js';
import { type ScalarWriter, writeInt64 } from '../../base/scalar.js';
import { rangeOfView } from '../../base/view.js';
import { type Action, type Command, command, FILL_ENTRIES, type Launch } from '../commands/command.js';
import { type Supervision, supervisorOf } from '../commands/supervision.js';
import type { Check } from '../faults/note.js';
import { type Access, access } from '../hazards/access.js';
import { Region } from '../memory/allocation.js';
import { identified } from '../memory/host-range.js';
import { admit } from '../queue/backpressure.js';
import type { CommandQueue } from '../queue/command-queue.js';
import type { Job } from '../queue/job.js';
import { CountedGeometry, type Counts, storeLengths } from './counted-launch.js';
import { LaunchGeometry } from './geometry.js';
import { enqueueLateValue, isLate, type LateValue } from './late-values.js';
import { checkAlignment, type ParameterBinding, type Pointer, withFields } from './parameters.js';
import { StructArguments } from './struct-arguments.js';

/** A kernel, with all that its launches need to know of it. */
export interface Launchable {
  readonly kernel: BackendKernel;
  readonly bindings: readonly ParameterBinding[];
  /** Its module's code, and the globals that it uses. */
  readonly moduleAccesses: readonly Access[];
  /** Set if the module's kernels call the host. */
  readonly supervision?: Supervision | undefined;
  /** Set for a kernel that is not the backend's own. It gives what a launch with this packet stands for. */
  readonly lower?: ((packet: LaunchPacket) => Action[]) | undefined;
  /** Set if it has hidden parameters after those of `bindings`. */
  readonly counts?: Counts | undefined;
  /** Set if it can note a fault. */
  readonly check?: Check | undefined;
}

/** Large argument lists fill the driver's queue sooner. */
const ARGUMENT_BYTES_PER_ENTRY = 2048;

// An access across the bus takes a microsecond or two, and a thread's accesses may depend on one another.
const BRIEF_THREAD_ACCESSES = 8;
const BRIEF_GRID_ACCESSES = 32_768;

const NOT_STORED = Symbol('not stored');

/** For a launch of several commands. A job has made room already, and a capture needs none. */
function enqueueWhole({ scheduler }: CommandQueue, job: Job | undefined, commands: () => void): void {
  if (job || scheduler.recording) commands();
  else admit(scheduler, commands);
}

/**
 * Makes one kernel's launch commands. Successive launches mostly repeat their shape and buffers, so only what has
 * changed is checked and stored again. The driver's call empties the processor's caches, so a launch pays for the
 * amount of code that it runs.
 */
export class LaunchBuilder {
  readonly geometry: LaunchGeometry;
  readonly packet: LaunchPacket;
  /** By index in the packet's `pointers`. */
  readonly slots: readonly ParameterBinding[];
  /** Set if it has any struct or vector. */
  readonly structs: StructArguments | undefined;
  readonly #launchable: Launchable;
  readonly #launch: Launch;
  readonly #entries: number;
  /** By parameter index, the scalar that the packet holds. */
  readonly #scalars: unknown[];
  /** Undefined once a pointer's memory has changed. */
  #command: Command | undefined;
  readonly #device: Backend;
  /** Those of the launch that is being built. */
  #lateValues: LateValue[] | undefined;

  constructor(launchable: Launchable, device: Backend) {
    const { kernel, bindings, counts } = launchable;
    this.packet = new LaunchPacket(kernel.layout);
    this.geometry = counts
      ? new CountedGeometry(kernel, device, this.packet, counts)
      : new LaunchGeometry(kernel, device, this.packet);
    this.slots = withFields(bindings);
    this.structs = bindings.some(({ value }) => value) ? new StructArguments(this, bindings) : undefined;
    this.#launchable = launchable;
    this.#device = device;
    this.#launch = { kind: 'launch', kernel, packet: this.packet };
    this.#entries = 1 + Math.floor(this.packet.values.byteLength / ARGUMENT_BYTES_PER_ENTRY);
    this.#scalars = bindings.map(() => NOT_STORED);
  }

  /** Whether it touches memory so little that reaching across the bus is quicker than copying. */
  get isBrief(): boolean {
    const { mostAccesses = Infinity } = this.#launch.kernel.layout;
    return (
      mostAccesses <= BRIEF_THREAD_ACCESSES && mostAccesses * this.geometry.threadCount <= BRIEF_GRID_ACCESSES
    );
  }

  /** Checks and stores a scalar argument. */
  setValue(binding: ParameterBinding, index: number, value: unknown): void {
    // Zero may have changed its sign.
    if (value === this.#scalars[index] && value !== 0) return;
    this.packet.revision++;
    (binding.write as ScalarWriter)(this.packet.values, binding.offset, value, binding.what);
    this.#scalars[index] = value;
  }

  /** A target that is not a Region is private to the caller, and needs no ordering. */
  point(index: number, target: Span | undefined): void {
    const { packet } = this;
    const binding = this.slots[index] as ParameterBinding;
    if (target instanceof Region && target.allocation.isReadOnly) this.#checkOnlyRead(binding, target);
    if (target) checkAlignment(binding, (binding.pointer as Pointer).alignment, target.offset);
    else writeInt64(packet.values, binding.offset, 0);
    if (target instanceof Region || packet.pointers[index] instanceof Region) this.#command = undefined;
    packet.pointers[index] = target;
    packet.invalidate();
  }

  /** Refuses a pointer argument of this size if spare threads would pass its end. */
  checkExtent({ what, pointer }: ParameterBinding, byteLength: number): void {
    if (this.geometry.unguardedRequest === undefined) return;
    const { dtype = 'u8', alignment } = pointer as Pointer;
    this.geometry.checkSpareThreads(what, byteLength / Math.max(alignment, elementSize(dtype)));
  }

  /** Every argument has been set. The builder can be used again at once. */
  enqueue(queue: CommandQueue, job?: Job): void {
    const { kernel, supervision, lower } = this.#launchable;
    const finished = this.#finish();
    if (supervision !== undefined && !job && !queue.scheduler.recording)
      supervisorOf(supervision, kernel.layout.name);
    if (this.#lateValues !== undefined) this.#enqueueLate(queue, job, this.#lateValues);
    else if (this.geometry.threadCount === 0) this.#enqueueAs(queue, job, [{ kind: 'nothing' }]);
    else if (lower === undefined) queue.enqueue(finished, job);
    else this.#enqueueAs(queue, job, lower(this.packet));
  }

  /** As `enqueue`, between copies of memory that is private to the caller. */
  enqueueBetween(job: Job, before: RoundTrip['before'], after: RoundTrip['after']): void {
    const { queue } = job;
    const { supervision, lower, check } = this.#launchable;
    const copies = before.length + after.length;
    const isPlain = !supervision && !lower && !check && !this.#lateValues && this.geometry.threadCount > 0;
    // A trace times each part.
    if (isPlain && copies > 0 && queue.scheduler.tracer === undefined) {
      const { accesses, entries } = this.#finish();
      const trip = { kind: 'round trip', before, launch: this.#launch, after } as const;
      queue.enqueue(command(trip, accesses, { entries: entries + copies, isOpenEnded: true }), job);
      return;
    }
    for (const each of before) queue.enqueue(command(each), job);
    this.enqueue(queue, job);
    for (const each of after) queue.enqueue(command(each), job);
  }

  /** A pointer that is not `const` will do if the kernel's code is proved never to store through it. */
  #checkOnlyRead({ what, pointer }: ParameterBinding, region: Region): void {
    const { isWritten, isNeverStoredTo, isConst } = pointer as Pointer;
    if (!isWritten || (isNeverStoredTo && !this.#device.isSimulated)) return;
    const reason = isConst ? 'which the kernel stores to although it is const' : 'which is not const';
    region.checkWritable(`${what}, ${reason},`);
  }

  #finish(): Command {
    const { kernel, counts } = this.#launchable;
    if (counts !== undefined) storeLengths(this.packet, counts);
    kernel.check?.(this.packet);
    this.#command ??= this.#makeCommand(this.#launch);
    return this.#command;
  }

  #enqueueLate(queue: CommandQueue, job: Job | undefined, lateValues: readonly LateValue[]): void {
    this.#lateValues = undefined;
    if (this.geometry.threadCount === 0) {
      this.enqueue(queue, job);
      return;
    }
    const { recording } = queue.scheduler;
    if (recording && !job)
      throw recording.refuse(
        `${lateValues[0]?.range.label} has yet to be written by an earlier call, so it cannot be passed`,
      );
    const packet = new LaunchPacket(this.packet);
    packet.isReused = false;
    enqueueWhole(queue, job, () => {
      const values = lateValues.map((value) => enqueueLateValue(queue, job, packet, value));
      queue.enqueue(this.#makeCommand({ ...this.#launch, packet }, values), job);
    });
  }

  /** Each action is ordered and fails as the launch would. */
  #enqueueAs(queue: CommandQueue, job: Job | undefined, actions: readonly Action[]): void {
    const { accesses, entries } = this.#command as Command;
    enqueueWhole(queue, job, () => {
      for (const action of actions) {
        const traits = { entries: action.kind === 'launch' ? entries : FILL_ENTRIES, isOpenEnded: true };
        queue.enqueue(command(action, accesses, traits), job);
      }
    });
  }

  #makeCommand(launch: Launch, others?: readonly Access[]): Command {
    const { moduleAccesses, supervision, check } = this.#launchable;
    const { pointers } = this.packet;
    const first = others ? moduleAccesses.concat(others) : moduleAccesses;
    let length = first.length;
    for (let index = 0; index < pointers.length; index++) if (pointers[index] instanceof Region) length++;
    // A `push` would move the list to one with room for seventeen more.
    const accesses = new Array<Access>(length);
    for (length = 0; length < first.length; length++) accesses[length] = first[length] as Access;
    for (let index = 0; index < pointers.length; index++) {
      const region = pointers[index];
      if (!(region instanceof Region)) continue;
      const { isWritten, isOverwritten } = (this.slots[index] as ParameterBinding).pointer as Pointer;
      const mode = isOverwritten ? 'overwrite' : isWritten ? 'write' : 'read';
      accesses[length++] = access(region, region.allocation.isReadOnly ? 'read' : mode);
    }
    const entries = this.#entries;
    if (!supervision) return command(launch, accesses, { entries, isOpenEnded: true, check });
    // By the time that its queue counts it as submitted, it has ended.
    return command({ kind: 'supervised launch', launch, supervision }, accesses, {
      entries,
      isQuick: false,
    });
  }

  /** Checks and stores a struct, or a part of one. */
  storeBytes(what: string, offset: number, size: number, value: ArrayBufferView): void {
    checkAttached(what, value);
    const range = identified(rangeOfView(value), what, this.#device);
    const { buffer, byteOffset, byteLength } = range;
    if (byteLength !== size) throw outOfRange(what, `${size} bytes long`, byteLength);
    this.packet.bytes.set(new Uint8Array(buffer, byteOffset, size), HEADER_BYTES + offset);
    if (isLate(range)) this.#lateValues = [...(this.#lateValues ?? []), { range, offset }];
  }
}
