// The public types of arrays and of their core functions. The other topics have files beside this one.
//
// Where a signature has overloads, the first is for operands that keep their type: a conditional type would leave
// generic code untyped.

import type { DeviceBuffer, ShareOptions } from '../../api/buffer.js';
import type { Wait } from '../../api/stream.js';
import type { DType, DTypeOf, TypedArray } from '../../base/dtype.js';
import type { ShareToken } from '../../runtime/sharing/token.js';
import type { ArrayDType } from '../elements/dtypes.js';
import { NDArray as Implementation } from '../ndarray.js';
import type { CountingFunctions, Repeating } from './counting.js';
import type { Decompositions } from './decompositions.js';
import type { Fft } from './fft.js';
import type { FileFunctions } from './files.js';
import type { Form, Lead, Self } from './forms.js';
import type { MappingFunctions } from './map.js';
import type {
  AlongAxes,
  AlongAxis,
  Data,
  DataOptions,
  Diagonal,
  DTypeKind,
  FloatInfo,
  IntegerInfo,
  Integers,
  Item,
  Nested,
  ReadTypes,
  Reducing,
  Slice,
  Spreading,
  StoredType,
  Typed,
} from './options.js';
import type { Contractions, LinalgProducts, ProductFunctions } from './products.js';
import type {
  Alone,
  ComplexOf,
  FloatDType,
  InexactDType,
  InexactOf,
  IntegerDType,
  NumericOf,
  Promoted,
  PromotedAll,
  PromotedToInexact,
  RealOf,
  Scalar,
  TotalOf,
  TypeOf,
  WholeOf,
} from './promotion.js';
import type { RandomFunctions } from './random.js';
import type { SortingFunctions } from './sorting.js';

/** The token of an array. `gpu.attach` takes it too, and gives a buffer as `toBuffer` would. */
export interface ArrayToken<Type extends ArrayDType = ArrayDType> extends ShareToken<StoredType<Type>> {
  readonly array: { readonly dtype: Type; readonly shape: readonly number[] };
}

/** What elementwise functions take. */
export type Operand = NDArray | Scalar;

/** An integer, a slice such as `'1:-1'`, `null` for a new axis, `'...'`, or an array of integers. */
export type Index = number | bigint | string | Slice | null | NDArray;

/** An elementwise function that keeps the type. */
interface Preserving<F extends Form> {
  <T extends ArrayDType>(this: Self<F, NDArray<T>>, ...args: Lead<F, NDArray<T>>): NDArray<T>;
  <X extends Operand>(this: Self<F, X>, ...args: Lead<F, X>): NDArray<Alone<TypeOf<X>>>;
}

/** An elementwise function that makes floats of integers. */
interface Floating<F extends Form> {
  <T extends InexactDType>(this: Self<F, NDArray<T>>, ...args: Lead<F, NDArray<T>>): NDArray<T>;
  <X extends Operand>(this: Self<F, X>, ...args: Lead<F, X>): NDArray<InexactOf<TypeOf<X>>>;
}

/** An elementwise function that makes real numbers of complex ones. */
interface Measuring<F extends Form> {
  <T extends FloatDType | IntegerDType>(this: Self<F, NDArray<T>>, ...args: Lead<F, NDArray<T>>): NDArray<T>;
  <X extends Operand>(this: Self<F, X>, ...args: Lead<F, X>): NDArray<RealOf<Alone<TypeOf<X>>>>;
}

/** An elementwise function that keeps every type but `bool`. */
interface Squaring<F extends Form> {
  <T extends InexactDType | IntegerDType>(
    this: Self<F, NDArray<T>>,
    ...args: Lead<F, NDArray<T>>
  ): NDArray<T>;
  <X extends Operand>(this: Self<F, X>, ...args: Lead<F, X>): NDArray<NumericOf<Alone<TypeOf<X>>>>;
}

/** An elementwise test. */
type Testing<F extends Form> = (this: Self<F, Operand>, ...args: Lead<F, Operand>) => NDArray<'bool'>;

