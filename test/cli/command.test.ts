import { chmodSync, cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { cacheKey, DiskCache } from '../../lib/compile/cache/disk-cache.js';
import { folderWith } from '../compile/helpers.js';
import { cleanly, runNode } from '../support/child.js';
import { hasNvcc, hasNvrtc } from '../support/nvrtc.js';
import { hasLapack } from '../support/solver.js';
import { command, commandJson } from './helpers.js';

const manifest = readFileSync(new URL('../../package.json', import.meta.url), 'utf8');
const { version } = JSON.parse(manifest);

describe('the command line', () => {
  it('gives the version', async () => {
    expect(await command(['--version'])).toEqual(cleanly(version));
    expect(await commandJson(['-v'])).toEqual({ exit: 0, version });
  });

  it.each([
    [['--help'], '<command>'],
    [['info', '--help'], 'info'],
    [['-h', 'build'], 'build'],
    [['help', 'cache'], 'cache'],
  ])('gives help for %j', async (args, subject) => {
    expect(await command(args)).toEqual(cleanly(expect.stringMatching(`^Usage: gpu-offload ${subject} `)));
  });

  it.each([
    ['', /command is needed/],
    ['constructor', /no command "constructor"; the commands are info, build, cache/],
    ['info --all', /Unknown option '--all'/],
    ['cache empty', /show or clear/],
    ['cache clear --dir=', /--dir needs a value/],
    ['build --arch sm_90', /needs a source file/],
    ['build a.cu', /needs --arch/],
    ['build a.cu b.cu --arch sm_90', /Unexpected argument "b.cu"/],
    ['build a.cu --arch 9.0', /such as sm_80 .* got "9.0"/],
    ['build a.cu --arch sm_90 --flag=-arch=sm_80', /with --arch/],
    ['build a.cu --arch sm_90 --types a.cu', /TypeScript file/],
    ['build a.cu --arch sm_90 -o a.ts --types ./a.ts', /different files/],
    ['build --generated a.json --arch sm_90 -DX', /--define applies to a source file/],
  ])('exits with 2 for "%s"', async (line, message) => {
    expect(await commandJson(line.split(' ').filter(Boolean))).toEqual({
      exit: 2,
      error: { code: 'USAGE', message: expect.stringMatching(message) },
    });
  });

  it('writes errors to standard error, and points to the help', async () => {
    expect(await command(['build'])).toMatchObject({
      code: 2,
      stdout: '',
      stderr: 'gpu-offload: build needs a source file, or --generated.\nSee "gpu-offload build --help".',
    });
  });
});

describe('info', () => {
  it('lists devices with their limits, and what it found', async () => {
    const { exit, devices, libraries } = await commandJson(['info']);
    expect(exit).toBe(0);
    expect(devices.at(-1)).toMatchObject({ id: 'host:0', limits: { maxThreadsPerBlock: 1024 } });
    expect(libraries.addon).toEqual({ status: 'ok', path: expect.stringMatching(/gpu_offload\.node$/) });
    expect(libraries.hostCompiler).toMatchObject({ status: 'ok', version: expect.stringMatching(/\d/) });
    expect(libraries.nvrtc.status).toBe(hasNvrtc ? 'ok' : 'missing');
    expect(libraries.nvcc.status === 'ok').toBe(hasNvcc);
    expect(libraries.lapack.status).toBe(hasLapack ? 'ok' : 'missing');
    expect(libraries.cache).toEqual({ status: 'ok', path: process.env.GPU_OFFLOAD_CACHE_DIR });
  });

  it.skipIf(!process.env.GPU_OFFLOAD_DEVICE?.startsWith('cuda'))(
    'describes a GPU and its driver',
    async () => {
      const { devices, libraries } = await commandJson(['info']);
      expect(devices[0]).toMatchObject({ id: 'cuda:0', limits: { warpSize: 32 } });
      expect(libraries.cudaDriver).toEqual({
        status: 'ok',
        version: devices[0].driverVersion,
        path: expect.stringContaining('libcuda'),
      });
    },
  );

  it('says why each thing is missing, and how to fix it', async () => {
    const file = join(folderWith({ file: '' }), 'file');
    const { code, stdout } = await command(['info'], {
      GPU_OFFLOAD_LIBCUDA: '/nonexistent/cuda',
      GPU_OFFLOAD_LIBNVRTC: '/nonexistent/nvrtc',
      GPU_OFFLOAD_LIBOPENCL: '/nonexistent/opencl',
      GPU_OFFLOAD_LIBCUBLAS: 'none',
      GPU_OFFLOAD_LIBCUFFT: '/nonexistent/cufft',
      GPU_OFFLOAD_LIBCUSOLVER: '/nonexistent/cusolver',
      GPU_OFFLOAD_LIBLAPACK: '/nonexistent/lapack',
      GPU_OFFLOAD_CACHE_DIR: join(file, 'cache'),
      CXX: '/nonexistent/c++',
    });
    expect(code).toBe(0);
    expect(stdout).toMatch(/host:0: .*Limits\n +maxThreadsPerBlock +1024/s);
    expect(stdout).toMatch(/CUDA driver +missing: .*\/nonexistent\/cuda.*Install NVIDIA's driver/s);
    expect(stdout).toMatch(/NVRTC +missing: GPU_OFFLOAD_LIBNVRTC is \/nonexistent\/nvrtc/);
    expect(stdout).toMatch(/cuBLAS +missing: GPU_OFFLOAD_LIBCUBLAS is none/);
    expect(stdout).toMatch(/cuFFT +missing: .*\/nonexistent\/cufft.*conda-forge libcufft/);
    expect(stdout).toMatch(/cuSOLVER +missing: .*\/nonexistent\/cusolver.*conda-forge libcusolver/);
    expect(stdout).toMatch(/LAPACK +missing: .*\/nonexistent\/lapack.*apt install liblapack3/);
    expect(stdout).toMatch(/OpenCL +missing: .*\/nonexistent\/opencl.*Install/);
    expect(stdout).toMatch(/Host compiler +missing: .*\/nonexistent\/c\+\+.*set CXX/);
    expect(stdout).toMatch(/Cache +missing: .*is not a folder.*Set GPU_OFFLOAD_CACHE_DIR/);
  });

  it('tells of a cache that other users could change', async () => {
    const folder = folderWith();
    chmodSync(folder, 0o777);
    const { libraries } = await commandJson(['info'], { GPU_OFFLOAD_CACHE_DIR: folder });
    expect(libraries.cache).toEqual({ status: 'missing', problem: expect.stringMatching(/other users/) });
  });

  it('still reports when the addon does not load', async () => {
    const folder = folderWith({
      'package.json': manifest,
      'build/native/Release/gpu_offload.node': 'broken',
    });
    cpSync(new URL('../../dist/joined', import.meta.url), join(folder, 'dist/joined'), { recursive: true });
    const { code, stdout } = await runNode([join(folder, 'dist/joined/command.cjs'), 'info']);
    expect(code).toBe(1);
    expect(stdout).toContain(`gpu-offload ${version}, Node ${process.versions.node}`);
    expect(stdout).toMatch(/Addon +missing: The native addon did not load .*Build it/);
    expect(stdout).toMatch(/CUDA driver +unknown: .*Cache +ok/s);
  });
});

describe('cache', () => {
  it('shows and clears its own files alone', async () => {
    const directory = folderWith({ 'notes.txt': 'mine' });
    await new DiskCache(directory).set(await cacheKey(['a']), { metadata: {}, bytes: new Uint8Array(10) });
    const shown = await commandJson(['cache'], { GPU_OFFLOAD_CACHE_DIR: directory });
    expect(shown).toMatchObject({ exit: 0, directory, entries: 1, limit: 256 * 2 ** 20 });
    expect(await command(['cache', 'clear', '--dir', directory])).toEqual(
      cleanly(`Removed 1 entry (${shown.bytes} bytes) from ${directory}.`),
    );
    expect(readdirSync(directory)).toEqual(['notes.txt']);
  });

  it('fails for a folder that cannot be read', async () => {
    const file = join(folderWith({ file: '' }), 'file');
    expect(await commandJson(['cache', '--dir', file])).toMatchObject({
      exit: 1,
      error: { message: expect.stringContaining(file) },
    });
  });
});
