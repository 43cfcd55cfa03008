// The toolkit's libraries and inline PTX, which the host device must run as a GPU does.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Device, type Module, openDevice } from 'gpu-offload';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { findToolkit } from '../../lib/backends/host/toolkit.js';
import { backend, isMock, target } from '../support/target.js';

const hasCuRand = (await findToolkit([])).some((folder) => existsSync(join(folder, 'curand_kernel.h')));

const WARP = { grid: 1, block: 32 };
const BLOCK = { grid: 1, block: 128 };
const fixture = (name) => new URL(`../fixtures/sources/${name}`, import.meta.url);
const range = (length, at = (i) => i) => Array.from({ length }, (_, i) => at(i));
const sum = (values) => values.reduce((a, b) => a + b, 0);

describe.skipIf(isMock || backend === 'opencl')('a kernel', () => {
  it('can have inline PTX', async () => {
    const module = await (await target().open()).compile(fixture('ptx.cu'));
    const line = Int32Array.of(9999);
    await module.kernel('check').run(WARP, 0, line, new Uint32Array(128));
    expect(line[0]).toBe(9999);
  });

  it('can multiply matrices with wmma', async () => {
    const module = await (await target().open()).compile(fixture('wmma.cu'));
    const [wrong, held] = [new Int32Array(1), new Float32Array(256)];
    await module.kernel('multiply').run(WARP, wrong);
    await module.kernel('places').run(WARP, Float32Array.from(range(256)), held);
    expect(wrong[0]).toBe(0);
    expect([...held.subarray(40, 48)]).toEqual([18, 19, 146, 147, 26, 27, 154, 155]);
  });
});

describe.skipIf(isMock || backend === 'opencl' || !hasCuRand)("the toolkit's libraries", () => {
  let gpu: Device;
  let module: Module;
  beforeAll(async () => {
    gpu = await openDevice();
    module = await gpu.compile(fixture('libraries.cu'));
  }, 300_000);
  afterAll(() => gpu.close());

  it("have CUB's reductions and scans, of blocks and warps", async () => {
    const x = range(128, (i) => ((i * 37) % 101) - 50);
    const y = new Float64Array(16 * 128);
    await module.kernel('sum_up').run(BLOCK, Int32Array.from(x), y);
    const rows = [
      range(128, (i) => (i === 0 ? sum(x) : 0)),
      range(128, (i) => sum(x.slice(0, i))),
      range(128, (i) => (i % 8 === 0 ? Math.max(...x.slice(i, i + 8)) : 0)),
      range(128, (i) => sum(x.slice(i - (i % 32), i + 1))),
    ];
    expect([...y]).toEqual([rows, rows, rows, rows].flat(2));
  });

  it("have CUB's loads, histogram, sort and stores", async () => {
    const given = range(512, (i) => (i * i + 7 * i) % 251);
    const [keys, counts] = [Int32Array.from(given), new Uint32Array(256)];
    await module.kernel('sort_and_count').run(BLOCK, keys, counts);
    expect([...keys]).toEqual(given.toSorted((a, b) => a - b));
    expect([...counts]).toEqual(range(256, (key) => given.filter((each) => each === key).length));
  });

  it("have libcu++'s atomics", async () => {
    const [totals, halves] = [new Int32Array(3), new Float32Array(1)];
    await module.kernel('count').run({ grid: 8, block: 128 }, totals, halves);
    expect([...totals, ...halves]).toEqual([1024, 1023, 2048, 512]);
  });

  it("have libcu++'s barrier and its copies, and let a thread wait on an atomic", async () => {
    const y = new Int32Array(128);
    await module.kernel('pass_on').run(BLOCK, Int32Array.from(range(128)), y);
    expect([...y]).toEqual(range(128, (i) => (i + 3) % 128));
  });

  it("have libcu++'s pipeline", async () => {
    const y = new Int32Array(128);
    await module.kernel('stage').run(BLOCK, Int32Array.from(range(128)), y);
    expect([...y]).toEqual(range(128).reverse());
  });

  it("have complex numbers, and libcu++'s containers and limits", async () => {
    const y = new Float64Array(8);
    await module.kernel('calculate').run({ grid: 1, block: 1 }, 9, y);
    expect([...y]).toEqual([85, 5, 3, 4, 1, 42, 9, 65504].map((value) => expect.closeTo(value, 5)));
  });

  it("have cuRAND's sequences", async () => {
    const [bits, reals] = [new Uint32Array(12), new Float32Array(12)];
    await module.kernel('draw').run({ grid: 1, block: 2 }, bits, reals);
    // From an H100.
    expect([...bits]).toEqual([
      2501467243, 21, 1965726562, 19, 482218876, 26, 3025522765, 20, 4200718073, 28, 1940775485, 22,
    ]);
    const drawn = [
      0.2014039, 0.6576601, 0.8094631, 0.9016699, 0.9771643, 2.2471764, 0.1470874, 0.7237818, 0.3999294,
      0.5961803, 0.8339724, 0.8574262,
    ];
    expect([...reals]).toEqual(drawn.map((value) => expect.closeTo(value, 4)));
  });
});
