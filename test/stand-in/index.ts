import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

let library: string | undefined;

/** The file of the stand-in for libcuda.so.1, which is built on first use. */
export function standInLibrary() {
  const script = fileURLToPath(new URL('build.js', import.meta.url));
  library ??= execFileSync(process.execPath, [script], { encoding: 'utf8' }).trim();
  return library;
}

/** The variables that make a child process open the stand-in. */
export const onStandIn = () => ({ GPU_OFFLOAD_DEVICE: 'cuda', GPU_OFFLOAD_LIBCUDA: standInLibrary() });
