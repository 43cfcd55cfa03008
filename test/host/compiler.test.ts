import { openDevice } from 'gpu-offload';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { splitCommand } from '../../lib/backends/host/toolchain.js';
import { expectError } from '../support/values.js';
import { COMPILERS, ONE, openHost } from './helpers.js';

afterEach(() => vi.unstubAllEnvs());

for (const { label, cxx } of COMPILERS.slice(0, 2)) {
  describe.skipIf(!cxx)(`compiling with ${label}`, () => {
    const compile = async (source, options = {}) => {
      vi.stubEnv('CXX', cxx);
      return (await openHost()).compile(source, options);
    };

    it.each([
      ['__global__ void k() {\n asm volatile("exit;"); }', /source.cu:2: .*inline PTX: exit/],
      [
        '__global__ void k(cudaTextureObject_t t) { texCubemap<float>(t, 0, 0, 0); }',
        /source.cu:1: .*cubemaps/,
      ],
      ['__global__ void __cluster_dims__(2) k() {}', /source.cu:1: .*clusters/],
      ['#include <absent.h>', /source.cu:1: .*headers or includePaths/s],
      [
        '__global__ void child() {}\n__global__ void k() { child<<<1, 1>>>(); }',
        /source.cu:2: .*dynamic parallelism/,
      ],
      ['#include "a $(b).h"', /a \$\(b\).h:2: .*missing/],
    ])('names what is wrong with %j', async (source, message) => {
      await expectError(
        compile(source, { headers: { 'a $(b).h': '\nint x = missing;' } }),
        'COMPILE_FAILED',
        message,
      );
    });

    it('keeps the rounding of neighbouring values that are narrowed and widened again', async () => {
      const module = await compile(`__global__ void narrow(const double* x, double* y) {
        double a = (float)x[0], b = (float)x[1];
        y[0] = a;
        y[1] = b;
      }`);
      const y = new Float64Array(2);
      await module.kernel('narrow').run(ONE, Float64Array.of(0.1, 0.7), y);
      expect([...y]).toEqual([0.1, 0.7].map(Math.fround));
    });

    it('names a function that is not defined', async () => {
      await expectError(
        compile('__device__ void gone(); __global__ void k() { gone(); }'),
        'LINK_FAILED',
        /gone/,
      );
    });

    it('gives exact signatures, bounds and globals', async () => {
      const module = await compile(
        `enum class Mode : short { a };
        struct alignas(32) Cell { int v; };
        class Hidden { static int count; }; int Hidden::count;
        namespace ns {
          constexpr int most = 64;
          static __device__ int seen[3];
          extern "C" __global__ void __launch_bounds__(most * 2, 1) c(Mode mode, const Cell* __restrict__ cells, float4* v) {}
          template <int N> static __global__ void __launch_bounds__(N) t(Cell cell) { seen[0] = N; }
        }
        __device__ __noinline__ void helper() {}`,
        { kernels: ['ns::t<32>'] },
      );
      expect(module.kernelNames).toEqual(['c', 'ns::t<32>']);
      expect(module.kernel('c').parameters).toMatchObject([
        { name: 'mode', type: 'i16' },
        { name: 'cells', type: 'const void*' },
        { name: 'v', type: 'f32*' },
      ]);
      expect(module.kernel('c').attributes.maxThreadsPerBlock).toBe(128);
      await module.kernel('ns::t<32>').run(ONE, new Int32Array(8));
      expect([...(await module.global('ns::seen', 'i32').read())]).toEqual([32, 0, 0]);
    });
  });
}

