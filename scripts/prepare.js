// npm's `prepare` step, which leaves everything that a tarball holds. `npm pack` and `npm publish` get addons
// for other machines. Installing from a git URL packs too, and gets the one that was built for this machine.
import { copyFileSync, existsSync, mkdirSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildPortableAddon, PREBUILT_ARCHITECTURES } from './portable-addon.js';
import { runOrExit } from './run.js';

/** @param {string[]} steps */
const build = (...steps) => runOrExit([process.execPath, 'scripts/build.js', ...steps], 'Could not build');

function buildLocalAddon() {
  build('addon');
  return 'build/native/Release/gpu_offload.node';
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const packing = ['pack', 'publish'].includes(process.env.npm_command ?? '');

// Otherwise npm has just installed them, unless it was told to leave out development dependencies.
if (packing || !existsSync('node_modules/typescript')) build('dependencies');
build('library');

rmSync('prebuilds', { recursive: true, force: true });
for (const arch of packing ? PREBUILT_ARCHITECTURES : [process.arch]) {
  const addon = packing ? buildPortableAddon(arch) : buildLocalAddon();
  if (!addon) continue;
  const folder = `prebuilds/${process.platform}-${arch}`;
  mkdirSync(folder, { recursive: true });
  copyFileSync(addon, `${folder}/gpu_offload.node`);
}
