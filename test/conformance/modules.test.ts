import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { output } from 'gpu-offload';
import { describe, expect, it } from 'vitest';
import { backend, isMock, SOURCE, setUp, target } from '../support/target.js';
import { detach, expectError, noise } from '../support/values.js';

const ONE = { grid: 1, block: 1 };
const SAXPY = ['i32', 'f32', 'const f32*', 'f32*'];
const image = (name) => new URL(`../fixtures/images/${name}`, import.meta.url);
const scratch = () => mkdtempSync(join(process.env.GPU_OFFLOAD_CACHE_DIR, 'scratch-'));

async function expectSaxpy(module) {
  const y = new Float32Array([1, 1]);
  await module.kernel('saxpy', SAXPY).run({ threads: 2 }, 2, 3, new Float32Array([1, 2]), y);
  expect([...y]).toEqual([4, 7]);
}

describe('compile', () => {
  it('uses the disk cache until something that matters changes', async () => {
    const { open } = target();
    const cacheDir = scratch();
    expect((await (await open({ cacheDir })).compile(SOURCE)).fromCache).toBe(false);
    const gpu = await open({ cacheDir });
    const cached = await gpu.compile(SOURCE);
    expect(cached.fromCache).toBe(true);
    await expectSaxpy(cached);
    expect((await gpu.compile(SOURCE, { defines: { N: 1 } })).fromCache).toBe(false);
  });

  it("reports an error at the user's file and line", async () => {
    const gpu = await target().open();
    const file = join(scratch(), 'my kernels.cu');
    writeFileSync(file, '\r\n\r\n#error this is wrong\r\n');
    const error = await expectError(gpu.compile(pathToFileURL(file)), 'COMPILE_FAILED', /this is wrong/);
    expect(error.log).toMatch(/my kernels\.cu[(:]3/);
    await expectSaxpy(await gpu.compile(SOURCE));
  });

  it('refuses what is not source, and unknown options', async () => {
    const gpu = await target().open();
    await expectError(gpu.compile('kernels.cu'), TypeError, /pass a URL/);
    await expectError(gpu.compile(Buffer.from(SOURCE)), TypeError, /source text or a file: URL/);
    await expectError(gpu.compile(new URL('data:text/plain,x')), TypeError, /file: URL/);
    await expectError(gpu.compile(image('absent.cu')), 'NOT_FOUND', /absent\.cu/);
    await expectError(gpu.compile(SOURCE, { define: {} }), TypeError, /no option "define"/);
    await expectError(gpu.compile(SOURCE, { flags: '-G' }), TypeError, /flags must be an array/);
    await expectError(gpu.compile(SOURCE, { defines: { 'A B': 1 } }), TypeError, /macro name.*"A B"/);
    await expectError(gpu.compile(SOURCE, { defines: { A: '1\n#error' } }), TypeError, /defines\.A/);
    await expectError(gpu.compile(SOURCE, { defines: { A: undefined } }), TypeError, /defines\.A/);
  });
});

describe.skipIf(isMock || backend === 'opencl')('CUDA C++, with a real compiler and device', () => {
  it('builds templates with defines, headers and include paths', async () => {
    const gpu = await target().open();
    const folder = join(scratch(), '测试 é');
    mkdirSync(folder);
    writeFileSync(join(folder, 'offset.h'), 'constexpr int offset = 100;');
    const source = `
      #include "real.h"
      #include <offset.h>
      namespace ops { template <typename T> __global__ void scale(T* value) { *value = *value * FACTOR + offset; } }`;
    const module = await gpu.compile(source, {
      defines: { FACTOR: 3 },
      headers: { 'real.h': 'typedef double real;' },
      includePaths: [folder],
      kernels: ['ops::scale<real>', 'ops::scale<int>'],
    });
    const [real, whole] = [new Float64Array([0.5]), new Int32Array([2])];
    await module.kernel('ops::scale<real>').run(ONE, real);
    await module.kernel('ops::scale< int >').run(ONE, whole);
    expect([real[0], whole[0]]).toEqual([101.5, 106]);
    await expectError(() => module.kernel('ops::scale<float>'), 'NOT_FOUND', /compile\(\)'s kernels/);
  });

  it('passes half precision by value and by pointer', async () => {
    const gpu = await target().open();
    const module = await gpu.compile(`
      #include <cuda_fp16.h>
      #include <cuda_bf16.h>
      __global__ void mix(__half a, __nv_bfloat16 b, const __half* x, __half* y) {
        *y = __float2half(__half2float(a) * __half2float(*x) + __bfloat162float(b));
      }`);
    const y = new Uint16Array(1);
    await module.kernel('mix').run(ONE, 1.5, -0.5, new Uint16Array([0x4000]), output(y));
    expect(y[0]).toBe(0x4100);
  });

  it('picks among overloads by signature', async () => {
    const gpu = await target().open();
    const module = await gpu.compile(
      '__global__ void set(int* v) { *v = 1; } __global__ void set(float* v) { *v = 2; }',
    );
    await expectError(() => module.kernel('set'), TypeError, /overloaded/);
    const value = new Float32Array(1);
    await module.kernel('set', ['f32*']).run(ONE, value);
    expect(value[0]).toBe(2);
  });

  it('keeps to launch bounds, and lays out large and over-aligned arguments', async () => {
    const gpu = await target().open();
    const module = await gpu.compile(`
      struct alignas(64) Wide { int v[1000]; };
      __global__ void __launch_bounds__(96) pick(char i, Wide wide, short j, int* out) {
        if (threadIdx.x + blockIdx.x == 0) { out[0] = wide.v[i] + wide.v[j]; out[1] = blockDim.x; }
      }`);
    const [pick, out] = [module.kernel('pick'), new Int32Array(2)];
    const wide = new Int32Array(1008).map((_, i) => i * 10);
    await pick.run({ threads: 1_000_000 }, 3, wide, 999, out);
    expect(out[0]).toBe(10_020);
    expect(out[1]).toBeLessThanOrEqual(96);
    await expectError(pick.run({ grid: 1, block: 128 }, 3, wide, 999, out), RangeError, /at most 96 threads/);
  });

  it('gives kernels the heap that was asked for, also with relocatable code', async () => {
    const gpu = await target().open({ heapSize: 64 * 2 ** 20 });
    const source =
      '__global__ void grab(bool* ok) { void* p = malloc(32 << 20); *ok = p != nullptr; free(p); }';
    for (const flags of [[], ['-rdc=true']]) {
      const ok = new Uint8Array(1);
      await (await gpu.compile(source, { flags })).kernel('grab').run(ONE, ok);
      expect(ok[0]).toBe(1);
    }
  });
});

describe.runIf(backend === 'cuda')('load', () => {
  it.for(['saxpy.ptx', 'saxpy.fatbin', 'saxpy.cubin'])(
    'runs %s from a file or from bytes',
    async (name, { skip }) => {
      const gpu = await target().open();
      skip(name.endsWith('.cubin') && gpu.info.computeCapability !== '9.0', 'the cubin is for sm_90');
      await expectSaxpy(await gpu.load(image(name)));
      const module = await gpu.load(readFileSync(image(name)));
      expect(module).toMatchObject({ kernelNames: ['saxpy'], fromCache: false });
      await expectSaxpy(module);
    },
  );

  it.skipIf(isMock)('asks the driver about a compressed fatbin', async () => {
    await expectSaxpy(await (await target().open()).load(image('saxpy-compressed.fatbin')));
  });

  it('needs a signature where the image has only sizes, and checks it by size', async () => {
    const module = await (await target().open()).load(image('saxpy.ptx'));
    await expectError(() => module.kernel('saxpy'), TypeError, /only their sizes \(4, 4, 8, 8 bytes\)/);
    await expectError(
      () => module.kernel('saxpy', ['i32', 'f64', 'f32*', 'f32*']),
      TypeError,
      /2 of saxpy has 4 bytes/,
    );
  });

  it('links several images, and shows the log when that fails', async () => {
    const gpu = await target().open();
    const module = await gpu.load([image('link-main.ptx'), image('link-helper.ptx')]);
    const y = new Float32Array([1, 4]);
    await module.kernel('apply', ['i32', 'f32*']).run({ threads: 2 }, 2, y);
    expect([...y]).toEqual([2, 8]);
    expect((await expectError(gpu.load(image('link-main.ptx')), 'LINK_FAILED')).log).toMatch(/twice/);
  });

  it('refuses a bad image, and leaves the device usable', async () => {
    const gpu = await target().open();
    const cubin = readFileSync(image('saxpy.cubin'));
    await expectError(gpu.load(new Uint8Array(0)), 'INVALID_IMAGE', /empty/);
    await expectError(gpu.load(noise(999)), 'INVALID_IMAGE', /not PTX/);
    await expectError(gpu.load(cubin.subarray(0, cubin.length - 9)), 'INVALID_IMAGE');
    await expectError(gpu.load(readFileSync(image('saxpy.fatbin')).subarray(0, 500)), 'INVALID_IMAGE');
    await expectError(gpu.load(image('saxpy-sm100a.cubin')), 'INVALID_IMAGE', /sm_100a.*the device is/);
    await expectError(gpu.load('saxpy.ptx'), TypeError, /bytes.*or a file: URL/);
    await expectError(gpu.load([]), TypeError, /at least one/);
    await expectError(gpu.load(detach(noise(8))), TypeError, /detached/);
    await expectSaxpy(await gpu.load(image('saxpy.ptx')));
  });

  it.skipIf(isMock)("shows the driver's log for PTX that does not assemble", async () => {
    const gpu = await target().open();
    const broken = Buffer.from(readFileSync(image('saxpy.ptx'), 'utf8').replace('ret;', 'rot;'));
    expect((await expectError(gpu.load(broken), 'INVALID_IMAGE')).log).toMatch(/line \d+/);
  });
});

describe('a module', () => {
  it('checks a signature against the compiled kernel', async () => {
    const { module } = await setUp();
    await expectSaxpy(module);
    const kernel = (...signature) => module.kernel('saxpy', signature);
    await expectError(() => kernel('i32', 'f32'), TypeError, /4 parameters, but the signature has 2/);
    await expectError(
      () => kernel('f32', 'f32', 'f32*', 'f32*'),
      TypeError,
      /1 \(n\) of saxpy is i32.*says f32/,
    );
    await expectError(() => kernel('i32', 'f32', 'f32*', 'const f32*'), TypeError, /4 \(y\)/);
    await expectError(() => kernel('i32', 'f32', 'u64', 'f32*'), TypeError, /3 \(x\)/);
    await expectError(() => kernel('int', 'f32', 'f32*', 'f32*'), TypeError, /signature\[0\].*"int"/);
    expect(module.kernel('peek', ['const f64*', 'i32*']).parameters[0].type).toBe('const f64*');
  });

  it('lists what it has when a name is wrong', async () => {
    const { module } = await setUp();
    await expectError(() => module.kernel('saxby'), 'NOT_FOUND', /"saxby"; it has .*saxpy/);
  });

  it.skipIf(backend === 'opencl')('checks the name and type of a global', async () => {
    const { module } = await setUp();
    await expectError(() => module.global('count', 'i32'), 'NOT_FOUND', /"count"; it has .*counter/);
    await expectError(() => module.global('counter', 'f64'), RangeError, /4 bytes/);
  });

  it.skipIf(backend === 'opencl')('orders its globals with its launches, across streams', async () => {
    const { gpu, module, delay } = await setUp();
    const [slow, y] = [gpu.stream(), gpu.alloc('f32', 1)];
    const polynomial = module.kernel('polynomial');
    delay(10);
    module.global('coefficients', 'f32').write(new Float32Array([1, 2, 3, 4]));
    delay(10, slow);
    polynomial.launch({ ...ONE, stream: slow }, 2, y);
    expect([...(await module.global('counter', 'i32').read())]).toEqual([1]);
    expect((await y.read())[0]).toBe(49);
  });

  it('can be disposed while its kernels are queued', async () => {
    const { gpu, module, delay } = await setUp();
    const [add, values] = [module.kernel('add'), gpu.alloc('i32', 1)];
    const counter = backend === 'opencl' ? undefined : module.global('counter', 'i32');
    delay(10);
    add.launch(ONE, 1, 6, values);
    module.dispose();
    module.dispose();
    await expectError(() => add.launch(ONE, 1, 6, values), 'DISPOSED', /module of add/);
    if (counter) await expectError(counter.read(), 'DISPOSED');
    expect((await values.read())[0]).toBe(6);
  });
});
