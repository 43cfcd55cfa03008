import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { type Device, OffloadError, output } from 'gpu-offload';
import { compileFilters, perPixel, TILE } from '../image-filter/filters.js';
import { decodeImage, encodePng } from '../image-filter/image.js';

export interface Limits {
  readonly maxBodyBytes: number;
  /** A small file can hold a huge image. */
  readonly maxPixels: number;
  /** Bounds the host memory that images take. */
  readonly maxRequests: number;
  readonly timeoutMs: number;
}

class HttpError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** `POST /blur` and `POST /edges` take an image and answer with a PNG. `GET /health` tells if the device works. */
export async function createService(gpu: Device, limits: Limits): Promise<Server> {
  const { blur, sobel } = await compileFilters(gpu);
  const filters = new Map([
    ['/blur', [blur]],
    ['/edges', [blur, sobel]],
  ]);
  let active = 0;

  async function answer(request: IncomingMessage, signal: AbortSignal): Promise<Buffer | string> {
    const path = request.url?.split('?')[0] ?? '';
    const kernels = request.method === 'POST' ? filters.get(path) : undefined;
    if (gpu.lost) throw gpu.lost;
    if (request.method === 'GET' && path === '/health') return `ok ${gpu.info.id}\n`;
    if (!kernels) throw new HttpError(404, 'Use POST /blur, POST /edges or GET /health');
    if (active >= limits.maxRequests) throw new HttpError(503, 'Too many requests are in progress');

    active++;
    try {
      const body = await readBody(request, limits.maxBodyBytes, signal);
      let { width, height, pixels } = await decodeImage(body, limits.maxPixels).catch((error: Error) => {
        throw new HttpError(/pixel limit/.test(error.message) ? 413 : 400, `Bad image: ${error.message}`);
      });
      if (height > gpu.limits.maxGrid[1] * TILE) throw new HttpError(413, 'The image is too tall');
      // Each `run` borrows a stream, so requests overlap, and waits its turn when device memory is short.
      for (const kernel of kernels) {
        const result = new Uint8Array(pixels.length);
        await kernel.run({ ...perPixel(width, height), signal }, width, height, pixels, output(result));
        pixels = result;
      }
      return await encodePng({ width, height, pixels });
    } finally {
      active--;
    }
  }

  const server = createServer(async (request, response) => {
    const abort = new AbortController();
    const timer = setTimeout(
      () => abort.abort(new HttpError(504, 'The request timed out')),
      limits.timeoutMs,
    );
    response.on('close', () => abort.abort(new HttpError(499, 'The client has gone')));
    // Decoding and encoding cannot be aborted, so the answer does not wait for them.
    const aborted = once(abort.signal, 'abort').then(() => Promise.reject(abort.signal.reason));
    const body = await Promise.race([answer(request, abort.signal), aborted]).catch((error: Error) => {
      response.statusCode = statusOf(error);
      if (response.statusCode !== 500) return `${error.message}\n`;
      console.error(error);
      return 'Internal error\n';
    });
    clearTimeout(timer);
    // A kept connection would hold up the shutdown.
    if (!server.listening) response.setHeader('connection', 'close');
    response.setHeader('content-type', typeof body === 'string' ? 'text/plain; charset=utf-8' : 'image/png');
    response.end(body);
  });
  return server;
}

function statusOf(error: Error): number {
  if (error instanceof HttpError) return error.status;
  if (error instanceof OffloadError && error.code === 'OUT_OF_MEMORY') return 507;
  if (error instanceof OffloadError && error.code === 'DEVICE_LOST') return 503;
  return 500;
}

/** The rest of a body that is too large is read and discarded, so that the client gets to see the answer. */
function readBody(request: IncomingMessage, maxBytes: number, signal: AbortSignal): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    // A refused request no longer counts against `maxRequests`, so it must not keep its memory.
    const refuse = (error: unknown) => {
      chunks.length = 0;
      reject(error);
    };
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > maxBytes) refuse(new HttpError(413, `The body is larger than ${maxBytes} bytes`));
      else if (!signal.aborted) chunks.push(chunk);
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
    signal.addEventListener('abort', () => refuse(signal.reason));
  });
}