describe('a whole program', () => {
  const LAUNCH = 'int main() { k<<<1, 1>>>(nullptr); }';

  it.skipIf(!COMPILERS[1]?.cxx)(
    'compiles with clang++ and no toolkit, less what only the host can use',
    async () => {
      vi.stubEnv('CXX', COMPILERS[1]?.cxx);
      vi.stubEnv('GPU_OFFLOAD_CUDA_HEADERS', 'none');
      const module = await (await openHost()).compile(`#include <cuda_fp16.h>
      #include <memory>
      int calls = getchar();
      __device__ int unused;
      template <class F> __global__ void each(F f) { f(); }
      __global__ void k(float* x) { *x = hsqrt(__float2half(*x)); }
      int main() {
        cudaDeviceProp properties;
        auto error = std::make_shared<cudaError_t>(cudaGetDeviceProperties(&properties, 0));
        each<<<properties.multiProcessorCount, dim3(2, 2)>>>([] __device__ {});
        k << <1, 1 >> > (nullptr);
      }`);
      const x = Float32Array.of(9);
      await module.kernel('k').run(ONE, x);
      expect([module.kernelNames, x[0], module.global('unused', 'i32').length]).toEqual([['k'], 3, 1]);
      expect(() => module.global('calls', 'i32')).toThrow(/calls/);
    },
  );

  it.each([
    ['#include <cub/cub.cuh>', /cub.cuh.*conda install .*cuda-cccl/s],
    [
      `int limit = 5; __global__ void k(int* x) { *x = limit; } ${LAUNCH}`,
      /uses limit, .* must mark __device__/,
    ],
    [
      'struct S { int n; S() : n(3) {} } s; __global__ void k(int* x) { *x = s.n; }',
      /s needs code to initialize it/,
    ],
  ])('is refused where it cannot be run right: %j', async (source, message) => {
    vi.stubEnv('GPU_OFFLOAD_CUDA_HEADERS', 'none');
    await expectError((await openHost()).compile(source), 'COMPILE_FAILED', message);
  });
});

describe('the host compiler', () => {
  it('gives each load of one source its own globals', async () => {
    const gpu = await openHost();
    const source = '__device__ int count = 5; __global__ void bump() { ++count; }';
    const [first, second] = await Promise.all([gpu.compile(source), gpu.compile(source)]);
    await first.kernel('bump').run(ONE);
    const count = async (module) => (await module.global('count', 'i32').read())[0];
    expect([await count(first), await count(second)]).toEqual([6, 5]);
    first.dispose();
    await gpu.trim();
    expect(await count(await gpu.compile(source))).toBe(5);
  });

  it("translates nvcc's flags, and keeps macros out of its own headers", async () => {
    const gpu = await openHost();
    const flags = [
      '--use_fast_math',
      '-lineinfo',
      '-std=c++20',
      '-arch',
      'sm_90',
      '--maxrregcount=32',
      '-DT=int',
      '-D',
      'lane=4',
    ];
    const out = new Int32Array(1);
    const source =
      '#include <cuda_fp16.h>\nconsteval T f() { return lane; } __global__ void k(T* out) { *out = f(); }';
    await (await gpu.compile(source, { flags })).kernel('k').run(ONE, out);
    expect(out[0]).toBe(4);
    await expectError(gpu.compile('', { flags: ['-fplugin=x'] }), 'COMPILE_FAILED', /flag "-fplugin=x"/);
    await expectError(
      gpu.compile('', { kernels: ['absent<int>'] }),
      'COMPILE_FAILED',
      /kernels option.*absent/,
    );
  });

  it.each(['/absent/c++', 'false'])('says what to install when CXX is %s', async (cxx) => {
    vi.stubEnv('CXX', cxx);
    await expectError((await openHost()).compile(''), 'NO_COMPILER', /apt-get install g\+\+/);
  });

  it('refuses a clang that miscompiles kernels for arm64', async () => {
    vi.stubEnv('CXX', 'c++ -D__aarch64__=1 -D__clang__=1 -D__clang_major__=16');
    await expectError((await openHost()).compile(''), 'NO_COMPILER', /17 on arm64/);
  });

  it('splits CXX without a shell', () => {
    expect(splitCommand(`ccache  "/my tools/g++" -D'A B' $HOME;`)).toEqual([
      'ccache',
      '/my tools/g++',
      '-DA B',
      '$HOME;',
    ]);
  });

  it('refuses other indexes, GPU images and larger stacks', async () => {
    await expectError(openDevice('host:1'), 'NO_DEVICE', /only host:0/);
    await expectError((await openHost()).load(new Uint8Array(8)), 'UNSUPPORTED', /compile\(\)/);
    await expectError(openHost({ stackSize: 2 ** 20 }), RangeError, /stackSize/);
  });
});
