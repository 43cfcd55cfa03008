import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Command } from './contender.js';
import { MissingError } from './measure.js';
import { sourcePath } from './paths.js';
import type { ContenderName } from './rows.js';

const KERNELS = sourcePath('kernels/common.cu');

/** How to build and start each contender. `scratch` is an empty folder that lasts for the run. */
export const COMMANDS: Record<ContenderName, (scratch: string) => Promise<Command>> = {
  library: async (scratch) => [
    process.execPath,
    fileURLToPath(new URL('library/main.js', import.meta.url)),
    join(scratch, 'cache'),
  ],
  cpp: buildCpp,
  cupy: async () => ['python3', sourcePath('python/main.py'), KERNELS],
};

/** Needs only cuda.h and nvcc from the toolkit: the program opens the driver itself and is given PTX. */
async function buildCpp(scratch: string): Promise<Command> {
  const { CUDA_HOME, CUDA_PATH, CXX } = process.env;
  const folders = [CUDA_HOME, CUDA_PATH, '/usr/local/cuda'].filter((folder): folder is string => !!folder);
  const toolkit = folders.find((folder) => existsSync(join(folder, 'include/cuda.h')));
  if (toolkit === undefined) {
    throw new MissingError(
      `include/cuda.h is not in ${folders.join(' or ')}; set CUDA_HOME to a CUDA toolkit`,
    );
  }
  const ownNvcc = join(toolkit, 'bin/nvcc');
  const program = join(scratch, 'driver-bench');
  const ptx = join(scratch, 'common.ptx');
  const flags = ['-std=c++17', '-O3', '-Wall', '-Wextra', '-isystem', join(toolkit, 'include')];
  await runTool(CXX || 'c++', [...flags, sourcePath('cpp/main.cpp'), '-o', program, '-ldl']);
  await runTool(existsSync(ownNvcc) ? ownNvcc : 'nvcc', ['-ptx', KERNELS, '-o', ptx]);
  return [program, ptx];
}

async function runTool(tool: string, args: string[]): Promise<void> {
  try {
    await promisify(execFile)(tool, args);
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ENOENT'
      ? new MissingError(`${tool} was not found`)
      : error;
  }
}