/** An elementwise test of two operands. */
type Comparing<F extends Form> = (
  this: Self<F, Operand>,
  ...args: [...Lead<F, Operand>, y: Operand]
) => NDArray<'bool'>;

/** An elementwise function whose operands are promoted to one type. */
interface Promoting<F extends Form> {
  <T extends InexactDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, y: NDArray<NoInfer<T>> | Scalar]
  ): NDArray<T>;
  <T extends IntegerDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, y: NDArray<NoInfer<T>> | bigint]
  ): NDArray<T>;
  <X extends Operand, Y extends Operand>(
    this: Self<F, X>,
    ...args: [...Lead<F, X>, y: Y]
  ): NDArray<Promoted<TypeOf<X>, TypeOf<Y>>>;
}

/** Likewise, where two of `bool` give `i8`. */
interface Counting<F extends Form> {
  <T extends InexactDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, y: NDArray<NoInfer<T>> | Scalar]
  ): NDArray<T>;
  <T extends IntegerDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, y: NDArray<NoInfer<T>> | bigint]
  ): NDArray<T>;
  <X extends Operand, Y extends Operand>(
    this: Self<F, X>,
    ...args: [...Lead<F, X>, y: Y]
  ): NDArray<NumericOf<Promoted<TypeOf<X>, TypeOf<Y>>>>;
}

/** An elementwise function of two floats. */
interface Dividing<F extends Form> {
  <T extends InexactDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, y: NDArray<NoInfer<T>> | Scalar]
  ): NDArray<T>;
  <X extends Operand, Y extends Operand>(
    this: Self<F, X>,
    ...args: [...Lead<F, X>, y: Y]
  ): NDArray<PromotedToInexact<TypeOf<X>, TypeOf<Y>>>;
}

/** An elementwise function of the bits of integers. A number that fits their type is accepted. */
interface Bitwise<F extends Form> {
  <T extends IntegerDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, y: NDArray<NoInfer<T>> | Scalar]
  ): NDArray<T>;
  <X extends Operand, Y extends Operand>(
    this: Self<F, X>,
    ...args: [...Lead<F, X>, y: Y]
  ): NDArray<Promoted<WholeOf<TypeOf<X>>, WholeOf<TypeOf<Y>>>>;
}

/** Likewise, where two of `bool` give `i8`. */
interface Shifting<F extends Form> {
  <T extends IntegerDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, y: NDArray<NoInfer<T>> | Scalar]
  ): NDArray<T>;
  <X extends Operand, Y extends Operand>(
    this: Self<F, X>,
    ...args: [...Lead<F, X>, y: Y]
  ): NDArray<NumericOf<Promoted<WholeOf<TypeOf<X>>, WholeOf<TypeOf<Y>>>>>;
}

/** A sum or a product. Integers give `i64` or `u64`, unless `dtype` is given. */
interface Totalling<F extends Form> {
  <T extends InexactDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, options?: Reducing & Typed<never>]
  ): NDArray<T>;
  <T extends ArrayDType, D extends ArrayDType = TotalOf<T>>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, options?: Reducing & Typed<D>]
  ): NDArray<NoInfer<D>>;
}

/** A reduction that makes floats of integers. */
interface Averaging<F extends Form, Options = Reducing> {
  <T extends InexactDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, options?: Options]
  ): NDArray<T>;
  <T extends ArrayDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, options?: Options]
  ): NDArray<InexactOf<T>>;
}

/** A reduction that gives real floats. */
interface Deviating<F extends Form> {
  <T extends FloatDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, options?: Spreading]
  ): NDArray<T>;
  <T extends ArrayDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, options?: Spreading]
  ): NDArray<RealOf<InexactOf<T>>>;
}

/** A function that keeps an array's type, and takes `Rest` after it. */
type Keeping<F extends Form, Rest extends unknown[]> = <T extends ArrayDType>(
  this: Self<F, NDArray<T>>,
  ...args: [...Lead<F, NDArray<T>>, ...Rest]
) => NDArray<T>;

