import { serveHostCalls } from 'gpu-offload/omp';
import { mockMachine } from '../support/mock.js';
import { isMock, target } from '../support/target.js';
import { defineHostCallKernels } from './mock-kernels.js';

export const KERNELS = new URL('kernels.cu', import.meta.url);
export const ONE = { grid: 1, block: 1 };

/** Also bounds how long a kernel can spin if the host never answers. */
export const TIMEOUT = 2000;

export async function setUp(source = KERNELS) {
  const machine = isMock ? mockMachine() : undefined;
  if (machine) defineHostCallKernels(machine.mock);
  const gpu = await (machine ?? target()).open();
  const module = await gpu.compile(source);
  return {
    gpu,
    module,
    mock: machine?.mock,
    serve: (handlers, timeout = TIMEOUT) => serveHostCalls(module, handlers, { timeout }),
    async chain(n, start = 0, from = module) {
      const value = Int32Array.of(start);
      await from.kernel('chain').run(ONE, n, value);
      return value[0];
    },
  };
}

/** A handler that tells when it has been called, and answers when told to. */
export function gate() {
  let arrive: () => void;
  let answer: (value: number) => void;
  const called = new Promise<void>((resolve) => (arrive = resolve));
  const answered = new Promise<number>((resolve) => (answer = resolve));
  const next = () => {
    arrive();
    return answered;
  };
  return { next, called, answer };
}
