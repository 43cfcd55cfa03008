import { AsyncLocalStorage } from 'node:async_hooks';
import { isMap, isSet } from 'node:util/types';
import { MarkedRequest } from '../runtime/memory/requests.js';
import type { Node } from './graph/node.js';

const storage = new AsyncLocalStorage<Scope>();
const openScopes = new Set<Scope>();

/**
 * What a scope has of one array. The array is held weakly but its node is not, so that every node is released, and
 * none is collected while it still counts as a consumer of its inputs. That would keep their memory past the scope.
 */
export class Membership {
  node: Node;
  /** Undefined once the array is kept, disposed of, or returned from the outermost scope. */
  scope: Scope | undefined;
  /** Whether the scope has released the array's hold on the node. */
  isEnded = false;
  #array: object | undefined;
  #weakArray: WeakRef<object> | undefined;

  constructor(array: object, node: Node) {
    this.#array = array;
    this.node = node;
  }

  get isCollected(): boolean {
    return this.#weakArray !== undefined && this.#weakArray.deref() === undefined;
  }

  weaken(): void {
    if (this.#array) this.#weakArray = new WeakRef(this.#array);
    this.#array = undefined;
  }

  end(): void {
    this.scope = undefined;
    this.isEnded = true;
    this.node.release();
  }
}

let isWatching = false;

/** One object that is garbage from the start tells of a collection, for far less than registering every array. */
const collections = new FinalizationRegistry<undefined>(() => {
  isWatching = false;
  for (const scope of openScopes) scope.releaseCollected();
});

function watchForCollection(): void {
  if (!isWatching) collections.register({}, undefined);
  isWatching = true;
}

class Scope {
  readonly #parent = currentScope();
  readonly request: MarkedRequest = new MarkedRequest(this.#parent?.request);
  /** Those whose arrays are held weakly. */
  #older: Membership[] = [];
  /** A `WeakRef` costs more than a node, and keeps its target until the running code yields. So it is made then. */
  #recent: Membership[] = [];

  /** Work that a scope started can outlive it, and then belongs to the scopes around it. */
  static nearestOpen(innermost: Scope | undefined): Scope | undefined {
    let scope = innermost;
    while (scope && !openScopes.has(scope)) scope = scope.#parent;
    return scope;
  }

  add(member: Membership): Membership {
    member.scope = this;
    if (this.#recent.push(member) === 1) queueMicrotask(() => this.#weakenRecent());
    return member;
  }

  releaseCollected(): void {
    for (const member of this.#older) if (member.scope === this && member.isCollected) member.end();
    this.#older = this.#older.filter(({ scope }) => scope === this);
    if (this.#older.length > 0) watchForCollection();
  }

  /** Those of its arrays that `findSurvivors` gives pass to the scope around it. */
  end(findSurvivors?: () => Iterable<Membership>): void {
    const members = this.#older.concat(this.#recent);
    this.#older = [];
    this.#recent = [];
    openScopes.delete(this);
    this.request.hasEnded = true;
    // While it is enabled, every `await` in the process is slower.
    if (openScopes.size === 0) storage.disable();
    if (members.length === 0) return;

    const heir = Scope.nearestOpen(this.#parent);
    for (const member of findSurvivors?.() ?? []) {
      if (member.scope !== this) continue;
      member.scope = undefined;
      heir?.add(member);
    }
    for (const member of members) if (member.scope === this) member.end();
  }

  #weakenRecent(): void {
    for (const member of this.#recent) {
      if (member.scope !== this) continue;
      member.weaken();
      this.#older.push(member);
      watchForCollection();
    }
    this.#recent = [];
  }
}

const currentScope = (): Scope | undefined =>
  openScopes.size === 0 ? undefined : Scope.nearestOpen(storage.getStore());

/** Undefined outside every scope. */
export const currentRequest = (): MarkedRequest | undefined => currentScope()?.request;

/** For a new array, which has retained its node. Undefined outside every scope. */
export const joinScope = (array: object, node: Node): Membership | undefined =>
  currentScope()?.add(new Membership(array, node));

/** Every object in a result. Getters are not called, since they could make arrays or throw. */
function objectsIn(result: unknown): Set<object> {
  const found = new Set<object>();
  const note = (value: unknown) => {
    if (typeof value === 'object' && value !== null && !ArrayBuffer.isView(value)) found.add(value);
  };
  note(result);
  // A set's iterator also visits what is added on the way, so depth and cycles need no care.
  for (const object of found) {
    if (isMap(object)) for (const key of object.keys()) note(key);
    if (Array.isArray(object) || isMap(object) || isSet(object)) object.forEach(note);
    else
      for (const key of Reflect.ownKeys(object)) note(Reflect.getOwnPropertyDescriptor(object, key)?.value);
  }
  return found;
}

const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';

/** `membershipOf` knows an array from any other object. */
export function runInScope(
  work: () => unknown,
  membershipOf: (value: object) => Membership | undefined,
): unknown {
  const scope = new Scope();
  const succeed = (result: unknown) => {
    scope.end(() => [...objectsIn(result)].flatMap((object) => membershipOf(object) ?? []));
    return result;
  };
  const fail = (error: unknown) => {
    scope.end();
    throw error;
  };
  openScopes.add(scope);
  let result: unknown;
  try {
    result = storage.run(scope, work);
    if (isThenable(result)) return Promise.resolve(result).then(succeed, fail);
  } catch (error) {
    return fail(error);
  }
  return succeed(result);
}
