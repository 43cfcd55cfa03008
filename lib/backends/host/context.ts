import type { HostCalls, HostDevice } from '../../addon/host.js';
import type { BackendObserver } from '../../base/backend.js';
import { disposedError, type OffloadError } from '../../base/errors.js';
import { type FaultSource, faultError } from './faults.js';

/** One open's native device, and the fault that ends it. */
export class Context {
  readonly calls: HostCalls;
  readonly device: HostDevice;
  observer: BackendObserver | undefined;
  readonly #kernels = new Map<number, FaultSource>();
  #lastKernelId = 0;
  #lost: OffloadError | undefined;

  constructor(calls: HostCalls, heapBytes: number) {
    this.calls = calls;
    this.device = calls.open(heapBytes);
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
    return isReached;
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
