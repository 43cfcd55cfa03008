// The contender that uses gpu-offload, through its public API. Its argument is an empty cache folder.
import { createInterface } from 'node:readline';
import { openDevice } from 'gpu-offload';
import { type Greeting, messageOf, parseRequest, type Reply } from '../protocol.js';
import { CALL_WORKLOADS } from './calls.js';
import { COPY_WORKLOADS } from './copies.js';
import { RESPONSIVENESS_WORKLOADS } from './responsiveness.js';
import { Workbench } from './workbench.js';

const WORKLOADS = { ...CALL_WORKLOADS, ...COPY_WORKLOADS, ...RESPONSIVENESS_WORKLOADS };

function send(message: Greeting | Reply): void {
  console.log(JSON.stringify(message));
}

async function serve(cacheDir: string): Promise<void> {
  await using gpu = await openDevice('cuda', { cacheDir });
  const bench = await Workbench.create(gpu);
  send({ version: `${gpu.info.name}, CUDA driver ${gpu.info.driverVersion}, Node ${process.versions.node}` });
  for await (const line of createInterface({ input: process.stdin })) {
    const request = parseRequest(line);
    const workload = WORKLOADS[request.workload];
    if (workload === undefined) throw new Error(`No workload is named ${request.workload}`);
    send({ samples: await workload(bench, request) });
  }
}

try {
  await serve(process.argv[2] as string);
} catch (error) {
  send({ error: messageOf(error) });
  process.exitCode = 1;
}
