// An array as the user holds it: one owner of a node. namespace.ts adds the methods that build nodes, and
// types/interfaces.ts has the public type.

import { inspect } from 'node:util';
import { LENDER, type Lender } from '../api/array-input.js';
import { type DeviceBuffer, isSharedAsWritable, type ShareOptions } from '../api/buffer.js';
import { Device } from '../api/device.js';
import type { Wait } from '../api/stream.js';
import type { TypedArray } from '../base/dtype.js';
import { disposedError, OffloadError } from '../base/errors.js';
import { guardElements, identities } from '../base/handle.js';
import { rejecting } from '../runtime/graph/recording.js';
import type { ShareToken } from '../runtime/sharing/token.js';
import { type ArrayDType, storedTypeOf } from './elements/dtypes.js';
import type { Engine } from './engine/engine.js';
import { apartFromShared, isShareable, shareNode } from './engine/sharing.js';
import type { Node } from './graph/node.js';
import { formatShape, type Shape } from './graph/shape.js';
import { checkNestable, nest } from './nested.js';
import { joinScope, type Membership } from './scope.js';

/** What the arrays of one open device share. */
export interface Home {
  readonly device: Device;
  readonly engine: Engine;
  readonly np: object;
}

const newIdentity = identities('NDArray');

export class NDArray {
  readonly identity = newIdentity();
  readonly #home: Home;
  #node: Node;
  readonly #membership: Membership | undefined;
  #isDisposed = false;
  #shape: Shape | undefined;
  #moving: Promise<void> | undefined;

  private constructor(home: Home, node: Node) {
    if (!home?.engine) throw new TypeError('NDArray is only for instanceof; use np.asarray() or np.zeros()');
    this.#home = home;
    this.#node = node.retain();
    this.#membership = joinScope(this, node);
  }

