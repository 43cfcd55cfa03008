import { readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, it } from 'vitest';
import { asModuleUrl, cleanly, runScript, withLibrary } from '../support/child.js';
import { eventsOf, tracePath } from '../support/trace.js';

const launches = (count) => `
  const gpu = await openDevice('host');
  const nothing = (await gpu.compile(SOURCE)).kernel('nothing');
  for (let i = 0; i < ${count}; i++) nothing.launch({ threads: 1 });
  await gpu.synchronize();`;

describe('GPU_OFFLOAD_TRACE', () => {
  it("gathers every open of every thread, closed or not, in place of the last run's", async () => {
    const path = tracePath();
    const env = { GPU_OFFLOAD_TRACE: path };
    expect(await runScript(launches(7), env)).toEqual(cleanly(''));
    expect(eventsOf(path, 'X')).toHaveLength(7);

    const workers = [launches(1000), `${launches(2000)} await gpu.close();`].map((body) =>
      asModuleUrl(withLibrary(body)),
    );
    const script = `
      const { Worker } = await import('node:worker_threads');
      const { once } = await import('node:events');
      const ended = ${JSON.stringify(workers)}.map((url) => once(new Worker(new URL(url)), 'exit'));
      { ${launches(3000)} await gpu.close(); }
      { ${launches(4000)} await Promise.all(ended); process.exit(); }`;
    expect(await runScript(script, env)).toEqual(cleanly(''));
    const counts = new Map();
    for (const { pid } of eventsOf(path, 'X')) counts.set(pid, (counts.get(pid) ?? 0) + 1);
    expect([...counts.values()].sort()).toEqual([1000, 2000, 3000, 4000]);
    expect(readdirSync(dirname(path))).toEqual(['trace.json']);
  });

  it('is written by close, past a lock that was left behind', async () => {
    const path = tracePath();
    writeFileSync(`${path}.lock`, '');
    utimesSync(`${path}.lock`, 0, 0);
    await runScript(`${launches(600)} await gpu.close(); process.kill(process.pid, 'SIGKILL');`, {
      GPU_OFFLOAD_TRACE: path,
    });
    expect(eventsOf(path, 'X')).toHaveLength(600);
  });

  it('fails the open if the file cannot be written', async () => {
    const { stdout } = await runScript(
      `await openDevice('host').catch((error) => console.log(error.code, error.message.replaceAll(process.pid, 'PID')));`,
      { GPU_OFFLOAD_TRACE: tracePath('no/%p.json') },
    );
    expect(stdout).toMatch(/^NOT_FOUND Cannot write .*no\/PID\.json, which GPU_OFFLOAD_TRACE names: ENOENT/);
  });
});

it('NODE_DEBUG logs limits, cache hits, mappings, transfers and launches', async () => {
  const { stderr } = await runScript(
    `const gpu = await openDevice('host', { memoryLimit: 65536 });
    await gpu.compile(SOURCE);
    const add = (await gpu.compile(SOURCE)).kernel('add');
    const values = new Int32Array(8);
    const held = await gpu.map({ tofrom: [values] });
    await add.run({ grid: 2, block: 4 }, 8, 1, values);
    await held.dispose();`,
    { NODE_DEBUG: 'gpu-offload' },
  );
  for (const line of [
    'open .* maxThreadsPerBlock=\\d+ .*memoryLimit=65536',
    'compile .*: cache hit in [\\d.]+ ms',
    'map bytes=32 offset=0',
    'upload on stream \\d bytes=32',
    'launch add on stream \\d grid=2x1x1 block=4x1x1 sharedBytes=0',
    'download on stream \\d bytes=32',
    'unmap bytes=32 offset=0',
  ]) {
    expect(stderr).toMatch(new RegExp(`^GPU-OFFLOAD \\d+: host:0 ${line}$`, 'm'));
  }
});
