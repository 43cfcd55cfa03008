// Functions, which are written out at each call, and the names that they take from outside.

import type * as acorn from 'acorn';
import { describe } from '../../base/check.js';
import { isPlainObject, isSameBuiltin } from '../../base/realm.js';
import { builtinFor, globalNamed } from './builtins.js';
import type { Context } from './context.js';
import type { Listed } from './dependencies.js';
import { evaluate, test } from './expressions.js';
import {
  type BooleanOperand,
  bigintOf,
  booleanOf,
  type Compound,
  type Entity,
  isNullish,
  numberOf,
  type Operand,
  UNDEFINED,
} from './operand.js';
import { bindList, LONGEST_TUPLE, member, namesIn } from './references.js';
import { type Frame, type Lowering, type Origin, Scope } from './scope.js';
import { type FunctionNode, pathOf, type Source, sourceOf, textOf } from './source.js';
import { execute, hoist, partsOf } from './statements.js';
import { Uses } from './uses.js';

const MOST_CALLS_OPEN = 32;
const MOST_LISTED_NESTING = 8;

const descendantsOf = (node: acorn.AnyNode): acorn.AnyNode[] => [
  node,
  ...partsOf(node).flatMap(descendantsOf),
];

/** A function and its `uses`, as all passes share them. */
export class Program {
  readonly fn: object;
  readonly uses: Uses;
  readonly #sources = new Map<object, Source>();

  constructor(fn: object, uses: unknown) {
    this.fn = fn;
    this.uses = new Uses(uses);
  }

  sourceOf(fn: object, name: string): Source {
    const source = this.#sources.get(fn) ?? sourceOf(fn, name);
    this.#sources.set(fn, source);
    return source;
  }
}

export class FunctionLowering implements Lowering {
  readonly context: Context;
  /** Quotes a value that the program's function returns, unless it is just what a store leaves, as in `=> x[i]++`. */
  bareResult: string | undefined;
  readonly #program: Program;
  #callsOpen = 0;

  constructor(context: Context, program: Program) {
    this.context = context;
    this.#program = program;
  }

