import { LAUNCH_HEADER_BYTES, LaunchField } from '../../addon/cuda.js';
import type { BackendKernel, Launch } from '../../base/backend.js';
import type { KernelAttributes } from '../../base/description.js';
import { writeInt64 } from '../../base/scalar.js';
import type { KernelLayout, ParameterLayout } from '../../base/signature.js';
import type { Context } from './context.js';
import { SUCCESS } from './status.js';

/** CUfunction_attribute values. */
const Attribute = {
  maxThreadsPerBlock: 0,
  staticSharedBytes: 1,
  localBytes: 3,
  registers: 4,
  maxDynamicSharedBytes: 8,
};

export class CudaKernel implements BackendKernel {
  readonly layout: KernelLayout;
  readonly attributes: KernelAttributes;
  readonly #context: Context;
  readonly #handle: number;
  /** One native call with one reused argument is the cheapest way across. */
  readonly #packet: Uint8Array;
  readonly #header: Float64Array;
  readonly #arguments: DataView;
  /** A kernel must opt in to more than 48 KiB of shared memory. */
  #allowedSharedBytes: number;

  /** The context's lock is held, so none of these queries can block. */
  constructor(context: Context, handle: number, layout: KernelLayout) {
    const { calls } = context;
    const out: number[] = [];
    const read = (attribute: number) => {
      context.check('cuFuncGetAttribute', calls.cuFuncGetAttribute(context.handle, attribute, handle, out));
      return out[0] as number;
    };
    const status = calls.cuOccupancyMaxPotentialBlockSize(context.handle, handle, 0, 0, 0, out);
    context.check('cuOccupancyMaxPotentialBlockSize', status);
    const preferredBlockSize = out[1] as number;
    const staticSharedBytes = read(Attribute.staticSharedBytes);

    this.layout = layout;
    this.attributes = Object.freeze({
      maxThreadsPerBlock: read(Attribute.maxThreadsPerBlock),
      preferredBlockSize,
      registers: read(Attribute.registers),
      staticSharedBytes,
      maxDynamicSharedBytes: context.facts.limits.maxSharedBytes - staticSharedBytes,
      localBytes: read(Attribute.localBytes),
    });
    this.#context = context;
    this.#handle = handle;
    this.#allowedSharedBytes = read(Attribute.maxDynamicSharedBytes);

    const argumentBytes = layout.parameters.reduce(
      (end, { offset, size }) => Math.max(end, offset + size),
      0,
    );
    this.#packet = new Uint8Array(LAUNCH_HEADER_BYTES + Math.ceil(argumentBytes / 8) * 8);
    this.#header = new Float64Array(this.#packet.buffer);
    this.#arguments = new DataView(this.#packet.buffer, LAUNCH_HEADER_BYTES);
    this.#header[LaunchField.context] = context.handle;
    this.#header[LaunchField.kernel] = handle;
    this.#header[LaunchField.argumentBytes] = argumentBytes;
  }

  launch(stream: number, { grid, block, sharedBytes, values, pointers }: Launch): void {
    if (sharedBytes > this.#allowedSharedBytes) this.#allowAllSharedMemory();
    const header = this.#header;
    header[LaunchField.stream] = stream;
    header[LaunchField.sharedBytes] = sharedBytes;
    for (let axis = 0; axis < 3; axis++) {
      header[LaunchField.grid + axis] = grid[axis] as number;
      header[LaunchField.block + axis] = block[axis] as number;
    }
    const packed = this.#arguments;
    for (let at = values.byteLength - 4; at >= 0; at -= 4)
      packed.setInt32(at, values.getInt32(at, true), true);
    for (let index = 0; index < pointers.length; index++) {
      const span = pointers[index];
      const { offset } = this.layout.parameters[index] as ParameterLayout;
      if (span) writeInt64(packed, offset, span.memory + span.offset);
    }
    const status = this.#context.calls.cuLaunchKernel(this.#packet);
    if (status !== SUCCESS) {
      throw this.#context.failure('cuLaunchKernel', status, { lead: `Cannot launch ${this.layout.name}` });
    }
  }

  #allowAllSharedMemory(): void {
    const { calls, handle } = this.#context;
    const most = this.attributes.maxDynamicSharedBytes;
    const status = calls.cuFuncSetAttribute(handle, this.#handle, Attribute.maxDynamicSharedBytes, most);
    this.#context.check('cuFuncSetAttribute', status);
    this.#allowedSharedBytes = most;
  }
}
