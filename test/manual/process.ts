import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { device } from './blocks.js';

/** Gives what the program printed. If it fails, the error has all of its output. */
export async function printedBy(program, args, cwd, variables = {}) {
  const env = {
    ...process.env,
    GPU_OFFLOAD_DEVICE: device,
    NO_COLOR: '1',
    FORCE_COLOR: undefined,
    ...variables,
  };
  try {
    return (await promisify(execFile)(program, args, { cwd, env, timeout: 55_000 })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}
