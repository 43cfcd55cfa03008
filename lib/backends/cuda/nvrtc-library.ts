import { basename, dirname, join, resolve } from 'node:path';
import type { NvrtcCalls, NvrtcLibrary } from '../../addon/nvrtc.js';
import { libraryVariable } from '../../base/environment.js';
import { OffloadError } from '../../base/errors.js';
import { cudaMajor, cudaVersionName, type ImageTarget } from '../../compile/architecture.js';
import { withRegularFile } from '../../compile/regular-file.js';
import {
  chosenRoots,
  homesOf,
  includeFoldersOf,
  libraryFolders,
  list,
  stampOf,
  systemRoots,
} from '../installations.js';
import { bestMajor, OLDEST_MAJOR, pipName } from './library-versions.js';

const NEWEST_KNOWN_MAJOR = 13;

/** One file from each package that a toolkit's headers may be split into: runtime, CRT and CCCL. */
const RUNTIME_MARK = 'cuda_fp16.h';
const CRT_MARK = 'crt/host_defines.h';
const HEADER_MARKS = [RUNTIME_MARK, CRT_MARK, 'cuda/std/cstdint'];

export interface Toolkit {
  readonly library: NvrtcLibrary;
  /** Empty if only the library is installed. */
  readonly includeFolders: readonly string[];
  /** Whether cuda_runtime.h is among them, with all that it includes. */
  readonly hasRuntimeHeaders: boolean;
  /** Names headers that were needed and found, but belong to another major version of CUDA. */
  readonly mismatch: string | undefined;
  /** Changes when the library or its headers are replaced. NVRTC does not report its patch level. */
  readonly fingerprint: readonly string[];
}

interface Candidate {
  /** A path, or a soname for the system's loader. */
  readonly file: string;
  readonly major: number;
}

async function librariesIn(folders: readonly string[]): Promise<Candidate[]> {
  const found: Candidate[] = [];
  for (const folder of folders) {
    for (const name of await list(folder)) {
      const major = /^libnvrtc\.so\.(\d+)(?:\.\d+)?$/.exec(name)?.[1];
      if (major) found.push({ file: join(folder, name), major: Number(major) });
    }
  }
  return found;
}

/** The best major first, then older ones, which work too; newer ones last, only to be named in an error. */
function byPreference(candidates: Candidate[], best: number): Candidate[] {
  const rank = ({ major }: Candidate) => (major <= best ? best - major : major);
  return candidates.sort((a, b) => rank(a) - rank(b));
}

function sonames(best: number): Candidate[] {
  const count = Math.max(best, NEWEST_KNOWN_MAJOR) - OLDEST_MAJOR + 1;
  return Array.from({ length: count }, (_, index) => OLDEST_MAJOR + index).map((major) => ({
    file: `libnvrtc.so.${major === 11 ? '11.2' : major}`,
    major,
  }));
}

export function libraryRemedy(major: number): string {
  return (
    `Install NVRTC ${major} (the CUDA toolkit, \`conda install -c conda-forge cuda-nvrtc=${major}\` or ` +
    `\`pip install ${pipName('cuda-nvrtc', major)}\`), or set GPU_OFFLOAD_LIBNVRTC to its library file.`
  );
}

export function headersRemedy({ library: { major }, mismatch }: Toolkit): string {
  const wheels = ['cuda-runtime', major >= 13 ? 'cuda-crt' : 'cuda-nvcc', 'cuda-cccl'];
  return (
    (mismatch ? `${mismatch} ` : '') +
    'Install the CUDA headers beside NVRTC (the CUDA toolkit, ' +
    `\`conda install -c conda-forge cuda-cudart-dev cuda-crt cuda-version=${major}\` or ` +
    `\`pip install ${wheels.map((name) => pipName(name, major)).join(' ')}\`), or set CUDA_HOME to a toolkit.`
  );
}

async function openOverride(nvrtc: NvrtcCalls, override: string, best: number): Promise<NvrtcLibrary> {
  const [inFolder] = byPreference(await librariesIn([resolve(override)]), best);
  const library = await nvrtc.open(inFolder?.file ?? override);
  if (!library.error) return library;
  throw new OffloadError(
    'NO_COMPILER',
    `GPU_OFFLOAD_LIBNVRTC is ${override}, which cannot be used: ${library.error}`,
  );
}

