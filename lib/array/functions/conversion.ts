// Arrays from data that the user has.

import { DeviceBuffer } from '../../api/buffer.js';
import { Device } from '../../api/device.js';
import { checkSignal, checkTypedArray, wrongType } from '../../base/check.js';
import { ARRAY_CLASSES, dtypeOfArray, elementSize, type TypedArray } from '../../base/dtype.js';
import { isHalfType, narrow } from '../../base/half.js';
import { byteLengthOfArray } from '../../base/view.js';
import { readToken } from '../../runtime/sharing/token.js';
import { type ArrayDType, partsOf, storedTypeOf } from '../elements/dtypes.js';
import { attachNode } from '../engine/sharing.js';
import { cast, reshape } from '../graph/build.js';
import type { Node } from '../graph/node.js';
import type { Shape } from '../graph/shape.js';
import { NDArray } from '../ndarray.js';
import { flatten, isScalar } from '../nested.js';
import type { Scalar } from '../types/promotion.js';
import type { Call, Definitions } from './call.js';
import { filled } from './compose.js';
import { checkCast } from './data-types.js';
import { isInexact, isLong, promoteAll, typeOf } from './promotion.js';
import { fits, misfit, roundTo } from './scalars.js';

interface Layout {
  readonly dtype?: unknown;
  readonly shape?: unknown;
}

/** The type and the shape that data is asked to have. */
function resolve(call: Call, asked: Layout, own: ArrayDType, shape: Shape, size: number) {
  const dtype = call.dtype(asked.dtype, own);
  checkCast(call, own, dtype);
  return { dtype, shape: asked.shape === undefined ? shape : call.shapeFor(asked.shape, size, shape) };
}

/** Elsewhere in the library, 16-bit integers given for these types are their bits. */
function resolveFlat(call: Call, asked: Layout, own: ArrayDType, length: number) {
  if (own === 'u16' && isHalfType(asked.dtype)) {
    throw new TypeError(
      `${call.name} cannot tell whether u16 data for ${asked.dtype} is values or bits. ` +
        `For values, use astype(); for bits, give asarray() a buffer of ${asked.dtype}`,
    );
  }
  return resolve(call, asked, own, [length], length);
}

/** The type that data of the type `own` gets for a `dtype` option. */
export const convertedType = (call: Call, own: ArrayDType, dtype: unknown): ArrayDType =>
  resolveFlat(call, { dtype }, own, 0).dtype;

function resolveTyped(call: Call, asked: Layout, data: unknown) {
  const own = checkTypedArray(call.what('data'), data);
  const length = byteLengthOfArray(data as TypedArray) / elementSize(own);
  return { own, ...resolveFlat(call, asked, own, length) };
}

/** As in NumPy, a fraction is dropped for an integer type, but a value beyond its range is refused. */
function convert(call: Call, value: Scalar, dtype: ArrayDType): number | bigint {
  if (isInexact(dtype)) return roundTo(dtype, Number(value));
  if (dtype === 'bool') return Number(value) === 0 ? 0 : 1;
  const whole = typeof value === 'number' ? Math.trunc(value) : value;
  if (!fits(dtype, whole)) throw misfit(`Each value given to ${call.name}`, dtype, value);
  return isLong(dtype) ? BigInt(whole) : Number(whole);
}

function pack(call: Call, values: readonly Scalar[], dtype: ArrayDType): TypedArray {
  const parts = partsOf(dtype);
  const array = new ARRAY_CLASSES[isHalfType(dtype) ? 'f32' : storedTypeOf(dtype)](values.length * parts);
  for (let index = 0; index < values.length; index++)
    array[index * parts] = convert(call, values[index] as Scalar, dtype);
  if (!isHalfType(dtype)) return array;
  const halves = new Uint16Array(values.length);
  narrow(dtype, new Uint32Array(array.buffer), halves);
  return halves;
}

function fromValues(call: Call, data: unknown, asked: Layout): Node {
  const { shape: given, values } = flatten(call.name, data);
  const own = values.length === 0 ? 'f64' : promoteAll(values.map(typeOf));
  const { dtype, shape } = resolve(call, asked, own, given, values.length);
  // One value is an argument of the kernels that use it, and needs no memory.
  if (isScalar(data)) return filled(dtype, shape, convert(call, data, dtype));
  return call.home.engine.copyArray(pack(call, values, dtype), dtype, call.possible(shape));
}

export const CONVERSIONS = {
  asarray(call, data, options) {
    const asked = call.options(options, ['dtype', 'shape', 'transfer']);
    const transfer = call.flag(asked.transfer, 'transfer option');
    const { engine } = call.home;
    if (DeviceBuffer.is(data)) {
      const { dtype, shape } = resolveFlat(call, asked, data.dtype, data.length);
      return cast(engine.fromBuffer(data, shape, transfer), dtype);
    }
    if (transfer) throw wrongType(call.what('data'), 'a DeviceBuffer to be transferred', data);
    if (NDArray.is(data)) {
      const x = call.node(data);
      const { dtype, shape } = resolve(call, asked, x.dtype, x.shape, x.size);
      return reshape(cast(x, dtype), shape);
    }
    if (isScalar(data) || Array.isArray(data)) return fromValues(call, data, asked);
    if (dtypeOfArray(data) === undefined)
      throw wrongType(
        call.what('data'),
        'a scalar, nested arrays, a typed array, a DeviceBuffer or an NDArray',
        data,
      );
    const { own, dtype, shape } = resolveTyped(call, asked, data);
    return cast(engine.copyArray(data as TypedArray, own, shape), dtype);
  },
} satisfies Definitions;

export function upload(call: Call, data: unknown, options: unknown): Promise<NDArray> {
  const asked = call.options(options, ['dtype', 'shape', 'signal']);
  const { own, dtype, shape } = resolveTyped(call, asked, data);
  return call.home.engine
    .upload(data as TypedArray, own, shape, checkSignal(asked.signal))
    .then((node) => NDArray.of(call.home, cast(node, dtype)));
}

export function attach(call: Call, token: unknown): Promise<NDArray> {
  const { runtime } = Device.sessionOf(call.home.device);
  return attachNode(runtime, readToken(call.what('token'), token)).then((node) =>
    NDArray.attached(call.home, node),
  );
}
