// Jest and node:vm give code its own Array, Error, Map and so on. .ci/package runs the package in Jest itself.

import { readdirSync, readFileSync } from 'node:fs';
import { runInNewContext as foreign } from 'node:vm';
import { arrays } from 'gpu-offload/array';
import { MockMachine } from 'gpu-offload/testing';
import { describe, expect, it, onTestFinished } from 'vitest';

async function open() {
  const machine = new MockMachine();
  const gpu = await machine.openDevice();
  onTestFinished(() => gpu.close());
  return { machine, gpu, np: arrays(gpu) };
}

describe('a value from another realm', () => {
  it.each(['ArrayBuffer', 'SharedArrayBuffer'])('is copied in and out of its %s', async (kind) => {
    const { gpu, np } = await open();
    const values = foreign(`new Float32Array(new ${kind}(12)).fill(2)`);
    const square = await gpu.kernel(foreign("['f32*']"), (x, { index }) => {
      x[index] **= 2;
    });
    await square.run(foreign('({ threads: [3] })'), values);
    using buffer = await gpu.upload(values);
    buffer.fill(5);
    expect(
      await np
        .asarray(values)
        .add(np.asarray(foreign('[1, 2, 3]')))
        .toArray(),
    ).toEqual([5, 6, 7]);
    expect([...(await buffer.read({ into: values }))]).toEqual([5, 5, 5]);
  });

  it('is a struct argument', async () => {
    const { machine, gpu } = await open();
    const seen = [];
    machine.defineKernel('take', [{ a: 'i32', b: ['f32', 'f32'] }], (_, pair) => void seen.push(pair));
    const module = await gpu.compile('struct Pair { int a; float b[2]; }; __global__ void take(Pair p) {}');
    await module.kernel('take').run({ threads: 1 }, foreign('({ a: 1, b: [2, 3] })'));
    expect(seen).toEqual([{ a: 1, b: [2, 3] }]);
  });

  it.each(['new Map([[1, x]])', 'new Map([[x, 1]])', 'new Set([x])'])(
    'keeps what %s holds past a scope',
    async (text) => {
      const { np } = await open();
      const [entry] = np.scope(() => foreign(text, { x: np.arange(2) }));
      expect(
        await [entry]
          .flat()
          .find((part) => part !== 1)
          .toArray(),
      ).toEqual([0, 1]);
    },
  );

  it("is a kernel's function, with the constants and built-ins that it uses", async () => {
    const { gpu } = await open();
    const [fn, uses] = foreign(`(() => {
      const { floor } = Math, M = Math, STEPS = [{ by: 2 }, { by: 3 }];
      return [(x, { index }) => { x[index] = floor(x[index]) * STEPS[index].by + M.abs(-1); }, () => [floor, M, STEPS]];
    })()`);
    const values = Float32Array.of(1.5, 2.5);
    await (await gpu.kernel(['f32*'], fn, { uses })).run({ threads: 2 }, values);
    expect([...values]).toEqual([3, 7]);
  });

  it('is recognised as a promise', async () => {
    const { machine, gpu } = await open();
    expect(() => gpu.capture(foreign('async () => {}'))).toThrow(/async|synchronous/);
    await expect(gpu.upload(foreign('Promise.resolve()'))).rejects.toThrow('is an await missing?');

    const later = foreign('async (x, wait) => { await wait; x[0] = 7; }');
    machine.defineKernel('late', ['i32*'], (_, x) => later(x, new Promise((done) => setTimeout(done, 20))));
    const result = new Int32Array(1);
    await (await gpu.compile('__global__ void late(int* x) {}')).kernel('late').run({ threads: 1 }, result);
    expect(result[0]).toBe(7);
  });
});

it('the library asks instanceof of no class that each realm has its own of', () => {
  const lib = new URL('../../lib/', import.meta.url);
  const asked =
    /instanceof (Error|Promise|Map|Set|URL|AbortSignal|DataView|Date|RegExp|Buffer|\w*\d\w*Array|Array)\b/;
  const files = readdirSync(lib, { recursive: true }).filter((file) => file.endsWith('.ts'));
  expect(files.filter((file) => asked.test(readFileSync(new URL(file, lib), 'utf8')))).toEqual([
    'base/realm.ts',
  ]);
});
