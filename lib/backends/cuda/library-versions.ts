// Which versions of NVIDIA's libraries suit a device.

import { architectureOf, cudaMajor, type ImageTarget } from '../../compile/architecture.js';

export const OLDEST_MAJOR = 11;

/** CUDA 13 dropped the devices before sm_75, though its drivers still run them. */
export function bestMajor(target: ImageTarget): number {
  const major = cudaMajor(target.driverVersion);
  return architectureOf(target) < 75 ? Math.min(major, 12) : major;
}

/** pip's CUDA packages lost their suffix with version 13. */
export function pipName(name: string, major: number): string {
  return major >= 13 ? `"nvidia-${name}==${major}.*"` : `nvidia-${name}-cu${major}`;
}
