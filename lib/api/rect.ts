// The arguments of `copyRect`.

import type { Triple } from '../base/backend.js';
import {
  checkInteger,
  checkOptions,
  checkRecord,
  checkTypedArray,
  outOfRange,
  wrongType,
} from '../base/check.js';
import { arrayFits, type DType, elementSize, type TypedArray } from '../base/dtype.js';
import { offsetOfRow } from '../base/rows.js';
import { type Extent, readExtent } from '../runtime/launch/geometry.js';
import { Region } from '../runtime/memory/allocation.js';
import { hostRangeOf, partOfRange } from '../runtime/memory/host-range.js';
import { Job } from '../runtime/queue/job.js';
import type { Runtime } from '../runtime/runtime.js';
import { enqueueRect, type RectPlace } from '../runtime/transfer/rect.js';
import { DeviceBuffer } from './buffer.js';
import { resolveWait, type Wait } from './stream.js';

/** One side of `copyRect`. All figures count elements, and x runs fastest. */
export interface RectSide {
  data: DeviceBuffer | TypedArray;
  /** The length of a whole row of `data`. */
  width: number;
  /** The rows in a whole layer of `data`. Needed only to go beyond the first layer. */
  height?: number | undefined;
  /** The corner of the part to copy. */
  origin?: Extent | undefined;
}

export interface Rect {
  from: RectSide;
  to: RectSide;
  size: Extent;
}

function readSide(
  runtime: Runtime,
  name: string,
  side: RectSide,
  size: Triple,
): { place: RectPlace; dtype: DType } {
  checkRecord(`${name} of copyRect()`, side);
  checkOptions(`${name} of copyRect()`, side, ['data', 'width', 'height', 'origin']);
  const { data, width, height, origin: givenOrigin = 0 } = side;
  const origin: Triple = [0, 0, 0];
  readExtent(`${name}.origin`, givenOrigin, 0, origin);
  const [right, bottom, back] = [origin[0] + size[0], origin[1] + size[1], origin[2] + size[2]];
  if (checkInteger(`${name}.width`, width) < right)
    throw outOfRange(`${name}.width`, `at least ${right}`, width);
  if ((height !== undefined || back > 1) && checkInteger(`${name}.height`, height) < bottom) {
    throw outOfRange(`${name}.height`, `at least ${bottom}`, height);
  }

  const label = `${name}.data of copyRect()`;
  const isBuffer = DeviceBuffer.is(data);
  const dtype = isBuffer ? data.dtype : checkTypedArray(label, data);
  const whole = isBuffer
    ? DeviceBuffer.regionOf(data, runtime, undefined, label)
    : hostRangeOf(data, label, runtime.backend);
  const unit = elementSize(dtype);
  const pitch = width * unit;
  const rows = {
    width: size[0] * unit,
    height: size[1],
    depth: size[2],
    pitch,
    layerPitch: pitch * (height ?? 0),
  };
  const start = origin[0] * unit + origin[1] * pitch + origin[2] * rows.layerPitch;
  const bytes = size.includes(0) ? 0 : offsetOfRow(rows, size[1] * size[2] - 1) + rows.width;
  if (bytes > 0 && start + bytes > whole.byteLength) {
    throw outOfRange(`The length of ${label}`, `at least ${(start + bytes) / unit}`, whole.byteLength / unit);
  }
  if (whole instanceof Region) return { place: { region: whole.part(start, bytes), rows }, dtype };
  const argumentBytes = size[0] * size[1] * size[2] * unit;
  return { place: { ...partOfRange(whole, start, bytes), rows, argumentBytes }, dtype };
}

export function copyRect(runtime: Runtime, rect: Rect, options: Wait | undefined): Promise<void> {
  const { queue, signal } = resolveWait(runtime, 'copyRect()', options);
  checkRecord('The first argument of copyRect()', rect);
  checkOptions('copyRect()', rect, ['from', 'to', 'size']);
  const size: Triple = [1, 1, 1];
  readExtent('size', rect.size, 0, size);
  const [from, to] = [readSide(runtime, 'from', rect.from, size), readSide(runtime, 'to', rect.to, size)];
  if (
    from.dtype !== to.dtype &&
    !arrayFits(rect.from.data, to.dtype) &&
    !arrayFits(rect.to.data, from.dtype)
  ) {
    throw wrongType('to.data of copyRect()', `of the source's type, ${from.dtype}`, to.dtype);
  }

  const mirror = 'region' in to.place ? undefined : runtime.mappings.mirrorOf(to.place);
  if ('region' in to.place) to.place.region.checkWritable('to.data of copyRect()');

  return Job.start(queue, signal, (job) => {
    if (!size.includes(0)) enqueueRect(runtime, job, to.place, from.place);
    if (mirror) enqueueRect(runtime, job, { region: mirror, rows: to.place.rows }, to.place);
    job.seal();
  });
}
