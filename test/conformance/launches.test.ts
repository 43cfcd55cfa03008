// Launches whose blocks work together: cooperative ones, clusters, and kernels that launch kernels.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { loadAddon } from '../../lib/addon/load.js';
import { command } from '../cli/helpers.js';
import { folderWith } from '../compile/helpers.js';
import { architectureOf, imagesOf } from '../support/ahead.js';
import {
  CLUSTER_SOURCE,
  COOPERATIVE_SOURCE,
  defineLaunchKernels,
  NESTED_SOURCE,
} from '../support/launches.js';
import { hasCudaHeaders } from '../support/nvrtc.js';
import { backend, isMock, SOURCE, setUp, target } from '../support/target.js';
import { expectError, expectSameBytes, iota, KiB } from '../support/values.js';

/** With `needsNvrtc`, the mock compiles with the real one too. */
async function compile(source, options = {}, needsNvrtc = false) {
  const { mock, open } = target(needsNvrtc ? { nvrtc: loadAddon().nvrtc } : {});
  if (mock) defineLaunchKernels(mock);
  const gpu = await open();
  return { gpu, module: await gpu.compile(source, options) };
}

async function bundleOf(gpu, source, flags = []) {
  const folder = folderWith({ 'kernels.cu': source });
  const file = join(folder, 'kernels.bundle');
  const built = await command([
    'build',
    join(folder, 'kernels.cu'),
    '--arch',
    `sm_${architectureOf(gpu)}`,
    '-o',
    file,
    ...flags,
  ]);
  expect(built.code, built.stderr).toBe(0);
  return readFileSync(file);
}

/** What `mirror` makes of 0, 1, 2 and so on. */
const mirrored = (length, rounds) => iota(length).map((i) => (rounds % 2 ? length - 1 - i : i) + rounds);

async function expectCooperative(mirror) {
  const values = iota(8 * 64);
  await mirror.run({ grid: 8, block: 64 }, 3, values);
  expectSameBytes(values, mirrored(values.length, 3));
  const grid = mirror.maxResidentBlocks({ block: 64 }) + 1;
  expect(() => mirror.launch({ grid, block: 64 }, 0, null)).toThrow(/too large for a cooperative launch/);
}

