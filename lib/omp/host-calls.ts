import { Module } from '../api/module.js';
import { HOST_CALLS_GLOBAL } from '../base/backend.js';
import { checkInteger, checkOptions, checkRecord, wrongType } from '../base/check.js';
import { disposedError, OffloadError } from '../base/errors.js';
import { Dispatcher, type Handler, type Service } from '../host-calls/dispatcher.js';
import { MAILBOX_BYTES, Mailbox } from '../host-calls/mailbox.js';
import type { CallSession, Supervision, Supervisor } from '../runtime/commands/supervision.js';
import type { Allocation } from '../runtime/memory/allocation.js';
import type { Runtime } from '../runtime/runtime.js';

/** Gets the arguments of the kernel's `gpu_offload::call`, and returns its result or a promise for it. */
export type HostCallHandler = (...args: never[]) => unknown;

export interface HostCallOptions {
  /** How long one call's handler may take, in milliseconds. 10,000 by default. */
  timeout?: number | undefined;
}

/** A module's handlers. They serve until this or the module is disposed, or the device is closed. */
export interface HostCalls extends Disposable {
  /** Releases a kernel that is running, and fails its launch and those queued behind it. */
  dispose(): void;
}

const DEFAULT_TIMEOUT_MS = 10_000;
/** Added to the device's own deadline, so that a short timeout does not turn a busy loop into a failure. */
const GRACE_MS = 1000;

/** The modules that are served, or about to be. */
const claimed = new WeakSet<Supervision>();

class Server implements Supervisor {
  readonly #runtime: Runtime;
  readonly #supervision: Supervision;
  readonly #service: Service;
  readonly #memory: Allocation;
  #dispatcher: Dispatcher | undefined;
  #isDisposed = false;

  constructor(runtime: Runtime, supervision: Supervision, service: Service, memory: Allocation) {
    this.#runtime = runtime;
    this.#supervision = supervision;
    this.#service = service;
    this.#memory = memory;
  }

  serve(kernelName: string): CallSession {
    const { host } = this.#runtime.backend;
    const address = this.#memory.memory;
    const dispatcher = new Dispatcher(this.#service, kernelName);
    this.#dispatcher = dispatcher;
    // A terminated worker runs no more JavaScript, and its kernel would hold up the rest of the process.
    host.raiseAtExit(address, true);
    return {
      end: () => {
        const failure = dispatcher.stop();
        host.raiseAtExit(address, false);
        this.#dispatcher = undefined;
        if (this.#isDisposed) this.#memory.release();
        return failure;
      },
    };
  }

  dispose(): void {
    if (this.#isDisposed) return;
    this.#isDisposed = true;
    this.#supervision.supervisor = undefined;
    claimed.delete(this.#supervision);
    if (this.#dispatcher)
      this.#dispatcher.stop(disposedError("The server of the running kernel's host calls"));
    else this.#memory.release();
  }
}

function checkHandlers(handlers: unknown): Map<string, Handler> {
  checkRecord('The handlers given to serveHostCalls()', handlers);
  const checked = new Map<string, Handler>();
  for (const [name, handler] of Object.entries(handlers)) {
    if (typeof handler !== 'function') throw wrongType(`The handler ${name}`, 'a function', handler);
    checked.set(name, handler.bind(handlers));
  }
  return checked;
}

/**
 * Lets the kernels of a module that includes `gpu-offload/host-calls.h` call these functions by name. A call
 * that fails rejects its launch with `HOST_CALL_FAILED`.
 *
 * @example
 * ```ts
 * import { openDevice } from 'gpu-offload';
 * import { serveHostCalls } from 'gpu-offload/omp';
 *
 * await using gpu = await openDevice('auto');
 * const module = await gpu.compile(`#include <gpu-offload/host-calls.h>
 *   __global__ void ask(int* answer) { *answer = gpu_offload::call<int>("twice", 21).value; }`);
 * using calls = await serveHostCalls(module, { twice: (value: number) => 2 * value });
 * const answer = new Int32Array(1);
 * await module.kernel('ask').run({ threads: 1 }, answer);
 * console.log(answer[0]); // => 42
 * ```
 */
export async function serveHostCalls(
  module: Module,
  handlers: Readonly<Record<string, HostCallHandler>>,
  options?: HostCallOptions,
): Promise<HostCalls> {
  if (!(module instanceof Module))
    throw wrongType('The module given to serveHostCalls()', 'a Module', module);
  const checked = checkHandlers(handlers);
  checkOptions('serveHostCalls()', options, ['timeout']);
  const { timeout = DEFAULT_TIMEOUT_MS } = options ?? {};
  checkInteger('timeout', timeout, 1, 2 ** 31 - 1);
  const { runtime, supervision } = Module.supervisionOf(module);
  if (!supervision) {
    throw new OffloadError(
      'NOT_FOUND',
      'The module makes no host calls: it does not include gpu-offload/host-calls.h',
    );
  }
  if (claimed.has(supervision)) {
    throw new OffloadError(
      'CONFLICT',
      "The module's host calls are already served; dispose of that server first",
    );
  }

  claimed.add(supervision);
  let memory: Allocation | undefined;
  try {
    const pointer = module.global(HOST_CALLS_GLOBAL, 'u64').subarray(0, 1);
    const { buffer, allocation } = await runtime.call(() =>
      runtime.hostMemory.allocate('pinned', MAILBOX_BYTES, runtime),
    );
    memory = allocation;
    await pointer.write(BigUint64Array.of(BigInt(allocation.memory)));
    // The module or the device may have gone meanwhile.
    Module.supervisionOf(module);
    const service = { mailbox: new Mailbox(buffer, timeout + GRACE_MS), handlers: checked, timeout };
    const server = new Server(runtime, supervision, service, allocation);
    supervision.supervisor = server;
    const dispose = () => server.dispose();
    return { dispose, [Symbol.dispose]: dispose };
  } catch (error) {
    claimed.delete(supervision);
    memory?.release();
    throw error;
  }
}
