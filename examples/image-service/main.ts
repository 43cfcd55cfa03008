// An image service. Try: curl --data-binary @photo.jpg http://127.0.0.1:8080/edges -o edges.png
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { parseArgs } from 'node:util';
import { openDevice } from 'gpu-offload';
import { createService } from './service.js';

const LIMITS = { maxBodyBytes: 32 * 2 ** 20, maxPixels: 50e6, maxRequests: 64, timeoutMs: 10_000 };

async function main(): Promise<void> {
  const { host, port } = parseArgs({
    options: { host: { type: 'string', default: '127.0.0.1' }, port: { type: 'string', default: '8080' } },
  }).values;
  if (!/^\d+$/.test(port) || Number(port) > 65535) throw new Error(`--port takes 0 to 65535; got ${port}`);

  await using gpu = await openDevice('auto', { memoryLimit: 2 ** 30 });
  const server = await createService(gpu, LIMITS);
  await once(server.listen(Number(port), host), 'listening');

  // Requests in progress get their time to finish, and then the device closes.
  const shutDown = () => {
    server.close();
    setTimeout(() => server.closeAllConnections(), LIMITS.timeoutMs).unref();
  };
  process.once('SIGINT', shutDown).once('SIGTERM', shutDown);
  console.log(`Listening on http://${host}:${(server.address() as AddressInfo).port} (${gpu.info.id})`);
  await once(server, 'close');
}

try {
  await main();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
