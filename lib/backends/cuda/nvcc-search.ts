// Finds an nvcc whose code the driver can load.

import { delimiter, join } from 'node:path';
import { libraryVariable } from '../../base/environment.js';
import { cudaMajor, cudaVersionName, type ImageTarget } from '../../compile/architecture.js';
import { absolute, chosenRoots, homesOf, stampOf, systemRoots } from '../installations.js';
import { INCLUDE_VARIABLES, type ProgramRunner, runProgram } from '../programs.js';
import type { Toolkit } from './nvrtc-library.js';

export interface Nvcc {
  readonly path: string;
  readonly major: number;
  readonly version: string;
}

/** What chooses nvcc, or adds to its options and folders. */
const VARIABLES = [
  ...['GPU_OFFLOAD_NVCC', 'NVCC_PREPEND_FLAGS', 'NVCC_APPEND_FLAGS', 'NVCC_CCBIN'],
  ...INCLUDE_VARIABLES,
];

/** Changes when a search might find another nvcc, but not with every change to PATH. It starts no program. */
export async function nvccSettings({ library }: Toolkit): Promise<string> {
  const candidates = libraryVariable('GPU_OFFLOAD_NVCC') ? [] : await installed(library.path);
  return JSON.stringify([VARIABLES.map((name) => process.env[name] ?? ''), candidates]);
}

export function nvccRemedy(major: number): string {
  return (
    `Install nvcc ${major} (the CUDA toolkit, or \`conda install -c conda-forge cuda-nvcc=${major}\`), ` +
    'or set GPU_OFFLOAD_NVCC to its path.'
  );
}

async function installed(libraryPath: string): Promise<string[]> {
  const bins = (roots: string[]) => roots.map((root) => join(root, 'bin'));
  // conda has a link to nvcc under targets too, through which nvcc finds no headers.
  const homes = (await homesOf(libraryPath)).map((home) => home.replace(/\/targets\/[^/]+$/, ''));
  const folders = absolute(
    ...bins([...homes, ...chosenRoots()]),
    ...(process.env.PATH ?? '').split(delimiter),
    ...bins(await systemRoots()),
  );
  const paths = folders.map((folder) => join(folder, 'nvcc'));
  const stamps = await Promise.all(paths.map(stampOf));
  return paths.filter((_, index) => stamps[index]);
}

/** One of NVRTC's major version if there is one, since that suits the device. Otherwise, why there is none to use. */
export async function findNvcc(
  runner: ProgramRunner,
  { library }: Toolkit,
  { driverVersion }: ImageTarget,
): Promise<Nvcc | string> {
  const override = libraryVariable('GPU_OFFLOAD_NVCC');
  if (override === 'none') return 'GPU_OFFLOAD_NVCC hides it';
  const obstacles: string[] = [];
  let other: Nvcc | undefined;
  for (const path of override ? [override] : await installed(library.path)) {
    const { errno, output } = await runProgram(runner, [path, '--version']);
    const version = /\brelease (\d+\.\d+)/.exec(output)?.[1] ?? '';
    const major = Number.parseInt(version, 10);
    const name = override ? `GPU_OFFLOAD_NVCC is ${path}, which` : path;
    if (errno !== 0) obstacles.push(`${name} cannot be run`);
    else if (!major) obstacles.push(`${name} does not give nvcc's version`);
    else if (major > cudaMajor(driverVersion))
      obstacles.push(
        `${name} is version ${major}, too new for a driver of CUDA ${cudaVersionName(driverVersion)}`,
      );
    else if (major === library.major) return { path, major, version };
    else other ??= { path, major, version };
  }
  return other ?? (obstacles.join('; ') || 'none is installed');
}
