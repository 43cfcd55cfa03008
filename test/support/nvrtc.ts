import { loadAddon } from '../../lib/addon/load.js';
import { openToolkit } from '../../lib/backends/cuda/nvrtc-library.js';
import { hasCode } from '../../lib/base/errors.js';

const toolkit = await openToolkit(loadAddon().nvrtc, { major: 9, minor: 0, driverVersion: 13_000 }).catch(
  (error: unknown) => {
    // A library that was asked for by name and does not work is a failure, not a reason to skip.
    if (hasCode(error, 'NO_COMPILER') && !process.env.GPU_OFFLOAD_LIBNVRTC?.trim()) return undefined;
    throw error;
  },
);

/** Whether the real NVRTC is installed. Tests that need it use `skipIf(!hasNvrtc)`. */
export const hasNvrtc: boolean = toolkit !== undefined;

/** Whether cuda_fp16.h and its companions are installed too. */
export const hasCudaHeaders: boolean = (toolkit?.includeFolders.length ?? 0) > 0;
