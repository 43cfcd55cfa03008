import { isDataView } from 'node:util/types';

/** Some bytes of an ArrayBuffer. */
export interface ByteRange {
  readonly buffer: ArrayBufferLike;
  readonly byteOffset: number;
  readonly byteLength: number;
}

function reader(prototype: object): (view: ArrayBufferView) => ByteRange {
  const [buffer, byteOffset, byteLength] = ['buffer', 'byteOffset', 'byteLength'].map(
    (name) => Object.getOwnPropertyDescriptor(prototype, name)?.get,
  ) as [() => ArrayBufferLike, () => number, () => number];
  return (view) => ({
    buffer: buffer.call(view),
    byteOffset: byteOffset.call(view),
    byteLength: byteLength.call(view),
  });
}

/** A typed array's true extent. Addresses are made from it, and a subclass can override the properties. */
export const rangeOfArray = reader(Object.getPrototypeOf(Int8Array.prototype));

const rangeOfDataView = reader(DataView.prototype);

export function rangeOfView(view: ArrayBufferView): ByteRange {
  return isDataView(view) ? rangeOfDataView(view) : rangeOfArray(view);
}
