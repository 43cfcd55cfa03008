// What a token says, and the signature that ties that to its memory. python/gpu_offload.py reads the same.

import { createHmac } from 'node:crypto';
import { checkRecord } from '../../base/check.js';
import type { DType } from '../../base/dtype.js';
import { OffloadError } from '../../base/errors.js';

/** Lets another thread or process of this user attach some device memory. It survives JSON. Pass it on unchanged. */
export interface ShareToken<T extends DType = DType> {
  /** A GPU's UUID, or `host`. */
  readonly device: string;
  readonly dtype: T;
  /** In elements. */
  readonly length: number;
  readonly writable: boolean;
  /** Set if an array was shared. */
  readonly array?: { readonly dtype: string; readonly shape: readonly number[] };
  /** Where the elements start in the memory, in bytes. */
  readonly offset: number;
  /** The size of the memory, in bytes. */
  readonly size: number;
  /** Finds the memory. */
  readonly secret: string;
  /** Covers all the other fields. */
  readonly signature: string;
}

export type Claims<T extends DType = DType> = Omit<ShareToken<T>, 'signature'>;

const HEX_OF_32_BYTES = /^[0-9a-f]{64}$/;
const MOST_AXES = 64;

/** The key goes only to those who hold the memory, so a token cannot be edited into another. */
function signatureOf(claims: Claims, key: string): string {
  const { device, dtype, length, writable, array, offset, size, secret } = claims;
  const fields = [device, dtype, length, writable, offset, size, secret, array?.dtype, array?.shape];
  return createHmac('sha256', key).update(JSON.stringify(fields)).digest('hex');
}

export function signed<T extends DType>(claims: Claims<T>, key: string): ShareToken<T> {
  return { ...claims, signature: signatureOf(claims, key) };
}

const damaged = () =>
  new OffloadError('NOT_FOUND', 'The token is damaged: it is not as share() made it. Pass it on unchanged');

const isText = (value: unknown) => typeof value === 'string';

/** A copy that cannot change, and has the form of a token. Only `verify` tells whether it is true. */
export function readToken(what: string, given: unknown): ShareToken {
  checkRecord(typeof given === 'string' ? `${what}, parsed if it came as JSON,` : what, given);
  const { device, dtype, length, writable, array, offset, size, secret, signature } = given;
  const { dtype: arrayType, shape } = Object(array);
  const isWellFormed =
    [device, dtype].every(isText) &&
    [length, offset, size].every(Number.isSafeInteger) &&
    typeof writable === 'boolean' &&
    [secret, signature].every((text) => isText(text) && HEX_OF_32_BYTES.test(text)) &&
    (array === undefined ||
      (isText(arrayType) &&
        Array.isArray(shape) &&
        shape.length <= MOST_AXES &&
        shape.every(Number.isSafeInteger)));
  if (!isWellFormed) throw damaged();
  const copy = { device, dtype, length, writable, offset, size, secret, signature };
  return (array ? { ...copy, array: { dtype: arrayType, shape: [...shape] } } : copy) as ShareToken;
}

export function verify(token: ShareToken, key: string): void {
  if (token.signature !== signatureOf(token, key)) throw damaged();
}