/** A reduction to indexes or counts, which are `i32` unless `dtype` is given. */
type Locating<F extends Form, Options> = <D extends 'i32' | 'i64' = 'i32'>(
  this: Self<F, NDArray>,
  ...args: [...Lead<F, NDArray>, options?: Options & Typed<D>]
) => NDArray<NoInfer<D>>;

/** A reduction to truths. */
type Judging<F extends Form> = (
  this: Self<F, NDArray>,
  ...args: [...Lead<F, NDArray>, options?: Reducing]
) => NDArray<'bool'>;

/** Makes an array with the shape of another, and its type unless `dtype` is given. */
type Imitating<F extends Form, Rest extends unknown[] = []> = <
  T extends ArrayDType,
  D extends ArrayDType = T,
>(
  this: Self<F, NDArray<T>>,
  ...args: [...Lead<F, NDArray<T>>, ...Rest, options?: Typed<D>]
) => NDArray<NoInfer<D>>;

/** Makes an array of a shape. It is `f64` unless `dtype` is given. */
type Filling = <D extends ArrayDType = 'f64'>(shape: Integers, options?: Typed<D>) => NDArray<NoInfer<D>>;

/** Joins arrays, which are promoted to one type. */
interface Joining {
  <T extends ArrayDType>(
    arrays: readonly [NDArray<T>, ...NDArray<NoInfer<T>>[]],
    options?: AlongAxis,
  ): NDArray<T>;
  <List extends readonly [NDArray, ...NDArray[]] | readonly NDArray[]>(
    arrays: List,
    options?: AlongAxis,
  ): NDArray<PromotedAll<List>>;
}

