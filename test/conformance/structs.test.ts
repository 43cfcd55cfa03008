// Structs and vectors as plain objects and tuples.

import { output } from 'gpu-offload';
import { arrays } from 'gpu-offload/array';
import { describe, expect, it } from 'vitest';
import { spinFor } from '../process/programs/spin.js';
import { watchLaunches } from '../support/mock.js';
import { ALL, INSTANCES, KINDS } from '../support/structs.js';
import { backend, isMock, target } from '../support/target.js';
import { detach, expectError, iota } from '../support/values.js';

const ONE = { grid: 1, block: 1 };
const FOUR = { grid: 1, block: 4 };

const SOURCE = `
  enum Kind : unsigned char { Plain, Doubled };
  struct Source { const int* values; int add[2]; };
  struct Params { int n; Kind kind; Source from; int* to; };
  struct alignas(16) Particle { float3 position; bool alive; long long id; };
  struct Wide { float4* rows; };
  struct Pass { cudaTextureObject_t from; float add; cudaSurfaceObject_t to; };
  struct Cast { const int* x; };
  __constant__ Particle origin;

  __global__ void step(int ms, Params p) {
    ${spinFor('ms')}
    int i = threadIdx.x;
    if (i < p.n) p.to[i] = (p.from.values ? p.from.values[i] : 0) * (p.kind + 1) + p.from.add[i % 2];
  }
  __global__ void move(Particle* particles, float3 by) {
    particles[threadIdx.x].position.y += by.y + origin.position.y;
  }
  __global__ void pass(Pass p) { surf1Dwrite(tex1D<float>(p.from, threadIdx.x) + p.add, p.to, 4 * threadIdx.x); }
  __global__ void wide(Wide w) {}
  __global__ void shapes(dim3 one, const dim3* all) {}
  __global__ void cast(Cast c) { *const_cast<int*>(c.x) = 7; }`;

const PARAMS = { n: 'i32', kind: 'u8', from: { values: 'const i32*', add: ['i32', 'i32'] }, to: 'i32*' };

async function setUp() {
  const { mock, open } = target();
  mock?.define('step', ['i32', PARAMS], (_, _ms, { n, kind, from, to }) => {
    for (let i = 0; i < n; i++) to[i] = (from.values[i] ?? 0) * (kind + 1) + from.add[i % 2];
  });
  mock?.define('move', ['void*', ['f32', 'f32', 'f32']], ({ block, global }, bytes, by) => {
    const floats = new Float32Array(bytes.buffer, bytes.byteOffset, 8 * block[0]);
    for (let i = 0; i < block[0]; i++) floats[8 * i + 1] += by[1] + global('origin', 'f32')[1];
  });
  mock?.define('pass', [{ from: 'texture', add: 'f32', to: 'surface' }], (_, { from, add, to }) =>
    to.elements.set(from.elements.map((value) => value + add)),
  );
  const gpu = await open();
  const module = await gpu.compile(SOURCE);
  const params = (values, to, add = [0, 0]) => ({ n: 4, kind: 0, from: { values, add }, to });
  const [x, y] = [await gpu.upload(iota(4)), gpu.alloc('i32', 4)];
  return { mock, open, gpu, module, step: module.kernel('step'), params, x, y };
}

const contents = async (buffer) => [...(await buffer.read())];