describe.skipIf(backend === 'opencl')('a kernel that synchronises its grid', () => {
  it('runs in any shape, and through the functions that it calls', async () => {
    const { gpu, module } = await compile(COOPERATIVE_SOURCE);
    for (const config of [{ grid: 1, block: 1 }, { grid: [2, 3, 2], block: [4, 8] }, { threads: 2048 }]) {
      const length = config.threads ?? [config.grid, config.block].flat().reduce((a, b) => a * b);
      const values = iota(length);
      await module.kernel('mirror').run(config, 5, values);
      expectSameBytes(values, mirrored(length, 5));
    }
    const seen = gpu.alloc('i32', 6);
    module.kernel('total').launch({ grid: 6, block: 32 }, gpu.alloc('i32', 1), seen);
    expect([...(await seen.read())]).toEqual(new Array(6).fill(192));
  });

  it.each([{ block: 1024 }, { block: [20, 10] }, { block: 32, sharedBytes: 60 * KiB }])(
    'takes maxResidentBlocks(%j) and no more',
    async (config) => {
      const { gpu, module } = await compile(COOPERATIVE_SOURCE);
      const total = module.kernel('total');
      const grid = total.maxResidentBlocks(config);
      expect(grid).toBeGreaterThanOrEqual(gpu.info.multiprocessors);
      const [sum, seen] = [gpu.alloc('i32', 1), gpu.alloc('i32', grid + 1)];
      total.launch({ grid, ...config }, sum, seen);
      const cause = new RegExp(
        `grid of total is too large for a cooperative launch: it has ${grid + 1} blocks, and at most ${grid} `,
      );
      await expectError(() => total.launch({ grid: grid + 1, ...config }, sum, seen), RangeError, cause);
      await expectError(total.run({ threads: 2 ** 30 }, sum, seen), RangeError, /synchronises its grid/);
      const threads = grid * [config.block].flat().reduce((a, b) => a * b);
      expect([...(await seen.read())]).toEqual([...new Array(grid).fill(threads), 0]);
    },
  );

  it('does not limit one that only asks for its rank in the grid', async () => {
    const { module } = await compile(COOPERATIVE_SOURCE);
    const [count, sum] = [module.kernel('count'), new Int32Array(1)];
    const grid = 2 * count.maxResidentBlocks({ block: 32 });
    await count.run({ grid, block: 32 }, sum);
    expect(sum[0]).toBe(32 * grid);
  });

  it('stays cooperative in a repeated sequence, on several streams and in a graph', async () => {
    const { gpu, module } = await compile(COOPERATIVE_SOURCE);
    const [mirror, count] = [module.kernel('mirror'), module.kernel('count')];
    const step = (values, sum, stream = undefined) => {
      for (let i = 0; i < 3; i++) count.launch({ grid: 1, block: 1, stream }, sum);
      mirror.launch({ grid: 4, block: 32, stream }, 1, values);
    };
    const runs = [];
    for (let i = 0; i < 2; i++) runs.push([await gpu.upload(iota(128)), gpu.alloc('i32', 1), gpu.stream()]);
    for (let round = 0; round < 60; round++) for (const run of runs) step(...run);
    using graph = gpu.capture(() => {
      for (const [values, sum] of runs) step(values, sum);
    });
    // The first launches replay its steps, while the driver's own graph is being built.
    for (let round = 0; round < 5; round++) {
      graph.launch();
      await setTimeout(5);
    }
    for (const [values, sum] of runs) {
      expectSameBytes(await values.read(), mirrored(128, 65));
      expect([...(await sum.read())]).toEqual([195]);
    }
  });

  it('has its config checked by maxResidentBlocks', async () => {
    const { module } = await compile(COOPERATIVE_SOURCE);
    const mirror = module.kernel('mirror');
    await expectError(() => mirror.maxResidentBlocks(), TypeError, /argument of maxResidentBlocks/);
    await expectError(() => mirror.maxResidentBlocks({}), TypeError, /block must be/);
    await expectError(() => mirror.maxResidentBlocks({ block: 32, grid: 1 }), TypeError, /grid/);
    await expectError(() => mirror.maxResidentBlocks({ block: 2048 }), RangeError, /block of mirror/);
    await expectError(
      () => mirror.maxResidentBlocks({ block: 1, sharedBytes: 2 ** 20 }),
      RangeError,
      /sharedBytes/,
    );
    module.dispose();
    await expectError(() => mirror.maxResidentBlocks({ block: 32 }), 'DISPOSED');
  });

  describe.skipIf(backend !== 'cuda' || !hasCudaHeaders)('built ahead', () => {
    it('is known in PTX, in a cubin alone and in a bundle', async () => {
      const { gpu } = await compile('');
      const { cubin, ptx } = await imagesOf(gpu, COOPERATIVE_SOURCE);
      for (const image of [ptx, cubin, await bundleOf(gpu, COOPERATIVE_SOURCE)])
        await expectCooperative((await gpu.load(image)).kernel('mirror', ['i32', 'i32*']));
    });
  });
});

