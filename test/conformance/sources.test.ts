// CUDA as it is written for nvcc. The mock has no preprocessor, and OpenCL compiles another language.

import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { hasNvcc } from '../support/nvrtc.js';
import { backend, isMock, target } from '../support/target.js';

const ONE = { grid: 1, block: 1 };
const fixture = (name) => new URL(`../fixtures/sources/${name}`, import.meta.url);

async function failedLine(source) {
  const module = await (await target().open()).compile(source);
  const line = Int32Array.of(-1);
  await module.kernel('check').run(ONE, 9, 4, line);
  return { line: line[0], log: module.log };
}

/** What C++ expressions come to in a kernel that follows `head`. They may use the float `nine`. */
async function valuesOf(head, expressions, options = {}) {
  const stores = expressions.map((text, index) => `y[${index}] = ${text};`).join(' ');
  const source = `${head}\n__global__ void k(float nine, double* y) { ${stores} }`;
  const y = new Float64Array(expressions.length);
  await (await (await target().open()).compile(source, options)).kernel('k').run(ONE, 9, y);
  return [...y];
}

describe.skipIf(isMock || backend === 'opencl')('a source written for nvcc', () => {
  it('has the standard headers', async () => {
    expect(await failedLine(fixture('standard.cu'))).toEqual({ line: 0, log: '' });
  });

  it('has the names that need no include, and calls functions with no mark', async () => {
    const head = 'float half(float x) { return x / 2; }\nstruct S { uint n; int get() { return n; } };';
    const expressions = [
      'INT_MAX',
      'M_PI',
      'INFINITY',
      'NAN',
      'std::min(nine, 2.f)',
      'half(nine)',
      'S{3}.get()',
    ];
    expect(await valuesOf(head, expressions)).toEqual([2 ** 31 - 1, Math.PI, Infinity, NaN, 2, 4.5, 3]);
  });

  it("has nvcc's types for pow and for the fast integers", async () => {
    const head = `#include <cstdint>\n#include <cmath>
      struct S { __device__ int pow(int a, int b) { return a + b; } };`;
    const sizes = ['pow(nine, 2)', 'pow(nine, nine)', 'std::pow(nine, 2)', 'int_fast16_t', 'uint_fast32_t'];
    const values = [
      'pow(nine, 50) > 5e47 && pow(nine, 50) < 6e47',
      'S().pow(2, 3)',
      'UINT_FAST16_MAX > 1ull << 40',
    ];
    expect(await valuesOf(head, [...sizes.map((text) => `sizeof(${text})`), ...values])).toEqual([
      8, 4, 8, 8, 8, 1, 5, 1,
    ]);
  });

  it('passes a buffer for a reference', async () => {
    const gpu = await target().open();
    const module = await gpu.compile(
      '__global__ void k(char pad, int& sum, const float2& pair) { sum += pad + pair.y; }',
    );
    expect(module.kernel('k').parameters.map(({ type }) => type)).toEqual(['i8', 'i32*', 'const f32*']);
    const sum = Int32Array.of(1);
    await module.kernel('k').run(ONE, 2, sum, Float32Array.of(9, 4));
    expect(sum[0]).toBe(7);
  });

  it("copies a parameter's bytes, whatever its class's constructor and destructor do", async () => {
    const gpu = await target().open();
    const module = await gpu.compile(`struct Counted {
        int n;
        __host__ __device__ Counted(const Counted& other) : n(other.n + 100) {}
        __host__ __device__ ~Counted() {}
      };
      __global__ void k(float add, Counted counted, int* y) { y[threadIdx.x] = (counted.n += add); }`);
    const y = new Int32Array(2);
    await module.kernel('k').run({ grid: 1, block: 2 }, 2, Int32Array.of(5), y);
    expect([...y]).toEqual([7, 7]);
  });

  it('may declare those names itself', async () => {
    const head = 'constexpr int M_PI = 3;\ntypedef unsigned long uint64_t;';
    expect(await valuesOf(head, ['M_PI', 'sizeof(uint64_t)'])).toEqual([3, 8]);
  });

  it('sees their macros in conditions, and takes flags as they are typed', async () => {
    const flags = [
      ...['-O3 --expt-relaxed-constexpr -use_fast_math', '-Xptxas -v', '-Xptxas', '-O2,-v', '-arch', 'sm_75'],
      ...[
        '-D',
        'WIDTH=5',
        '-std',
        'c++14',
        '-std=c++17',
        '-Xcompiler "-Wall -DDEPTH=6"',
        '-lcublas',
        '-maxrregcount 64',
      ],
    ];
    const head = '#ifndef M_PI\n#define M_PI 3\n#endif';
    expect(await valuesOf(head, ['M_PI', 'WIDTH', 'DEPTH'], { flags })).toEqual([Math.PI, 5, 6]);
  });

  describe.skipIf(backend === 'cuda' && !hasNvcc)('with host code', () => {
    it('gives its kernels', async () => {
      const gpu = await target().open();
      const module = await gpu.compile(fixture('program.cu'), { kernels: ['fill<int>'] });
      const [x, y] = [Float32Array.of(1, 2, 3), new Int32Array(2)];
      await module.kernel('triple').run({ threads: 3 }, x, 3);
      await module.kernel('fill<int>').run({ threads: 2 }, y, 7);
      expect([...x, ...y]).toEqual([3, 6, 9, 7, 7]);
    });

    it('never runs an initializer, even one that needs no header', async () => {
      const head = `__device__ int count = 1;
        int bump() { return ++count; }
        static int bumped = bump();
        struct Empty { int n; __device__ Empty() {} };
        __device__ Empty empties[2];`;
      expect(await valuesOf(head, ['count', 'empties[1].n'])).toEqual([1, 0]);
    });

    it('knows that a kernel synchronises its grid', async () => {
      const gpu = await target().open();
      const module = await gpu.compile(`#include <cooperative_groups.h>
        #include <stdexcept>
        #define LAUNCH(kernel, ...) kernel<<<1, 1>>>(__VA_ARGS__)
        template <class T> __global__ void swap(T* cells) {
          const T other = cells[gridDim.x - 1 - blockIdx.x];
          cooperative_groups::this_grid().sync();
          cells[blockIdx.x] = other;
        }
        int main() {
          try { LAUNCH(swap, (int*)nullptr); throw std::runtime_error("no"); } catch (const std::exception&) {}
        }`);
      const cells = Int32Array.of(1, 2, 3, 4, 5, 6, 7, 8);
      await module.kernel('swap<int>').run({ grid: 8, block: 1 }, cells);
      expect([...cells]).toEqual([8, 7, 6, 5, 4, 3, 2, 1]);
    });

    it("gets the same from the system's headers", async () => {
      const source = `${readFileSync(fixture('standard.cu'))}\nint main() { std::cout << 1; }`;
      expect((await failedLine(source)).line).toBe(0);
    });
  });
});
