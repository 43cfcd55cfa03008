import type { Triple } from '../../base/backend.js';
import type { DeviceInfo, DeviceLimits } from '../../base/description.js';
import { cudaVersionName, type ImageTarget } from '../../compile/architecture.js';
import type { Driver } from './driver.js';
import { driverError, INVALID_VALUE, SUCCESS } from './status.js';

// The numbers are CUdevice_attribute values.
const COUNTS = {
  sharedBytesPerBlock: 8,
  constantBytes: 9,
  maxPitch: 11,
  registersPerBlock: 12,
  clockKHz: 13,
  textureAlignment: 14,
  memoryClockKHz: 36,
  memoryBusBits: 37,
  l2CacheBytes: 38,
  threadsPerMultiprocessor: 39,
  asyncEngines: 40,
  sharedBytesPerMultiprocessor: 81,
  registersPerMultiprocessor: 82,
  pciDomain: 50,
  pciBus: 33,
  pciDevice: 34,
};

const FLAGS = {
  concurrentCopy: 15,
  executionTimeout: 17,
  integrated: 18,
  canMapHostMemory: 19,
  concurrentKernels: 31,
  ecc: 32,
  unifiedAddressing: 41,
  managedMemory: 83,
  multiGpuBoard: 84,
  concurrentManagedAccess: 89,
  preemption: 90,
  cooperativeLaunch: 95,
};

const Attribute = {
  maxThreadsPerBlock: 1,
  maxBlock: 2,
  maxGrid: 5,
  warpSize: 10,
  multiprocessors: 16,
  computeMode: 20,
  major: 75,
  minor: 76,
  sharedBytesOptIn: 97,
};

const COMPUTE_MODES: Record<number, string> = { 0: 'default', 2: 'prohibited', 3: 'exclusive process' };

/** All that is known of a device without a context. */
export interface DeviceFacts {
  /** The CUdevice. */
  readonly handle: number;
  readonly info: DeviceInfo;
  readonly limits: Omit<DeviceLimits, 'memoryLimit' | 'stackSize' | 'heapSize'>;
  readonly target: ImageTarget;
}

function formatUuid(bytes: Uint8Array): string {
  return `GPU-${Buffer.from(bytes)
    .toString('hex')
    .replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')}`;
}

export async function describeDevice(
  { calls, version, deviceCount }: Driver,
  index: number,
): Promise<DeviceFacts> {
  const check = (call: string, status: number) => {
    if (status !== SUCCESS) throw driverError(calls, call, status, { lead: `Cannot describe cuda:${index}` });
  };
  const fetch = async <T>(call: string, query: (out: T[]) => number | Promise<number>): Promise<T> => {
    const out: T[] = [];
    check(call, await query(out));
    return out[0] as T;
  };
  const handle = await fetch<number>('cuDeviceGet', (out) => calls.cuDeviceGet(index, out));
  // Some attributes, the clocks among them, take a millisecond to read.
  const query = (attribute: number, out: number[]) =>
    calls.background.cuDeviceGetAttribute(attribute, handle, out);
  const required = (attribute: number) =>
    fetch<number>('cuDeviceGetAttribute', (out) => query(attribute, out));
  const triple = async (x: number) =>
    [await required(x), await required(x + 1), await required(x + 2)] satisfies Triple;

  const properties: Record<string, string | number | boolean> = { visibleDevices: deviceCount };
  const optional = async (
    name: string,
    attribute: number,
    convert: (value: number) => string | number | boolean,
  ) => {
    const out: number[] = [];
    const status = await query(attribute, out);
    if (status === INVALID_VALUE) return;
    check('cuDeviceGetAttribute', status);
    properties[name] = convert(out[0] as number);
  };
  for (const [name, attribute] of Object.entries(COUNTS)) await optional(name, attribute, Number);
  for (const [name, attribute] of Object.entries(FLAGS)) await optional(name, attribute, Boolean);
  await optional('computeMode', Attribute.computeMode, (mode) => COMPUTE_MODES[mode] ?? 'unknown');
  const uuid: Uint8Array[] = [];
  if (calls.cuDeviceGetUuid(handle, uuid) === SUCCESS) properties.uuid = formatUuid(uuid[0] as Uint8Array);

  const [major, minor] = [await required(Attribute.major), await required(Attribute.minor)];
  return {
    handle,
    target: { major, minor, driverVersion: version },
    info: Object.freeze({
      id: `cuda:${index}`,
      backend: 'cuda',
      index,
      name: await fetch<string>('cuDeviceGetName', (out) => calls.cuDeviceGetName(handle, out)),
      vendor: 'NVIDIA',
      driverVersion: cudaVersionName(version),
      totalMemory: await fetch<number>('cuDeviceTotalMem', (out) =>
        calls.background.cuDeviceTotalMem(handle, out),
      ),
      multiprocessors: await required(Attribute.multiprocessors),
      computeCapability: `${major}.${minor}`,
      properties: Object.freeze(properties),
    }),
    limits: {
      maxThreadsPerBlock: await required(Attribute.maxThreadsPerBlock),
      maxBlock: await triple(Attribute.maxBlock),
      maxGrid: await triple(Attribute.maxGrid),
      warpSize: await required(Attribute.warpSize),
      maxSharedBytes: Math.max(
        await required(Attribute.sharedBytesOptIn),
        await required(COUNTS.sharedBytesPerBlock),
      ),
    },
  };
}
