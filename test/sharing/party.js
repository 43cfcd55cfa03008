// A worker or a child process with an open device. It runs the functions that parties.ts sends it.
import { readdirSync, readFileSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { openDevice } from 'gpu-offload';
import { arrays } from 'gpu-offload/array';

const open = workerData?.isMock
  ? new (await import('gpu-offload/testing')).MockMachine().openDevice
  : openDevice;
const gpu = await open();
const send = (message) => (parentPort ? parentPort.postMessage(message) : process.send(message));

/** How many descriptors the process has, and how many mappings of the host device's shared memory. */
const holdings = () => [
  readdirSync('/proc/self/fd').length,
  readFileSync('/proc/self/maps', 'latin1').split('memfd:gpu-offload').length - 1,
];

const own = { gpu, np: arrays(gpu), holdings, held: undefined };
(parentPort ?? process).on('message', async ({ source, args }) => {
  try {
    send({ result: await new Function(`return ${source}`)()(own, ...args) });
  } catch ({ name, code, message }) {
    send({ error: { name, code, message } });
  }
});
send({});
