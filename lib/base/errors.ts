/** The stable codes of {@link OffloadError}. */
export type ErrorCode =
  | 'NO_DEVICE'
  | 'NO_COMPILER'
  | 'OUT_OF_MEMORY'
  | 'COMPILE_FAILED'
  | 'LINK_FAILED'
  | 'INVALID_IMAGE'
  | 'NOT_FOUND'
  | 'DISPOSED'
  | 'DEVICE_LOST'
  | 'CONFLICT'
  | 'OUT_OF_BOUNDS'
  | 'LINALG_FAILED'
  | 'INVALID_FILE'
  | 'HOST_CALL_FAILED'
  | 'GROUP_FAILED'
  | 'UNSUPPORTED'
  | 'DRIVER_ERROR';

export interface ErrorDetails {
  call?: string | undefined;
  status?: string | undefined;
  log?: string | undefined;
  cause?: unknown;
}

/**
 * Every failure that is not misuse. Misuse is a `TypeError` or a `RangeError`.
 *
 * @example
 * ```ts
 * try {
 *   module.kernel('missing');
 * } catch (error) {
 *   if (error instanceof OffloadError) console.log(error.code); // => NOT_FOUND
 * }
 * ```
 */
export class OffloadError extends Error {
  readonly code: ErrorCode;
  /** The driver call that reported the failure, such as `cuMemAlloc`. */
  readonly call: string | undefined;
  /** The driver's name for its status, such as `CUDA_ERROR_OUT_OF_MEMORY`. */
  readonly status: string | undefined;
  /** The compiler's or the linker's output. */
  readonly log: string | undefined;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.call = details.call;
    this.status = details.status;
    this.log = details.log;
  }

  static {
    OffloadError.prototype.name = 'OffloadError';
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is OffloadError {
  return error instanceof OffloadError && error.code === code;
}

export function disposedError(what: string): OffloadError {
  return new OffloadError('DISPOSED', `${what} has been disposed`);
}
