import { describe, expect, it } from 'vitest';
import { loadAddon } from '../../lib/addon/load.js';
import { CudaCompiler } from '../../lib/backends/cuda/compiler.js';
import { waitsOnEntry, withEntryWaits } from '../../lib/backends/cuda/entry-wait.js';
import { hasNvrtc } from '../support/nvrtc.js';
import { failureOf } from '../support/values.js';
import { device, folderWith, request } from './helpers.js';

it.each([
  '__global__ void k(int* p) {@ if (p) { *p = 1; } }',
  'template <class T> __global__ void __launch_bounds__(32) k(T a = T{}) /* { */\n{@}\nvoid f() {}',
  '__global__ void k();\nstruct S { int a; };',
  '#define K __global__ void k() \\\n { }\nvoid f() {}',
  '// __global__\nconst char* s = "__global__ (", c = \'(\'; __global__ void k() {@}',
  'char t[] = R"({"k":"__global__ void k() {}"})"; __global__ void k() {@}',
  'TEXT(__global__ void k() {})',
])('the wait goes where @ is in %j', (marked) => {
  expect(withEntryWaits(marked.replaceAll('@', '')).replace(/asm volatile\(.*?"\);/g, '@')).toBe(marked);
});

it.each([
  ['ld.param.u64 %rd1, [p]; griddepcontrol.wait; ld.global.u32 %r1, [%rd1];', true],
  ['ld.global.u32 %r1, [%rd1];', false],
  ['ld.global.u32 %r1, [%rd1]; griddepcontrol.wait;', false],
  ['@%p1 bra end; griddepcontrol.wait; end: ret;', false],
  ['@%p1 griddepcontrol.wait;', false],
])('%s waits on entry: %s', (body, waits) => {
  expect(waitsOnEntry(body)).toBe(waits);
});

describe.skipIf(!hasNvrtc)('with the real NVRTC', () => {
  const compile = (source, architecture = 90, rest = {}) =>
    new CudaCompiler(loadAddon().nvrtc, folderWith()).compile(request(source, rest), device(architecture));
  const waiting = ({ image }) =>
    image.kernels.filter((kernel) => kernel.waitsOnEntry).map(({ name }) => name);
  const SOURCE = `
    __constant__ int table[4];
    #define HIDDEN __global__ void hidden(int* y) { *y += 1; }
    HIDDEN
    __global__ void plain(const int* x, int* y) { *y += *x; }
    __global__ void cached(const int* __restrict__ x, int* __restrict__ y) { *y += *x; }
    __global__ void constant(int* y) { *y = table[*y]; }`;

  it('only kernels whose loads all follow the wait may start early', async () => {
    expect(waiting(await compile(SOURCE))).toEqual(['plain']);
  });

  it('--restrict and older architectures get no wait', async () => {
    expect(waiting(await compile(SOURCE, 90, { flags: ['--restrict'] }))).toEqual([]);
    expect(waiting(await compile(SOURCE, 86))).toEqual([]);
    expect(waiting(await compile(SOURCE, 90, { flags: ['-arch=compute_80'] }))).toEqual([]);
  });

  it('errors and warnings quote the source as it was written', async () => {
    const wrong = '__global__ void k(int* y) { *y = missing; }';
    expect((await failureOf(compile(wrong))).log).toContain(wrong);
    const untidy = '__global__ void k(int* y) { int unused; }';
    expect((await compile(untidy)).log).toContain(untidy);
  });
});