  static of(home: Home, node: Node): NDArray {
    const array = new NDArray(home, apartFromShared(node));
    try {
      home.engine.noteArray(array.#node);
    } catch (error) {
      array.dispose();
      throw error;
    }
    return array;
  }

  static attached(home: Home, node: Node): NDArray {
    return new NDArray(home, node);
  }

  /** Noting one node can start an evaluation, which must know that the others are wanted. */
  static ofEach(home: Home, nodes: readonly Node[]): NDArray[] {
    const arrays = nodes.map((node) => new NDArray(home, apartFromShared(node)));
    try {
      for (const array of arrays) home.engine.noteArray(array.#node);
    } catch (error) {
      for (const array of arrays) array.dispose();
      throw error;
    }
    return arrays;
  }

  static is(value: unknown): value is NDArray {
    return typeof value === 'object' && value !== null && #node in value;
  }

  static homeOf(array: NDArray): Home {
    return array.#home;
  }

  static membershipOf(value: object): Membership | undefined {
    return #node in value ? value.#membership : undefined;
  }

  /** Undefined unless the value is an array that `home` can use. Then `refusal` says why not. */
  static nodeOf(value: unknown, home: Home): Node | undefined {
    return NDArray.is(value) && value.#home === home && value.#isLive ? value.#node : undefined;
  }

  static refusal(array: NDArray, home: Home, what: string): Error {
    if (array.#home !== home) {
      const [own, wanted] = [array.#home.device.info.id, home.device.info.id];
      const which = own === wanted ? `another open of ${own}` : `${own}, not ${wanted}`;
      return new TypeError(`${what} belongs to another device: ${which}`);
    }
    if (!array.#membership?.isEnded) return disposedError(what);
    const remedy = 'return it from the scope, or call keep() on it';
    return new OffloadError('DISPOSED', `${what} was disposed when its scope ended; ${remedy}`);
  }

  static readonly #lender: Lender = {
    check(array, dtype, what) {
      const own = (array as NDArray).#usableNode(what).dtype;
      if (dtype !== undefined && storedTypeOf(own) !== dtype)
        throw new TypeError(`${what} must be an array of ${dtype}, but got one of ${own}; use astype()`);
    },
    lend(objects) {
      const arrays = objects as readonly NDArray[];
      const home = (arrays[0] as NDArray).#home;
      // Those of another device are refused as its buffers would be.
      const own = arrays.filter((array) => array.#home === home);
      const lent = home.engine.lend(own.map((array) => array.#node));
      return arrays.map((array) => lent[own.indexOf(array)] ?? array.toBuffer());
    },
  };

  get shape(): Shape {
    // Nodes share their shapes, so the user gets a copy.
    this.#shape ??= Object.freeze(this.#node.shape.slice());
    return this.#shape;
  }

  get ndim(): number {
    return this.#node.shape.length;
  }

  get size(): number {
    return this.#node.size;
  }

  /** Without it, loops and typed arrays would take an array for an empty one. */
  get length(): never {
    throw new TypeError('An array has no length; use size or shape, or await read() for its elements');
  }

  get dtype(): ArrayDType {
    return this.#node.dtype;
  }

  get np(): object {
    return this.#home.np;
  }

  read(options?: Wait): Promise<TypedArray> {
    return rejecting(() => this.#home.engine.read(this.#usableNode(), 'read()', options));
  }

  toArray(options?: Wait): Promise<unknown> {
    return rejecting(() => {
      const node = this.#usableNode();
      checkNestable(node.dtype, node.shape);
      return this.#readNested(node, node.shape, 'toArray()', options);
    });
  }

  item(options?: Wait): Promise<unknown> {
    return rejecting(() => {
      const node = this.#usableNode();
      if (node.size === 1) return this.#readNested(node, [], 'item()', options);
      throw new RangeError(
        `item() needs an array of one element, but its shape is ${formatShape(node.shape)}`,
      );
    });
  }

  eval(): this {
    this.#home.engine.evaluate([this.#usableNode()]);
    return this;
  }

  keep(): this {
    this.#usableNode();
    if (this.#membership) this.#membership.scope = undefined;
    return this;
  }

  toBuffer(): DeviceBuffer {
    return this.#home.engine.toBuffer(this.#usableNode());
  }

  share(options?: ShareOptions): Promise<ShareToken> {
    return rejecting(() => {
      const writable = isSharedAsWritable(options);
      const node = this.#usableNode();
      if (isShareable(node, writable))
        return shareNode(Device.sessionOf(this.#home.device).runtime, node, writable);
      this.#moving ??= this.#moveTo(this.#home.engine.shareableCopy(node));
      return this.#moving.then(() => this.share({ writable }));
    });
  }

  dispose(): void {
    if (!this.#isLive) return;
    this.#isDisposed = true;
    if (this.#membership) this.#membership.scope = undefined;
    this.#node.release();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  [Symbol.toPrimitive](hint: string): string {
    if (hint === 'string') return this.toString();
    throw new TypeError(
      'An array is not a number, and operators do not work on it; ' +
        'use methods such as add() and greater(), or await item() for its value',
    );
  }

  [inspect.custom](): string {
    return `NDArray<${this.dtype}> ${formatShape(this.#node.shape)}${this.#isLive ? '' : ' (disposed)'}`;
  }

  get [Symbol.toStringTag](): string {
    return 'NDArray';
  }

  get [LENDER](): Lender {
    return NDArray.#lender;
  }

  get #isLive(): boolean {
    return !this.#isDisposed && this.#membership?.isEnded !== true;
  }

  #usableNode(what = 'The array'): Node {
    if (!this.#isLive) throw NDArray.refusal(this, this.#home, what);
    return this.#node;
  }

  /** Others may write the new node's memory, so the arrays that were made from this one keep the old node. */
  async #moveTo(copying: Promise<Node>): Promise<void> {
    try {
      const copy = (await copying).retain();
      if (!this.#isLive) return copy.release();
      this.#node.release();
      this.#node = copy;
      if (this.#membership) this.#membership.node = copy;
    } finally {
      this.#moving = undefined;
    }
  }

  #readNested(node: Node, shape: Shape, method: string, options: Wait | undefined): Promise<unknown> {
    const { dtype } = node;
    return this.#home.engine.read(node, method, options).then((flat) => nest(flat, dtype, shape));
  }
}

guardElements(NDArray.prototype, 'An array', 'toArray()', 'at() and with()');
