// A rank in a process of its own. It runs each program that its parent names, and answers with the result.

import { openDevice } from 'gpu-offload';
import { arrays } from 'gpu-offload/array';
import { joinGroup } from 'gpu-offload/distributed';
import { FAILURES } from './failures.js';
import { LIFETIMES } from './lifetimes.js';
import { RANDOM } from './random.js';
import { RESULTS } from './results.js';

const PROGRAMS = { ...RESULTS, ...RANDOM, ...FAILURES, ...LIFETIMES };

const place = JSON.parse(process.argv[2]);
const gpu = await openDevice();
const join = (options) => joinGroup(gpu, { ...place, timeout: 40_000, ...options });
const context = { ...place, gpu, np: arrays(gpu), join, group: await join(), patience: 6000 };

process.on('message', async ({ name, given }) => {
  try {
    process.send({ result: await PROGRAMS[name](context, given) });
  } catch (error) {
    process.send({ error: `rank ${place.rank}: ${error.stack}` });
  }
});
process.send({});
