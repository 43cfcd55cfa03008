// Loading, linking and launching on the mock. Images are read for their names and layouts only.

import type { LaunchAttribute, LinkInput } from '../addon/cuda.js';
import type { KernelFunction, Triple } from '../base/backend.js';
import { ARGUMENT_BYTES, BLOCK, GRID, HEADER_BYTES, KERNEL, SHARED_BYTES } from '../base/launch-packet.js';
import type { KnownKernel } from '../base/signature.js';
import type { ImageTarget } from '../compile/architecture.js';
import { isSuppliedByDriver } from '../compile/image/contents.js';
import { type CheckedImage, checkImage } from '../compile/image/image.js';
import { kernelBodies } from '../compile/image/ptx.js';
import { parameterSize, withKnownSignature } from '../compile/signature/known-kernel.js';
import { findMismatch } from '../runtime/launch/parameters.js';
import { demand } from './mock-calls.js';
import type { MockDevice } from './mock-device.js';
import type { NewWork } from './mock-engine.js';
import { type MockLaunch, unpack, viewOf } from './mock-kernels.js';
import { checkAttributes, clusterOf } from './mock-launches.js';
import { runProtected } from './mock-protection.js';
import type { MockFunction, MockModule, MockState } from './mock-state.js';
import { Refusal } from './mock-status.js';

const DEFAULT_SHARED_BYTES = 48 * 1024;
const LIBRARY_INPUT = 4;
const RUNTIME_CALL = '\n.extern .func __cuda_syscall_cnpv2LaunchDeviceV2();\n';

function read(device: MockDevice, bytes: Uint8Array): CheckedImage {
  const image = checkImage(bytes, device.target, 'the image');
  demand(image.format !== 'ptx' || bytes.at(-1) === 0, 'PTX does not end in NUL');
  return image;
}

/** PTX with the kernel's parameters and no code. The mock knows the function for as long as its module is loaded. */
export function imageOfFunction(
  state: MockState,
  known: KnownKernel,
  run: KernelFunction,
  target: ImageTarget,
): CheckedImage {
  const parameters = known.parameters.map((type, index) => `.param .b${8 * parameterSize(type)} p${index}`);
  const ptx = `.version 7.0\n.target sm_50\n.address_size 64\n.visible .entry ${known.symbol}(${parameters}) { }\n`;
  const image = checkImage(Buffer.from(ptx), target, known.name);
  state.imageKernels.set(image.bytes, { signature: known.parameters, run });
  return { ...image, kernels: image.kernels?.map((layout) => withKnownSignature(layout, known)) };
}

/** What PTX says of how a kernel must be launched. */
function demandsOf(
  ptx: string,
  body: string | undefined,
  symbol: string,
): Pick<MockFunction, 'syncsGrid' | 'cluster' | 'needsClusters'> {
  const start = ptx.indexOf(`.entry ${symbol}(`);
  const head = start < 0 ? '' : ptx.slice(start, ptx.indexOf('{', start));
  const [x, y = 1, z = 1] = /\.reqnctapercluster\s([\d, ]+)/.exec(head)?.[1]?.split(',').map(Number) ?? [];
  return {
    syncsGrid: ['%envreg1', 'trap;'].every((word) => body?.includes(word)),
    cluster: x === undefined ? undefined : [x, y, z],
    needsClusters: head.includes('.explicitcluster'),
  };
}

export function loadModule(state: MockState, device: MockDevice, bytes: Uint8Array): number {
  const image = read(device, bytes);
  if (image.needsLink) throw new Refusal('CUDA_ERROR_INVALID_PTX', 'the image has not been linked');
  const module: MockModule = { kernels: new Map(), globals: new Map() };
  const definition = state.imageKernels.get(bytes);
  const text = image.format === 'ptx' ? Buffer.from(bytes).toString() : '';
  const ptx = /%envreg1|\.explicitcluster/.test(text) ? text : '';
  const bodies = kernelBodies(Buffer.from(ptx));
  for (const layout of image.kernels ?? []) {
    const demands = demandsOf(ptx, bodies.get(layout.symbol), layout.symbol);
    const kernel = { module, layout, definition, maxDynamicSharedBytes: DEFAULT_SHARED_BYTES, ...demands };
    module.kernels.set(layout.symbol, state.create('function', device, kernel));
  }
  for (const { symbol, name, size } of image.globals) {
    module.globals.set(symbol, { name, block: state.memory.allocate('global', device.ordinal, size) });
  }
  return state.create('module', device, module);
}

