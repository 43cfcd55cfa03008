import { type Device, type Module, openDevice } from 'gpu-offload';
import { afterAll, beforeAll, describe, vi } from 'vitest';
import { COMPILERS } from '../host/helpers.js';
import { backend, isMock } from './target.js';

/** Declares tests of one CUDA source: once on a GPU, and on `host` with each compiler. `tests` is given a way to run its kernels. */
export function describeSource(title, source, tests, compilers = COMPILERS.slice(0, 2)) {
  const isHost = backend === 'host';
  for (const { label, cxx } of isHost ? compilers : [{ label: '', cxx: '' }]) {
    describe.skipIf(isMock || backend === 'opencl' || cxx === undefined)(
      isHost ? `${title}, with ${label}` : title,
      () => {
        let gpu: Device;
        let module: Module;
        beforeAll(async () => {
          if (isHost) vi.stubEnv('CXX', cxx);
          gpu = await openDevice();
          module = await gpu.compile(source);
        });
        afterAll(() => {
          vi.unstubAllEnvs();
          return gpu.close();
        });
        // Gives what is in the last argument afterwards.
        tests(async (name, config, ...args) => {
          await module.kernel(name).run(config, ...args);
          return [...args.at(-1)];
        });
      },
    );
  }
}
