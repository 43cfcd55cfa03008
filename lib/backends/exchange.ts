import { createHash } from 'node:crypto';
import { constants } from 'node:os';
import { performance } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import { getSystemErrorName } from 'node:util';
import type { SharingCalls } from '../addon/sharing.js';
import { OffloadError } from '../base/errors.js';
import type { Exchange } from '../base/sharing.js';

/** A holder can be stopped after it has accepted. The next attempt then goes to another. */
const ATTEMPT_MS = 250;
const PATIENCE_SECONDS = 10;

const { EACCES, EAGAIN, ECONNREFUSED, EMFILE } = constants.errno;

/** Every user can list the names, so one must not give its secret away. */
const nameOf = (secret: string) => `gpu-offload/${createHash('sha256').update(secret).digest('hex')}`;

export function sharingError(errno: number): OffloadError {
  const status = getSystemErrorName(-errno);
  const advice = errno === EMFILE ? '. Each shared buffer takes two descriptors; see ulimit -n' : '';
  return new OffloadError('DRIVER_ERROR', `The system refused to share memory, with ${status}${advice}`, {
    status,
  });
}

function refusal(errno: number): OffloadError {
  const reason = {
    [ECONNREFUSED]:
      'its last holder has let go, or the token is damaged, or it is from another machine or network namespace',
    [EACCES]: 'it belongs to another user',
    [EAGAIN]: `none of its holders has answered in ${PATIENCE_SECONDS} s, so they may be stopped`,
  }[errno];
  return reason
    ? new OffloadError('NOT_FOUND', `The token's memory cannot be found: ${reason}`)
    : sharingError(errno);
}

export function exchangeOf(calls: SharingCalls): Exchange {
  return {
    serve(descriptor, secret, key) {
      const errno = calls.serve(descriptor, nameOf(secret), secret, key);
      if (errno !== 0) throw sharingError(errno);
    },
    async fetch(secret) {
      const deadline = performance.now() + 1000 * PATIENCE_SECONDS;
      for (; ; await setTimeout(1)) {
        const fetched = await calls.fetch(nameOf(secret), secret, ATTEMPT_MS);
        if (fetched.errno === 0) return fetched;
        if (fetched.errno !== EAGAIN || performance.now() > deadline) throw refusal(fetched.errno);
      }
    },
    withdraw: (descriptor) => calls.withdraw(descriptor),
    close: (descriptor) => calls.close(descriptor),
    closeInBackground: (descriptor) => calls.closeInBackground(descriptor),
  };
}
