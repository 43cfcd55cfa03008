import {
  closeSync,
  constants,
  fstatSync,
  ftruncateSync,
  lstatSync,
  openSync,
  readSync,
  rmSync,
  writeSync,
} from 'node:fs';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { OffloadError } from '../base/errors.js';
import { FILE_HEAD, FILE_TAIL } from './chrome-format.js';

const RETRY_MS = 2;
/** The lock is held for one small write, so one this old belongs to a thread that was terminated. */
const STALE_LOCK_MS = 5000;

export function unwritable(what: string, cause: unknown): OffloadError {
  return new OffloadError('NOT_FOUND', `Cannot write the trace to ${what}: ${(cause as Error).message}`, {
    cause,
  });
}

/**
 * A trace file that every thread of the process adds to, and that is valid JSON between writes. Threads have
 * no memory in common, so the lock is a file. Each write is short and synchronous, one to a loop turn, so
 * that an exit never meets one of its own thread's half done.
 */
export class SharedFile {
  readonly #path: string;
  readonly #queued: Iterator<string>[] = [];
  /** Taken from the queue, and waiting for the lock. */
  #chunk: string | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  add(chunks: Iterator<string>): void {
    this.#queued.push(chunks);
  }

  async flush(): Promise<void> {
    while (this.#hasChunk()) await (this.#tryWrite() ? setImmediate() : setTimeout(RETRY_MS));
  }

  flushSync(): void {
    const sleeper = new Int32Array(new SharedArrayBuffer(4));
    while (this.#hasChunk()) if (!this.#tryWrite()) Atomics.wait(sleeper, 0, 0, RETRY_MS);
  }

  #hasChunk(): boolean {
    while (this.#chunk === undefined && this.#queued[0]) {
      const next = this.#queued[0].next();
      if (next.done) this.#queued.shift();
      else this.#chunk = next.value;
    }
    return this.#chunk !== undefined;
  }

  #tryWrite(): boolean {
    const lock = `${this.#path}.lock`;
    try {
      if (!tryLock(lock)) return false;
      try {
        append(this.#path, this.#chunk as string);
      } finally {
        rmSync(lock, { force: true });
      }
    } catch (cause) {
      this.#queued.length = 0;
      this.#chunk = undefined;
      throw unwritable(`${this.#path}, which GPU_OFFLOAD_TRACE names`, cause);
    }
    this.#chunk = undefined;
    return true;
  }
}

function tryLock(lock: string): boolean {
  try {
    closeSync(openSync(lock, 'wx'));
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    const held = lstatSync(lock, { throwIfNoEntry: false });
    if (held && Math.abs(Date.now() - held.mtimeMs) > STALE_LOCK_MS) rmSync(lock, { force: true });
    return false;
  }
}

/** Starts the file afresh unless this process began it. */
function append(path: string, chunk: string): void {
  const file = openSync(path, constants.O_RDWR | constants.O_CREAT);
  try {
    const head = Buffer.alloc(FILE_HEAD.length);
    readSync(file, head, 0, head.length, 0);
    const isOurs = head.toString() === FILE_HEAD;
    if (!isOurs) ftruncateSync(file);
    const position = isOurs ? fstatSync(file).size - FILE_TAIL.length : 0;
    const bytes = Buffer.from((isOurs ? '' : FILE_HEAD) + chunk + FILE_TAIL);
    for (let done = 0; done < bytes.length; )
      done += writeSync(file, bytes, done, bytes.length - done, position + done);
  } finally {
    closeSync(file);
  }
}
