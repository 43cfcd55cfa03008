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
