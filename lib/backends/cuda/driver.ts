import type { CudaCalls } from '../../addon/cuda.js';
import { libraryVariable } from '../../base/environment.js';
import { OffloadError } from '../../base/errors.js';
import { driverError, NO_DEVICE, STUB_LIBRARY, SUCCESS } from './status.js';

/** An initialised driver that has devices. */
export interface Driver {
  readonly calls: CudaCalls;
  /** Such as 13000. */
  readonly version: number;
  readonly deviceCount: number;
}

/** The unversioned `libcuda.so` is often the toolkit's link stub, and absent on WSL, so it is never tried. */
const USUAL_FILES = ['libcuda.so.1', '/usr/lib/wsl/lib/libcuda.so.1', '/usr/local/nvidia/lib64/libcuda.so.1'];

const REMEDY =
  "Install NVIDIA's driver, or start the container with GPU access (docker run --gpus all). " +
  'GPU_OFFLOAD_LIBCUDA names the library if it is somewhere else. ' +
  "To run kernels on the CPU instead, open 'host' or 'auto'.";

async function openLibrary(calls: CudaCalls): Promise<string> {
  const override = libraryVariable('GPU_OFFLOAD_LIBCUDA');
  const attempts: string[] = [];
  for (const file of override ? [override] : USUAL_FILES) {
    const { path, error } = await calls.open(file);
    if (!error) return path;
    attempts.push(error.startsWith(file) ? error : `${file}: ${error}`);
  }
  const where = override ? 'where GPU_OFFLOAD_LIBCUDA says' : 'for';
  throw new OffloadError(
    'NO_DEVICE',
    `No CUDA driver was found. Looked ${where}:\n  ${attempts.join('\n  ')}\n${REMEDY}`,
  );
}

function noDeviceAdvice(): string {
  const visible = process.env.CUDA_VISIBLE_DEVICES;
  return visible === undefined
    ? 'Check that nvidia-smi lists a GPU.'
    : `CUDA_VISIBLE_DEVICES is ${JSON.stringify(visible)}; check it against the GPUs that nvidia-smi lists.`;
}

function initAdvice(status: number): string {
  if (status === NO_DEVICE) return noDeviceAdvice();
  if (status === STUB_LIBRARY) return `That file is the toolkit's link stub, not a driver. ${REMEDY}`;
  return 'Check that nvidia-smi works; after a driver upgrade, the machine needs a restart.';
}

/** Fails with NO_DEVICE. Its `status` is set if a driver is there but does not work. */
export async function openDriver(calls: CudaCalls): Promise<Driver> {
  const path = await openLibrary(calls);
  const check = (call: string, status: number) => {
    if (status === SUCCESS) return;
    const lead = `The CUDA driver ${path} has no usable device`;
    throw driverError(calls, call, status, { code: 'NO_DEVICE', lead, advice: initAdvice(status) });
  };
  const [version, count]: [number[], number[]] = [[], []];
  check('cuInit', await calls.background.cuInit(0));
  check('cuDriverGetVersion', calls.cuDriverGetVersion(version));
  check('cuDeviceGetCount', calls.cuDeviceGetCount(count));
  if (!count[0])
    throw new OffloadError('NO_DEVICE', `The CUDA driver ${path} has no device. ${noDeviceAdvice()}`);
  return { calls, version: version[0] as number, deviceCount: count[0] };
}
