import { readdir, realpath, stat } from 'node:fs/promises';
import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import type { NvrtcCalls, NvrtcLibrary } from '../../addon/nvrtc.js';
import { folderHint, libraryVariable } from '../../base/environment.js';
import { OffloadError } from '../../base/errors.js';
import { architectureOf, cudaMajor, cudaVersionName, type ImageTarget } from '../../compile/architecture.js';

const OLDEST_MAJOR = 11;
const NEWEST_KNOWN_MAJOR = 13;
const TARGETS = process.arch === 'arm64' ? 'targets/sbsa-linux' : 'targets/x86_64-linux';

/** One file from each package that a toolkit's headers may be split into: runtime, CRT and CCCL. */
const HEADER_MARKS = ['cuda_fp16.h', 'crt/host_defines.h', 'cuda/std/cstdint'];

export interface Toolkit {
  readonly library: NvrtcLibrary;
  /** Empty if only the library is installed. */
  readonly includeFolders: readonly string[];
  /** Changes when the library or its headers are replaced. NVRTC does not report its patch level. */
  readonly fingerprint: readonly string[];
}

interface Candidate {
  /** A path, or a soname for the system's loader. */
  readonly file: string;
  readonly major: number;
}

function list(folder: string): Promise<string[]> {
  return readdir(folder).catch(() => []);
}

async function subfolders(parent: string, pattern: RegExp): Promise<string[]> {
  const names = (await list(parent)).filter((name) => pattern.test(name));
  const newestFirst = names.map((name) => ({ name, order: name.replace(/\d+/g, (n) => n.padStart(4, '0')) }));
  return newestFirst.sort((a, b) => (a.order < b.order ? 1 : -1)).map(({ name }) => join(parent, name));
}

/** Relative folders are dropped: what is loaded must not depend on the working folder. */
function absolute(...folders: (string | undefined)[]): string[] {
  return [...new Set(folders.map((folder) => folder?.trim() ?? '').filter(isAbsolute))];
}

function chosenRoots(): string[] {
  return absolute(...['CUDA_HOME', 'CUDA_PATH', 'CONDA_PREFIX'].map(folderHint));
}

async function systemRoots(): Promise<string[]> {
  return ['/usr/local/cuda', ...(await subfolders('/usr/local', /^cuda-\d/)), '/opt/cuda'];
}

async function pipFolders(prefix: string): Promise<string[]> {
  const pythons = await subfolders(join(prefix, 'lib'), /^python3/);
  const vendors = pythons.flatMap((python) =>
    ['site', 'dist'].map((kind) => join(python, `${kind}-packages/nvidia`)),
  );
  const packages = await Promise.all(vendors.map((vendor) => subfolders(vendor, /^(?:cuda_nvrtc|cu\d+)$/)));
  return packages.flat().map((folder) => join(folder, 'lib'));
}

/** The folders to search before the system's loader is asked, and those to search after. */
async function libraryFolders(): Promise<{ before: string[]; after: string[] }> {
  const { HOME, PATH } = process.env;
  const inRoot = (root: string) => [join(root, 'lib64'), join(root, 'lib')];
  const onPath = absolute(...(PATH ?? '').split(delimiter)).map((bin) => dirname(bin));
  const prefixes = absolute(
    ...['VIRTUAL_ENV', 'CONDA_PREFIX'].map(folderHint),
    ...onPath,
    HOME && join(HOME, '.local'),
    '/usr/local',
    '/usr',
  );
  const pip: string[] = [];
  for (const prefix of prefixes) pip.push(...(await pipFolders(prefix)));
  // A toolkit or conda environment may be on PATH without being named by a variable.
  const unnamed = onPath.filter(
    (prefix) => !['/', '/usr'].includes(prefix) && !prefix.endsWith('node_modules'),
  );
  return {
    before: chosenRoots().flatMap(inRoot),
    after: absolute(
      ...(await systemRoots()).flatMap(inRoot),
      ...unnamed.map((prefix) => join(prefix, 'lib')),
      ...pip,
    ),
  };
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

/** CUDA 13 dropped the devices before sm_75, though its drivers still run them. */
export function bestMajor(target: ImageTarget): number {
  const major = cudaMajor(target.driverVersion);
  return architectureOf(target) < 75 ? Math.min(major, 12) : major;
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

/** pip's CUDA packages lost their suffix with version 13. */
function pipName(name: string, major: number): string {
  return major >= 13 ? `"nvidia-${name}==${major}.*"` : `nvidia-${name}-cu${major}`;
}

export function libraryRemedy(major: number): string {
  return (
    `Install NVRTC ${major} (the CUDA toolkit, \`conda install -c conda-forge cuda-nvrtc=${major}\` or ` +
    `\`pip install ${pipName('cuda-nvrtc', major)}\`), or set GPU_OFFLOAD_LIBNVRTC to its library file.`
  );
}

export function headersRemedy(major: number): string {
  const wheels = ['cuda-runtime', major >= 13 ? 'cuda-crt' : 'cuda-nvcc', 'cuda-cccl'];
  return (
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
  const { before, after } = await libraryFolders();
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

async function fingerprintOf(path: string): Promise<string | undefined> {
  const stats = await stat(path).catch(() => undefined);
  return stats && `${path} ${stats.size} ${stats.mtimeMs}`;
}

/** Beside the library first, where the headers are sure to match it. */
async function headerFolders(libraryPath: string): Promise<string[]> {
  const paths = absolute(await realpath(libraryPath).catch(() => undefined), libraryPath);
  const homes = paths.map((path) => dirname(dirname(path)));
  const wheels = homes.flatMap((home) =>
    ['runtime', 'nvcc', 'cccl'].map((name) => join(home, `../cuda_${name}`)),
  );
  return absolute(...homes, ...wheels, ...chosenRoots(), ...(await systemRoots()), '/usr')
    .flatMap((root) => [join(root, 'include'), join(root, TARGETS, 'include')])
    .flatMap((folder) => [folder, join(folder, 'cccl')]);
}

async function describeToolkit(library: NvrtcLibrary): Promise<Toolkit> {
  const folders = await headerFolders(library.path);
  const includeFolders = new Set<string>();
  const fingerprint = [
    `${library.major}.${library.minor}`,
    (await fingerprintOf(library.path)) ?? library.path,
  ];
  for (const mark of HEADER_MARKS) {
    for (const folder of folders) {
      const found = await fingerprintOf(join(folder, mark));
      if (!found) continue;
      includeFolders.add(folder);
      fingerprint.push(found);
      break;
    }
  }
  return { library, includeFolders: [...includeFolders], fingerprint };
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
