import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { runOrExit } from './run.js';

/** The oldest that Node's own builds run on. */
const GLIBC = '2.28';

/** By Node's name for the processor. */
const TARGETS = {
  x64: { gcc: '13', processor: 'x86_64', platform: 'linux-64' },
  arm64: { gcc: '14', processor: 'aarch64', platform: 'linux-aarch64' },
};

/** A compiler that links against an old glibc, installed from conda-forge if micromamba is there to do it. */
function findPortableCompiler(arch) {
  if (process.platform !== 'linux' || process.arch !== 'x64') return undefined;
  const { gcc, processor, platform } = TARGETS[arch];
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
  const prefix = join(cache, `gpu-offload-ci/cxx-${gcc}-glibc-${GLIBC}-${arch}`);
  const compiler = join(prefix, `bin/${processor}-conda-linux-gnu-g++`);
  if (existsSync(compiler)) return compiler;
  if (spawnSync('micromamba', ['--version']).status !== 0) return undefined;

  rmSync(prefix, { recursive: true, force: true });
  const packages = [`gxx_impl_${platform}=${gcc}`, `sysroot_${platform}=${GLIBC}`];
  runOrExit(
    ['micromamba', 'create', '-q', '-y', '-p', prefix, '-c', 'conda-forge', ...packages],
    `Could not install a compiler for ${arch} and glibc ${GLIBC}`,
  );
  return compiler;
}

/**
 * Builds an addon that asks as little as it can of the machine that loads it, and returns its path. For another
 * processor than this machine's, that is undefined if there is no compiler.
 */
export function buildPortableAddon(arch) {
  const compiler = findPortableCompiler(arch);
  const isCross = arch !== process.arch;
  if (!compiler) {
    const loss = isCross
      ? `There will be no addon for ${arch}`
      : "The addon will need this machine's C library";
    console.error(`${loss}. Packing for glibc ${GLIBC} takes micromamba on x86-64.`);
    if (isCross) return undefined;
  }
  // CMake cannot change a folder's compiler.
  const folder = compiler ? `build/prebuild-glibc-${GLIBC}-${arch}` : 'build/prebuild';
  const options = ['-DPORTABLE=ON', ...(compiler ? [`-DCMAKE_CXX_COMPILER=${compiler}`] : [])];
  if (isCross)
    options.push('-DCMAKE_SYSTEM_NAME=Linux', `-DCMAKE_SYSTEM_PROCESSOR=${TARGETS[arch].processor}`);
  runOrExit([process.execPath, 'scripts/build-addon.js', folder, ...options], 'Could not prebuild the addon');
  return `${folder}/Release/gpu_offload.node`;
}

export const PREBUILT_ARCHITECTURES = [...new Set([process.arch, ...Object.keys(TARGETS)])];