describe.skipIf(backend === 'opencl')('a struct argument', () => {
  it('is a plain object in any order, as it was at the call', async () => {
    const { step, x, y } = await setUp();
    const given = { to: y, from: { add: [10, 20], values: x }, kind: 1, n: 3 };
    step.launch(FOUR, 5, given);
    given.from.add[0] = given.n = 0;
    expect(await contents(y)).toEqual([10, 22, 14, 0]);
  });

  it('takes null, views, a class instance and bytes, one after another', async () => {
    const { module, step, params, x, y } = await setUp();
    step.launch(FOUR, 0, params(x, y));
    step.launch(FOUR, 0, { ...params(null, y.subarray(2), Int32Array.of(8, 9)), n: 2 });
    expect(await contents(y)).toEqual([0, 1, 8, 9]);

    const address = (buffer) => buffer.handle.memory + BigInt(buffer.handle.offset);
    await step.run(FOUR, 0, module.struct('Params').pack([params(address(x), address(y), [1, 1])]));
    expect(await contents(y)).toEqual([1, 2, 3, 4]);

    class Settings {
      kind = 1;
      from = { values: null, add: [5, 6] };
      to = y;
      get n() {
        return 2;
      }
    }
    step.launch(FOUR, 0, new Settings());
    expect(await contents(y)).toEqual([5, 6, 3, 4]);
  });

  it('has its arrays copied by run, in program order', async () => {
    const { gpu, step, params } = await setUp();
    const [first, second, third] = [iota(4), iota(4), iota(4)];
    await Promise.all([
      step.run(FOUR, 5, params(first, output(second), [1, 1])),
      step.run(FOUR, 0, params(arrays(gpu).asarray(iota(4)), third, second.subarray(2))),
      step.run(FOUR, 0, params(third, third, [100, 100])),
    ]);
    expect([...second, ...third]).toEqual([1, 2, 3, 4, 103, 105, 105, 107]);
  });

  it('orders its buffers across streams, and keeps them from reuse', async () => {
    const { gpu, step, params, x, y } = await setUp();
    const [a, b, z] = [gpu.stream(), gpu.stream(), gpu.alloc('i32', 4)];
    step.launch({ ...FOUR, stream: a }, 20, params(x, y, [1, 1]));
    step.launch({ ...FOUR, stream: b }, 10, params(y, z, [10, 10]));
    x.fill(-1);
    y.dispose();
    gpu.alloc('i32', 4).fill(-1);
    expect(await contents(z)).toEqual([11, 12, 13, 14]);
  });

  it.skipIf(isMock)('counts a const pointer that the code stores through as written', async () => {
    const { gpu, module } = await setUp();
    const x = new Int32Array(1);
    await module.kernel('cast').run(ONE, { x });
    expect(x[0]).toBe(7);
    const array = arrays(gpu).asarray(x);
    await expectError(() => module.kernel('cast').launch(ONE, { x: array }), TypeError, /field x is written/);
  });

  it('takes textures, which are ordered, kept alive and checked against the code', async () => {
    const { gpu, module, x } = await setUp();
    const [a, b, c] = await Promise.all([1, 2, 3].map(() => gpu.texture(iota(4, Float32Array))));
    const pass = module.kernel('pass');
    pass.launch({ ...FOUR, stream: gpu.stream() }, { from: a, add: 1, to: b });
    pass.launch({ ...FOUR, stream: gpu.stream() }, { from: b, add: 10, to: c });
    b.dispose();
    expect(await contents(c)).toEqual([11, 12, 13, 14]);
    await expectError(() => pass.launch(FOUR, { from: b, add: 0, to: c }), 'DISPOSED', /the field from/);
    await expectError(() => pass.launch(FOUR, { from: a, add: 0, to: x }), TypeError, /the field to must be/);
    // The mock's compiler follows no field.
    if (isMock) return;
    const square = await gpu.texture(iota(4, Float32Array), { size: [2, 2] });
    await expectError(() => pass.launch(FOUR, { from: square, add: 0, to: c }), TypeError, /the field from/);
  });

  it('is kept by a graph', async () => {
    const { gpu, step, params, x, y } = await setUp();
    const graph = gpu.capture(() => {
      step.launch(FOUR, 0, params(x, y, [1, 1]));
      step.launch(FOUR, 0, params(y, x, [10, 10]));
    });
    y.dispose();
    graph.launch();
    graph.launch();
    expect(await contents(x)).toEqual([22, 23, 24, 25]);
  });

  it('changes at each launch of a batched loop', async () => {
    const { gpu, mock, step, params, x, y } = await setUp();
    const sent = mock && watchLaunches(mock);
    const ring = [x, y, gpu.alloc('i32', 4)];
    for (let turn = 0; turn < 600; turn++)
      step.launch(FOUR, 0, params(ring[turn % 3], ring[(turn + 1) % 3], [turn, 1]));
    expect(await contents(x)).toEqual([179_700, 601, 179_702, 603]);
    if (sent) expect(sent().some((kernels) => kernels > 1)).toBe(true);
  });

  it('throws at the call for a wrong, missing or extra field', async () => {
    const { gpu, open, module, step, params, x, y } = await setUp();
    const good = params(x, y);
    const gone = gpu.alloc('i32', 4);
    gone.dispose();
    const { to: _, ...lacking } = good;
    const cases = [
      [
        lacking,
        TypeError,
        /^Argument 2 \(p\) of step is missing the field "to"; the fields of Params are n, kind, from, to$/,
      ],
      [{ ...lacking, too: y }, TypeError, /has the unknown field "too"/],
      [{ ...good, from: { values: x } }, TypeError, /the field from is missing the field "add"/],
      [
        { ...good, from: new Uint8Array(16) },
        TypeError,
        /the field from must be an object with the fields of Source/,
      ],
      [{ ...good, n: '4' }, TypeError, /the field n must be an integer .*, but got "4"/],
      [{ ...good, kind: 256 }, RangeError, /the field kind must be an integer from 0 to 255/],
      [params(x, y, [1, 2.5]), RangeError, /the field from\.add\[1\] must be an integer/],
      [
        params(x, y, [1]),
        TypeError,
        /from\.add must be an array of length 2, for i32\[2\], but got an array of length 1/,
      ],
      [params(x, y, new Float32Array(2)), TypeError, /from\.add must be an array of length 2/],
      [params(x, y, new Int32Array(3)), RangeError, /from\.add must be 8 bytes long/],
      [params(x, y, detach(new Int32Array(2))), TypeError, /from\.add is detached/],
      [params(x.view('f32'), y), TypeError, /from\.values must be a buffer of i32, but got one of f32/],
      [params(x, new Int32Array(4)), TypeError, /the field to must be a buffer of i32.*use run\(\)/],
      [params(x, 16n), TypeError, /the field to must be a buffer/],
      [params(x, gone), 'DISPOSED', /the field to/],
      [params(x, (await open()).alloc('i32', 4)), TypeError, /the field to/],
      [
        x,
        TypeError,
        /must be an object with the fields of Params \(n, kind, from, to\), but got a DeviceBuffer/,
      ],
      [[4, 0], TypeError, /must be an object with the fields of Params/],
      [null, TypeError, /must be an object with the fields of Params/],
    ];
    for (const [value, kind, message] of cases) {
      step.launch(FOUR, 0, good);
      await expectError(() => step.launch(FOUR, 0, value), kind, message);
    }
    const rows = gpu.alloc('f32', 8).subarray(1);
    await expectError(
      () => module.kernel('wide').launch(ONE, { rows }),
      RangeError,
      /rows must start at a multiple of 16/,
    );
    await expectError(
      () => module.kernel('move').launch(ONE, x, [1, 2]),
      TypeError,
      /\(by\) of move must be an array of length 3/,
    );
    expect(await contents(y)).toEqual([0, 1, 2, 3]);
  });

  it('checks a buffer after the getters that could dispose of it', async () => {
    const { step, params, x, y } = await setUp();
    step.launch(FOUR, 0, params(x, y));
    const sly = Object.defineProperty(params(x, y), 'to', { get: () => x.dispose() ?? y });
    await expectError(() => step.launch(FOUR, 0, sly), 'DISPOSED', /from\.values/);
  });

  it('is a tuple if it is a dim3, whose pointer takes any buffer', async () => {
    const { module } = await setUp();
    const { parameters } = module.kernel('shapes', [['u32', 'u32', 'u32'], 'const void*']);
    expect(parameters.map(({ type }) => type)).toEqual(['bytes', 'const void*']);
  });

  it('may be spelled out in a signature', async () => {
    const { module, params, x, y } = await setUp();
    module.kernel('step', ['i32', PARAMS]).launch(FOUR, 0, params(x, y));
    expect(await contents(y)).toEqual([0, 1, 2, 3]);
    for (const [signature, message] of [
      [
        ['i32', { ...PARAMS, n: 'f32' }],
        /2 \(p\) of step has a field n that is i32, but the signature says f32/,
      ],
      [['i32', { n: 'i32' }], /has the fields n, kind, from, to, but the signature has n$/],
      [[PARAMS, PARAMS], /1 \(ms\) of step is i32, but the signature gives it fields/],
    ])
      await expectError(() => module.kernel('step', signature), TypeError, message);
  });
});

