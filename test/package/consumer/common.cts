// A CommonJS file has the same types as an ES module.
import { DeviceBuffer } from 'gpu-offload';
import { MockMachine } from 'gpu-offload/testing';

new MockMachine().openDevice().then((gpu) => {
  const buffer: import('gpu-offload', { with: { 'resolution-mode': 'import' }}).DeviceBuffer<'u8'> =
    gpu.alloc('u8', 1);
  process.exitCode = buffer instanceof DeviceBuffer ? 0 : 1;
});
