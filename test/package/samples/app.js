// What the manual's commands find as a program.
import { openDevice } from 'gpu-offload';

const gpu = await openDevice();
const module = await gpu.compile(new URL('sums.cu', import.meta.url), { flags: ['-g'] });
export const sums = new Float32Array(32);
await module.kernel('sums').run({ grid: 4, block: 8 }, sums);
await gpu.close();
