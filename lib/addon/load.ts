import { createRequire } from 'node:module';
import { OffloadError } from '../base/errors.js';
import type { CudaCalls } from './cuda.js';
import type { HostCalls } from './host.js';
import type { NvrtcCalls } from './nvrtc.js';
import type { OpenClCalls } from './opencl.js';
import type { SupportCalls } from './support.js';

export interface Addon {
  readonly support: SupportCalls;
  readonly cuda: CudaCalls;
  readonly nvrtc: NvrtcCalls;
  readonly opencl: OpenClCalls;
  readonly host: HostCalls;
}

let loaded: Addon | undefined;

/** On Node 24 the native call aborts the process if a user has marked the buffer untransferable. */
function detachByTransfer(buffer: ArrayBuffer): boolean {
  try {
    buffer.transfer(0);
    return true;
  } catch {
    return false;
  }
}

/** Loads the native addon on first use. Loading it touches no driver. */
export function loadAddon(): Addon {
  if (loaded) return loaded;
  try {
    loaded = createRequire(import.meta.url)('../../build/native/Release/gpu_offload.node') as Addon;
  } catch (cause) {
    const reason = (cause as Error).message.split('\n')[0];
    throw new OffloadError(
      'UNSUPPORTED',
      `The native addon did not load (${reason}). Build it with "npm run build" in the gpu-offload folder; ` +
        'that needs CMake and a C++17 compiler.',
      { cause },
    );
  }
  // process.exit() runs no cleanup hook, and vendors' exit handlers crash calls that are still running.
  process.once('exit', loaded.support.prepareForExit);
  if (typeof ArrayBuffer.prototype.transfer === 'function') loaded.support.detach = detachByTransfer;
  return loaded;
}