/** The functions whose first parameter is one array. Each is also a method of that array. */
export interface ArrayFunctions<F extends Form>
  extends CountingFunctions<F>,
    ProductFunctions<F>,
    SortingFunctions<F> {
  /** `x + y`. */
  readonly add: Promoting<F>;
  /** `x - y`. */
  readonly subtract: Promoting<F>;
  /** Short for `subtract`. */
  readonly sub: Promoting<F>;
  /** `x * y`. */
  readonly multiply: Promoting<F>;
  /** Short for `multiply`. */
  readonly mul: Promoting<F>;
  /** The greater of each pair, or NaN if either is. */
  readonly maximum: Promoting<F>;
  /** The lesser of each pair, or NaN if either is. */
  readonly minimum: Promoting<F>;
  /** `x / y`, rounded down. */
  readonly floorDivide: Counting<F>;
  /** What `floorDivide` leaves. It has the sign of `y`, unlike JavaScript's `%`. */
  readonly remainder: Counting<F>;
  /** `x ** y`. */
  readonly pow: Counting<F>;
  /** `x / y`, which is a float also for integers. */
  readonly divide: Dividing<F>;
  /** Short for `divide`. */
  readonly div: Dividing<F>;
  /** The angle whose tangent is `x / y`, in the quadrant that their signs give. */
  readonly atan2: Dividing<F>;
  /** The size of `x` with the sign of `y`. */
  readonly copysign: Dividing<F>;
  /** `sqrt(x² + y²)`, without overflow on the way. */
  readonly hypot: Dividing<F>;
  /** `log(exp(x) + exp(y))`, without overflow on the way. */
  readonly logaddexp: Dividing<F>;
  /** The next float after `x` towards `y`. */
  readonly nextafter: Dividing<F>;
  /** The complex numbers whose real parts are `x`. */
  complex<X extends Operand, Y extends Operand>(
    this: Self<F, X>,
    ...args: [...Lead<F, X>, imag: Y]
  ): NDArray<ComplexOf<PromotedToInexact<TypeOf<X>, TypeOf<Y>>>>;

  /** `x & y`. */
  readonly bitwiseAnd: Bitwise<F>;
  /** `x | y`. */
  readonly bitwiseOr: Bitwise<F>;
  /** `x ^ y`. */
  readonly bitwiseXor: Bitwise<F>;
  /** `x << y`. */
  readonly bitwiseLeftShift: Shifting<F>;
  /** `x >> y`, which keeps the sign of a signed type. */
  readonly bitwiseRightShift: Shifting<F>;
  /** `~x`. */
  readonly bitwiseInvert: Preserving<F>;

  /** `x == y`. */
  readonly equal: Comparing<F>;
  /** `x != y`. */
  readonly notEqual: Comparing<F>;
  /** `x < y`. */
  readonly less: Comparing<F>;
  /** `x <= y`. */
  readonly lessEqual: Comparing<F>;
  /** `x > y`. */
  readonly greater: Comparing<F>;
  /** `x >= y`. */
  readonly greaterEqual: Comparing<F>;
  /** Whether neither is zero. */
  readonly logicalAnd: Comparing<F>;
  /** Whether either is not zero. */
  readonly logicalOr: Comparing<F>;
  /** Whether just one is not zero. */
  readonly logicalXor: Comparing<F>;
  /** Whether each element is zero. */
  readonly logicalNot: Testing<F>;
  /** Whether each element is neither infinite nor NaN. */
  readonly isfinite: Testing<F>;
  /** Whether each element is infinite. */
  readonly isinf: Testing<F>;
  /** Whether each element is NaN. */
  readonly isnan: Testing<F>;
  /** Whether the sign bit is set, as it is for -0. */
  readonly signbit: Testing<F>;

  /** `-x`. */
  readonly negative: Preserving<F>;
  /** `+x`. */
  readonly positive: Preserving<F>;
  /** -1, 0 or 1, or `x / abs(x)` for a complex number. */
  readonly sign: Preserving<F>;
  /** Rounds up. */
  readonly ceil: Preserving<F>;
  /** Rounds down. */
  readonly floor: Preserving<F>;
  /** Rounds towards zero. */
  readonly trunc: Preserving<F>;
  /** Rounds to the nearest integer, and a half to the even one. */
  readonly round: Preserving<F>;
  /** The complex conjugate. */
  readonly conj: Preserving<F>;
  /** `x * x`. */
  readonly square: Squaring<F>;
  /** The absolute value. */
  readonly abs: Measuring<F>;
  /** The real part. */
  readonly real: Measuring<F>;
  /** The imaginary part. */
  readonly imag: Measuring<F>;
  /** `1 / x`. */
  readonly reciprocal: Floating<F>;
  /** The square root. */
  readonly sqrt: Floating<F>;
  /** `e ** x`. */
  readonly exp: Floating<F>;
  /** `exp(x) - 1`, accurate near 0. */
  readonly expm1: Floating<F>;
  /** The natural logarithm. */
  readonly log: Floating<F>;
  /** `log(1 + x)`, accurate near 0. */
  readonly log1p: Floating<F>;
  /** The logarithm to base 2. */
  readonly log2: Floating<F>;
  /** The logarithm to base 10. */
  readonly log10: Floating<F>;
  /** The sine. */
  readonly sin: Floating<F>;
  /** The cosine. */
  readonly cos: Floating<F>;
  /** The tangent. */
  readonly tan: Floating<F>;
  /** The inverse sine. */
  readonly asin: Floating<F>;
  /** The inverse cosine. */
  readonly acos: Floating<F>;
  /** The inverse tangent. */
  readonly atan: Floating<F>;
  /** The hyperbolic sine. */
  readonly sinh: Floating<F>;
  /** The hyperbolic cosine. */
  readonly cosh: Floating<F>;
  /** The hyperbolic tangent. */
  readonly tanh: Floating<F>;
  /** The inverse hyperbolic sine. */
  readonly asinh: Floating<F>;
  /** The inverse hyperbolic cosine. */
  readonly acosh: Floating<F>;
  /** The inverse hyperbolic tangent. */
  readonly atanh: Floating<F>;
  /** The error function. */
  readonly erf: Floating<F>;
  /** `1 - erf(x)`, accurate for large `x`. */
  readonly erfc: Floating<F>;

  /** `whenTrue` where `x` is true, and `whenFalse` elsewhere. */
  where<T extends InexactDType>(
    this: Self<F, Operand>,
    ...args: [...Lead<F, Operand>, whenTrue: NDArray<T>, whenFalse: NDArray<NoInfer<T>> | Scalar]
  ): NDArray<T>;
  where<X extends Operand, Y extends Operand>(
    this: Self<F, Operand>,
    ...args: [...Lead<F, Operand>, whenTrue: X, whenFalse: Y]
  ): NDArray<Promoted<TypeOf<X>, TypeOf<Y>>>;
  /** Limits each element. The bounds must fit the array's type, and either may be left out. */
  clip<T extends ArrayDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, min?: Operand | null, max?: Operand | null]
  ): NDArray<T>;
  clip<T extends ArrayDType>(
    this: Self<F, NDArray<T>>,
    ...args: [
      ...Lead<F, NDArray<T>>,
      bounds: { min?: Operand | null | undefined; max?: Operand | null | undefined },
    ]
  ): NDArray<T>;
  /** Converts the elements. Floats become integers by truncating and saturating, with 0 for NaN. Integers wrap. */
  astype<D extends ArrayDType>(this: Self<F, NDArray>, ...args: [...Lead<F, NDArray>, dtype: D]): NDArray<D>;

  /** The same as `zerosLike`, which takes no time either. */
  readonly emptyLike: Imitating<F>;
  /** Zeros in the shape of `x`. */
  readonly zerosLike: Imitating<F>;
  /** Ones in the shape of `x`. */
  readonly onesLike: Imitating<F>;
  /** One value in the shape of `x`. It must fit the type. */
  readonly fullLike: Imitating<F, [value: Operand]>;
  /** Each matrix with zeros above a diagonal. */
  readonly tril: Keeping<F, [options?: Diagonal]>;
  /** Each matrix with zeros below a diagonal. */
  readonly triu: Keeping<F, [options?: Diagonal]>;

  /** The elements in row-major order, in another shape. One length may be -1, for whatever is left. */
  readonly reshape: Keeping<F, [shape: Integers]>;
  /** Repeats the array along new axes and those of length 1. */
  readonly broadcastTo: Keeping<F, [shape: Integers]>;
  /** Adds axes of length 1, by default one at the front. */
  readonly expandDims: Keeping<F, [axis?: Integers | AlongAxes]>;
  /** Removes axes of length 1, by default all. */
  readonly squeeze: Keeping<F, [axis?: Integers | AlongAxes]>;
  /** Puts the axes in another order. */
  readonly permuteDims: Keeping<F, [axes: readonly number[]]>;
  /** Swaps the last two axes. */
  readonly matrixTranspose: Keeping<F, []>;
  /** Moves axes, and keeps the others in order. */
  readonly moveaxis: Keeping<F, [source: Integers, destination: Integers]>;
  /** Reverses axes. */
  readonly flip: Keeping<F, [options?: AlongAxes]>;
  /** Moves elements on, and those that pass the end to the start. With no axis, it goes in row-major order. */
  readonly roll: Keeping<F, [shift: Integers, options?: AlongAxes]>;
  /** Repeats each element. With no axis, the result is flat. For an array of counts it gives a promise. */
  readonly repeat: Repeating<F>;
  /** Repeats the whole array along each axis. */
  readonly tile: Keeping<F, [repetitions: Integers]>;
  /** Every window of a shape, as NumPy's `sliding_window_view`. The window's axes come last. */
  readonly slidingWindow: Keeping<F, [window: Integers, options?: AlongAxes]>;
  /** Extends the axes by a width, by `[before, after]`, or by such a pair for each. */
  readonly pad: Keeping<F, [width: Integers | readonly (readonly number[])[], options?: Padding]>;
  /** The elements at some indexes of an axis. With no axis, they index the flat array. */
  readonly take: Keeping<F, [indices: NDArray, options?: AlongAxis]>;
  /** Takes from each line along an axis, by default the last, the indexes in the same line of `indices`. */
  readonly takeAlongAxis: Keeping<F, [indices: NDArray, options?: AlongAxis]>;
  /** The arrays along an axis, by default the first. */
  unstack<T extends ArrayDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, options?: AlongAxis]
  ): NDArray<T>[];
  /** The differences of neighbours along an axis, by default the last. */
  diff<T extends ArrayDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, options?: Differencing<NoInfer<T>>]
  ): NDArray<T>;
  diff<T extends ArrayDType, D extends ArrayDType>(
    this: Self<F, NDArray<T>>,
    ...args: [...Lead<F, NDArray<T>>, options: Differencing<D>]
  ): NDArray<Promoted<T, D>>;

  /** The sum. */
  readonly sum: Totalling<F>;
  /** The product. */
  readonly prod: Totalling<F>;
  /** The sum of what is not NaN. */
  readonly nansum: Totalling<F>;
  /** The least element, or NaN if there is one. */
  readonly min: Keeping<F, [options?: Reducing]>;
  /** The greatest element, or NaN if there is one. */
  readonly max: Keeping<F, [options?: Reducing]>;
  /** The least of what is not NaN. */
  readonly nanmin: Keeping<F, [options?: Reducing]>;
  /** The greatest of what is not NaN. */
  readonly nanmax: Keeping<F, [options?: Reducing]>;
  /** The mean. */
  readonly mean: Averaging<F>;
  /** The mean of what is not NaN. */
  readonly nanmean: Averaging<F>;
  /** `log(sum(exp(x)))`, without overflow on the way. */
  readonly logsumexp: Averaging<F>;
  /** `exp(x) / sum(exp(x))`, without overflow on the way. As in SciPy, the default is all axes. */
  readonly softmax: Averaging<F, AlongAxes>;
  /** The variance. */
  readonly var: Deviating<F>;
  /** The standard deviation. */
  readonly std: Deviating<F>;
  /** Whether no element is zero. */
  readonly all: Judging<F>;
  /** Whether some element is not zero. */
  readonly any: Judging<F>;
  /** The index of the first greatest element or NaN. With no axis, it is an index of the flat array. */
  readonly argmax: Locating<F, Reducing & AlongAxis>;
  /** The index of the first least element or NaN. With no axis, it is an index of the flat array. */
  readonly argmin: Locating<F, Reducing & AlongAxis>;
  /** How many elements are not zero. */
  readonly countNonzero: Locating<F, Reducing>;
}

