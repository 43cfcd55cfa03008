/** Keeps driver objects that are dear to make, such as streams and events. It starts empty. */
export class HandlePool {
  readonly #idle: number[] = [];
  readonly #lent = new Set<number>();
  readonly #destroy: (handle: number) => void;
  readonly #mostIdle: number;

  constructor(destroy: (handle: number) => void, mostIdle: number) {
    this.#destroy = destroy;
    this.#mostIdle = mostIdle;
  }

  /** The handle released last, if any is idle. */
  take(): number | undefined {
    const handle = this.#idle.pop();
    return handle === undefined ? undefined : this.adopt(handle);
  }

  /** Counts a newly made handle as lent. */
  adopt(handle: number): number {
    this.#lent.add(handle);
    return handle;
  }

  /** Ignores a handle that is not lent, so that none is ever lent twice. */
  release(handle: number): void {
    if (!this.#lent.delete(handle)) return;
    if (this.#idle.length < this.#mostIdle) this.#idle.push(handle);
    else this.#destroy(handle);
  }

  /** Destroys every handle, lent or not. */
  clear(): void {
    const handles = [...this.#idle.splice(0), ...this.#lent];
    this.#lent.clear();
    for (const handle of handles) this.#destroy(handle);
  }
}
