import { arrays } from 'gpu-offload/array';
import { describe, expect, it } from 'vitest';
import { openChecked, reportOf } from './helpers.js';

describe('generated kernels', () => {
  it('has races in a TypeScript kernel reported', async () => {
    const gpu = await openChecked();
    using shift = await gpu.kernel(['i32*'], function shift(y, { index }) {
      if (index > 0) y[index] = y[index - 1] + 1;
    });
    const report = await reportOf(shift.run({ threads: 64 }, new Int32Array(64)));
    expect(report).toMatch(/the kernel shift has a race on byte 4 of argument 1/);
  });

  it('has uninitialised inputs of an elementwise kernel reported', async () => {
    const gpu = await openChecked();
    using twice = await gpu.elementwise({ in: { x: 'f32' }, out: { z: 'f32' }, body: 'z = 2 * x' });
    const z = new Float32Array(1001);
    await twice.run({ x: new Float32Array(1001).fill(2), z });
    expect(z[1000]).toBe(4);
    const report = await reportOf(twice.run({ x: gpu.allocUnsafe('f32', 1001), z }));
    expect(report).toContain('uninitialised');
  });

  it('passes arrays', async () => {
    const np = arrays(await openChecked());
    const x = np.arange(1001, { dtype: 'f32' });
    expect(await np.sum(np.sort(np.negative(x))).item()).toBe(-500500);
    // Its last pack passes the end of the uploaded bytes.
    expect(await np.sum(np.add(np.asarray(Float32Array.of(1, 2, 3)), 1)).item()).toBe(9);
  });
});
