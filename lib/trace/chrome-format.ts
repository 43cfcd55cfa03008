// The Trace Event Format, as Perfetto reads it. Each open is a "process", and each stream a "thread".

import { performance } from 'node:perf_hooks';
import { threadId } from 'node:worker_threads';
import type { DeviceInfo } from '../base/description.js';
import type { History } from './history.js';
import { streamName } from './instruments.js';

/** Workers share the time origin, so this is the same text throughout a process, and in no other. */
export const FILE_HEAD = `{"traceEvents":[\n${JSON.stringify({
  ph: 'M',
  name: 'gpu-offload',
  pid: 0,
  tid: 0,
  args: { process: process.pid, timeOrigin: performance.timeOrigin },
})}`;
export const FILE_TAIL = '\n]}\n';

/** Few enough to format within a slice of the event loop. */
const EVENTS_PER_CHUNK = 256;
const OPENS_PER_THREAD = 2 ** 16;

let opens = 0;

const nanoseconds = (milliseconds: number) => Math.round(milliseconds * 1e6);
const microseconds = (milliseconds: number) => nanoseconds(milliseconds) / 1000;

/** Text to go between the head and the tail, in pieces that each leave the file valid. */
export function* chromeChunks(info: DeviceInfo, history: History, hostOffset: number): Generator<string> {
  let [chunk, count] = ['', 0];
  for (const event of describe(info, history, hostOffset)) {
    chunk += `,\n${JSON.stringify(event)}`;
    if (++count % EVENTS_PER_CHUNK > 0) continue;
    yield chunk;
    chunk = '';
  }
  yield chunk;
}

function* describe(info: DeviceInfo, history: History, hostOffset: number): Generator<object> {
  const pid = threadId * OPENS_PER_THREAD + ++opens;
  const worker = threadId === 0 ? '' : `, worker ${threadId}`;
  yield { ph: 'M', name: 'process_name', pid, tid: 0, args: { name: `${info.id} (${info.name})${worker}` } };

  /** By stream, where its last slice ended, in nanoseconds. */
  const ends = new Map<number, number>();
  let builds = 0;
  for (let event = history.take(); event; event = history.take()) {
    if (event.type === 'memory') {
      const args = { bytes: event.inUse };
      yield { ph: 'C', name: 'memory in use', pid, tid: 0, ts: microseconds(event.time), args };
    } else if (event.type === 'build') {
      // Builds overlap, which only asynchronous slices may do.
      const slice = {
        cat: 'compile',
        name: event.name,
        pid,
        tid: 0,
        id2: { local: `0x${(++builds).toString(16)}` },
      };
      yield { ph: 'b', ...slice, ts: microseconds(event.time), args: { outcome: event.outcome } };
      yield { ph: 'e', ...slice, ts: microseconds(event.time + event.duration) };
    } else {
      const { stream, work } = event;
      const tid = stream + 1;
      if (!ends.has(stream))
        yield { ph: 'M', name: 'thread_name', pid, tid, args: { name: streamName(stream) } };
      // Rounding can make neighbours overlap, and Perfetto discards slices that do.
      const start = Math.max(nanoseconds(event.time + hostOffset), ends.get(stream) ?? 0);
      const length = Math.max(nanoseconds(event.duration), 0);
      ends.set(stream, start + length + 1);
      const [ts, dur] = [start / 1000, length / 1000];
      yield { ph: 'X', cat: work.category, name: work.name, pid, tid, ts, dur, args: work.details };
    }
  }
  if (history.dropped > 0) {
    const [ts, args] = [microseconds(performance.now()), { count: history.dropped }];
    yield { ph: 'i', s: 'p', name: 'events dropped', pid, tid: 0, ts, args };
  }
}