async function search(nvrtc: NvrtcCalls, best: number): Promise<NvrtcLibrary> {
  const { before, after } = await libraryFolders(['cuda_nvrtc']);
  const loader = sonames(best);
  const candidates = [...(await librariesIn(before)), ...loader, ...(await librariesIn(after))];
  const failures: string[] = [];
  for (const { file } of byPreference(candidates, best)) {
    const library = await nvrtc.open(file);
    if (!library.error) return library;
    failures.push(`  ${file}: ${library.error}`);
  }
  const lines = [
    `Compiling needs NVRTC, which comes with the CUDA toolkit and not with the driver. ${libraryRemedy(best)}`,
    'Tried:',
    ...failures,
    `Searched ${[...before, ...after].join(', ')}, and the nvidia packages of each Python on PATH.`,
  ];
  throw new OffloadError('NO_COMPILER', lines.join('\n'));
}

/** Beside the library first, where the headers are sure to match it. */
async function headerFolders(libraryPath: string): Promise<string[]> {
  const homes = await homesOf(libraryPath);
  const wheels = homes.flatMap((home) =>
    ['runtime', 'nvcc', 'cccl'].map((name) => join(home, `../cuda_${name}`)),
  );
  return includeFoldersOf([...homes, ...wheels, ...chosenRoots(), ...(await systemRoots()), '/usr']);
}

/** Undefined where the folder does not tell, as for a wheel of CCCL alone. */
async function headersVersion(folder: string): Promise<number | undefined> {
  const path = join(basename(folder) === 'cccl' ? dirname(folder) : folder, 'cuda_runtime_api.h');
  const head = await withRegularFile(path, (file) => file.read()).catch(() => undefined);
  const text = head?.buffer.toString('latin1', 0, head.bytesRead) ?? '';
  return Number(/^#define\s+CUDART_VERSION\s+(\d+)/m.exec(text)?.[1]) || undefined;
}

async function describeToolkit(library: NvrtcLibrary): Promise<Toolkit> {
  const folders = await headerFolders(library.path);
  const found = new Map<string, string>();
  const fingerprint = [`${library.major}.${library.minor}`, (await stampOf(library.path)) ?? library.path];
  let mismatch: string | undefined;
  for (const mark of HEADER_MARKS) {
    let other: string | undefined;
    for (const folder of folders) {
      const stamp = await stampOf(join(folder, mark));
      if (!stamp) continue;
      const version = await headersVersion(folder);
      if (version && cudaMajor(version) !== library.major) {
        other ??= `The headers in ${folder} are not used: they are CUDA ${cudaVersionName(version)}'s, and NVRTC is version ${library.major}.`;
        continue;
      }
      found.set(mark, folder);
      fingerprint.push(stamp);
      break;
    }
    if (!found.has(mark)) mismatch ??= other;
  }
  const hasRuntimeHeaders = found.has(RUNTIME_MARK) && found.has(CRT_MARK);
  return { library, includeFolders: [...new Set(found.values())], hasRuntimeHeaders, mismatch, fingerprint };
}

/** Opens the NVRTC that suits the target best, and finds its headers. Rejects with `NO_COMPILER`. */
export async function openToolkit(nvrtc: NvrtcCalls, target: ImageTarget): Promise<Toolkit> {
  const best = bestMajor(target);
  const override = libraryVariable('GPU_OFFLOAD_LIBNVRTC');
  const library = await (override ? openOverride(nvrtc, override, best) : search(nvrtc, best));
  if (library.major > cudaMajor(target.driverVersion)) {
    throw new OffloadError(
      'NO_COMPILER',
      `NVRTC ${library.major}.${library.minor} (${library.path}) is too new for the driver, which supports ` +
        `CUDA ${cudaVersionName(target.driverVersion)}. ${libraryRemedy(best)} Or update the driver.`,
    );
  }
  return describeToolkit(library);
}
