import type { HostCalls, HostDevice } from '../../addon/host.js';
import type { BackendObserver } from '../../base/backend.js';
import { disposedError, type OffloadError } from '../../base/errors.js';
import { Checker } from './check/checker.js';
import { type FaultSource, faultError, warningText } from './faults.js';

/** One open's native device, and the fault that ends it. */
export class Context {
  readonly calls: HostCalls;
  readonly device: HostDevice;
  /** Set if kernels are checked. */
  readonly checker: Checker | undefined;
  observer: BackendObserver | undefined;
  readonly #kernels = new Map<number, FaultSource>();
  readonly #warnedOf = new WeakSet<FaultSource>();
  #lastKernelId = 0;
  #lost: OffloadError | undefined;

  constructor(calls: HostCalls, heapBytes: number, isChecked: boolean) {
    this.calls = calls;
    this.device = calls.open(heapBytes, isChecked);
    this.checker = isChecked ? new Checker(calls, this.device) : undefined;
    void calls.whenStopped(this.device).then(() => this.#noticeFault());
  }

  /** Returns the id by which a fault will name the kernel. */
  addKernel(kernel: FaultSource): number {
    this.#kernels.set(++this.#lastKernelId, kernel);
    return this.#lastKernelId;
  }

  removeKernel(id: number): void {
    this.#kernels.delete(id);
  }

  /** Throws once the device is lost. */
  hasReached(queue: number, count: number): boolean {
    const isReached = this.calls.hasReached(this.device, queue, count);
    if (isReached === undefined) throw this.#noticeFault() ?? disposedError('The device host:0');
    if (isReached) this.tellWarnings();
    return isReached;
  }

  /** Once for each kernel. */
  tellWarnings(): void {
    for (const finding of this.checker ? this.calls.takeWarnings(this.device) : []) {
      const source = this.#kernels.get(finding.kernel);
      if (!source || this.#warnedOf.has(source)) continue;
      this.#warnedOf.add(source);
      process.emitWarning(warningText(finding, source), { code: 'GPU_OFFLOAD_LOCKSTEP' });
    }
  }

  #noticeFault(): OffloadError | undefined {
    const fault = this.#lost ? undefined : this.calls.fault(this.device);
    if (fault) {
      this.#lost = faultError(fault, this.#kernels.get(fault.kernel));
      this.observer?.onLost(this.#lost);
    }
    return this.#lost;
  }
}
