import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import type { NvrtcCalls } from '../../lib/addon/nvrtc.js';
import { openToolkit } from '../../lib/backends/cuda/nvrtc-library.js';
import { MockNvrtc } from '../../lib/testing/mock-nvrtc.js';
import { device, folderWith } from './helpers.js';

/** A loader that opens only files under `root`, so that what this machine has installed does not count. */
function loaderFor(root: string): NvrtcCalls {
  const nvrtc = new MockNvrtc();
  nvrtc.open = async (file) => ({
    error: file.startsWith(root) ? '' : 'no such file',
    path: file,
    major: Number(/\.so\.(\d+)/.exec(file)?.[1]),
    minor: 0,
    architectures: [90],
  });
  return nvrtc;
}

beforeEach(() => {
  for (const name of ['GPU_OFFLOAD_LIBNVRTC', 'CUDA_HOME', 'CUDA_PATH', 'CONDA_PREFIX', 'VIRTUAL_ENV']) {
    vi.stubEnv(name, undefined);
  }
});
afterEach(() => vi.unstubAllEnvs());

const PIP = 'lib/python3.12/site-packages/nvidia';

test.each([
  ['CUDA_HOME', 'lib64/libnvrtc.so.13', 'include'],
  ['CUDA_PATH', 'lib64/libnvrtc.so.11.2', 'include'],
  [
    'CONDA_PREFIX',
    'lib/libnvrtc.so.13',
    `targets/${process.arch === 'arm64' ? 'sbsa' : 'x86_64'}-linux/include`,
  ],
  ['VIRTUAL_ENV', `${PIP}/cuda_nvrtc/lib/libnvrtc.so.12`, `${PIP}/cuda_runtime/include`],
  ['VIRTUAL_ENV', `${PIP}/cu13/lib/libnvrtc.so.13`, `${PIP}/cu13/include`],
  ['GPU_OFFLOAD_LIBNVRTC', 'libnvrtc.so.13', undefined],
])('%s leads to %s', async (variable, file, headers) => {
  const root = folderWith({ [file]: '', [`${headers}/cuda_fp16.h`]: '' });
  vi.stubEnv(variable, root);
  const { library, includeFolders } = await openToolkit(loaderFor(root), device(90));
  expect(library.path).toBe(join(root, file));
  if (headers) expect(includeFolders[0]).toBe(join(root, headers));
});

test.each([
  [device(90, 13_000), 13],
  [device(90, 12_040), 12],
  [device(90, 14_000), 13],
  [device(70, 13_000), 12],
])('%j gets NVRTC %i', async (target, major) => {
  const root = folderWith({ 'a/lib/libnvrtc.so.13': '', 'b/lib/libnvrtc.so.12': '' });
  vi.stubEnv('CUDA_HOME', join(root, 'a')).stubEnv('CONDA_PREFIX', join(root, 'b'));
  expect((await openToolkit(loaderFor(root), target)).library.major).toBe(major);
});

test('a missing library says where it looked and what to install', async () => {
  const root = folderWith();
  vi.stubEnv('CUDA_HOME', root);
  const error = await openToolkit(loaderFor(root), device(90)).catch((caught) => caught);
  expect(error.code).toBe('NO_COMPILER');
  for (const text of [`${root}/lib64`, 'libnvrtc.so.13: no such file', 'cuda-nvrtc=13']) {
    expect(error.message).toContain(text);
  }
});

test('an override that fails is not replaced by a search', async () => {
  const root = folderWith({ 'lib/libnvrtc.so.13': '' });
  vi.stubEnv('CUDA_HOME', root).stubEnv('GPU_OFFLOAD_LIBNVRTC', 'missing.so');
  await expect(openToolkit(loaderFor(root), device(90))).rejects.toThrow(
    /GPU_OFFLOAD_LIBNVRTC is missing\.so/,
  );
});
