import { writeSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Instruments } from './instruments.js';
import { Recorder } from './recorder.js';
import { SharedFile } from './shared-file.js';

const STDERR = 2;

const traces = new Map<string, ProcessTrace>();

/** This thread's part of what `GPU_OFFLOAD_TRACE` asks for. Each open is written when it closes, or at exit. */
export class ProcessTrace {
  readonly #file: SharedFile;
  readonly #recorders = new Set<Recorder>();

  /** Undefined if the variable is not set. Rejects if its file cannot be written. */
  static async fromEnvironment(): Promise<ProcessTrace | undefined> {
    const name = process.env.GPU_OFFLOAD_TRACE;
    if (!name?.trim()) return undefined;
    const path = resolve(name.replaceAll('%p', String(process.pid)));
    const trace = traces.get(path) ?? new ProcessTrace(path);
    traces.set(path, trace);
    trace.#file.add([''].values());
    await trace.#file.flush();
    return trace;
  }

  private constructor(path: string) {
    this.#file = new SharedFile(path);
    // A backend's own exit listener may put its driver out of reach.
    process.prependListener('exit', () => this.#writeAtExit());
  }

  record(instruments: Instruments): void {
    const recorder: Recorder = new Recorder(instruments, () => {
      if (!this.#recorders.delete(recorder)) return;
      this.#file.add(recorder.drain());
      // Closing waits for this, and reports its failure.
      instruments.runtime.freeLater(() => this.#file.flush());
    });
    this.#recorders.add(recorder);
  }

  #writeAtExit(): void {
    for (const recorder of this.#recorders) {
      this.#recorders.delete(recorder);
      recorder.release();
      this.#file.add(recorder.drain());
    }
    try {
      this.#file.flushSync();
    } catch (error) {
      // A warning would need another turn of the loop.
      writeSync(STDERR, `gpu-offload: ${(error as Error).message}\n`);
    }
  }
}
