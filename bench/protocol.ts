// Each contender is a process that stays alive for the whole run, so that rounds can be interleaved
// cheaply and a crash loses one cell of the table. It writes a `Greeting`, then answers each request
// line with a `Reply`, both as one line of JSON. Between requests it does nothing.

export type Greeting = { version: string } | { missing: string } | { error: string };

/** Samples are seconds per call, unless the workload says otherwise. They have passed its check. */
export type Reply = { samples: number[] } | { missing: string } | { error: string };

/** One round of a workload: set up, poison the output, take the samples, check the output. */
export interface Request {
  readonly workload: string;
  /** The size of each array. */
  readonly bytes: number;
  /** How many calls one sample times together. */
  readonly calls: number;
  readonly samples: number;
}

/** Plain words, since the C++ contender has no JSON parser. */
export function formatRequest({ workload, bytes, calls, samples }: Request): string {
  return `${workload} ${bytes} ${calls} ${samples}`;
}

export function parseRequest(line: string): Request {
  const [workload = '', bytes, calls, samples] = line.split(' ');
  return { workload, bytes: Number(bytes), calls: Number(calls), samples: Number(samples) };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
