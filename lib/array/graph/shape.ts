export type Shape = readonly number[];

/** Offsets in bytes stay exact in a double. An array that is never stored can be larger than any memory. */
export const MOST_ELEMENTS = 2 ** 48;

export function sizeOf(shape: Shape): number {
  let size = 1;
  for (let axis = 0; axis < shape.length; axis++) size *= shape[axis] as number;
  // The other lengths can have overflowed.
  return Number.isNaN(size) ? 0 : size;
}

export const formatShape = (shape: Shape): string => `[${shape.join(', ')}]`;

export function isSameShape(first: Shape, second: Shape): boolean {
  if (first === second) return true;
  if (first.length !== second.length) return false;
  for (let axis = 0; axis < first.length; axis++) if (first[axis] !== second[axis]) return false;
  return true;
}

/** In elements, for row-major order. */
export function stridesOf(shape: Shape): number[] {
  const strides = shape.map(() => 1);
  for (let axis = shape.length - 2; axis >= 0; axis--)
    strides[axis] = (strides[axis + 1] as number) * (shape[axis + 1] as number);
  return strides;
}

export function broadcastsTo(from: Shape, to: Shape): boolean {
  const added = to.length - from.length;
  if (added < 0) return false;
  for (let axis = 0; axis < from.length; axis++)
    if (from[axis] !== 1 && from[axis] !== to[added + axis]) return false;
  return true;
}

/** Undefined if they do not broadcast. */
export function broadcastShapes(first: Shape, second: Shape): Shape | undefined {
  if (first === second || broadcastsTo(second, first)) return first;
  if (broadcastsTo(first, second)) return second;
  const rank = Math.max(first.length, second.length);
  const shape: number[] = [];
  for (let axis = -rank; axis < 0; axis++) {
    const [one, other] = [first.at(axis) ?? 1, second.at(axis) ?? 1];
    if (one !== other && one !== 1 && other !== 1) return undefined;
    shape.push(one === 1 ? other : one);
  }
  return shape;
}

export const withoutOnes = (shape: Shape): Shape => shape.filter((length) => length !== 1);

/** Whether storing it would take much more memory than the data does, as the pairs of an all-pairs sum would. */
export const isOversized = (size: number, largestStored: number): boolean => size > 2 * largestStored;
