// Layouts from each compiler's debug information. test/conformance/structs.test.ts checks them against running code.

import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { loadAddon } from '../../lib/addon/load.js';
import { Struct } from '../../lib/api/struct.js';
import { CudaCompiler } from '../../lib/backends/cuda/compiler.js';
import { HostCompiler } from '../../lib/backends/host/compiler.js';
import { typeNamesIn } from '../../lib/compile/signature/type-names.js';
import { EnumReader } from '../../lib/testing/mock-enums.js';
import { COMPILERS } from '../host/helpers.js';
import { hasCudaHeaders, hasNvcc, hasNvrtc } from '../support/nvrtc.js';
import { ALL, ENUMS, HOST_SIGNS, INSTANCES, KINDS, NVIDIA_SIGNS } from '../support/structs.js';
import { device, folderWith, request, SEED } from './helpers.js';

async function withNvrtc(source, options = {}, architecture = 90) {
  const { nvrtc } = loadAddon();
  const passes = [];
  const compile = (program) => passes[passes.push(nvrtc.compile(program)) - 1];
  const compiler = new CudaCompiler({ open: (file) => nvrtc.open(file), compile }, folderWith());
  const { image } = await compiler.compile(request(source, options), device(architecture));
  return { ...image, passes: await Promise.all(passes) };
}

async function withClang(source, options) {
  vi.stubEnv('CXX', COMPILERS[1].cxx);
  const compiler = new HostCompiler(loadAddon().host, folderWith());
  const { kernels, structs } = await compiler.compile(request(source, options)).finally(vi.unstubAllEnvs);
  return { kernels: kernels.map(({ layout }) => layout), structs };
}

const named = ({ structs }, name) => structs.find((each) => each.name === name);

describe.each([
  { label: 'NVRTC for sm_90', compile: withNvrtc, isMissing: !hasCudaHeaders },
  { label: 'NVRTC for sm_100', compile: (...args) => withNvrtc(...args, 100), isMissing: !hasCudaHeaders },
  { label: 'clang', compile: withClang, isMissing: !COMPILERS[1].cxx },
])('$label', ({ label, compile, isMissing }) => {
  it.skipIf(isMissing)('gives each enum field its sign', async () => {
    const module = await compile(readFileSync(ENUMS, 'utf8'));
    const Signs = new Struct(named(module, 'Signs'));
    expect(Signs.unpack(new Uint8Array(Signs.size).fill(255))).toEqual([
      label === 'clang' ? HOST_SIGNS : NVIDIA_SIGNS,
    ]);
    const innermost = (layout) =>
      layout.kind === 'scalar' ? layout.type : innermost(layout.element ?? layout.fields[0].layout);
    const byValue = module.kernels.filter(({ name }) => name !== 'show');
    expect(byValue.map(({ parameters }) => innermost(parameters[0].declared.layout)).sort()).toEqual([
      'i16',
      'i64',
      'i8',
    ]);
  });

  it.skipIf(isMissing)('describes every kind of field', async () => {
    const module = await compile(readFileSync(KINDS, 'utf8'), { kernels: INSTANCES });
    const All = new Struct(named(module, 'All'));
    expect([All.size, All.alignment]).toEqual([256, 32]);
    expect(All.fields.map(({ name, offset }) => `${name}@${offset}`).join(' ')).toBe(
      'id@0 tag@8 after@9 inner@32 mode@96 sign@100 flags@104 h@108 h2@112 bf@116 pair@120 grid@136 bits@160 ' +
        'packed@176 either@192 first@196 second@198 nothing@200 secret@204 shape@208 colour@220 none@224 count@232',
    );
    expect(All.unpack(All.pack([ALL]))).toEqual([ALL]);
    expect(named(module, 'Unused')).toMatchObject({ alignment: 16, layout: { size: 32 } });
    expect(
      ['Pair', 'geo::Secret', 'Own', 'geo::Row<short, 5>'].filter((name) => !named(module, name)),
    ).toEqual([]);
    expect(
      ['Virtual', 'Anonymous', 'Hiding', 'Either'].map((name) => named(module, name).layout.reason),
    ).toEqual([
      'Virtual has virtual functions or bases',
      'Anonymous has an anonymous union',
      'Hiding has two fields called id',
      'Either is a union',
    ]);
    const parameters = module.kernels.flatMap((kernel) => kernel.parameters);
    expect(parameters.filter(({ declared }) => declared.type === 'bytes' && !declared.layout)).toEqual([]);
  });
});

