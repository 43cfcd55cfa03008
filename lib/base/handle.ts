// The public classes keep their state private, so Node and test runners would take them all for one empty object.

import { type InspectOptions, inspect } from 'node:util';

const SHARE = 'Send the token from share() and attach() it there';
const REMEDIES: Readonly<Record<string, string>> = {
  DeviceBuffer: SHARE,
  NDArray: SHARE,
  Device: 'Call openDevice() there, and share() its buffers',
};

/**
 * Gives the value of a handle's one enumerable property. No two are equal, so no two handles are, however deep the
 * comparison. `postMessage` and `structuredClone` refuse a symbol, and quote its description.
 */
export function identities(className: string): () => symbol {
  const remedy = REMEDIES[className] ?? 'Make another there';
  const description = `This ${className} cannot go to another thread. ${remedy}`;
  return () => Symbol(description);
}

/** For `console.log`. Facts that are undefined are left out. */
export function show(
  handle: { [Symbol.toStringTag]: string },
  facts: object,
  options?: InspectOptions,
): string {
  const known = Object.entries(facts).filter(([, value]) => value !== undefined);
  return `${handle[Symbol.toStringTag]} ${inspect(Object.fromEntries(known), { ...options, depth: 2 })}`;
}