/** The options of `pad`. */
interface Padding {
  /** NumPy's modes. The default is `constant`. */
  readonly mode?: 'constant' | 'edge' | 'reflect' | 'symmetric' | 'wrap' | undefined;
  /** The one value that the mode `constant` pads with. The default is 0. */
  readonly constantValues?: Operand | undefined;
}

/** The options of `diff`. */
interface Differencing<T extends ArrayDType> extends AlongAxis {
  /** How many times differences are taken. The default is 1. */
  readonly n?: number | undefined;
  /** What goes before the array along the axis. */
  readonly prepend?: NDArray<T> | Scalar | undefined;
  /** What goes after it. */
  readonly append?: NDArray<T> | Scalar | undefined;
}

/** For `value instanceof NDArray`. */
export const NDArray = Implementation as unknown as (abstract new () => NDArray) & { prototype: NDArray };

// API Extractor would confuse a type parameter called `T` with the property.
/**
 * An array on a device. It is a value: nothing changes it, and it is computed only once something needs it.
 *
 * @example
 * ```ts
 * const matrix = np.asarray(Float32Array.of(1, 2, 3, 4), { shape: [2, 2] });
 * console.log(await matrix.T.at(0).mul(10).toArray()); // => [ 10, 30 ]
 * ```
 */
