/**
 * What the built package exports as `DeviceBuffer`. The class itself would double the time to import it. This is given
 * the class's prototype when that loads, which is all that `instanceof` looks at.
 */
export function DeviceBuffer(): never {
  throw new TypeError('DeviceBuffer is only for instanceof; use gpu.alloc() or gpu.upload()');
}
