// Compiles for a list of architectures, with no GPU.

import { loadAddon } from '../addon/load.js';
import { compileAhead } from '../backends/cuda/compiler.js';
import { openToolkit, type Toolkit } from '../backends/cuda/nvrtc-library.js';
import { OffloadError } from '../base/errors.js';
import type { CompileRequest, KernelLayout, KernelSignature, PrebuiltImage } from '../base/signature.js';
import {
  type Architecture,
  architectureName,
  type ImageTarget,
  parseArchitecture,
} from '../compile/architecture.js';
import { UsageError } from './command.js';

/** Stands in for a device and its driver when NVRTC is chosen. */
export const ANY_RECENT_GPU: ImageTarget = { major: 9, minor: 0, driverVersion: 13_000 };

export interface BuildTarget extends Architecture {
  /** False for `compute_90`, which asks for PTX alone. */
  readonly hasCubin: boolean;
}

export interface Compiled {
  readonly images: readonly PrebuiltImage[];
  readonly globalNames: readonly string[];
  readonly warnings: readonly string[];
}

export function targetName(target: BuildTarget): string {
  return architectureName(target).replace('sm', target.hasCubin ? 'sm' : 'compute');
}

/** Oldest first and without repeats, so that the order they were given in changes nothing. */
export function parseTargets(lists: readonly string[]): BuildTarget[] {
  const names = new Set(lists.flatMap((list) => list.split(',')).map((name) => name.trim()));
  const targets = [...names].sort().flatMap((name) => {
    const architecture = parseArchitecture(name);
    if (!architecture)
      throw new UsageError(
        `--arch takes names such as sm_80 or compute_90, but got ${JSON.stringify(name)}.`,
      );
    const hasCubin = name.startsWith('sm_');
    return !hasCubin && names.has(architectureName(architecture)) ? [] : [{ ...architecture, hasCubin }];
  });
  return targets.sort((a, b) => a.number - b.number);
}

function deviceFor({ number }: Architecture, driverVersion: number): ImageTarget {
  return { major: Math.floor(number / 10), minor: number % 10, driverVersion };
}

function signatureOf({
  symbol,
  name,
  parameters,
  mostAccesses,
  waitsOnEntry,
  globals,
  unguardedAxes,
  isOneBlock,
  fixedBlockAxes,
  syncsGrid,
}: KernelLayout): KernelSignature {
  return {
    symbol,
    name,
    parameters: parameters.map(({ offset: _, ...parameter }) => parameter),
    mostAccesses,
    waitsOnEntry,
    globals,
    unguardedAxes,
    isOneBlock,
    fixedBlockAxes,
    syncsGrid,
  };
}

export class AheadCompiler {
  readonly toolkit: Toolkit;
  readonly #targets: readonly BuildTarget[];

  private constructor(toolkit: Toolkit, targets: readonly BuildTarget[]) {
    this.toolkit = toolkit;
    this.#targets = targets;
  }

  /** There is at least one target, and the oldest is first. */
  static async open(targets: readonly BuildTarget[]): Promise<AheadCompiler> {
    const oldest = deviceFor(targets[0] as BuildTarget, ANY_RECENT_GPU.driverVersion);
    const toolkit = await openToolkit(loadAddon().nvrtc, oldest);
    const { architectures, major, minor, path } = toolkit.library;
    const unknown = targets.find(({ number }) => !architectures.includes(number));
    if (!unknown) return new AheadCompiler(toolkit, targets);
    throw new OffloadError(
      'NO_COMPILER',
      `NVRTC ${major}.${minor} (${path}) cannot compile for ${targetName(unknown)}; it knows ` +
        `${architectures.map((number) => `sm_${number}`).join(', ')}. Choose among those, or set ` +
        'GPU_OFFLOAD_LIBNVRTC to another version.',
    );
  }

  async compile(request: CompileRequest): Promise<Compiled> {
    const images: PrebuiltImage[] = [];
    const [globalNames, warnings] = [new Set<string>(), new Set<string>()];
    for (const target of this.#targets) {
      const flags = [...request.flags, `--gpu-architecture=${targetName(target)}`];
      // No driver is at hand to be too old for the result.
      const device = deviceFor(target, Number.MAX_SAFE_INTEGER);
      const { image, ptx, log } = await compileAhead(
        { nvrtc: loadAddon().nvrtc, runner: loadAddon().host },
        this.toolkit,
        { ...request, flags },
        device,
      );
      const shared = {
        architecture: architectureName(target),
        kernels: image.kernels.map(signatureOf),
        structs: image.structs,
      };
      if (target.hasCubin) images.push({ format: 'cubin', ...shared, bytes: image.bytes });
      // With a suffix, PTX runs on no device that the cubin does not.
      if (!target.hasCubin || !target.suffix) images.push({ format: 'ptx', ...shared, bytes: ptx });
      for (const { name } of image.globals) globalNames.add(name);
      if (log.trim()) warnings.add(log.trim());
    }
    return { images, globalNames: [...globalNames], warnings: [...warnings] };
  }
}