export interface NDArray<out Type extends ArrayDType = ArrayDType>
  extends ArrayFunctions<'method'>,
    Disposable {
  /** The length of each axis. */
  readonly shape: readonly number[];
  /** How many axes it has. */
  readonly ndim: number;
  /** How many elements it has. */
  readonly size: number;
  /** The element type. */
  readonly dtype: Type;
  /** The transpose of an array of two axes. */
  readonly T: NDArray<Type>;
  /** The array with its last two axes swapped. */
  readonly mT: NDArray<Type>;
  /** The functions of its device. */
  readonly np: Arrays;
  readonly [Symbol.toStringTag]: 'NDArray';

  /** NumPy's `x[...]`. If an index in an array is out of range, reads of the result reject with `OUT_OF_BOUNDS`. */
  at(...index: Index[]): NDArray<Type>;
  /**
   * A new array, as NumPy's `x[...] = value` would leave this one. An index may also be a `bool` mask. With `combine`,
   * every value is combined with the element at its index; without, one of the values for a repeated index wins.
   */
  with(
    index: readonly Index[] | NDArray<'bool'>,
    value: Operand,
    options?: { combine?: 'add' | 'min' | 'max' | undefined },
  ): NDArray<Type>;
  /** The elements in row-major order, in a new typed array. */
  read(options?: Wait): Promise<ReadTypes[Type]>;
  /** The elements in nested arrays. `Rank` tells the compiler how deep they are. */
  toArray<Rank extends number = 1>(options?: Wait): Promise<Nested<Item<Type>, Rank>>;
  /** The element of an array that has just one. */
  item(options?: Wait): Promise<Item<Type>>;
  /** Starts to compute the array, which is then kept in memory. */
  eval(): this;
  /** Takes the array out of every scope, so that none disposes of it. */
  keep(): this;
  /** A copy in a new buffer, which kernels may write. */
  toBuffer(): DeviceBuffer<StoredType<Type>>;
  /**
   * A token for `np.attach`, or for Python, once the array is computed. The first call moves it to memory of its own.
   * The token is good for as long as anyone holds that memory.
   */
  share(options?: ShareOptions): Promise<ArrayToken<Type>>;
  /** Ends this array. Those that were made from it stay usable, and its memory goes once none of them needs it. */
  dispose(): void;
}

