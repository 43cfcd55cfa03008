import { type FileHandle, open } from 'node:fs/promises';
import { releaseNow, releaseWhenCollected } from '../base/cleanup.js';
import { OffloadError } from '../base/errors.js';
import { identities } from '../base/handle.js';
import { FILE_HEAD, FILE_TAIL } from '../trace/chrome-format.js';
import type { TraceSummary } from '../trace/history.js';
import type { Instruments } from '../trace/instruments.js';
import { Recorder } from '../trace/recorder.js';
import { unwritable } from '../trace/shared-file.js';
import { checkPath } from './sources.js';

const newIdentity = identities('Trace');

/** A timeline that is being recorded. */
export class Trace implements Disposable {
  /** @internal */
  readonly identity = newIdentity();
  readonly #instruments: Instruments;
  #recorder: Recorder | undefined;

  /** @internal */
  constructor(instruments: Instruments) {
    this.#instruments = instruments;
    this.#recorder = new Recorder(instruments);
    releaseWhenCollected(this, this.#recorder);
  }

  /**
   * Waits for the work given so far, ends the trace, and writes it for Perfetto if a file is named. If the
   * file cannot be opened, the trace goes on. It also works after the device is closed or lost.
   */
  stop(file?: string | URL): Promise<TraceSummary> {
    return this.#instruments.runtime.guardDeviceWait(this.#stop(file));
  }

  /** Discards a trace that has not been stopped. */
  dispose(): void {
    if (this.#recorder) releaseNow(this.#recorder);
    this.#recorder = undefined;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  get [Symbol.toStringTag](): string {
    return 'Trace';
  }

  async #stop(file: string | URL | undefined): Promise<TraceSummary> {
    const path = file === undefined ? undefined : checkPath('The file given to stop()', file);
    const recorder = this.#recorder;
    if (!recorder) throw new OffloadError('DISPOSED', 'The trace has been stopped');
    this.#recorder = undefined;
    if (path === undefined) {
      await recorder.finish();
      // Using `this` keeps the trace from being collected during the wait.
      this.dispose();
      return recorder.summarize();
    }

    let output: FileHandle | undefined;
    try {
      output = await open(path, 'w');
      await recorder.finish();
      await output.writeFile(FILE_HEAD);
      for (const chunk of recorder.drain()) await output.writeFile(chunk);
      await output.writeFile(FILE_TAIL);
      return recorder.summarize();
    } catch (cause) {
      if (!output) this.#recorder = recorder;
      throw unwritable(path, cause);
    } finally {
      await output?.close();
    }
  }
}