describe('a cluster', () => {
  async function clustered(skip) {
    const { gpu } = await compile(SOURCE);
    if (!(Number(gpu.info.computeCapability) >= 9)) skip('this device has no clusters');
    const module = await gpu.compile(CLUSTER_SOURCE);
    const passOn = async (name, config, blocks) => {
      const from = new Int32Array(blocks + 1).fill(-1);
      await module.kernel(name).run(config, from);
      expect(from[blocks]).toBe(-1);
      return [...from.subarray(0, blocks)];
    };
    return { gpu, module, passOn };
  }

  it('has the shape that its launch or its kernel gives', async ({ skip }) => {
    const { passOn } = await clustered(skip);
    expect(await passOn('any', { grid: 6, block: 32, cluster: 3 }, 6)).toEqual([1, 2, 0, 4, 5, 3]);
    expect(await passOn('any', { grid: [4, 2], block: 32, cluster: [2, 2] }, 8)).toEqual([
      1, 4, 3, 6, 5, 0, 7, 2,
    ]);
    expect(await passOn('any', { grid: 2, block: 32 }, 2)).toEqual([0, 1]);
    expect(await passOn('pairs', { grid: 4, block: 32 }, 4)).toEqual([1, 0, 3, 2]);
    expect(await passOn('pairs', { grid: 2, block: 32, cluster: [2, 1] }, 2)).toEqual([1, 0]);
    expect(await passOn('unshaped', { grid: 3, block: 32, cluster: 3 }, 3)).toEqual([1, 2, 0]);
    expect(await passOn('both', { grid: 4, block: 32, cluster: 2 }, 4)).toEqual([1, 0, 3, 2]);
  });

  it('is whole when the launch gives threads', async ({ skip }) => {
    const { passOn } = await clustered(skip);
    expect(await passOn('pairs', { threads: 1 }, 2)).toEqual([1, 0]);
    expect(await passOn('pairs', { threads: 129, block: 64 }, 4)).toEqual([1, 0, 3, 2]);
    expect(await passOn('any', { threads: 64, block: 32, cluster: 3 }, 3)).toEqual([1, 2, 0]);
    expect(await passOn('pairs', { threads: 0 }, 0)).toEqual([]);
  });

  it('can have more than 8 blocks where the device allows', async ({ skip }) => {
    const { module, passOn } = await clustered(skip);
    const config = { block: 32, cluster: 16 };
    if (module.kernel('any').maxResidentBlocks(config) === 0) skip('this device does not');
    expect(await passOn('any', { grid: 16, ...config }, 16)).toEqual([...iota(16).map((i) => (i + 1) % 16)]);
  });

  it('is checked at the call', async ({ skip }) => {
    const { module } = await clustered(skip);
    const launch = (name, config) => () => module.kernel(name).launch({ block: 32, ...config }, null);
    await expectError(
      launch('pairs', { grid: 3 }),
      RangeError,
      /whole clusters of \[2, 1, 1\] blocks, but is \[3, 1, 1\]/,
    );
    await expectError(
      launch('pairs', { grid: 4, cluster: 4 }),
      RangeError,
      /must be \[2, 1, 1\], its __cluster_dims__/,
    );
    await expectError(launch('unshaped', { grid: 4 }), TypeError, /needs a cluster/);
    await expectError(launch('any', { grid: 4, cluster: 0 }), RangeError, /cluster must be/);
    await expectError(launch('any', { grid: 4, cluster: '2' }), TypeError, /cluster must be/);
    for (const size of [17, 2 ** 20])
      await expectError(
        launch('any', { grid: size, cluster: size }),
        RangeError,
        /cluster of any is too large/,
      );
    const most = module.kernel('both').maxResidentBlocks({ block: 32, cluster: 4 });
    await expectError(
      launch('both', { grid: most + 4, cluster: 4 }),
      RangeError,
      /too large for a cooperative/,
    );
  });

  it('can change from one launch to the next, in a repeated sequence and in a graph', async ({ skip }) => {
    const { gpu, module } = await clustered(skip);
    const any = module.kernel('any');
    const from = gpu.alloc('i32', 16);
    const parts = [0, 4, 8, 12].map((start) => from.subarray(start, start + 4));
    const step = (clusters) => {
      for (const [index, cluster] of clusters.entries())
        any.launch({ grid: 4, block: 32, cluster }, parts[index]);
    };
    for (let round = 0; round < 60; round++) step([undefined, undefined, undefined, undefined]);
    step([undefined, 2, 4, undefined]);
    expect([...(await from.read())]).toEqual([0, 1, 2, 3, 1, 0, 3, 2, 1, 2, 3, 0, 0, 1, 2, 3]);
    using graph = gpu.capture(() => step([4, undefined, 2, 1]));
    for (let round = 0; round < 3; round++) {
      from.fill(0);
      graph.launch();
      expect([...(await from.read())]).toEqual([1, 2, 3, 0, 0, 1, 2, 3, 1, 0, 3, 2, 0, 1, 2, 3]);
      await setTimeout(5);
    }
  });

  it.skipIf(backend === 'cuda')('of more than one block is refused on a device that has none', async () => {
    const { module } = await setUp();
    const nothing = module.kernel('nothing');
    await nothing.run({ grid: 2, block: 1, cluster: 1 });
    await expectError(
      nothing.run({ grid: 2, block: 1, cluster: 2 }),
      'UNSUPPORTED',
      /compute capability 9.0/,
    );
  });
});

