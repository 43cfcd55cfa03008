import { execFile, spawnSync } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { withLibrary } from '../support/child.js';
import { COMPILERS } from './helpers.js';

const hasGdb = spawnSync('gdb', ['--version']).status === 0;

const PROGRAM = withLibrary(`
  const gpu = await openDevice('host');
  const module = await gpu.compile(new URL(${JSON.stringify(new URL('debugging.cu', import.meta.url))}), { flags: ['-g'] });
  const y = new Int32Array(256);
  await module.kernel('mirror').run({ grid: 4, block: 64 }, 100, y);
  console.log('last', y[255]);
  await gpu.close();`);

const COMMANDS = [
  'set breakpoint pending on',
  'break debugging.cu:7 if threadIdx.x == 5 && blockIdx.x == 2',
  ...['run', 'step', 'print value', 'finish', 'next', 'next', 'next'],
  ...['print other', 'print threadIdx.x', 'print tile[63]', 'continue'],
];

describe.skipIf(!hasGdb)('gdb', () => {
  for (const { label, cxx } of COMPILERS.slice(0, 2)) {
    it.skipIf(!cxx)(`steps through one thread of a kernel from ${label}, and over its barrier`, async () => {
      const options = ['-batch', '-nx', ...COMMANDS.flatMap((command) => ['-ex', command])];
      const program = [process.execPath, '--input-type=module', '-e', PROGRAM];
      const { stdout } = await promisify(execFile)('gdb', [...options, '--args', ...program], {
        env: { ...process.env, CXX: cxx },
        timeout: 100_000,
      });
      expect(stdout).toContain('8\t  __syncthreads();');
      expect(stdout.match(/(?<=\$\d = )\d+/g)).toEqual(['105', '210', '316', '5', '326']);
      expect(stdout).toContain('last 200');
    });
  }
});
