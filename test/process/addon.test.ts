// The real addon, on any machine.

import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { loadAddon } from '../../lib/addon/load.js';
import { onStandIn } from '../stand-in/index.js';
import { cleanly, runNode, runScript } from '../support/child.js';
import { hasNvrtc } from '../support/nvrtc.js';
import { expectSameBytes, noise } from '../support/values.js';
import { describeOnDevices } from './devices.js';

const NO_DRIVER = { GPU_OFFLOAD_LIBCUDA: '/no such folder/libcuda.so.1', GPU_OFFLOAD_DEVICE: '' };
const REPORT = `await openDevice().catch((error) => console.log(error.code, error.message))`;

describe('the addon', () => {
  it('says where it looked for a missing driver, and what to install', async () => {
    const { stdout, code } = await runScript(REPORT, NO_DRIVER);
    expect(stdout).toMatch(
      /^NO_DEVICE .*GPU_OFFLOAD_LIBCUDA.*\/no such folder\/libcuda\.so\.1.*Install NVIDIA's driver/s,
    );
    expect(code).toBe(0);
  });

  it('names the symbol that the wrong library lacks', async () => {
    const { stdout } = await runScript(REPORT, { ...NO_DRIVER, GPU_OFFLOAD_LIBCUDA: 'libm.so.6' });
    expect(stdout).toContain('libm.so.6: it has no symbol cuInit');
  });

  it.each([1, 3, 12])('copies exactly the bytes asked for at any alignment, on %i threads', (threads) => {
    const { support } = loadAddon();
    const source = noise(700_000);
    for (const [from, to, length] of [
      [0, 0, 65_537],
      [1, 63, 131_072],
      [17, 5, 699_001],
      [64, 31, 300_003],
    ]) {
      const [target, expected] = [new Uint8Array(source.length), new Uint8Array(source.length)];
      const part = source.subarray(from, from + length);
      expected.set(part, to);
      expect(support.copyFromArray(part, support.addressOf(target) + to, threads, 1e7)).toBe(length);
      expectSameBytes(target, expected);
    }
  });

  it.skipIf(!hasNvrtc)('lets the process exit during a compile', async () => {
    const script = `
      import { loadAddon } from './dist/addon/load.js';
      import { CudaCompiler } from './dist/backends/cuda/compiler.js';
      const { nvrtc } = loadAddon();
      const exitSoon = (program) => (setTimeout(() => process.exit(), 10), nvrtc.compile(program));
      const request = { source: SOURCE, fileName: 'a.cu', defines: {}, headers: {}, includePaths: [], flags: [], kernels: [] };
      await new CudaCompiler({ open: nvrtc.open, compile: exitSoon }, '/dev/null/none')
        .compile(request, { major: 9, minor: 0, driverVersion: 13000 });`;
    expect(await runScript(script)).toEqual(cleanly(''));
  });

  it.skipIf(!hasNvrtc)('lets the process exit during a driver call that outlasts its wait', async () => {
    const script = `
      import { loadAddon } from './dist/addon/load.js';
      const gpu = await openDevice();
      const stream = gpu.stream();
      (await gpu.compile(SOURCE)).kernel('delay').launch({ grid: 1, block: 1, stream }, 100_000);
      loadAddon().cuda.background.cuStreamSynchronize(Number(gpu.handles.context), Number(await stream.handle()));
      setTimeout(() => process.exit(7), 500);`;
    expect(await runScript(script, onStandIn())).toEqual({ ...cleanly(''), code: 7 });
  });

  it('refuses arguments of the wrong kind', () => {
    const { cuda, support } = loadAddon();
    expect(() => cuda.launcher.cuLaunchKernel(new Uint8Array(8))).toThrow(/no header/);
    expect(() => cuda.launcher.cuLaunchKernel(new Uint8Array(new Float64Array(11).fill(8).buffer))).toThrow(
      /cut short/,
    );
    expect(() => support.copyFromArray([], 0, 1, 1)).toThrow(/Uint8Array/);
  });
});

describeOnDevices('the addon', (variables) => {
  it("gives right results on the sanitizers' workload", async () => {
    const workload = fileURLToPath(new URL('programs/workload.js', import.meta.url));
    const result = await runNode(['--expose-gc', workload], variables());
    expect(result, result.stderr).toMatchObject({ code: 0, stdout: 'done' });
  });
});
