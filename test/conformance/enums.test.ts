import { expect, it } from 'vitest';
import { ENUMS, HOST_SIGNS, NVIDIA_SIGNS } from '../support/structs.js';
import { backend, isMock, target } from '../support/target.js';

const ONE = { grid: 1, block: 1 };
const SIGNS = backend === 'host' ? HOST_SIGNS : NVIDIA_SIGNS;

const leavesOf = (value) =>
  typeof value === 'object' ? Object.values(value).flatMap(leavesOf) : Number(value);

it.skipIf(isMock || backend === 'opencl')('an enum field has the sign that the code gives it', async () => {
  const module = await (await target().open()).compile(ENUMS);
  const Signs = module.struct('Signs');
  expect(Signs.unpack(new Uint8Array(Signs.size).fill(255))).toEqual([SIGNS]);
  const read = new Float64Array(leavesOf(SIGNS).length);
  await module.kernel('show').run(ONE, Signs.pack([SIGNS]), read);
  expect([...read]).toEqual(leavesOf(SIGNS));

  const y = new Float64Array(1);
  await module.kernel('_Z10overloaded3BoxIaEPd').run(ONE, { inner: [[-2]] }, y);
  expect(y[0]).toBe(-2);
  await module.kernel('plain').run(ONE, { inner: [[-3n]] }, y);
  expect(y[0]).toBe(-3);
});

it.skipIf(backend === 'opencl').each([
  ['enum E { A = -1, B = 1 << 4 | 3, C }', 4, -1],
  ['enum E { A, B = 0x80000000u }', 4, 2 ** 32 - 1],
  ['enum E { A = 1u << 0, B = (1u << 31) }', 4, 2 ** 32 - 1],
  ["enum E { A = 'a', B, C = B + 1, D }", 4, -1],
  ['enum E { A = ~0, B = 0x80000000 }', 8, -1n],
  ['enum E { A = ~0u }', 4, 2 ** 32 - 1],
  ['enum E { A = 1u << 30 }', 4, -1],
  ['enum E { A = 1u << 0, B = 1u << 31, C = A | B }', 4, 2 ** 32 - 1],
  ['enum E { A = -1, B = 0x100000000LL }', 8, -1n],
  ['enum E { A, B = 0x100000000LL }', 8, backend === 'host' ? 2n ** 64n - 1n : -1n],
  ['enum E { A = 1ull << 63 }', 8, 2n ** 64n - 1n],
  ['enum class E : bool { A, B }', 1, 255],
])("%s has its compiler's size and sign", async (declaration, size, allOnes) => {
  const source = `${declaration}; struct S { E e; }; __global__ void k(S* s) {}`;
  const S = (await (await target().open()).compile(source)).struct('S');
  expect([S.size, S.unpack(new Uint8Array(size).fill(255))]).toEqual([size, [{ e: allOnes }]]);
});

it
  .runIf(isMock)
  .each(['#define WIDE 0x100000000LL\nenum E { A = WIDE }', 'enum E { A = (long long)1 << 32 }'])(
  'the mock refuses %j, whose size it cannot tell',
  async (declaration) => {
    const source = `${declaration}; struct S { E e; }; __global__ void k(S* s) {}`;
    await expect((await target().open()).compile(source)).rejects.toThrow(/values of the enum E/);
  },
);
