import type { Device } from 'gpu-offload';

// Relative to the compiled program, which lies in build/examples/image-filter/.
const SOURCE = new URL('../../../examples/image-filter/filters.cu', import.meta.url);
export const TILE = 16;

export async function compileFilters(gpu: Device) {
  const module = await gpu.compile(SOURCE, { defines: { TILE: String(TILE) } });
  return {
    blur: module.kernel('blur', ['i32', 'i32', 'const u8*', 'u8*']),
    sobel: module.kernel('sobel', ['i32', 'i32', 'const u8*', 'u8*']),
  };
}

/** The launch that both kernels need. */
export function perPixel(width: number, height: number) {
  return { threads: [width, height], block: [TILE, TILE] } as const;
}
