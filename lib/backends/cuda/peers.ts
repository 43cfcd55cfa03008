import type { Context } from './context.js';
import { SUCCESS } from './status.js';

const PEER_ACCESS_ALREADY_ENABLED = 704;

/** By reader, then by owner. Keyed by each context's tenure, since releasing one ends its peer access. */
const access = new WeakMap<object, WeakMap<object, boolean>>();

async function enable(reader: Context, owner: Context): Promise<boolean> {
  const { background } = reader.calls;
  const out: number[] = [];
  const asked = await background.cuDeviceCanAccessPeer(reader.facts.handle, owner.facts.handle, out);
  if (asked !== SUCCESS || !out[0]) return false;
  const status = await reader.exclusive(() =>
    background.cuCtxEnablePeerAccess(reader.handle, owner.handle, 0),
  );
  // Another library that shares these contexts may have been first.
  return status === SUCCESS || status === PEER_ACCESS_ALREADY_ENABLED;
}

/**
 * Whether one context can read another's memory. Enabling that can block, so it is tried once for each pair,
 * in the background, and the answer is no until it has worked. Both contexts are held meanwhile.
 */
export function reaches(reader: Context, owner: Context): boolean {
  if (reader === owner) return true;
  const known = access.get(reader.tenure) ?? new WeakMap<object, boolean>();
  access.set(reader.tenure, known);
  if (!known.has(owner.tenure)) {
    known.set(owner.tenure, false);
    const attempt = enable(reader, owner).then((isEnabled) => known.set(owner.tenure, isEnabled));
    reader.keepUntil(attempt);
    owner.keepUntil(attempt);
  }
  return known.get(owner.tenure) === true;
}