/** The array functions of one open device: the Python Array API standard's, in camel case, and a few more. */
export interface Arrays
  extends ArrayFunctions<'function'>,
    Contractions,
    FileFunctions,
    MappingFunctions,
    RandomFunctions {
  /** Discrete Fourier transforms. */
  readonly fft: Fft;
  /** Linear algebra. */
  readonly linalg: LinalgProducts & Decompositions;

  /** Euler's number. */
  readonly e: number;
  /** `Infinity`. */
  readonly inf: number;
  /** `NaN`. */
  readonly nan: number;
  /** The index that adds an axis. */
  readonly newaxis: null;
  /** π. */
  readonly pi: number;

  /** An array with a copy of the data, taken at the call. `dtype` converts the values. */
  asarray<T extends ArrayDType, D extends ArrayDType = T>(
    data: NDArray<T>,
    options?: DataOptions<D>,
  ): NDArray<NoInfer<D>>;
  /** With `transfer`, the array takes over the buffer's memory, and the buffer is disposed. */
  asarray<T extends DType, D extends ArrayDType = T>(
    data: DeviceBuffer<T>,
    options?: DataOptions<D> & { transfer?: boolean | undefined },
  ): NDArray<NoInfer<D>>;
  asarray<A extends TypedArray, D extends ArrayDType = DTypeOf<A>>(
    data: A,
    options?: DataOptions<D>,
  ): NDArray<NoInfer<D>>;
  asarray<D extends ArrayDType = 'f64'>(data: Data<number>, options?: DataOptions<D>): NDArray<NoInfer<D>>;
  asarray<D extends ArrayDType = 'bool'>(data: Data<boolean>, options?: DataOptions<D>): NDArray<NoInfer<D>>;
  asarray<D extends ArrayDType = 'i64'>(data: Data<bigint>, options?: DataOptions<D>): NDArray<NoInfer<D>>;
  asarray<D extends ArrayDType = ArrayDType>(
    data: Data<Scalar> | TypedArray | DeviceBuffer | NDArray,
    options?: DataOptions<D>,
  ): NDArray<NoInfer<D>>;
  /** An array over the memory that was shared, with no copy. */
  attach<D extends ArrayDType>(token: ArrayToken<D>): Promise<NDArray<D>>;
  /** A buffer's token gives an array of one axis. */
  attach<T extends DType>(token: ShareToken<T>): Promise<NDArray<T>>;
  /** Like `asarray`, without holding the event loop. Leave the data unchanged until the promise settles. */
  upload<A extends TypedArray, D extends ArrayDType = DTypeOf<A>>(
    data: A,
    options?: DataOptions<D> & { signal?: AbortSignal | undefined },
  ): Promise<NDArray<NoInfer<D>>>;

  /** The same as `zeros`, which takes no time either. */
  readonly empty: Filling;
  /** An array of zeros. */
  readonly zeros: Filling;
  /** An array of ones. */
  readonly ones: Filling;
  /** An array of one value, which must fit the type. */
  full<X extends Operand, D extends ArrayDType = Alone<TypeOf<X>>>(
    shape: Integers,
    value: X,
    options?: Typed<D>,
  ): NDArray<NoInfer<D>>;
  /** From `start`, by default 0, up to but not including `stop`. Bigints give `i64`, and numbers `f64`. */
  arange<D extends ArrayDType = 'i64'>(...args: Stepping<bigint, D>): NDArray<NoInfer<D>>;
  arange<D extends ArrayDType = 'f64'>(...args: Stepping<number | bigint, D>): NDArray<NoInfer<D>>;
  /** `num` evenly spaced values. The last is `stop`, unless `endpoint` is false. */
  linspace<D extends ArrayDType = 'f64'>(
    start: number | bigint,
    stop: number | bigint,
    num: number,
    options?: Typed<D> & { endpoint?: boolean | undefined },
  ): NDArray<NoInfer<D>>;
  /** A matrix of zeros, with ones on a diagonal. */
  eye<D extends ArrayDType = 'f64'>(size: number, options?: Typed<D> & Diagonal): NDArray<NoInfer<D>>;
  eye<D extends ArrayDType = 'f64'>(
    rows: number,
    columns: number,
    options?: Typed<D> & Diagonal,
  ): NDArray<NoInfer<D>>;
  /** The coordinates of a grid. With the default indexing, `xy`, the first two axes are swapped. */
  meshgrid<List extends NDArray[]>(...arrays: List): List;
  meshgrid<List extends NDArray[]>(
    ...args: [...arrays: List, options: { indexing?: 'xy' | 'ij' | undefined }]
  ): List;

  /** The arrays, each in the shape that they broadcast to. */
  broadcastArrays<List extends NDArray[]>(...arrays: List): List;
  /** Joins arrays along an axis, by default the first. With `axis: null` they are flattened. */
  readonly concat: Joining;
  /** Joins arrays of one shape along a new axis, by default the first. */
  readonly stack: Joining;

  /** Whether NumPy counts the conversion as safe. */
  canCast(from: ArrayDType | NDArray, to: ArrayDType): boolean;
  /** The limits of a float type, or of a complex type's parts. */
  finfo(type: ArrayDType | NDArray): FloatInfo;
  /** The limits of an integer type. */
  iinfo(type: ArrayDType | NDArray): IntegerInfo;
  /** Whether a type is, or belongs to, one of the kinds. */
  isdtype(dtype: ArrayDType, kind: ArrayDType | DTypeKind | readonly (ArrayDType | DTypeKind)[]): boolean;
  /** The type that these are promoted to. */
  resultType(...operands: (ArrayDType | Operand)[]): ArrayDType;

  /** Starts to compute the arrays together, so that they share the work that they have in common. */
  eval(...arrays: NDArray[]): void;
  /** Lists the kernels that computing the arrays would launch, and the bytes that each moves. */
  explain(...arrays: NDArray[]): string;
  /**
   * Runs `work`, then disposes of every array that was made meanwhile, also across its awaits. Those that it returns,
   * even inside objects, arrays, sets and maps, pass to the scope around it. `keep()` spares others.
   */
  scope<Result>(work: () => Result): Result;
}

/** The arguments of `arange`. */
type Stepping<Value, D extends ArrayDType> =
  | [stop: Value, options?: Typed<D>]
  | [start: Value, stop: Value, options?: Typed<D>]
  | [start: Value, stop: Value, step: Value, options?: Typed<D>];
