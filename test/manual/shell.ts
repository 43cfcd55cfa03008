// Blocks of commands.

import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { listDevices } from 'gpu-offload';
import { expect } from 'vitest';
import { hasNvrtc } from '../support/nvrtc.js';
import { blocksIn, root } from './blocks.js';
import { printedBy } from './process.js';

/** The real one would look in the registry for what it does not find. */
const NPX = `npx() {
  case $1 in
    gpu-offload) node "$ROOT/dist/joined/command.cjs" "\${@:2}" ;;
    vitest) node "$ROOT/node_modules/vitest/vitest.mjs" "\${@:2}" ;;
    *) return 127 ;;
  esac
}`;

/** `node` is the one that runs the tests. */
const PATH = [dirname(process.execPath), process.env.PATH].join(delimiter);

const isOnPath = (program) => spawnSync('bash', ['-c', 'command -v "$0"', program]).status === 0;

/** What a machine may lack. Any other program that is missing is a failure. */
const OPTIONAL = [
  ...['curl', 'jq', 'gdb', 'clang-19'].map((name) => ({
    name,
    word: `${name} `,
    isThere: () => isOnPath(name),
  })),
  { name: 'NVRTC', word: 'gpu-offload build ', isThere: () => hasNvrtc },
  {
    name: "GCC 12's offload compiler",
    word: '-foffload=nvptx-none',
    isThere: () => isOnPath('x86_64-linux-gnu-accel-nvptx-none-gcc-12'),
  },
];

const usesTarball = ({ code }) => /\.tgz|node_modules\/gpu-offload/.test(code);

/** .ci/package runs the first block of commands of the pages that it names. */
export function expectRunByPackage({ page, title }): void {
  expect(blocksIn(page).find(({ language }) => language === 'sh').title).toBe(title);
  expect(readFileSync(join(root, '.ci/package'), 'utf8')).toContain(`follow ${page}`);
}

export function runCommands(commands, { folder, skip }) {
  for (const { name, word, isThere } of OPTIONAL)
    skip(commands.includes(word) && !isThere(), `it needs ${name}`);
  // `cache clear` must not take the other tests' entries.
  const cache = commands.includes(' cache ') ? { GPU_OFFLOAD_CACHE_DIR: join(folder, 'cache') } : {};
  return printedBy('bash', ['-euo', 'pipefail', '-c', `${NPX}\n${commands}`], folder, {
    ROOT: root,
    PATH,
    ...cache,
  });
}

export async function runShell(block, place) {
  if (usesTarball(block)) {
    expectRunByPackage(block);
    place.skip('it needs the tarball, so .ci/package runs it');
  }
  if (!block.code.includes('| jq -e')) return runCommands(block.code, place);
  // Its status says whether there is a GPU.
  const printed = await runCommands(`${block.code.trim()} || echo "status $?"`, place);
  const isThere = (await listDevices()).some(({ backend }) => backend === 'cuda');
  expect(printed).toBe(isThere ? 'true\n' : 'false\nstatus 1\n');
  return printed;
}

/** A session of gdb, which fails at the first command of a file that does. */
export function runSession({ code }, place) {
  const [start, ...typed] = code.trim().split('\n');
  expect(start).toMatch(/^\$ gdb .*--args /);
  writeFileSync(join(place.folder, 'typed'), typed.map((line) => line.replace('(gdb) ', '')).join('\n'));
  const command = start.slice(2).replace('--args', '-batch -nx -x typed --args');
  return runCommands(`GPU_OFFLOAD_DEVICE=host ${command}`, place);
}
