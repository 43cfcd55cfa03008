// Faults in compiling that users of similar libraries reported, by their symptoms.

import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it, vi } from 'vitest';
import { loadAddon } from '../../lib/addon/load.js';
import { openToolkit } from '../../lib/backends/cuda/nvrtc-library.js';
import { MockNvrtc } from '../../lib/testing/mock-nvrtc.js';
import { device, fixture, folderWith } from '../compile/helpers.js';
import { mockMachine } from '../support/mock.js';
import { hasNvrtc } from '../support/nvrtc.js';
import { expectError } from '../support/values.js';

vi.mock('../../lib/backends/cuda/nvrtc-library.js', { spy: true });

const ASCII = /^[ -~]*$/;

/** A mock device, with the programs that its compiler is given. */
async function openWith(compiler, options = {}) {
  const programs = [];
  const nvrtc = {
    open: (file) => compiler.open(file),
    compile(program) {
      programs.push(program);
      return compiler.compile(program);
    },
  };
  const { mock, open } = mockMachine({ nvrtc, ...options });
  return { mock, programs, gpu: await open('cuda', { cacheDir: folderWith() }) };
}

const typesOf = (module) => module.kernel('k').parameters.map(({ type }) => type);

it.skipIf(!hasNvrtc)('NVRTC cannot open a file on Windows', async () => {
  const root = folderWith({
    '测试 é/a.h': '\ufeff#pragma once\r\n#include "../b.h"\r\nstruct Once {};',
    'b.h': 'typedef short T;',
  });
  const { gpu, programs } = await openWith(loadAddon().nvrtc);
  const source = '#include "a.h"\n#include <./a.h>\n__global__ void k(T* p) {}';
  expect(typesOf(await gpu.compile(source, { includePaths: [join(root, '测试 é')] }))).toEqual(['i16*']);

  // The headers are in memory, so NVRTC is given no path of the user's to read in a legacy code page.
  const [{ options, headerNames }] = programs;
  expect(options.filter((option) => option.includes(root))).toEqual([]);
  expect(headerNames.filter((name) => name.startsWith(root) && ASCII.test(name))).toHaveLength(2);
});

it.skipIf(!hasNvrtc).each(['-lineinfo', '-G'])(
  'ptxas aborts: a non-ASCII file name with %s',
  async (flag) => {
    const root = folderWith({
      '测试 é/"核".cu': '#include "größe.h"\n__global__ void k(int* p) { *p = twice(*p); } // 测试',
      '测试 é/größe.h': '__device__ int twice(int x) { return 2 * x; } // Größe',
    });
    const { gpu } = await openWith(loadAddon().nvrtc);
    const module = await gpu.compile(pathToFileURL(join(root, '测试 é/"核".cu')), { flags: [flag] });
    expect([typesOf(module), module.log]).toEqual([['i32*'], '']);
  },
);

describe('UNSUPPORTED_PTX_VERSION', () => {
  const source = '__global__ void k(int n) {}';
  const older = { driverVersion: 12_040 };

  it('an NVRTC of a later minor version is asked for a cubin', async () => {
    const { gpu, programs } = await openWith(new MockNvrtc({ major: 12, minor: 9 }), older);
    expect(typesOf(await gpu.compile(source))).toEqual(['i32']);
    expect(programs[0].options).toContain('--gpu-architecture=sm_90');
  });

  it('one of a later major version is refused with both versions', async () => {
    const { gpu } = await openWith(new MockNvrtc({ major: 13 }), older);
    await expectError(
      gpu.compile(source),
      'NO_COMPILER',
      /NVRTC 13\.0 .* too new .* CUDA 12\.4.*nvidia-cuda-nvrtc-cu12/,
    );
  });

  it('PTX that is too new is refused with both versions, before the driver sees it', async () => {
    const { gpu, mock } = await openWith(new MockNvrtc(), older);
    mock.calls.length = 0;
    await expectError(
      gpu.load(fixture('saxpy.ptx')),
      'INVALID_IMAGE',
      /PTX 9\.0 needs CUDA 13\.0.*CUDA 12\.4/,
    );
    expect(mock.calls).not.toContain('cuModuleLoadDataEx');
  });
});

describe.skipIf(!hasNvrtc)('fp16 kernels fail without the toolkit', () => {
  const source = '#include <cuda_fp16.h>\n__global__ void k(__half* p) {}';
  const REMEDY = /Install the CUDA headers.*cuda-cudart-dev.*CUDA_HOME/;

  /** The real library, with these in place of the toolkit's headers. */
  async function openWithHeaders(files = {}) {
    const { nvrtc } = loadAddon();
    const toolkit = await openToolkit(nvrtc, device(90));
    const includeFolders = [folderWith(files)];
    vi.mocked(openToolkit).mockResolvedValueOnce({ ...toolkit, includeFolders });
    return (await openWith(nvrtc)).gpu;
  }

  it('with only libnvrtc, the message says what to install', async () => {
    await expectError((await openWithHeaders()).compile(source), 'COMPILE_FAILED', REMEDY);
  });

  it.each(['crt/host_defines.h', 'nv/target'])(
    'so it does where cuda_fp16.h pulls in a missing %s',
    async (name) => {
      const gpu = await openWithHeaders({ 'cuda_fp16.h': `#include <${name}>` });
      await expectError(gpu.compile(source), 'COMPILE_FAILED', REMEDY);
    },
  );

  it('generated kernels need no headers', async () => {
    const gpu = await openWithHeaders();
    const spec = { in: { x: 'f16' }, out: { y: 'bf16', z: 'f16' }, body: 'y = x; z = 2 * x' };
    await expect(gpu.elementwise(spec)).resolves.toHaveProperty('launch');
  });
});