/** Links PTX by joining it. The result is PTX too, which the library tells from a cubin by its contents. */
export function link(device: MockDevice, given: readonly LinkInput[]): { log: string; cubin?: Uint8Array } {
  // Any library is taken for the device runtime.
  const inputs = given.filter(({ kind }) => kind !== LIBRARY_INPUT);
  const isInLibrary = (name: string) => inputs.length < given.length && /^(?:__)?cuda[A-Z]/.test(name);
  if (inputs.some(({ bytes }) => read(device, bytes).format !== 'ptx'))
    return { log: 'the mock links only PTX' };
  const joined = inputs
    .map(({ bytes }) => Buffer.from(bytes.subarray(0, -1)).toString())
    .map((text, index) => (index === 0 ? text : text.replace(/^\.(version|target|address_size) .*$/gm, '')))
    .join('\n');
  const definitions = joined.matchAll(/\.(?:visible|weak) \.func\s*(?:\([^)]*\))?\s*([\w$]+)/g);
  const defined = new Set(Array.from(definitions, (match) => match[1]));
  const missing: string[] = [];
  const resolved = joined.replace(/\.extern \.func\s*(?:\([^)]*\))?\s*([\w$]+)[^;]*;/g, (_, name: string) => {
    if (!defined.has(name) && !isSuppliedByDriver(name) && !isInLibrary(name)) missing.push(name);
    return '';
  });
  if (missing.length === 0)
    return { log: '', cubin: Buffer.from(inputs.length < given.length ? resolved + RUNTIME_CALL : resolved) };
  return { log: missing.map((name) => `error   : Undefined reference to '${name}'`).join('\n') };
}

export function headerOf(packet: Uint8Array): Float64Array {
  return new Float64Array(packet.slice(0, HEADER_BYTES).buffer);
}

export function shapeOf(
  kernel: MockFunction,
  header: Float64Array,
  attributes: readonly LaunchAttribute[],
): Omit<MockLaunch, 'global'> {
  const triple = (index: number) => [...header.subarray(index, index + 3)] as Triple;
  const sharedBytes = header[SHARED_BYTES] as number;
  return { grid: triple(GRID), block: triple(BLOCK), cluster: clusterOf(kernel, attributes), sharedBytes };
}

export function kernelWork(
  state: MockState,
  device: MockDevice,
  packet: Uint8Array,
  attributes: readonly LaunchAttribute[] = [],
): NewWork {
  const header = headerOf(packet);
  const field = (index: number) => header[index] as number;
  const kernel = state.get('function', device, field(KERNEL));
  const { module, layout, maxDynamicSharedBytes } = kernel;
  const launch: MockLaunch = {
    ...shapeOf(kernel, header, attributes),
    global(name, dtype) {
      const block = [...module.globals.values()].find((global) => global.name === name)?.block;
      if (!block) throw new Refusal('CUDA_ERROR_NOT_FOUND');
      return viewOf(block, block.address, dtype);
    },
  };
  const fits = (extent: readonly number[], firstAttribute: number) =>
    extent.every((size, axis) => size >= 1 && size <= (device.attributes[firstAttribute + axis] as number));
  const threads = launch.block[0] * launch.block[1] * launch.block[2];
  demand(
    fits(launch.grid, 5) && fits(launch.block, 2) && threads <= 1024,
    'a launch has impossible dimensions',
  );
  demand(
    launch.sharedBytes <= maxDynamicSharedBytes,
    'a launch has more shared memory than its kernel allows',
  );
  checkAttributes(device, kernel, launch, attributes);
  const last = layout.parameters.at(-1);
  const argumentBytes = last ? last.offset + last.size : 0;
  demand(field(ARGUMENT_BYTES) === argumentBytes, "a launch's arguments have the wrong size");

  const definition = kernel.definition ?? state.kernels.get(layout.name);
  if (definition?.signature.length !== layout.parameters.length) {
    throw new Error(
      `The mock has no JavaScript kernel ${layout.name} with ${layout.parameters.length} parameters. ` +
        "Give it one with defineKernel(), or run real and generated kernels on openDevice('host')",
    );
  }
  const mismatch = findMismatch(layout, definition.signature);
  if (mismatch) throw new TypeError(`The JavaScript kernel does not fit. ${mismatch}`);
  const { blocks, resolve } = unpack(
    state.memory,
    layout,
    definition.signature,
    packet.subarray(HEADER_BYTES),
    (kind, handle) => state.get(kind, device, handle),
  );
  return {
    uses: [module, ...blocks],
    run: () => runProtected(blocks, resolve, (args) => definition.run(launch, ...args)),
  };
}
