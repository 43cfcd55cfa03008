// What this machine has, and for what it lacks, the library's own account of why.

import { constants } from 'node:fs';
import { access, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { type Addon, loadAddon } from '../addon/load.js';
import { thisMachine } from '../api/this-machine.js';
import { openDriver } from '../backends/cuda/driver.js';
import { findLibraries } from '../backends/cuda/libraries.js';
import { findNvcc, nvccRemedy } from '../backends/cuda/nvcc-search.js';
import { headersRemedy, openToolkit } from '../backends/cuda/nvrtc-library.js';
import { CudaPlatform } from '../backends/cuda/platform.js';
import { findLapack } from '../backends/host/lapack.js';
import { HostPlatform } from '../backends/host/platform.js';
import { findToolchain } from '../backends/host/toolchain.js';
import { discover } from '../backends/opencl/discovery.js';
import type { VendorLibrary } from '../backends/vendor-library.js';
import type { DeviceInfo, DeviceLimits } from '../base/description.js';
import { libraryVariable } from '../base/environment.js';
import { cudaVersionName, type ImageTarget } from '../compile/architecture.js';
import { defaultCacheDir } from '../compile/cache/disk-cache.js';
import { findExposure } from '../compile/private-folder.js';
import { ANY_RECENT_GPU } from './ahead-compiler.js';
import { packageVersion } from './version.js';

const VARIABLES = /^(?:GPU_OFFLOAD_\w+|CUDA_VISIBLE_DEVICES|CUDA_HOME|CUDA_PATH|CONDA_PREFIX|CXX)$/;

interface Details {
  readonly path?: string | undefined;
  readonly version?: string | undefined;
  /** The architectures that NVRTC compiles for. */
  readonly architectures?: readonly string[];
}

export interface Finding extends Details {
  /** `unknown` if it could not be looked for. */
  readonly status: 'ok' | 'missing' | 'unknown';
  /** Why not, and how to fix it. */
  readonly problem?: string;
}

export interface SurveyedDevice extends DeviceInfo {
  readonly limits?: Omit<DeviceLimits, 'memoryLimit'>;
  /** Why it does not open. */
  readonly problem?: string;
}

export type Component =
  | 'addon'
  | 'cudaDriver'
  | 'nvrtc'
  | 'cudaHeaders'
  | 'nvcc'
  | 'cublas'
  | 'cufft'
  | 'cusolver'
  | 'nccl'
  | 'opencl'
  | 'hostCompiler'
  | 'lapack'
  | 'cache';

export interface Survey {
  readonly version: string;
  readonly node: string;
  readonly platform: string;
  readonly glibc: string | undefined;
  readonly environment: Readonly<Record<string, string | undefined>>;
  readonly libraries: Readonly<Record<Component, Finding>>;
  readonly devices: readonly SurveyedDevice[];
}

function processReport(): { header: { glibcVersionRuntime?: string }; sharedObjects: string[] } {
  return process.report.getReport() as ReturnType<typeof processReport>;
}

/** The file that the system's loader chose. */
function loadedFile(pattern: RegExp, override?: string): string | undefined {
  return processReport().sharedObjects.find((path) => pattern.test(path)) ?? override?.trim();
}

async function look(find: () => Promise<Details>): Promise<Finding> {
  try {
    return { status: 'ok', ...(await find()) };
  } catch (error) {
    return { status: 'missing', problem: (error as Error).message };
  }
}

function notLookedFor(need: string): Finding {
  return { status: 'unknown', problem: `Looking for it needs ${need}.` };
}

/** The folder is made on first use, so the nearest one that exists decides. */
async function checkWritable(folder: string): Promise<void> {
  const stats = await stat(folder).catch(() => undefined);
  if (!stats && dirname(folder) !== folder) return checkWritable(dirname(folder));
  if (!stats?.isDirectory()) throw new Error(`${folder} is not a folder`);
  await access(folder, constants.W_OK | constants.X_OK);
}

async function surveyCache(): Promise<Details> {
  const path = defaultCacheDir();
  const obstacle = await checkWritable(path).then(
    () => findExposure(path),
    (error: Error) => error.message,
  );
  if (!obstacle) return { path };
  throw new Error(
    `${path} cannot be used (${obstacle}), so each process compiles anew. ` +
      'Set GPU_OFFLOAD_CACHE_DIR to a private, writable folder.',
  );
}

async function surveyNvrtc(
  addon: Addon,
  target: ImageTarget,
): Promise<Record<'nvrtc' | 'cudaHeaders' | 'nvcc', Finding>> {
  let cudaHeaders = notLookedFor('NVRTC');
  let nvcc = cudaHeaders;
  const nvrtc = await look(async () => {
    const toolkit = await openToolkit(addon.nvrtc, target);
    const { library, includeFolders } = toolkit;
    const [path] = includeFolders;
    const problem = `Only kernels that include headers such as cuda_fp16.h need them. ${headersRemedy(toolkit)}`;
    cudaHeaders = path ? { status: 'ok', path } : { status: 'missing', problem };
    const found = await findNvcc(addon.host, toolkit, target);
    nvcc =
      typeof found === 'string'
        ? {
            status: 'missing',
            problem: `Only files with host code need it, but ${found}. ${nvccRemedy(library.major)}`,
          }
        : { status: 'ok', path: found.path, version: found.version };
    const architectures = library.architectures.map((number) => `sm_${number}`);
    return { path: library.path, version: `${library.major}.${library.minor}`, architectures };
  });
  return { nvrtc, cudaHeaders, nvcc };
}

/** A program opens it only on first use, so this also finds what its file lacks. */
function surveyLibrary(library: VendorLibrary): Promise<Finding> {
  return look(async () => {
    await library.open();
    return { path: library.path };
  });
}

async function surveyHostCompiler(addon: Addon): Promise<Details> {
  const { command, fingerprint } = await findToolchain(addon.host);
  return { path: command[0], version: /^#define __VERSION__ "(.*)"/m.exec(fingerprint)?.[1]?.trim() };
}

/** Only an open device knows its limits. */
async function withLimits(info: DeviceInfo): Promise<SurveyedDevice> {
  try {
    await using device = await thisMachine().open(info.id);
    const { memoryLimit: _, ...limits } = device.limits;
    return { ...info, limits };
  } catch (error) {
    return { ...info, problem: (error as Error).message };
  }
}

/** Each kind is listed apart, so that a driver that fails hides no other. */
async function surveyWith(addon: Addon) {
  const infos: DeviceInfo[] = [];
  let target = ANY_RECENT_GPU;
  const cudaDriver = await look(async () => {
    const { version } = await openDriver(addon.cuda);
    infos.push(...(await new CudaPlatform(addon).list()));
    const [major = target.major, minor = target.minor] =
      infos[0]?.computeCapability?.split('.').map(Number) ?? [];
    target = { major, minor, driverVersion: version };
    return {
      path: loadedFile(/\/libcuda\.so/, libraryVariable('GPU_OFFLOAD_LIBCUDA')),
      version: cudaVersionName(version),
    };
  });
  const toolkit = await surveyNvrtc(addon, target);
  const found = await findLibraries(addon.vendorLibraries, target);
  const cublas = await surveyLibrary(found.cublas);
  const cufft = await surveyLibrary(found.cufft);
  const cusolver = await surveyLibrary(found.cusolver);
  const nccl = await surveyLibrary(found.nccl);
  const lapack = await surveyLibrary(await findLapack(addon.vendorLibraries));
  const opencl = await look(async () => {
    infos.push(...(await discover(addon.opencl)).map(({ info }) => info));
    return { path: loadedFile(/\/libOpenCL\.so/, libraryVariable('GPU_OFFLOAD_LIBOPENCL')) };
  });
  const hostCompiler = await look(() => surveyHostCompiler(addon));
  infos.push(...(await new HostPlatform(addon).list()));
  const devices: SurveyedDevice[] = [];
  for (const info of infos) devices.push(await withLimits(info));
  return {
    libraries: { cudaDriver, ...toolkit, cublas, cufft, cusolver, nccl, opencl, hostCompiler, lapack },
    devices,
  };
}

function surveyWithoutAddon(): Awaited<ReturnType<typeof surveyWith>> {
  const unknown = notLookedFor('the addon');
  return {
    libraries: {
      cudaDriver: unknown,
      nvrtc: unknown,
      cudaHeaders: unknown,
      nvcc: unknown,
      cublas: unknown,
      cufft: unknown,
      cusolver: unknown,
      nccl: unknown,
      opencl: unknown,
      hostCompiler: unknown,
      lapack: unknown,
    },
    devices: [],
  };
}

export async function survey(): Promise<Survey> {
  const addon = await look(async () => {
    loadAddon();
    return { path: loadedFile(/\.node$/) };
  });
  const { libraries, devices } = addon.status === 'ok' ? await surveyWith(loadAddon()) : surveyWithoutAddon();
  return {
    version: packageVersion(),
    node: process.versions.node,
    platform: `${process.platform}-${process.arch}`,
    glibc: processReport().header.glibcVersionRuntime,
    environment: Object.fromEntries(Object.entries(process.env).filter(([name]) => VARIABLES.test(name))),
    libraries: { addon, ...libraries, cache: await look(surveyCache) },
    devices,
  };
}
