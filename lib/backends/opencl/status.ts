import type { Status } from '../../addon/opencl.js';
import { type ErrorCode, OffloadError } from '../../base/errors.js';

export const SUCCESS = 0;
export const INVALID_VALUE = -30;
export const COMPILER_NOT_AVAILABLE = -3;
export const ALLOCATION_FAILURE = -4;
export const OUT_OF_RESOURCES = -5;
export const OUT_OF_HOST_MEMORY = -6;
export const COPY_OVERLAP = -8;
export const INVALID_BUFFER_SIZE = -61;
const ERROR_IN_WAIT_LIST = -14;
const INVALID_COMMAND_QUEUE = -36;
const NVIDIA_ILLEGAL_ACCESS = -9999;

/** Runs of consecutive codes, counting down from the first. */
const NAME_RUNS: readonly (readonly [first: number, names: string])[] = [
  [
    0,
    `SUCCESS DEVICE_NOT_FOUND DEVICE_NOT_AVAILABLE COMPILER_NOT_AVAILABLE MEM_OBJECT_ALLOCATION_FAILURE
    OUT_OF_RESOURCES OUT_OF_HOST_MEMORY PROFILING_INFO_NOT_AVAILABLE MEM_COPY_OVERLAP IMAGE_FORMAT_MISMATCH
    IMAGE_FORMAT_NOT_SUPPORTED BUILD_PROGRAM_FAILURE MAP_FAILURE MISALIGNED_SUB_BUFFER_OFFSET
    EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST COMPILE_PROGRAM_FAILURE LINKER_NOT_AVAILABLE
    LINK_PROGRAM_FAILURE DEVICE_PARTITION_FAILED KERNEL_ARG_INFO_NOT_AVAILABLE`,
  ],
  [
    -30,
    `INVALID_VALUE INVALID_DEVICE_TYPE INVALID_PLATFORM INVALID_DEVICE INVALID_CONTEXT
    INVALID_QUEUE_PROPERTIES INVALID_COMMAND_QUEUE INVALID_HOST_PTR INVALID_MEM_OBJECT
    INVALID_IMAGE_FORMAT_DESCRIPTOR INVALID_IMAGE_SIZE INVALID_SAMPLER INVALID_BINARY INVALID_BUILD_OPTIONS
    INVALID_PROGRAM INVALID_PROGRAM_EXECUTABLE INVALID_KERNEL_NAME INVALID_KERNEL_DEFINITION INVALID_KERNEL
    INVALID_ARG_INDEX INVALID_ARG_VALUE INVALID_ARG_SIZE INVALID_KERNEL_ARGS INVALID_WORK_DIMENSION
    INVALID_WORK_GROUP_SIZE INVALID_WORK_ITEM_SIZE INVALID_GLOBAL_OFFSET INVALID_EVENT_WAIT_LIST
    INVALID_EVENT INVALID_OPERATION INVALID_GL_OBJECT INVALID_BUFFER_SIZE INVALID_MIP_LEVEL
    INVALID_GLOBAL_WORK_SIZE INVALID_PROPERTY INVALID_IMAGE_DESCRIPTOR INVALID_COMPILER_OPTIONS
    INVALID_LINKER_OPTIONS INVALID_DEVICE_PARTITION_COUNT INVALID_PIPE_SIZE INVALID_DEVICE_QUEUE
    INVALID_SPEC_ID MAX_SIZE_RESTRICTION_EXCEEDED`,
  ],
  [-1000, 'INVALID_GL_SHAREGROUP_REFERENCE_KHR PLATFORM_NOT_FOUND_KHR'],
];

const NAMES = new Map(
  NAME_RUNS.flatMap(([first, names]) =>
    names.split(/\s+/).map((name, index): [Status, string] => [first - index, `CL_${name}`]),
  ),
).set(NVIDIA_ILLEGAL_ACCESS, 'NVIDIA_ILLEGAL_ACCESS');

export function statusName(status: Status): string {
  return NAMES.get(status) ?? `OpenCL status ${status}`;
}

/** Whether a call that gives this is reporting earlier work's fault. Our queues are otherwise valid. */
export function isFault(status: Status): boolean {
  return (
    status === NVIDIA_ILLEGAL_ACCESS || status === INVALID_COMMAND_QUEUE || status === ERROR_IN_WAIT_LIST
  );
}

export interface Circumstances {
  code?: ErrorCode;
  /** What was being done, as the start of a sentence. */
  lead?: string;
  /** Sentences to end with. */
  advice?: string;
  log?: string;
}

export function driverError(call: string, status: Status, circumstances: Circumstances = {}): OffloadError {
  const isShortage = status === ALLOCATION_FAILURE || status === OUT_OF_HOST_MEMORY;
  const { code = isShortage ? 'OUT_OF_MEMORY' : 'DRIVER_ERROR', lead, advice, log } = circumstances;
  const name = statusName(status);
  const message = `${lead ? `${lead}: ` : ''}${call} gave ${name}${advice ? `. ${advice}` : ''}${log ? `\n${log}` : ''}`;
  return new OffloadError(code, message, { call, status: name, log });
}