describe.skipIf(backend === 'opencl')('module.struct', () => {
  it('packs and unpacks buffers and globals', async () => {
    const { gpu, module } = await setUp();
    const Particle = module.struct('Particle');
    expect(Particle).toMatchObject({ name: 'Particle', size: 32, alignment: 16 });
    expect(Particle.fields).toEqual([
      { name: 'position', type: 'f32[3]', offset: 0, size: 12 },
      { name: 'alive', type: 'bool', offset: 12, size: 1 },
      { name: 'id', type: 'i64', offset: 16, size: 8 },
    ]);
    const at = (y, id) => ({ position: [1, y, 3], alive: id > 0, id });
    const particles = await gpu.upload(Particle.pack([at(1, -1n), at(2, 7)]));
    await module.global('origin', 'u8').write(Particle.pack([at(100, 0)]));
    module.kernel('move').launch({ grid: 1, block: 2 }, particles, [0, 10, 0]);
    module.dispose();
    expect(Particle.unpack(await particles.read())).toEqual([at(111, -1n), at(112, 7n)]);
    expect(Particle.unpack(Particle.pack([]).buffer)).toEqual([]);
  });

  it('names the cause of misuse', async () => {
    const { module, x } = await setUp();
    const Source = module.struct('Source');
    const good = { values: null, add: [1, 2] };
    await expectError(
      () => module.struct('Sauce'),
      'NOT_FOUND',
      /no struct "Sauce"; it has Cast, Params, Particle/,
    );
    await expectError(() => Source.pack(good), TypeError, /must be an array of objects/);
    await expectError(
      () => Source.pack([good, { values: null }]),
      TypeError,
      /^Object 1 given to Source.pack\(\) is missing the field "add"/,
    );
    await expectError(
      () => Source.pack([{ ...good, values: x }]),
      TypeError,
      /values must be null or an address.*keep it alive/,
    );
    await expectError(
      () => Source.unpack(new Uint8Array(17)),
      RangeError,
      /a multiple of 16 bytes long, but got 17/,
    );
    await expectError(() => Source.unpack(x), TypeError, /must be a typed array/);
    await expectError(() => Source.unpack(detach(new Uint8Array(16))), TypeError, /detached/);
  });
});

