import { pathToFileURL } from 'node:url';
import { describe, expect, it } from 'vitest';
import { programs, runProgram } from '../model/programs.js';
import { SOURCE, setUp } from '../support/target.js';
import { eventsOf, tracePath } from '../support/trace.js';
import { expectError, iota } from '../support/values.js';

describe('a trace', () => {
  it('shows work by stream and in order, with compiles and memory', async () => {
    const { gpu, module } = await setUp();
    const [add, path, stream] = [module.kernel('add'), tracePath(), gpu.stream()];
    const early = gpu.alloc('i32', 1);
    add.launch({ threads: 1 }, 1, 1, early);
    await gpu.synchronize();

    const trace = gpu.trace();
    await gpu.compile(SOURCE);
    await expectError(gpu.compile('#error no'), 'COMPILE_FAILED');
    const values = await gpu.upload(iota(256), { stream });
    for (let i = 0; i < 3; i++) add.launch({ grid: 4, block: 64, stream }, 256, 1, values);
    expect((await values.read())[0]).toBe(3);
    values.dispose();
    const { kernels, droppedEvents } = await trace.stop(pathToFileURL(path));

    expect({ kernels, droppedEvents }).toMatchObject({
      kernels: [{ name: 'add', count: 3 }],
      droppedEvents: 0,
    });
    const tracks = new Map(eventsOf(path, 'M').map(({ tid, args }) => [tid, args.name]));
    const slices = eventsOf(path, 'X').sort((a, b) => a.ts - b.ts);
    const launch = ['add', 'stream 1', { grid: '4x1x1', block: '64x1x1', sharedBytes: 0 }];
    expect(slices.map(({ name, tid, args }) => [name, tracks.get(tid), args])).toEqual([
      ['upload', 'stream 1', { bytes: 1024 }],
      launch,
      launch,
      launch,
      ['download', 'default stream', { bytes: 1024 }],
    ]);
    expect(slices.slice(1, 4).reduce((sum, { dur }) => sum + dur, 0) / 1000).toBeCloseTo(
      kernels[0].totalMs,
      4,
    );
    expect(slices[0].ts).toBeGreaterThan(eventsOf(path, 'e')[1].ts);
    expect(eventsOf(path, 'b').map(({ args }) => args.outcome === 'failed')).toEqual([false, true]);
    const held = gpu.memory().inUse;
    expect(eventsOf(path, 'C').map(({ args }) => args.bytes - held)).toEqual([0, 1024, 0]);
  });

  it('leaves results alone, also under another trace', async () => {
    const { gpu, module } = await setUp();
    const traces = [gpu.trace(), gpu.trace()];
    for (const program of programs(4, 1)) await runProgram(gpu, module, program);
    const [outer, inner] = await Promise.all(traces.map((trace) => trace.stop()));
    const counts = ({ kernels }) => Object.fromEntries(kernels.map(({ name, count }) => [name, count]));
    expect(counts(outer).sum).toBeGreaterThan(0);
    expect(counts(inner)).toEqual(counts(outer));
    expect([outer.droppedEvents, inner.droppedEvents]).toEqual([0, 0]);
  });

  it('goes on after a bad file, outlasts its device, and stops once', async () => {
    const { gpu, module } = await setUp();
    const trace = gpu.trace();
    await expectError(trace.stop(7), TypeError, /file given to stop\(\)/);
    await expectError(trace.stop(tracePath('no/trace.json')), 'NOT_FOUND', /Cannot write the trace.*ENOENT/);
    module.kernel('nothing').launch({ threads: 1 });
    await gpu.close();
    expect((await trace.stop()).kernels).toMatchObject([{ name: 'nothing', count: 1 }]);
    await expectError(trace.stop(), 'DISPOSED');
    await expectError(() => gpu.trace(), 'DISPOSED');
  });
});
