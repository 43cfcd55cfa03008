import { checkTypedArray } from '../base/check.js';
import type { TypedArray } from '../base/dtype.js';

/** An array that a kernel only writes. */
export class Output<A extends TypedArray = TypedArray> {
  readonly array: A;

  /** @internal */
  constructor(array: A) {
    this.array = array;
  }

  get [Symbol.toStringTag](): string {
    return 'Output';
  }
}

/**
 * Marks an argument of `run` as a result: it is not copied in, and the kernel finds zeros.
 *
 * @example
 * ```ts
 * await saxpy.run({ threads: n }, n, 2, x, output(y));
 * console.log(y); // => Float32Array(3) [ 2, 4, 6 ]
 * ```
 */
export function output<A extends TypedArray>(array: A): Output<A> {
  checkTypedArray('The array given to output()', array);
  return new Output(array);
}