it.skipIf(isMock || backend === 'opencl')('every kind of field lies where the code has it', async () => {
  const gpu = await target().open();
  const module = await gpu.compile(KINDS, { kernels: INSTANCES });
  const All = module.struct('All');
  const bytes = new Uint8Array(2 * All.size);
  await module.kernel('fill').run(ONE, bytes);
  expect(All.unpack(bytes)[1]).toEqual(ALL);
  expect(All.pack([ALL])).toEqual(bytes.subarray(All.size));
  await module.kernel('echo').run(ONE, 1, ALL, output(bytes));
  expect(All.unpack(bytes)[0]).toEqual(ALL);
  const packed = {
    inner: module.struct('Inner').pack(ALL.inner),
    bits: module.struct('Bits').pack([ALL.bits]),
  };
  expect(All.pack([{ ...ALL, ...packed, h2: Uint16Array.of(0x3c00, 0xc000) }])).toEqual(All.pack([ALL]));

  const y = new Float64Array(1);
  const four = Int32Array.of(4);
  for (const [name, args, expected] of [
    ['plain', [ALL.bits, [0, 0, 0, 0.5], y], -15.5],
    ['local', [ALL.pair, y], 1e300],
    ['unnamed', [{ value: 3 }, y], 3],
    ['_Z10overloaded6PackedPd', [ALL.packed, y], 2.5],
    ['last<short>', [{ items: [1, 2, -3] }, y], -3],
    ['variadic<Own, Own>', [y, { value: 4 }, { value: 5 }], 9],
    ['either', [four, four, y], 8],
    ['copied', [{ value: 6 }, y], 6],
  ]) {
    await module.kernel(name).run(ONE, ...args);
    expect(y[0], name).toBe(expected);
  }
  await expectError(
    module.kernel('either').run(ONE, { i: 4 }, four, y),
    TypeError,
    /of 4 bytes, since Either is a union/,
  );
  await expectError(() => module.struct('Virtual'), 'UNSUPPORTED', /Virtual has virtual functions/);
  await expectError(
    () => module.struct('Bits').pack([{ ...ALL.bits, b: 16 }]),
    RangeError,
    /b must be an integer from -16 to 15/,
  );
});

it.runIf(backend === 'opencl')('OpenCL takes a tuple for a vector, and only bytes for a struct', async () => {
  const gpu = await target().open();
  const module = await gpu.compile(`
    typedef struct { int n; } P;
    kernel void k(float3 v, P p, global float* y) { *y = v.z + p.n; }`);
  const [k, y] = [module.kernel('k'), new Float32Array(1)];
  await k.run(ONE, [1, 2, 3], Int32Array.of(10), y);
  expect(y[0]).toBe(13);
  await expectError(k.run(ONE, [1, 2, 3], { n: 10 }, y), TypeError, /since OpenCL does not tell the fields/);
  await expectError(() => module.struct('P'), 'UNSUPPORTED', /does not record structs/);
});