  /** Calls the program's own function. `given` names what the arguments come from. `finish` gets its result, and its errors quote the function. */
  run<T>(args: readonly Operand[], given: string, finish: (result: Operand) => T): T {
    const { fn } = this.#program;
    const { text, node } = this.#program.sourceOf(fn, this.context.target.name);
    const required = node.params.filter(({ type }) => type !== 'AssignmentPattern' && type !== 'RestElement');
    if (required.length > args.length)
      throw this.context.wholeRefusal(
        `it has ${required.length} parameters, but gets ${args.length}: one for each of ${given}, and a last one`,
      );
    return this.context.at(text, node, () => finish(this.#call({ fn, text }, undefined, node, args, 'main')));
  }

  evaluate(scope: Scope, node: acorn.AnyNode): Operand {
    return evaluate(this, scope, node);
  }

  test(scope: Scope, node: acorn.AnyNode): BooleanOperand {
    return test(this, scope, node);
  }

  returned(scope: Scope, node: acorn.AnyNode): Operand {
    const { context } = this;
    const { effects } = context;
    const result = this.evaluate(scope, node);
    if (scope.frame.isMain && context.effects === effects && !isNullish(result))
      this.bareResult ??= context.at(scope.frame.origin.text, node, () => context.quote);
    return result;
  }

  closure(scope: Scope, node: FunctionNode): Operand {
    scope.capture();
    return this.#entity(scope.idOf(node), scope.frame.origin, scope, node);
  }

  outside({ frame }: Scope, path: readonly string[]): Operand {
    const [operand, used] = this.#resolve(frame.origin.fn, path);
    return path.slice(used).reduce((owner, key) => member(this.context, owner, key), operand);
  }

  /** esbuild's `__name(fn, "name")`, under any name, or the `defineProperty` within it that a minifier has put there. */
  isNaming(scope: Scope, { callee, arguments: args }: acorn.CallExpression): boolean {
    const [path, named, label] = [pathOf(callee), ...args];
    const isLabel =
      label?.type === 'TemplateLiteral' || (label?.type === 'Literal' && typeof label.value === 'string');
    if (!path || !isLabel || scope.find(path[0] as string) || !this.#isFunction(scope, named)) return false;
    const { uses } = this.#program;
    const { fn } = scope.frame.origin;
    if (uses.find(fn, path)) return false;
    const closure = uses.closureOf(fn);
    const wrapper = closure.find(path)?.value;
    if (args.length === 3) return wrapper === Object.defineProperty && Reflect.get(label, 'value') === 'name';
    if (!closure.isVisible) return args.length === 2;
    return typeof wrapper === 'function' && /["'`]name["'`],\s*\{\s*value/.test(textOf(wrapper));
  }

  #isFunction(scope: Scope, node: acorn.AnyNode | undefined): boolean {
    if (node?.type !== 'Identifier') return node?.type.endsWith('FunctionExpression') === true;
    return scope.find(node.name) !== undefined && this.evaluate(scope, node).kind === 'entity';
  }

  /** With how many of the path's names it has taken. */
  #resolve(fn: object, path: readonly string[]): [Operand, number] {
    const { uses } = this.#program;
    const [root] = path as [string];
    const global = globalNamed(this.context, root);
    const shadow = global && uses.closureOf(fn).find([root]);
    if (global && (!shadow || isSameBuiltin(Reflect.get(globalThis, root), shadow.value))) return [global, 1];
    const found = uses.find(fn, path);
    if (found) return [this.#operandOf(found[0]), found[1]];
    if (root === 'console')
      throw this.context.refusal("there is no console. Call print(), of a kernel's last parameter");
    if (root === 'arguments') throw this.context.refusal('there is no arguments. Name the parameters');
    const name = path.join('.');
    if (uses.placeOf(path) >= 0)
      throw this.context.refusal(
        `this ${name} is another than the one in uses. List it too, under a name of its own`,
      );
    throw this.context.refusal(
      `${name} is from outside the function, which cannot see its closure. Pass it as an argument, or list it in uses: () => [${name}]`,
    );
  }

  #operandOf(listed: Listed, isElement = false): Operand {
    const { context } = this;
    const { name, index, keys } = listed;
    const value = this.#program.uses.read(listed);
    if (typeof value === 'number') return numberOf(value);
    if (typeof value === 'bigint') return bigintOf(value);
    if (typeof value === 'boolean') return booleanOf(value);
    if (typeof value === 'string' || value === null) return { kind: 'literal', value };
    if (value === undefined) return { ...UNDEFINED, reason: `${name} is undefined` };
    const builtin = builtinFor(context, value);
    if (builtin) return builtin;
    const id = `listed ${JSON.stringify([index, keys])}`;
    if (typeof value === 'function') {
      const { text, node } = this.#program.sourceOf(value, `${name}, which ${context.target.name} calls`);
      return this.#entity(id, { fn: value, text }, undefined, node);
    }
    const part = (key: string, isWithinTuple = false) =>
      this.#operandOf({ name: `${name}.${key}`, index, keys: [...keys, key] }, isWithinTuple);
    const compound = (kind: Compound['kind'], own: readonly string[]): Compound => {
      context.charge(own.length);
      const constants = new Map(own.map((key) => [key, part(key, true)]));
      return { kind, id, keys: own, constants, isWritten: false, isCopied: false };
    };
    const isShallow = keys.length < MOST_LISTED_NESTING;
    if (isShallow && Array.isArray(value) && value.length <= LONGEST_TUPLE) {
      part('length');
      return compound('tuple', Array.from(value.keys(), String));
    }
    // An index may choose among a tuple's objects, so all of each is read. Of another, only what is used is.
    if (isShallow && isElement && isPlainObject(value)) return compound('object', Object.keys(value));
    if (/^\[object (Object|Module)\]$/.test(Object.prototype.toString.call(value)))
      return { kind: 'entity', id, name: `the object ${name}`, member: (key) => part(key) };
    throw context.refusal(
      `${name} is ${describe(value)}. List numbers, functions, objects, and tuples of up to ${LONGEST_TUPLE} elements, and pass arrays as arguments`,
    );
  }

  #entity(id: string, origin: Origin, outer: Scope | undefined, node: FunctionNode): Entity {
    const call = (args: readonly Operand[], site: string) => this.#call(origin, outer, node, args, site);
    return { kind: 'entity', id, name: 'a function', call };
  }

  #call(
    origin: Origin,
    outer: Scope | undefined,
    node: FunctionNode,
    args: readonly Operand[],
    site: string,
  ): Operand {
    const { context } = this;
    if (node.async || node.generator)
      throw context.refusal('a function here cannot be async or a generator. Write an ordinary one');
    if (this.#callsOpen === MOST_CALLS_OPEN)
      throw context.refusal(`it recurses, or lies within ${MOST_CALLS_OPEN} calls. Write a loop`);
    this.#callsOpen++;
    try {
      const frame: Frame = { origin, exits: [], isMain: this.#callsOpen === 1 };
      // Such a function knows its own name, unless something within it takes that.
      const self = new Scope(`${site} self`, frame, outer);
      if (node.id && (node as acorn.AnyNode).type === 'FunctionExpression')
        context.flow.state.cells.set(
          self.declare(node.id.name, true).cell,
          this.#entity(self.id, origin, outer, node),
        );
      const parameters = new Scope(site, frame, self);
      for (const name of node.params.flatMap(namesIn)) parameters.declare(name, false);
      bindList(this, parameters, node.params, () => args, true);
      const { body } = node;
      const result =
        body.type === 'BlockStatement' ? this.#body(parameters, body) : this.returned(parameters, body);
      parameters.close(context);
      self.close(context);
      return result;
    } finally {
      this.#callsOpen--;
    }
  }

  #body(parameters: Scope, body: acorn.BlockStatement): Operand {
    const { context } = this;
    const { frame } = parameters;
    const scope = new Scope(`${parameters.id} body`, frame, parameters);
    const all = descendantsOf(body);
    for (const node of all) {
      if (node.type !== 'VariableDeclaration' || node.kind !== 'var') continue;
      for (const name of node.declarations.flatMap(({ id }) => namesIn(id))) {
        const { cells } = context.flow.state;
        const given = cells.get(`${parameters.id}/${name}`) ?? {
          ...UNDEFINED,
          reason: 'it has not been assigned to',
        };
        cells.set(scope.declare(name, false).cell, given);
      }
    }
    hoist(this, scope, body.body);
    const last = body.body.at(-1);
    const write = (): Operand => {
      for (const statement of body.body) {
        if (statement !== last || last.type !== 'ReturnStatement') execute(this, scope, statement);
        else if (last.argument) return this.returned(scope, last.argument);
      }
      return { ...UNDEFINED, reason: 'the function returns nothing' };
    };
    // With no join, a result keeps all that is known of it.
    const returnsEarly = all.some((node) => node.type === 'ReturnStatement' && node !== last);
    const result = !returnsEarly
      ? write()
      : context.flow.region(scope.id, (end) => {
          frame.end = end;
          return write();
        });
    scope.close(context);
    return result;
  }
}
