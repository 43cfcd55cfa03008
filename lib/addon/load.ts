import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { OffloadError } from '../base/errors.js';
import { realProcess } from '../base/node-globals.js';
import type { CudaCalls } from './cuda.js';
import type { HostCalls } from './host.js';
import type { LibraryCalls } from './libraries.js';
import type { NvrtcCalls } from './nvrtc.js';
import type { OpenClCalls } from './opencl.js';
import type { HostSharingCalls } from './sharing.js';
import type { SupportCalls } from './support.js';

export interface Addon {
  readonly support: SupportCalls;
  readonly cuda: CudaCalls;
  readonly nvrtc: NvrtcCalls;
  readonly opencl: OpenClCalls;
  readonly host: HostCalls;
  readonly vendorLibraries: LibraryCalls;
  readonly sharing: HostSharingCalls;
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

const inPackage = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

function unavailable(problem: string, details?: { cause: unknown }): OffloadError {
  const remedy = `Build it with: node ${JSON.stringify(inPackage('scripts/build-addon.js'))}`;
  const needs = 'That needs Linux, CMake, make and a C++17 compiler.';
  return new OffloadError('UNSUPPORTED', `${problem}. ${remedy}\n${needs}`, details);
}

/** A local build wins even when it is broken, so that a prebuilt one never stands in for it unnoticed. */
function requireAddon(): Addon {
  const platform = `${process.platform}-${process.arch}`;
  const file = ['build/native/Release', `prebuilds/${platform}`]
    .map((folder) => inPackage(`${folder}/gpu_offload.node`))
    .find(existsSync);
  if (!file) throw unavailable(`This package has no native addon for ${platform}`);
  try {
    return createRequire(import.meta.url)(file) as Addon;
  } catch (cause) {
    throw unavailable(`The native addon did not load (${(cause as Error).message.split('\n')[0]})`, {
      cause,
    });
  }
}

/** Loads the native addon on first use. Loading it touches no driver. */
export function loadAddon(): Addon {
  if (loaded) return loaded;
  loaded = requireAddon();
  // process.exit() runs no cleanup hook, and vendors' exit handlers crash calls that are still running.
  // Jest loads the library again for each test file, but the addon once.
  const { prepareForExit } = loaded.support;
  if (!realProcess.listeners('exit').includes(prepareForExit)) realProcess.once('exit', prepareForExit);
  if (typeof ArrayBuffer.prototype.transfer === 'function') loaded.support.detach = detachByTransfer;
  return loaded;
}
