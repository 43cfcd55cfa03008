import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

const nativeCode = () => process.report.getReport().sharedObjects;

const before = nativeCode();
const { DeviceBuffer, listDevices, OffloadError } = await import('gpu-offload');
const { arrays } = await import('gpu-offload/array');
const { joinGroup } = await import('gpu-offload/distributed');
const { loadImage } = await import('gpu-offload/omp');
const { MockMachine } = await import('gpu-offload/testing');
assert.deepEqual(nativeCode(), before);

// A second copy of a module would refuse this device, or throw another OffloadError.
const gpu = await new MockMachine().openDevice();
await assert.rejects(
  loadImage(gpu, new Uint8Array(64)),
  (error) => error instanceof OffloadError && error.code === 'INVALID_IMAGE',
);
assert.deepEqual(await arrays(gpu).asarray([1, 2]).toArray(), [1, 2]);
const group = await joinGroup(gpu, { rank: 0, size: 1 });
assert.equal(await group.allReduce(arrays(gpu).asarray([3])).item(), 3);
assert.ok(gpu.alloc('u8', 1) instanceof DeviceBuffer && !(gpu instanceof DeviceBuffer));
await gpu.close();
assert.deepEqual(nativeCode(), before);

await listDevices();
assert.ok(nativeCode().some((file) => file.endsWith('gpu_offload.node')));

await assert.rejects(import('gpu-offload/dist/joined/index.js'), { code: 'ERR_PACKAGE_PATH_NOT_EXPORTED' });

// No file that the main entry point can load has the array code.
const loadable = new Set([new URL('index.cjs', import.meta.resolve('gpu-offload')).href]);
for (const url of loadable) {
  const code = readFileSync(new URL(url), 'utf8');
  assert.ok(!code.includes('slidingWindow'), url);
  for (const [, path] of code.matchAll(/require\("(\.\/[^"]+)"/g)) loadable.add(new URL(path, url).href);
}
assert.ok(loadable.size > 1);
