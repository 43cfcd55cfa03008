// The public classes keep their state private, so Node and test runners would take them all for one empty object.

import { type InspectOptions, inspect } from 'node:util';

const SHARE = 'Send the token from share() and attach() it there, or compare what read() gives';
const REMEDIES: Readonly<Record<string, string>> = {
  DeviceBuffer: SHARE,
  NDArray: SHARE,
  Device: 'Call openDevice() there, and share() its buffers',
};

let handlesMade = 0;

/**
 * Gives the value of a handle's one enumerable property. No two are equal, so no two handles are, however deep the
 * comparison. `postMessage` and `structuredClone` refuse a symbol, and quote its description. A class shares one, since
 * V8 makes symbols in its old generation.
 */
export function identities(className: string): () => object {
  const remedy = REMEDIES[className] ?? 'Make another there';
  const rule = Symbol(`This ${className} cannot go to another thread, and equals only itself. ${remedy}`);
  return () => ({ number: ++handlesMade, rule });
}

/** An index, or what NumPy's brackets take. */
const isIndex = (key: string | symbol): boolean => typeof key === 'string' && /^[-\d:.]/.test(key);

/**
 * Makes it an error to take a class's instances for their elements. Brackets would silently give `undefined`, and
 * `Blob`, `fetch`, `Buffer.from` and typed arrays would make text, zeros or NaNs.
 *
 * A proxy ends the chain of prototypes, so only a key that the class lacks pays for it. Keep such keys, and an
 * `instanceof` that fails, off hot paths.
 */
export function guardElements(prototype: object, owner: string, method: string, instead: string): void {
  const refusal =
    (consequence: string, more = '') =>
    () => {
      throw new TypeError(
        `${owner}'s elements are on the device, so ${consequence}; await ${method} for them${more}`,
      );
    };
  const asMethod = (value: unknown) => ({ value, writable: true, configurable: true });
  const refuseIndex = refusal('it cannot be indexed or copied as a typed array is', `, or use ${instead}`);
  const traps: ProxyHandler<object> = {
    has: (target, key) => isIndex(key) || key in target,
    get: (target, key, self) => (isIndex(key) ? refuseIndex() : Reflect.get(target, key, self)),
    set: (target, key, value, self) => (isIndex(key) ? refuseIndex() : Reflect.set(target, key, value, self)),
  };
  Object.setPrototypeOf(prototype, new Proxy({}, traps));
  Object.defineProperties(prototype, {
    // A promise looks for it in each result.
    // biome-ignore lint/suspicious/noThenProperty: it is no function
    then: asMethod(undefined),
    toString: asMethod(refusal('it is not a string')),
    toJSON: asMethod(refusal('it has no JSON')),
    // Without this, Jest calls every getter to show a difference, and reports what one throws.
    [Symbol.for('@jest/serializableProperties')]: { value: ['identity'] },
  });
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
