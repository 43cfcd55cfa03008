// The contenders that use gpu-offload without CUDA. The arguments are 'opencl', 'pocl' or 'host', and an
// empty cache folder.
import { pathToFileURL } from 'node:url';
import { type Device, listDevices, type Module, openDevice } from 'gpu-offload';
import { writePattern } from '../library/pattern.js';
import { MissingError } from '../measure.js';
import { sourcePath } from '../paths.js';
import type { Request } from '../protocol.js';
import { lengthOf, serve } from '../serve.js';
import { timeBatches } from '../stopwatch.js';
import { checkProduct, checkScaled, checkTripled, smallIntegers } from './checks.js';

const BLOCK = 256;
const TILE = 16;
const FACTOR = 2;

async function findPocl(): Promise<string> {
  const pocl = (await listDevices()).find(
    ({ properties }) =>
      properties.platformName === 'Portable Computing Language' && properties.type === 'cpu',
  );
  if (!pocl) throw new MissingError('no OpenCL platform is PoCL; install pocl-opencl-icd');
  return pocl.id;
}

async function roundTrip(module: Module, request: Request): Promise<number[]> {
  const { calls, samples } = request;
  const n = lengthOf(request);
  const triple = module.kernel('triple');
  const config = { grid: Math.ceil(n / BLOCK), block: BLOCK };
  const values = writePattern(new Uint32Array(n));
  const seconds = await timeBatches(request, async () => {
    for (let call = 0; call < calls; call++) await triple.run(config, n, values);
  });
  checkTripled(values, calls * samples);
  return seconds;
}

/** What was issued before is not timed. */
async function timeLaunches(gpu: Device, request: Request, launch: () => void): Promise<number[]> {
  await gpu.synchronize();
  return timeBatches(request, () => {
    for (let call = 0; call < request.calls; call++) launch();
    return gpu.synchronize();
  });
}

async function saxpy(gpu: Device, module: Module, request: Request): Promise<number[]> {
  const n = lengthOf(request);
  const kernel = module.kernel('saxpy');
  const config = { grid: Math.ceil(n / BLOCK), block: BLOCK };
  const values = smallIntegers(n, 1);
  using x = await gpu.upload(values);
  using y = gpu.alloc('f32', n);
  const seconds = await timeLaunches(gpu, request, () => kernel.launch(config, n, FACTOR, x, y));
  checkScaled(await y.read(), values, FACTOR * request.calls * request.samples);
  return seconds;
}

async function product(gpu: Device, module: Module, request: Request): Promise<number[]> {
  const length = lengthOf(request);
  const side = Math.sqrt(length);
  const kernel = module.kernel('product');
  const config = { grid: [side / TILE, side / TILE], block: [TILE, TILE] } as const;
  const [left, right] = [smallIntegers(length, 1), smallIntegers(length, 77)];
  using a = await gpu.upload(left);
  using b = await gpu.upload(right);
  using c = gpu.alloc('f32', length);
  const seconds = await timeLaunches(gpu, request, () => kernel.launch(config, side, a, b, c));
  checkProduct(await c.read(), left, right);
  return seconds;
}

await serve(async () => {
  const [name, cacheDir] = process.argv.slice(2);
  const gpu = await openDevice(name === 'pocl' ? await findPocl() : name, { cacheDir, check: false });
  const file = gpu.info.backend === 'opencl' ? 'kernels/portable.cl' : 'kernels/portable.cu';
  const source = pathToFileURL(sourcePath(file));
  const module = await gpu.compile(source);
  let checked: Device | undefined;
  const checking = (workload: typeof saxpy) => async (request: Request) => {
    checked ??= await openDevice('host', { cacheDir, check: true });
    using instrumented = await checked.compile(source);
    return await workload(checked, instrumented, request);
  };
  const driver = gpu.info.backend === 'host' ? '' : `, driver ${gpu.info.driverVersion}`;
  return {
    version: `${gpu.info.name}${driver}, Node ${process.versions.node}`,
    workloads: {
      'opencl-run': (request) => roundTrip(module, request),
      'host-saxpy': (request) => saxpy(gpu, module, request),
      'host-product': (request) => product(gpu, module, request),
      'host-saxpy-checked': checking(saxpy),
      'host-product-checked': checking(product),
    },
    close: async () => void (await Promise.all([gpu.close(), checked?.close()])),
  };
});
