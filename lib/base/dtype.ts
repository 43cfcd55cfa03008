/** The typed array that each element type reads as. `f16` and `bf16` read as their bits. */
export interface ArrayTypes {
  i8: Int8Array;
  u8: Uint8Array;
  i16: Int16Array;
  u16: Uint16Array;
  i32: Int32Array;
  u32: Uint32Array;
  i64: BigInt64Array;
  u64: BigUint64Array;
  f16: Uint16Array;
  bf16: Uint16Array;
  f32: Float32Array;
  f64: Float64Array;
}

/** What `read` makes: arrays over an `ArrayBuffer` of their own, which `fetch`, `Blob` and `postMessage` take. */
export interface NewArrays {
  i8: Int8Array<ArrayBuffer>;
  u8: Uint8Array<ArrayBuffer>;
  i16: Int16Array<ArrayBuffer>;
  u16: Uint16Array<ArrayBuffer>;
  i32: Int32Array<ArrayBuffer>;
  u32: Uint32Array<ArrayBuffer>;
  i64: BigInt64Array<ArrayBuffer>;
  u64: BigUint64Array<ArrayBuffer>;
  f16: Uint16Array<ArrayBuffer>;
  bf16: Uint16Array<ArrayBuffer>;
  f32: Float32Array<ArrayBuffer>;
  f64: Float64Array<ArrayBuffer>;
}

/** An element type. */
export type DType = keyof ArrayTypes;

/** A `Float16Array`, described by shape because Node 20 and 22 do not have the class. */
export interface Float16ArrayLike extends ArrayBufferView {
  readonly length: number;
  readonly [Symbol.toStringTag]: 'Float16Array';
}

/** The typed arrays that an element type accepts. */
export type ArrayFor<T extends DType> =
  | ArrayTypes[T]
  | NewArrays[T]
  | (T extends 'u8' ? Uint8ClampedArray : T extends 'f16' ? Float16ArrayLike : never);

export type TypedArray = ArrayFor<DType>;

/** The element type that a typed array uploads as. */
export type DTypeOf<A extends TypedArray> = A extends Uint16Array
  ? 'u16'
  : { [T in DType]: A extends ArrayFor<T> ? T : never }[DType];

/** The JavaScript values that an element type accepts as a scalar. */
export type ScalarFor<T extends DType> = T extends 'i64' | 'u64' ? bigint | number : number;

interface ArrayClass<A> {
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
  new (length: number): A;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): A;
}

export const ARRAY_CLASSES: { readonly [T in DType]: ArrayClass<ArrayTypes[T]> } = {
  i8: Int8Array,
  u8: Uint8Array,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
  f16: Uint16Array,
  bf16: Uint16Array,
  f32: Float32Array,
  f64: Float64Array,
};

export const DTYPES = Object.keys(ARRAY_CLASSES) as readonly DType[];

const ELEMENT_SIZES = new Map<unknown, number>(
  DTYPES.map((dtype) => [dtype, ARRAY_CLASSES[dtype].BYTES_PER_ELEMENT]),
);

const DTYPE_BY_CLASS_NAME = new Map<unknown, DType>([
  ...DTYPES.map((dtype) => [ARRAY_CLASSES[dtype].name, dtype] as const),
  ['Uint16Array', 'u16'],
  ['Uint8ClampedArray', 'u8'],
  ['Float16Array', 'f16'],
]);

// This getter reads an internal slot, so it works across realms and cannot be imitated.
const typedArrayClassName = Object.getOwnPropertyDescriptor(
  Object.getPrototypeOf(Int8Array.prototype),
  Symbol.toStringTag,
)?.get as (this: unknown) => string | undefined;

export function isDType(value: unknown): value is DType {
  return ELEMENT_SIZES.has(value);
}

export function elementSize(dtype: DType): number {
  return ELEMENT_SIZES.get(dtype) as number;
}

/** The element type of a typed array, or undefined for any other value. */
export function dtypeOfArray(value: unknown): DType | undefined {
  return DTYPE_BY_CLASS_NAME.get(typedArrayClassName.call(value));
}

export function arrayFits(value: unknown, dtype: DType): value is TypedArray {
  const own = dtypeOfArray(value);
  return own === dtype || (own === 'u16' && (dtype === 'f16' || dtype === 'bf16'));
}
