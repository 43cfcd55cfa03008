/// <reference lib="esnext.disposable" preserve="true" />

import { Device } from '../api/device.js';
import { wrongType } from '../base/check.js';
import { homeOf } from './namespace.js';
import type { Arrays } from './types/interfaces.js';

export type { ArrayDType, ComplexDType } from './elements/dtypes.js';
export { type Arrays, type ArrayToken, type Index, NDArray, type Operand } from './types/interfaces.js';
export type { Item, ReadTypes, Slice } from './types/options.js';
export type { FloatDType, IntegerDType, Promoted, Scalar } from './types/promotion.js';
export type { Generator } from './types/random.js';

/**
 * The array functions for one open device. It gives the same object each time, and they can be destructured.
 *
 * @example
 * ```ts
 * import { openDevice } from 'gpu-offload';
 * import { arrays } from 'gpu-offload/array';
 *
 * const { arange } = arrays(await openDevice('auto'));
 * console.log(await arange(4).sum().item()); // => 6
 * ```
 */
export function arrays(gpu: Device): Arrays {
  if (!(gpu instanceof Device)) throw wrongType('The argument of arrays()', 'an open device', gpu);
  return homeOf(gpu).np as Arrays;
}