describe.skipIf(!hasNvrtc)('NVRTC', () => {
  it('puts packed bit-fields where its own initial values have them', async () => {
    const module = await withNvrtc(`
      #pragma pack(1)
      struct Tight { unsigned char c; unsigned low : 7; int across : 30; unsigned whole : 32; long long wide : 41; };
      __device__ Tight tight = {1, 99, -123456, 0x89abcdef, -5};`);
    const values = /tight\[\d+\] = \{(.*)\}/.exec(Buffer.from(module.passes[0].ptx).toString())[1];
    const packed = new Struct(named(module, 'Tight')).pack([
      { c: 1, low: 99, across: -123456, whole: 0x89abcdef, wide: -5 },
    ]);
    expect(packed.join(', ')).toBe(values);
  });

  it('shows the source the same macros in every pass, whatever the flags', async () => {
    const source = `
      struct P {
        #ifdef __CUDACC_DEBUG__
        int debug;
        #else
        float plain;
        #endif
      };
      __global__ void k(P p) {}`;
    for (const [flags, name] of [
      [['-lineinfo', '-dopt=on', '-std=c++11'], 'plain'],
      [['-G'], 'debug'],
    ])
      expect(named(await withNvrtc(source, { flags }), 'P').layout.fields[0].name).toBe(name);
  });

  it.each([
    ['a helper struct', 'struct Ray { float t; }; __global__ void k(float* x) { *x = Ray{1}.t; }', 1],
    ['a void pointer', '/* struct */ __device__ int g; __global__ void k(void* x) {}', 2],
    ['a vector and an enum', 'enum E { A }; __global__ void k(float4 v, E e) {}', 2],
  ])('makes no pass for layouts for %s', async (_name, source, count) => {
    expect((await withNvrtc(source)).passes).toHaveLength(count);
  });

  it('leaves a struct with too many fields as bytes', async () => {
    const names = [...'abcdefghijklmnop'].join();
    const levels = [0, 1, 2, 3].map((level) => `struct S${level + 1} { S${level} ${names}; };`);
    const module = await withNvrtc(`struct S0 { char c; }; ${levels.join(' ')} __global__ void k(S4* s) {}`);
    expect(named(module, 'S4').layout).toMatchObject({
      size: 2 ** 16,
      reason: expect.stringContaining('65536 fields'),
    });
    expect(named(module, 'S3').layout.kind).toBe('struct');
  });
});

it.skipIf(!hasNvcc)(
  'nvcc describes the structs of a whole program, even if warnings are errors',
  async () => {
    const source = `
    #pragma pack(push, 1)
    struct Tight { unsigned low : 7; int across : 30; };
    #pragma pack(pop)
    namespace { struct Params { Tight tight; const float* x; }; }
    extern "C" __global__ void k(Params p) { *const_cast<float*>(p.x) = p.tight.across; }
    int main() { k<<<1, 1>>>(Params{}); }`;
    const { nvrtc, host } = loadAddon();
    const compiler = new CudaCompiler(nvrtc, folderWith(), undefined, host);
    const { image } = await compiler.compile(
      request(source, { flags: ['-Werror all-warnings'] }),
      device(90),
    );
    expect(new Struct(named(image, 'Tight')).fields[1]).toMatchObject({
      offset: 0,
      bits: { start: 7, width: 30 },
    });
    expect(image.kernels[0].parameters).toMatchObject([
      { declared: { layout: { name: 'Params' } }, fields: [{ offset: 8, isStoredTo: true }] },
    ]);
  },
);

it('finds the names of types at namespace scope', () => {
  const source = `
    #define OPEN struct Macro { \\
      int x;
    struct A { struct Inner {}; }; // struct Comment {};
    class __align__(16) B final : public A {} b;
    template <class T> struct Generic {};
    template <class T> using Alias = T;
    enum class E { One };
    namespace n::m { void f(struct A a) { struct Local {}; } typedef struct { int x; } C; }
    extern "C" { union [[deprecated]] D {}; }
    namespace { using F = Generic<int>; }
    typedef struct Tag { int x; } G;`;
  expect(typeNamesIn([source])).toEqual(['A', 'B', 'n::m::C', 'D', 'F', 'Tag', 'G']);
});

it.skipIf(!hasNvrtc)("the mock gives a random enum NVRTC's type", async () => {
  const words = (text) => fc.constantFrom(...text.split(' '));
  const spaced = (...parts) => fc.tuple(...parts).map((each) => each.join(' '));
  const literal = words(
    "0 1 3u 017 0b11 1l 1ULL true 2'147'483'647 2147483648 0x80000000 0xFFFFFFFFu 0x100000000",
  );
  const operand = fc.oneof(literal, words('BEFORE OTHER'));
  const term = fc.oneof(
    operand,
    spaced(words('- ~ +'), operand),
    spaced(operand, words('<< >> / %'), words('1 3u 30 31')).map((text) => `(${text})`),
  );
  const operator = words('| & ^ + - *');
  const expression = fc.oneof(
    term,
    spaced(term, operator, term),
    spaced(term, operator, term, operator, term),
  );
  const lists = fc.array(fc.option(expression), { minLength: 1, maxLength: 3 });

  const reader = new EnumReader();
  const read = [];
  for (const list of fc.sample(lists, { seed: SEED, numRuns: 600 })) {
    const name = `E${read.length}`;
    const other = read.length > 0 ? `E${read.length - 1}_0` : '1';
    const body = list
      .map((text, at) =>
        `${name}_${at}${text ? ` = ${text}` : ''}`.replaceAll('BEFORE', at > 0 ? `${name}_${at - 1}` : '1'),
      )
      .join(', ')
      .replaceAll('OTHER', other);
    const type = reader.integerOf(body);
    if (type) read.push({ name, body, type });
  }
  expect(read.length).toBeGreaterThan(550);

  const declarations = read.map(({ body, name }) => `enum ${name} { ${body} };`).join('\n');
  const fields = read.map(({ name }) => `${name} of${name};`).join(' ');
  const module = await withNvrtc(`${declarations}\nstruct S { ${fields} }; __global__ void k(S* s) {}`);
  const dtypes = { int: 'i32', 'unsigned int': 'u32', 'long long': 'i64', 'unsigned long long': 'u64' };
  expect(read.map(({ body, type }) => `${body}: ${dtypes[type]}`)).toEqual(
    named(module, 'S').layout.fields.map(({ layout }, index) => `${read[index].body}: ${layout.type}`),
  );
});
