// The CUDA toolkit's headers, which have the runtime API, CUB, libcu++, Thrust and cuRAND. No library of it is needed.

import { dirname, join } from 'node:path';
import { libraryVariable } from '../../base/environment.js';
import { standardLibrary } from '../../compile/source/standard-headers.js';
import { homesOf, includeFoldersOf, libraryFolders, stampOf } from '../installations.js';

/** One file from each package that the headers may be split into. */
const MARKS = ['cuda_fp16.hpp', 'crt/host_defines.h', 'cuda/std/cstdint', 'curand_kernel.h'];
const PIP_NAMES = ['cuda_runtime', 'cuda_nvcc', 'cuda_cccl', 'curand'];

/** The toolkit's headers for device code, beyond those among the standard ones. */
const TOOLKIT_HEADER =
  /^(?:(?:cccl|crt|cub|cuda|nv|thrust)\/|cooperative_groups\b|curand|cuda_(?:awbarrier|bf16|fp\d|pipeline)|mma\.h$)/;

export const TOOLKIT_REMEDY =
  "For CUB, Thrust, libcu++, cuRAND and the whole runtime API, the host device needs NVIDIA's headers, though no GPU. " +
  'Install them (the CUDA toolkit, or `conda install -c conda-forge cuda-cudart-dev cuda-crt cuda-cccl libcurand-dev`), ' +
  'and set CUDA_HOME to their root.';

async function holding(folders: readonly string[], mark: string): Promise<string[]> {
  const stamps = await Promise.all(folders.map((folder) => stampOf(join(folder, mark))));
  return folders.filter((_, index) => stamps[index]);
}

/**
 * Flags for nvcc often name a folder that holds the toolkit's headers, which would hide the host device's own. It may hold
 * other libraries too, as conda's does.
 */
export async function toolkitsAmong(folders: readonly string[]) {
  const toolkits = new Set((await Promise.all(MARKS.map((mark) => holding(folders, mark)))).flat());
  const standard = toolkits.size > 0 ? await standardLibrary() : undefined;
  const skips = (folder: string, name: string) =>
    toolkits.has(folder) && (standard?.headers.has(name) || TOOLKIT_HEADER.test(name));
  return { toolkits, skips };
}

/** Where the CUDA backend would look for NVRTC or nvcc. */
async function installedFolders(): Promise<string[]> {
  const override = libraryVariable('GPU_OFFLOAD_CUDA_HEADERS');
  if (override) return override === 'none' ? [] : includeFoldersOf([override]);
  const compilers = ['GPU_OFFLOAD_LIBNVRTC', 'GPU_OFFLOAD_NVCC'].flatMap(
    (name) => libraryVariable(name) ?? [],
  );
  const homes = await Promise.all(compilers.map(homesOf));
  const { before, after } = await libraryFolders(PIP_NAMES);
  return includeFoldersOf([...homes.flat(), ...[...before, ...after].map(dirname), '/usr']);
}

/** The first folder with each package. `given` are the toolkits among the user's own. */
export async function findToolkit(given: readonly string[]): Promise<string[]> {
  const folders = [
    ...given.flatMap((folder) => [folder, join(folder, 'cccl')]),
    ...(await installedFolders()),
  ];
  const found = await Promise.all(MARKS.map((mark) => holding(folders, mark)));
  return [...new Set(found.flatMap(([first]) => first ?? []))];
}

/** What the compiler found by itself. The cache's key is made before it runs. */
export interface Installed {
  /** Set for a whole program. */
  readonly toolkit: readonly string[] | undefined;
  readonly files: readonly (readonly [path: string, stamp: string])[];
}

export async function installedInputs(
  toolkit: Installed['toolkit'],
  paths: readonly string[],
): Promise<Installed> {
  return {
    toolkit,
    files: await Promise.all(paths.map(async (path) => [path, (await stampOf(path)) ?? ''] as const)),
  };
}

export async function areUnchanged(
  installed: Installed | undefined,
  given: readonly string[],
): Promise<boolean> {
  if (!installed) return true;
  const now = await installedInputs(
    installed.toolkit && (await findToolkit(given)),
    installed.files.map(([path]) => path),
  );
  return JSON.stringify(now) === JSON.stringify(installed);
}