describe.skipIf(backend !== 'cuda' || !hasCudaHeaders)('a kernel that launches kernels', () => {
  // The mock links only PTX.
  const flags = ['-rdc=true', ...(isMock ? ['-arch=compute_90'] : [])];

  it("has its children's writes ordered as its own, also in a repeated sequence and in a graph", async () => {
    const { gpu, module } = await compile(NESTED_SOURCE, { flags }, true);
    expect(module.kernelNames.sort()).toEqual(['child', 'leaf', 'parent', 'spawn']);
    const [parent, y, copy] = [module.kernel('parent'), gpu.alloc('i32', 32), gpu.alloc('i32', 32)];
    const streams = [gpu.stream(), gpu.stream()];
    const step = (stream = undefined) => parent.launch({ grid: 1, block: 4, stream }, y);
    for (let round = 0; round < 40; round++) step(streams[round < 36 ? 0 : round % 2]);
    using graph = gpu.capture(() => {
      step();
      step();
      y.copyTo(copy);
    });
    for (let round = 1; round <= 3; round++) {
      graph.launch();
      expectSameBytes(
        await copy.read({ stream: streams[0] }),
        iota(32).map((i) => i * (40 + 2 * round)),
      );
      await setTimeout(5);
    }
    using lone = gpu.capture(step);
    await setTimeout(50);
    using trace = gpu.trace();
    lone.launch();
    expectSameBytes(
      await y.read(),
      iota(32).map((i) => i * 47),
    );
    expect(JSON.stringify(await trace.stop())).toContain('"parent"');
    step(streams[0]);
    expect([...(await module.global('children', 'i32').read({ stream: streams[1] }))]).toEqual([4 * 48]);
  });

  it('is linked when it is loaded, and lists only its own kernels', async () => {
    const { gpu } = await compile('');
    const { cubin, ptx } = await imagesOf(gpu, NESTED_SOURCE, ['-rdc=true']);
    for (const image of isMock
      ? [ptx]
      : [ptx, cubin, await bundleOf(gpu, NESTED_SOURCE, ['--flag=-rdc=true'])]) {
      const module = await gpu.load(image);
      const y = new Int32Array(16);
      await module.kernel('parent').run({ grid: 1, block: 2 }, y);
      expect([module.kernelNames.sort(), y]).toEqual([['child', 'leaf', 'parent', 'spawn'], iota(16)]);
    }
  });

  it('can have as many children outstanding as pendingLaunches allows', async () => {
    const { mock, open } = target({ nvrtc: loadAddon().nvrtc });
    if (mock) defineLaunchKernels(mock);
    const module = await (await open({ pendingLaunches: 8192 })).compile(NESTED_SOURCE, { flags });
    module.kernel('spawn').launch({ grid: 48, block: 128 });
    expect([...(await module.global('children', 'i32').read())]).toEqual([6144]);
    await expectError(open({ pendingLaunches: 4096 }), 'CONFLICT', /pendingLaunches .* 8192/);
  });

  it('names the flag that it needs', async () => {
    await expectError(compile(NESTED_SOURCE, {}, true), 'COMPILE_FAILED', /needs the flag -rdc=true/);
  });

  it('says what to install if the device runtime is missing', async ({ onTestFinished }) => {
    vi.stubEnv('GPU_OFFLOAD_LIBCUDADEVRT', folderWith({ 'libcudadevrt.a': 'text' }));
    onTestFinished(() => vi.unstubAllEnvs());
    const compiling = compile(`${NESTED_SOURCE} __global__ void unlinked() {}`, { flags }, true);
    await expectError(
      compiling,
      'LINK_FAILED',
      /needs the device runtime, libcudadevrt.a.*cuda-cudart-static/,
    );
  });
});
