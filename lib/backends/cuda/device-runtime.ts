// libcudadevrt: the static library that kernels which launch kernels are linked with.

import { readFile, realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ignore } from '../../base/cleanup.js';
import { libraryVariable } from '../../base/environment.js';
import { OffloadError } from '../../base/errors.js';
import { cudaMajor, type ImageTarget } from '../../compile/architecture.js';
import type { CheckedImage } from '../../compile/image/image.js';
import { asBuffer } from '../../compile/source/text.js';
import { absolute, libraryFolders } from '../installations.js';
import { pipName } from './library-versions.js';

const FILE = 'libcudadevrt.a';
const ARCHIVE_MAGIC = '!<arch>\n';
/** Where Debian and Ubuntu put it. */
const SYSTEM_FOLDER = `/usr/lib/${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;

/** The library's own kernels and variables, which a linker leaves in its result. */
const OWN_SYMBOL = /^(?:__nv_static_\w+_cuda_device_runtime_|cudartError|__CNPRT_)/;

/** Whether a linker's log names one of the library's functions as undefined. */
export function lacksDeviceRuntime(log: string): boolean {
  return /Undefined reference to '(?:__)?cuda[A-Z]/.test(log);
}

/** The library reaches the driver through these calls. */
export function mayLaunchKernels(bytes: Uint8Array): boolean {
  return asBuffer(bytes).includes('__cuda_syscall_cnp');
}

export function withoutDeviceRuntime(image: CheckedImage): CheckedImage {
  const isUsers = ({ symbol }: { symbol: string }) => !OWN_SYMBOL.test(symbol);
  return { ...image, kernels: image.kernels?.filter(isUsers), globals: image.globals.filter(isUsers) };
}

/** Beside a chosen NVRTC first, where it is sure to match the code. */
async function folders(): Promise<string[]> {
  const nvrtc = libraryVariable('GPU_OFFLOAD_LIBNVRTC');
  const real = nvrtc && (await realpath(nvrtc).catch(ignore));
  const beside = real ? [real, dirname(real), join(dirname(real), '../../cuda_runtime/lib')] : [];
  const { before, after } = await libraryFolders(['cuda_runtime']);
  return absolute(...beside, ...before, ...after, SYSTEM_FOLDER);
}

async function readArchive(path: string): Promise<Uint8Array | undefined> {
  const bytes = await readFile(path).catch(ignore);
  return bytes?.toString('latin1', 0, ARCHIVE_MAGIC.length) === ARCHIVE_MAGIC ? bytes : undefined;
}

/** Every copy, best first: one of another toolkit may not link. Fails with `LINK_FAILED` if there is none. */
export async function* deviceRuntimes(
  lead: string,
  target: ImageTarget,
  log: string,
): AsyncGenerator<{ name: string; bytes: Uint8Array }> {
  const chosen = libraryVariable('GPU_OFFLOAD_LIBCUDADEVRT');
  const paths = chosen ? [chosen, join(chosen, FILE)] : (await folders()).map((folder) => join(folder, FILE));
  const seen = new Set<string>();
  for (const path of paths) {
    const name = await realpath(path).catch(ignore);
    const bytes = name && !seen.has(name) && (await readArchive(name));
    if (!name || !bytes) continue;
    seen.add(name);
    yield { name, bytes };
  }
  if (seen.size > 0) return;
  const major = cudaMajor(target.driverVersion);
  const where = chosen
    ? `GPU_OFFLOAD_LIBCUDADEVRT is ${chosen}, which is not that library`
    : 'it was not found';
  throw new OffloadError(
    'LINK_FAILED',
    `${lead}: a kernel that launches kernels, or makes other CUDA calls, needs the device runtime, ${FILE}, and ${where}. ` +
      `Install it (the CUDA toolkit, \`conda install -c conda-forge cuda-cudart-static=${major}\` or ` +
      `\`pip install ${pipName('cuda-runtime', major)}\`), or set GPU_OFFLOAD_LIBCUDADEVRT to its file.`,
    { log },
  );
}
