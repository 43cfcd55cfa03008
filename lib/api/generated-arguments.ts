// The named arguments of one call to a generated kernel.

import { checkRecord, describe, wrongType } from '../base/check.js';
import { type ArrayFor, elementSize, type ScalarFor, type TypedArray } from '../base/dtype.js';
import type { ArrayVariable, NamedTypes } from '../codegen/spec.js';
import type { ParameterBinding } from '../runtime/launch/parameters.js';
import { Region } from '../runtime/memory/allocation.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Operand } from '../runtime/transfer/pipeline.js';
import { arrayArgument, findMapped, type MappedArgument } from './array-argument.js';
import { type ArrayInput, isArrayInput, lendArrays } from './array-input.js';
import { DeviceBuffer } from './buffer.js';
import type { GeneratedKernel } from './generated-kernel.js';
import { Output } from './output.js';

/** Where the names are not known statically, any name may be a scalar or an array. */
type ByName<T extends NamedTypes, Exact, Loose> = string extends keyof T
  ? Readonly<Record<string, Loose | number | bigint>>
  : Exact;

export type Scalars<S extends NamedTypes> = ByName<
  S,
  { readonly [K in keyof S]: ScalarFor<S[K]> },
  DeviceBuffer | TypedArray | ArrayInput
>;
export type Buffers<A extends NamedTypes> = ByName<
  A,
  { readonly [K in keyof A]: DeviceBuffer<A[K]> },
  DeviceBuffer
>;
export type BuffersOrArrays<A extends NamedTypes> = ByName<
  A,
  { readonly [K in keyof A]: DeviceBuffer<A[K]> | ArrayFor<A[K]> },
  DeviceBuffer | TypedArray
>;

/** What is only read may also be an `NDArray`. `Others` has what else each name takes. */
export type Inputs<I extends NamedTypes, Others> = string extends keyof I
  ? Readonly<Record<string, Others[keyof Others] | ArrayInput>>
  : { readonly [K in keyof I]: Others[K & keyof Others] | ArrayInput<I[K]> };

interface NamedOperand extends Operand {
  readonly name: string;
  /** Set if it is the device copy of a mapped array. */
  readonly mapped: MappedArgument | undefined;
}

export interface Arguments {
  /** The scalars, then the arrays: as given, but with a buffer for each `NDArray`. */
  readonly values: readonly unknown[];
  readonly scalars: readonly unknown[];
  readonly operands: readonly NamedOperand[];
  /** In elements, of every array. */
  readonly length: number;
}

const TRIAL = new DataView(new ArrayBuffer(8));

function locate(
  runtime: Runtime,
  binding: ParameterBinding,
  variable: ArrayVariable,
  value: unknown,
): NamedOperand {
  const { name, dtype, isRead, isWritten } = variable;
  const operand = { name, elementSize: elementSize(dtype), isRead, isWritten, mapped: undefined };
  if (DeviceBuffer.is(value))
    return { ...operand, data: DeviceBuffer.regionOf(value, runtime, dtype, binding.what) };
  if (value instanceof Output) throw wrongType(binding.what, 'the array itself, without output()', value);
  const array = arrayArgument(runtime, binding, 0, value);
  const mapped = array.range.byteLength > 0 ? findMapped(runtime, array) : undefined;
  return { ...operand, data: mapped?.region ?? array.range, mapped };
}

const storeOf = ({ data }: Operand) =>
  data instanceof Region ? data.allocation.original : (data.allocation ?? data.identity);
const startOf = ({ data }: Operand) => (data instanceof Region ? data.offset : data.byteOffset);
const endOf = (operand: Operand) => startOf(operand) + operand.data.byteLength;
const lengthOf = (operand: Operand) => operand.data.byteLength / operand.elementSize;

/** Elements are computed in no set order, so a result may replace only the input element of its own index. */
function checkOverlap(output: NamedOperand, other: NamedOperand): void {
  if (storeOf(output) !== storeOf(other)) return;
  if (startOf(output) >= endOf(other) || startOf(other) >= endOf(output)) return;
  if (!other.isWritten && startOf(output) === startOf(other) && endOf(output) === endOf(other)) return;
  throw new RangeError(
    `The arguments ${output.name} and ${other.name} overlap. ` +
      'An output may share memory only with an input, element for element',
  );
}

/** Checks everything, so that a call with a bad argument enqueues nothing. */
export function resolveArguments(kernel: GeneratedKernel, method: string, args: unknown): Arguments {
  checkRecord(`The arguments of ${method}`, args);
  const { runtime, variables, names, namedBindings } = kernel;
  for (const key in args) {
    if (!names.includes(key))
      throw new TypeError(`${method} has no argument ${describe(key)}; it takes ${names.join(', ')}`);
  }
  // A getter could dispose of a buffer, so all are read before any is checked.
  const given = names.map((name) => args[name]);
  kernel.checkUndisposed();
  const values = given.some(isArrayInput) ? lendArrays(runtime, namedBindings, given) : given;
  const scalars = values.slice(0, variables.scalars.length);
  for (const [index, value] of scalars.entries()) {
    const binding = namedBindings[index] as ParameterBinding;
    binding.write?.(TRIAL, 0, value, binding.what);
  }
  const operands = variables.arrays.map((variable, place) => {
    const index = scalars.length + place;
    return locate(runtime, namedBindings[index] as ParameterBinding, variable, values[index]);
  });

  const first = operands[0] as NamedOperand;
  const length = lengthOf(first);
  for (const operand of operands) {
    if (lengthOf(operand) !== length) {
      throw new RangeError(
        `The argument ${operand.name} must have the length of ${first.name}, ${length}, ` +
          `but has ${lengthOf(operand)}`,
      );
    }
    if (!operand.isWritten) continue;
    if (operand.data instanceof Region) operand.data.checkWritable(`The output ${operand.name}`);
    for (const other of operands) if (other !== operand) checkOverlap(operand, other);
  }
  return { values, scalars, operands, length };
}
