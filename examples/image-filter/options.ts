import { statSync } from 'node:fs';
import { parseArgs } from 'node:util';

const USAGE = 'Usage: npm start -- [image | --size WxH] [--out file]';

/** sharp refuses images with more pixels than the square of this. */
const MAX_SIDE = 16383;

export interface Options {
  /** Absent when a sample is to be drawn. */
  readonly input: string | undefined;
  readonly sampleSize: readonly [width: number, height: number];
  readonly out: string;
}

export function parseOptions(args: string[]): Options {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { out: { type: 'string', default: 'edges.png' }, size: { type: 'string' } },
  });
  const [input, ...extra] = positionals;
  if (extra.length > 0 || (input !== undefined && values.size !== undefined)) throw new Error(USAGE);
  if (input !== undefined && isSameFile(input, values.out)) {
    throw new Error(`The result would overwrite ${input}. Name another file: npm start -- image --out file`);
  }
  return { input, sampleSize: parseSize(values.size ?? '1920x1080'), out: values.out };
}

function parseSize(text: string): [number, number] {
  const match = /^(\d+)x(\d+)$/.exec(text);
  const size: [number, number] = [Number(match?.[1]), Number(match?.[2])];
  if (size.every((side) => side >= 1 && side <= MAX_SIDE)) return size;
  throw new Error(`--size takes WxH, such as 6000x4000, with sides from 1 to ${MAX_SIDE}; got ${text}`);
}

/** Compares identities, since links give one file several names. */
function isSameFile(first: string, second: string): boolean {
  const [a, b] = [first, second].map((path) => statSync(path, { bigint: true, throwIfNoEntry: false }));
  return a !== undefined && b !== undefined && a.dev === b.dev && a.ino === b.ino;
}
