// NVIDIA's numerical libraries: how each is found, and what the backend offers of them.

import type { LibraryCalls } from '../../addon/libraries.js';
import { finishAll } from '../../base/cleanup.js';
import type { Libraries } from '../../base/library.js';
import type { ImageTarget } from '../../compile/architecture.js';
import { libraryFolders } from '../installations.js';
import { type LibrarySpec, VendorLibrary } from '../vendor-library.js';
import type { Context } from './context.js';
import { CUBLAS_CALLS, CuBlas } from './cublas.js';
import { CUFFT_CALLS, CuFft } from './cufft.js';
import { CUSOLVER_CALLS, CuSolver } from './cusolver.js';
import { CudaLibrary, type CudaLibrarySpec } from './library.js';
import { bestMajor, OLDEST_MAJOR, pipName } from './library-versions.js';
import { Nccl, ncclSpec } from './nccl.js';

type Name = 'cublas' | 'cufft' | 'cusolver';

interface Entry extends Omit<CudaLibrarySpec, 'variable' | 'sonames' | 'remedy'> {
  /** The number in its soname, for a major version of CUDA. */
  version(major: number): number;
}

const ENTRIES: Readonly<Record<Name, Entry>> = {
  cublas: { title: 'cuBLAS', version: (major) => major, isOptional: true, ...CUBLAS_CALLS },
  cufft: { title: 'cuFFT', version: (major) => major - 1, isOptional: true, ...CUFFT_CALLS },
  cusolver: { title: 'cuSOLVER', version: (major) => Math.max(11, major - 1), ...CUSOLVER_CALLS },
};

export type FoundLibraries = Readonly<Record<Name | 'nccl', VendorLibrary>>;

/** A library for a newer CUDA than the driver's would not work, so it does not count as installed. */
function specOf(name: Name, best: number): CudaLibrarySpec {
  const { version, symbols, ...entry } = ENTRIES[name];
  const majors = Array.from({ length: best - OLDEST_MAJOR + 1 }, (_, index) => best - index);
  return {
    ...entry,
    variable: `GPU_OFFLOAD_LIB${name.toUpperCase()}`,
    sonames: [...new Set(majors.map((major) => `lib${name}.so.${version(major)}`))],
    symbols: [entry.create, entry.destroy, ...symbols],
    remedy:
      `Install it for CUDA ${best} (the CUDA toolkit, \`conda install -c conda-forge lib${name} cuda-version=${best}\` ` +
      `or \`pip install ${best >= 13 ? `"cuda-toolkit[${name}]==${best}.*"` : pipName(name, best)}\`)`,
  };
}

export async function findLibraries(calls: LibraryCalls, target: ImageTarget): Promise<FoundLibraries> {
  const names = Object.keys(ENTRIES) as Name[];
  const folders = await libraryFolders([...names, 'nccl']);
  const best = bestMajor(target);
  const find = async (name: string, spec: LibrarySpec) => [
    name,
    await VendorLibrary.find(calls, spec, folders),
  ];
  const found = [...names.map((name) => find(name, specOf(name, best))), find('nccl', ncclSpec(best))];
  return Object.fromEntries(await Promise.all(found));
}

/** One open's libraries. */
export class CudaLibraries implements Libraries {
  readonly solver: CuSolver;
  readonly gemm: CuBlas;
  readonly fourier: CuFft;
  readonly collectives: Nccl;
  readonly #used: CudaLibrary[] = [];

  constructor(found: FoundLibraries, context: Context, drain: () => Promise<void>) {
    const use = (name: Name) => {
      const library = new CudaLibrary(found[name], context);
      this.#used.push(library);
      return library;
    };
    this.solver = new CuSolver(use('cusolver'));
    this.gemm = new CuBlas(use('cublas'), context.facts.target);
    this.fourier = new CuFft(use('cufft'), drain);
    this.collectives = new Nccl(found.nccl, context);
  }

  close(): Promise<void> {
    return finishAll(this.#used.map((library) => () => library.close()));
  }
}
