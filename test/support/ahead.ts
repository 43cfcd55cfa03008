import { loadAddon } from '../../lib/addon/load.js';
import { compileAhead } from '../../lib/backends/cuda/compiler.js';
import { openToolkit } from '../../lib/backends/cuda/nvrtc-library.js';
import { device, request } from '../compile/helpers.js';

export const architectureOf = (gpu) => Number(gpu.info.computeCapability.replace('.', ''));

export async function imagesOf(gpu, source, flags = []) {
  const [{ nvrtc }, chip] = [loadAddon(), device(architectureOf(gpu))];
  const { image, ptx } = await compileAhead(
    { nvrtc },
    await openToolkit(nvrtc, chip),
    request(source, { flags }),
    chip,
  );
  return { cubin: image.bytes, ptx };
}
