// JavaScript cannot protect a page, so a kernel gets a copy of read-only memory, and faults if it has changed that.

import { isPromise } from 'node:util/types';
import type { MockBlock } from './mock-memory.js';
import { Refusal } from './mock-status.js';

const copyOf = (buffer: ArrayBufferLike) => new Uint8Array(buffer).slice();

/** `resolve` makes the kernel's arguments from what it `uses`. */
export function runProtected<A>(
  uses: readonly Partial<MockBlock>[],
  resolve: () => A,
  run: (args: A) => unknown,
): unknown {
  const blocks = [...new Set(uses.filter((use): use is MockBlock => use.isReadOnly === true))];
  if (blocks.length === 0) return run(resolve());
  const copies = blocks.map((block) => {
    const given = copyOf(block.buffer);
    return { block, shared: block.buffer, given, original: given.slice() };
  });
  for (const { block, given } of copies) block.buffer = given.buffer;
  let args: A;
  try {
    args = resolve();
  } finally {
    for (const { block, shared } of copies) block.buffer = shared;
  }
  const check = () => {
    if (copies.some(({ given, original }) => Buffer.compare(given, original) !== 0))
      throw new Refusal('CUDA_ERROR_ILLEGAL_ADDRESS');
  };
  const result = run(args);
  return isPromise(result) ? result.then(check) : check();
}
