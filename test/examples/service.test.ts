import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { openDevice } from 'gpu-offload';
import { describe, expect, it, onTestFinished } from 'vitest';
// Only the built example finds its kernels.
import { createService } from '../../build/examples/image-service/service.js';
import { decodeImage, drawSample, encodePng } from '../../examples/image-filter/image.js';
import * as reference from '../../examples/image-filter/reference.js';
import { expectError, expectSameBytes } from '../support/values.js';

const LIMITS = { maxBodyBytes: 2 ** 20, maxPixels: 1e6, maxRequests: 64, timeoutMs: 50_000 };
const png = await encodePng(drawSample(40, 30));

async function serve(limits = {}, options = {}) {
  const gpu = await openDevice('host', options);
  const server = await createService(gpu, { ...LIMITS, ...limits });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
    return gpu.close();
  });
  const url = `http://127.0.0.1:${server.address().port}`;
  const post = (path, body) => fetch(url + path, { method: 'POST', body });
  return { gpu, url, post };
}

/** A request that the server has begun to handle, and whose body is yet to be sent. */
async function begin(url) {
  const pending = request(`${url}/edges`, { method: 'POST', headers: { expect: '100-continue' } });
  pending.on('error', () => {});
  const answered = new Promise((resolve) => pending.on('response', resolve));
  await once(pending, 'continue');
  return { pending, answered };
}

describe('the image service', () => {
  it('gives each of many concurrent requests its own result', async () => {
    const { post } = await serve();
    const check = async (_, index) => {
      const image = drawSample(50 + 20 * index, 130);
      const blurred = reference.blur(image);
      const response = await post(index % 2 ? '/edges' : '/blur', await encodePng(image));
      const { pixels } = await decodeImage(Buffer.from(await response.arrayBuffer()));
      expectSameBytes(pixels, (index % 2 ? reference.sobel(blurred) : blurred).pixels);
    };
    await Promise.all(Array.from({ length: 16 }, check));
  });

  it('tells failures apart, and goes on working', async () => {
    const { post } = await serve({}, { memoryLimit: 2 ** 18 });
    const blank = (side) => encodePng({ width: side, height: side, pixels: new Uint8Array(side * side) });
    const bodies = [
      '',
      'text',
      png.subarray(0, 99),
      Buffer.alloc(2 ** 22),
      await blank(1001),
      await blank(900),
      png,
    ];
    const statuses = [];
    for (const body of bodies) statuses.push((await post('/edges', body)).status);
    expect(statuses).toEqual([400, 400, 400, 413, 413, 507, 200]);
    expect((await post('/other', png)).status).toBe(404);
  });

  it('times out', async () => {
    const { url } = await serve({ timeoutMs: 1 });
    expect((await (await begin(url)).answered).statusCode).toBe(504);
  });

  it('refuses too many requests, and frees the place of a client that has gone', async () => {
    const { url, post } = await serve({ maxRequests: 1 });
    const { pending } = await begin(url);
    expect((await post('/blur', png)).status).toBe(503);
    pending.destroy();
    await expect.poll(async () => (await post('/blur', png)).status, { timeout: 20_000 }).toBe(200);
  });

  it('is healthy until the device is lost', async () => {
    const { gpu, url } = await serve();
    expect((await fetch(`${url}/health`)).status).toBe(200);
    const module = await gpu.compile('__global__ void fault() { __trap(); }');
    await expectError(module.kernel('fault').run({ threads: 1 }), 'DEVICE_LOST');
    expect((await fetch(`${url}/health`)).status).toBe(503);
  });

  it('finishes a request in progress on SIGTERM, then exits', async () => {
    const child = spawn(process.execPath, ['build/examples/image-service/main.js', '--port', '0'], {
      env: { ...process.env, GPU_OFFLOAD_DEVICE: 'host' },
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const exited = once(child, 'exit');
    const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(String(await once(child.stdout, 'data')));
    const { pending, answered } = await begin(url);
    child.kill('SIGTERM');
    pending.end(png);
    expect(await decodeImage(await buffer(await answered))).toMatchObject({ width: 40, height: 30 });
    expect(await exited).toEqual([0, null]);
  });
});
