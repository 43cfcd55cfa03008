import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { runOrExit } from './run.js';

/** The oldest that Node's own builds run on. */
const GLIBC = '2.28';
const GCC = '13';

/** A compiler that links against an old glibc, installed from conda-forge if micromamba is there to do it. */
function findPortableCompiler() {
  if (process.platform !== 'linux' || process.arch !== 'x64') return undefined;
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
  const prefix = join(cache, `gpu-offload-ci/cxx-${GCC}-glibc-${GLIBC}`);
  const compiler = join(prefix, 'bin/x86_64-conda-linux-gnu-g++');
  if (existsSync(compiler)) return compiler;
  if (spawnSync('micromamba', ['--version']).status !== 0) return undefined;

  rmSync(prefix, { recursive: true, force: true });
  const packages = [`gxx_impl_linux-64=${GCC}`, `sysroot_linux-64=${GLIBC}`];
  runOrExit(
    ['micromamba', 'create', '-q', '-y', '-p', prefix, '-c', 'conda-forge', ...packages],
    `Could not install a compiler for glibc ${GLIBC}`,
  );
  return compiler;
}

/** Builds an addon that asks as little as it can of the machine that loads it, and returns its path. */
export function buildPortableAddon() {
  const compiler = findPortableCompiler();
  if (!compiler) {
    console.error(
      `The prebuilt addon will need this machine's C library. Packing for glibc ${GLIBC} takes micromamba on x86-64.`,
    );
  }
  // CMake cannot change a folder's compiler.
  const folder = compiler ? `build/prebuild-glibc-${GLIBC}` : 'build/prebuild';
  const options = ['-DPORTABLE=ON', ...(compiler ? [`-DCMAKE_CXX_COMPILER=${compiler}`] : [])];
  runOrExit([process.execPath, 'scripts/build-addon.js', folder, ...options], 'Could not prebuild the addon');
  return `${folder}/Release/gpu_offload.node`;
}
