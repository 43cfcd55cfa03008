// What a GPU refuses, the host device refuses. Each source that is taken is the nearest thing that a GPU takes.

import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { COMPILERS, ONE } from '../host/helpers.js';
import { backend, isMock, target } from '../support/target.js';
import { expectError } from '../support/values.js';

const kernel = (body, before = '') => `${before}\n__global__ void k(int* y) { ${body} }`;
const usingArray = (declaration) => kernel(`${declaration}; a[y[0]] = 1; __syncthreads(); y[1] = a[y[2]];`);

const REFUSED = [
  [/k has an array whose size is not a constant/, usingArray('int a[y[3]]')],
  [
    /__shared__ variable count has an initializer/,
    kernel('__shared__ int other[2], count = 0; *y = ++count + other[1];'),
  ],
  [/size of a uses warpSize/, usingArray('__shared__ int a[2 * warpSize]')],
  [/own is thread_local/, kernel('thread_local int own; *y = own++;')],
  [/initializer of first is not a constant/, kernel('static int first = *y; y[1] = first;')],
  [
    /origin needs code to initialize it/,
    kernel('*y = origin.x;', 'struct P { int x; __device__ P(int x) : x(x) {} }; __device__ P origin(1);'),
  ],
  [/65537 bytes of __constant__ memory/, kernel('*y = a[*y];', '__constant__ char a[40000], b[25537];')],
  [/k uses 49153 bytes of static shared memory/, usingArray('__shared__ char a[49153]')],
  [
    /k has 32765 bytes of parameters/,
    'struct P { char c[32757]; }; __global__ void k(int* y, P p) { *y = p.c[*y]; }',
  ],
];

/** A GPU compiles these, and fails when they run. */
const REFUSED_EARLY = [
  [/k writes to scales, which is __constant__/, kernel('scales[*y] += 2;', '__constant__ float scales[4];')],
  [/k uses \d+ bytes of local memory/, usingArray('volatile int a[140000]')],
];

const TAKEN = `
#define BOUNDED(threads) __launch_bounds__(threads, 1)
#define DEFINE(name, threads) __global__ void BOUNDED(threads) name(int* y) {}
enum Mode { Add, Subtract };
enum Flags { High = 0x80000000 };
enum Fixed : unsigned { One };
struct Vector { int x; __device__ Vector() {} __device__ ~Vector() {} };
struct Largest { char bytes[32756]; };
struct Traits { static constexpr int threads = 48; };
__device__ Vector origin;
__constant__ int table[16376];
__constant__ int* target;
__global__ void throughPointer() { target[0] = 1; }
__device__ const int primes[4] = {2, 3, 5, 7};
__constant__ const float weights[4] = {0.5f, 1.5f, 2.5f, 3.5f};
__host__ int twice(int x) { return 2 * x; }
__device__ int lacksReturn(int* y) { y[1] = 8; }

DEFINE(fromMacro, 64)
template <class T, int kTimes> __global__ void __launch_bounds__(T::threads * kTimes) fromTemplate(int* y) {}
__global__ void enums(Mode, Flags, Fixed) {}
__global__ void largest(int* y, Largest p) { *y = p.bytes[*y]; }
__global__ void constants(int* y) { y[threadIdx.x] = primes[threadIdx.x] * weights[threadIdx.x]; }
__global__ void fullest(int* y) {
#if 0
  __shared__ char a[49152] = {};
#else
  __shared__ char a[49152];
#endif
  __shared__ char unused[1024];
  a[y[0]] = 4;
  __syncthreads();
  int local[4] = {}, *copy = local;
  copy[y[0]] = table[y[0]] + origin.x;
  y[0] = twice(a[y[1]]) + local[y[1]];
  lacksReturn(y);
  y[2] = 8;
}
__global__ void placed(int* y) {
  __shared__ char inner alignas(256) [3];
  __shared__ alignas(128) char outer[3];
  extern __shared__ int sized[4];
  sized[y[0]] = 5;
  __syncthreads();
  y[0] = __cvta_generic_to_shared(inner) % 256 + __cvta_generic_to_shared(outer) % 128 + sized[y[1]];
}
__global__ void objects(int* y) { __shared__ Vector shared; shared.x = 3; *y = shared.x; }
`;

for (const { label, cxx } of backend === 'host' ? COMPILERS.slice(0, 2) : [{ label: 'NVRTC', cxx: '' }]) {
  describe.skipIf(isMock || backend === 'opencl' || cxx === undefined)(`with ${label}`, () => {
    function open() {
      vi.stubEnv('CXX', cxx);
      onTestFinished(() => void vi.unstubAllEnvs());
      return target().open();
    }

    const all = [...REFUSED, ...(backend === 'host' ? REFUSED_EARLY : [])];
    // The others are found alike with both compilers.
    const cases =
      label === 'clang++'
        ? all.filter(([{ source }]) => /array|origin|local memory|65537/.test(source))
        : all;

    it.each(cases)('is refused: %s', async (message, source) => {
      await expectError(
        (await open()).compile(source),
        'COMPILE_FAILED',
        backend === 'host' ? message : /Cannot compile/,
      );
    });

    it("a function of the C library's that a GPU lacks is refused", async () => {
      const source = kernel('*y = getpid();', 'extern "C" __device__ int getpid();');
      await expect((await open()).compile(source)).rejects.toThrow(/getpid/);
    });

    it('all that is within the limits runs', async () => {
      const module = await (await open()).compile(TAKEN, { kernels: ['fromTemplate<Traits, 2>'] });
      const run = async (name, config = ONE) => {
        const y = new Int32Array(4);
        await module.kernel(name).run(config, y);
        return [...y];
      };
      expect(await run('fullest')).toEqual([8, 8, 8, 0]);
      expect(await run('placed')).toEqual([5, 0, 0, 0]);
      expect(await run('objects')).toEqual([3, 0, 0, 0]);

      const bounded = ['fromMacro', 'fromTemplate<Traits, 2>', 'objects'];
      expect(bounded.map((name) => module.kernel(name).attributes.maxThreadsPerBlock)).toEqual([
        64, 96, 1024,
      ]);
      await expectError(run('fromMacro', { grid: 1, block: 65 }), RangeError, /64/);
      expect(module.kernel('enums').parameters.map(({ type }) => type)).toEqual(['i32', 'u32', 'u32']);

      expect([...(await module.global('weights', 'f32').read())]).toEqual([0.5, 1.5, 2.5, 3.5]);
      void module.global('weights', 'f32').write(Float32Array.of(1, 1, 1, 2));
      expect([...(await module.global('primes', 'i32').read())]).toEqual([2, 3, 5, 7]);
      expect(await run('constants', { grid: 1, block: 4 })).toEqual([2, 3, 5, 14]);
    });
  });
}
