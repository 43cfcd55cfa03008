// Workers, processes and Pythons that hold shared memory. All are ended with their test.

import { fork, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { openDevice } from 'gpu-offload';
import { onTestFinished } from 'vitest';

const PROGRAM = fileURLToPath(new URL('party.js', import.meta.url));
export const PYTHON = process.env.GPU_OFFLOAD_PYTHON || 'python3';

const selector = process.env.GPU_OFFLOAD_DEVICE?.trim() || 'host';
export const isGpu = /^cuda/i.test(selector);
export const canShare = !/^opencl/i.test(selector);

export async function openHere() {
  const gpu = await openDevice(selector);
  onTestFinished(() => gpu.close());
  return gpu;
}

export async function isFound(gpu, token) {
  try {
    (await gpu.attach(token)).dispose();
    return true;
  } catch (error) {
    if (error.code !== 'NOT_FOUND') throw error;
    return false;
  }
}

const exitOf = (other) => new Promise((resolve) => other.once('exit', resolve));

/** `kind` is 'worker', 'process', or 'mock' for a worker with a mock machine. It takes one call at a time. */
export async function startParty(kind, variables = {}) {
  const env = { ...process.env, GPU_OFFLOAD_DEVICE: selector, ...variables };
  const child = kind === 'process' ? fork(PROGRAM, { env, execArgv: [] }) : undefined;
  const worker = child ? undefined : new Worker(PROGRAM, { env, workerData: { isMock: kind === 'mock' } });
  const other = child ?? worker;
  const ended = exitOf(other);
  const kill = () => {
    child?.kill('SIGKILL');
    void worker?.terminate();
    return ended;
  };
  onTestFinished(async () => void (await kill()));
  const answer = async () => {
    const [{ result, error }] = await Promise.race([
      once(other, 'message'),
      ended.then(() => Promise.reject(new Error(`The ${kind} has ended`))),
    ]);
    if (error) throw Object.assign(new Error(), error);
    return result;
  };
  await answer();

  /** The function gets `{ gpu, np, holdings, held }`, and then the arguments. It sees nothing else. */
  const call = (run, ...args) => {
    const message = { source: String(run), args };
    child?.send(message);
    worker?.postMessage(message);
    return answer();
  };
  return {
    kind,
    child,
    ended,
    kill,
    call,
    share: (length, value, options = {}) =>
      call(
        (own, length, value, options) => {
          own.held = own.gpu.alloc('u32', length, { shareable: true });
          own.held.fill(value);
          return own.held.share(options);
        },
        length,
        value,
        options,
      ),
    attach: (token) =>
      call(async (own, token) => {
        own.held = await own.gpu.attach(token);
      }, token),
    /** The distinct values at both ends and in the middle. */
    values: () =>
      call(async ({ held }) => {
        const starts = [0, Math.floor(held.length / 2), held.length - 4];
        const parts = await Promise.all(starts.map((start) => held.subarray(start, start + 4).read()));
        return [...new Set(parts.flatMap((part) => [...part]))];
      }),
    letGo: () =>
      call(({ gpu, held }) => {
        held.dispose();
        return gpu.trim();
      }),
  };
}

export function hasPython(packages) {
  if (process.env.GPU_OFFLOAD_REQUIRE_NUMPY === '1' && packages === 'numpy') return true;
  const probe = `import importlib.util as u; assert all(map(u.find_spec, "${packages}".split()))`;
  return spawnSync(PYTHON, ['-c', probe]).status === 0;
}

const LOOP = `
import json, sys, traceback
import gpu_offload
names = {"gpu_offload": gpu_offload}
for line in sys.stdin:
    code, given = json.loads(line)
    names.update(given, result=None)
    try:
        exec(code, names)
        reply = {"result": names["result"]}
    except Exception:
        reply = {"error": traceback.format_exc()}
    print(json.dumps(reply), flush=True)`;

/** `run` executes some lines with the given names, and resolves with what they call `result`. */
export function startPython() {
  const PYTHONPATH = fileURLToPath(new URL('../../python', import.meta.url));
  const child = spawn(PYTHON, ['-B', '-c', LOOP], {
    env: { ...process.env, PYTHONPATH, OPENBLAS_NUM_THREADS: '1' },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const ended = exitOf(child);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const kill = () => {
    child.kill('SIGKILL');
    return ended;
  };
  onTestFinished(async () => void (await kill()));
  return {
    kill,
    /** Resolves with its exit code. */
    finish() {
      child.stdin.end();
      return ended;
    },
    async run(code, names = {}) {
      const indent = /^\n( *)/.exec(code)?.[1] ?? '';
      child.stdin.write(`${JSON.stringify([code.replaceAll(`\n${indent}`, '\n'), names])}\n`);
      const { result, error } = JSON.parse((await lines.next()).value ?? '{"error": "Python has ended"}');
      if (error) throw new Error(error);
      return result;
    },
  };
}
