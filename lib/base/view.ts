import { isDataView } from 'node:util/types';

/** Some bytes of an ArrayBuffer. */
export interface ByteRange {
  readonly buffer: ArrayBufferLike;
  readonly byteOffset: number;
  readonly byteLength: number;
}

function getter<T>(prototype: object, name: string): (this: ArrayBufferView) => T {
  return Object.getOwnPropertyDescriptor(prototype, name)?.get as () => T;
}

const TYPED_ARRAY: object = Object.getPrototypeOf(Int8Array.prototype);
const arrayBuffer = getter<ArrayBufferLike>(TYPED_ARRAY, 'buffer');
const arrayByteOffset = getter<number>(TYPED_ARRAY, 'byteOffset');
const arrayByteLength = getter<number>(TYPED_ARRAY, 'byteLength');

export const byteLengthOfArray = (array: ArrayBufferView): number => arrayByteLength.call(array);

/** A typed array's true extent. Addresses are made from it, and a subclass can override the properties. */
export function rangeOfArray(array: ArrayBufferView): ByteRange {
  return {
    buffer: arrayBuffer.call(array),
    byteOffset: arrayByteOffset.call(array),
    byteLength: arrayByteLength.call(array),
  };
}

function rangeOfDataView(view: DataView): ByteRange {
  const read = (name: keyof ByteRange) => Reflect.get(DataView.prototype, name, view);
  return {
    buffer: read('buffer'),
    byteOffset: read('byteOffset'),
    byteLength: read('byteLength'),
  } as ByteRange;
}

export function rangeOfView(view: ArrayBufferView): ByteRange {
  return isDataView(view) ? rangeOfDataView(view) : rangeOfArray(view);
}
