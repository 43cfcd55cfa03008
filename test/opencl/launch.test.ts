import { output } from 'gpu-offload';
import { describe, expect, it } from 'vitest';
import { expectError, iota } from '../support/values.js';
import { driver, needsDevice, ONE, open } from './device.js';

needsDevice();

const SOURCE = `
kernel void add(int n, global const int* from, global int* to) {
  for (int i = 0; i < n; i++) to[i] += from[i];
}
kernel void alias(global int* first, global int* second) { *first = 5; second[1] = *second + 1; }
kernel void pair(constant int* a, global const int* b, global int* out) { *out = *a + *b; }
kernel void stash(global int* out, local int* first, local int* second) {
  *first = 1; *second = 2; barrier(CLK_LOCAL_MEM_FENCE); *out = *first + *second;
}
kernel __attribute__((reqd_work_group_size(4, 2, 1))) void fixed(global int* out) { atomic_inc(out); }`;

async function setUp() {
  const gpu = await open();
  const module = await gpu.compile(SOURCE);
  // The elements between two places where a sub-buffer can start.
  return { gpu, module, step: gpu.info.properties.memBaseAddrAlign / 32 };
}

describe('views', () => {
  it('work at any offset of one buffer, and leave the rest alone', async () => {
    const { gpu, module, step } = await setUp();
    const model = iota(4 * step);
    const buffer = await gpu.upload(model);
    const starts = [0, 3, step, step + 5, 2 * step, 4 * step - 3];
    for (const from of starts) {
      for (const to of starts) {
        module.kernel('add').launch(ONE, 3, buffer.subarray(from, from + 3), buffer.subarray(to, to + 3));
        for (let i = 0; i < 3; i++) model[to + i] += model[from + i];
      }
    }
    expect(await buffer.read()).toEqual(model);
  });

  it('never have sub-buffers that overlap, and reuse one for a view that comes again', async () => {
    const live = new Map();
    let made = 0;
    const clCreateSubBuffer = (parent, start, bytes, out) => {
      for (const [from, to] of live.values()) expect(from >= start + bytes || start >= to).toBe(true);
      const status = driver.clCreateSubBuffer(parent, start, bytes, out);
      live.set(out[0], [start, start + bytes]);
      made++;
      return status;
    };
    const clReleaseMemObject = (handle) => {
      const range = live.get(handle);
      return driver.background
        .clReleaseMemObject(handle)
        .finally(() => live.get(handle) === range && live.delete(handle));
    };
    const gpu = await open({}, { clCreateSubBuffer, background: { clReleaseMemObject } });
    const next = (await gpu.compile('kernel void next(global int* value) { *value += 1; }')).kernel('next');
    const buffer = gpu.alloc('i32', 4096);
    for (let round = 0; round < 5; round++) await next.run(ONE, buffer.subarray(1024));
    expect(made).toBe(1);
    for (let round = 0; round < 5; round++) {
      for (const start of [2048, 3072, 1024]) next.launch(ONE, buffer.subarray(start));
      await gpu.synchronize();
    }
    const values = await buffer.read();
    expect([values[1024], values[2048], values[3072]]).toEqual([10, 5, 5]);
    await gpu.close();
    expect(live.size).toBe(0);
  });

  it('alias when they start together', async () => {
    const { gpu, module } = await setUp();
    const buffer = gpu.alloc('i32', 4);
    module.kernel('alias').launch(ONE, buffer.subarray(1, 2), buffer.subarray(1, 3));
    expect([...(await buffer.read())]).toEqual([0, 5, 6, 0]);
  });

  it('may overlap in part only if they are const', async () => {
    const { gpu, module } = await setUp();
    const [values, out] = [iota(8), new Int32Array(1)];
    const buffer = await gpu.upload(values);
    await module.kernel('pair').run(ONE, buffer.subarray(2), buffer.subarray(3), out);
    expect(out[0]).toBe(5);
    const add = module.kernel('add');
    const message = /Arguments 2 \(from\) and 3 \(to\) of add overlap/;
    await expectError(() => add.launch(ONE, 1, buffer, buffer.subarray(1)), RangeError, message);
    // The second call finds its memory in the pool.
    for (let call = 0; call < 2; call++) {
      await expectError(add.run(ONE, 1, values, values.subarray(1)), RangeError, message);
    }
    await gpu.synchronize();
    expect([values, await buffer.read()]).toEqual([iota(8), iota(8)]);
  });
});

describe('a launch', () => {
  it('takes __local sizes as arguments, and checks their sum', async () => {
    const { gpu, module } = await setUp();
    const [stash, out] = [module.kernel('stash'), new Int32Array(1)];
    const most = gpu.limits.maxSharedBytes;
    await expectError(stash.run(ONE, out, most, 4), RangeError, /__local memory of stash must be at most/);
    await expectError(stash.run(ONE, out, 0, 4), RangeError, /Argument 2 \(first\).*size in bytes/);
    await expectError(
      () => stash.launch({ ...ONE, sharedBytes: 4 }, null, 4, 4),
      RangeError,
      /__local pointer/,
    );
    await stash.run(ONE, out, 4, 4);
    await gpu.synchronize();
    expect(out[0]).toBe(3);
  });

  it('keeps to reqd_work_group_size', async () => {
    const { module } = await setUp();
    const [fixed, out] = [module.kernel('fixed'), new Int32Array(1)];
    await expectError(fixed.run(ONE, out), RangeError, /must be \[4, 2, 1\].*is \[1, 1, 1\]/);
    await fixed.run({ grid: 3, block: [4, 2] }, out);
    expect(out[0]).toBe(24);
  });

  it('of threads alone gets a reqd_work_group_size that is no power of two', async () => {
    const { gpu } = await setUp();
    const module = await gpu.compile(
      'kernel __attribute__((reqd_work_group_size(96, 1, 1))) void count(global int* out) { atomic_inc(out); }',
    );
    const out = new Int32Array(1);
    await module.kernel('count').run({ threads: 960 }, out);
    expect(out[0]).toBe(960);
  });

  it('that is refused leaves its arrays alone, and holds no memory', async () => {
    const { gpu, module } = await setUp();
    const [add, fixed, stash] = ['add', 'fixed', 'stash'].map((name) => module.kernel(name));
    const values = iota(8);
    // With memory at hand, the calls take the short path.
    await add.run(ONE, 8, iota(8), iota(8));
    for (const refused of [
      () => add.run(ONE, 1, values, values.subarray(1)),
      () => fixed.run(ONE, output(values)),
      () => stash.run(ONE, values, gpu.limits.maxSharedBytes, 4),
      () => stash.run({ ...ONE, sharedBytes: 4 }, values, 4, 4),
    ]) {
      await expect(refused()).rejects.toThrow(RangeError);
    }
    await gpu.trim();
    expect(values).toEqual(iota(8));
    expect(gpu.memory()).toMatchObject({ inUse: 0, cached: 0, staging: 0 });
  });
});
