// Makes each definition a function of a device's namespace and, if its first parameter is one array, a method.

import { isPromise } from 'node:util/types';
import type { Device } from '../api/device.js';
import { wrongType } from '../base/check.js';
import { rejecting } from '../runtime/graph/recording.js';
import { Engine } from './engine/engine.js';
import { BINARY } from './functions/binary.js';
import { Call, type Definition, type Definitions, type Result } from './functions/call.js';
import { COMPARISONS } from './functions/comparison.js';
import { attach, CONVERSIONS, upload } from './functions/conversion.js';
import { COUNTING, COUNTING_LATER } from './functions/counting.js';
import { CREATION, CREATION_FROM_ARRAYS, meshgrid } from './functions/creation.js';
import { CASTS, TYPE_QUERIES } from './functions/data-types.js';
import { DECOMPOSITIONS } from './functions/decompositions.js';
import { FFT } from './functions/fft.js';
import { FILES } from './functions/files.js';
import { at, INDEXING, update } from './functions/indexing.js';
import { EXTENDING, JOINING } from './functions/joining.js';
import { broadcastArrays, MANIPULATION, transpose } from './functions/manipulation.js';
import { MAPPING } from './functions/map.js';
import { CONTRACTIONS, LINALG_PRODUCTS, PRODUCTS } from './functions/products.js';
import { RANDOM } from './functions/random.js';
import { SEARCHING } from './functions/searching.js';
import { SORTING, SORTING_LATER } from './functions/sorting.js';
import { STATISTICS } from './functions/statistics.js';
import { UNARY } from './functions/unary.js';
import { Node } from './graph/node.js';
import { type Home, NDArray } from './ndarray.js';
import { runInScope } from './scope.js';
import type { ArrayFunctions, Arrays } from './types/interfaces.js';

/** The shapes of their results depend on the data, so they give promises, and reject where others throw. */
const LATER = { ...COUNTING_LATER, ...SORTING_LATER };

/** Functions that are also methods. */
const OF_ONE_ARRAY = {
  ...UNARY,
  ...BINARY,
  ...COMPARISONS,
  ...CASTS,
  ...CREATION_FROM_ARRAYS,
  ...MANIPULATION,
  ...EXTENDING,
  ...INDEXING,
  ...STATISTICS,
  ...SEARCHING,
  ...COUNTING,
  ...SORTING,
  ...PRODUCTS,
  ...LATER,
} satisfies Record<keyof ArrayFunctions<'method'>, Definition>;

const DEFINITIONS = { ...OF_ONE_ARRAY, ...CONVERSIONS, ...CREATION, ...JOINING, ...MAPPING };

const EXTENSIONS = {
  fft: FFT satisfies Record<keyof Arrays['fft'], Definition>,
  linalg: { ...LINALG_PRODUCTS, ...DECOMPOSITIONS } satisfies Record<keyof Arrays['linalg'], Definition>,
};

/** Functions that take any number of arguments, or that do not simply give arrays. */
const OTHERS = {
  ...TYPE_QUERIES,
  ...CONTRACTIONS,
  ...RANDOM,
  ...FILES,
  broadcastArrays: (call: Call, ...args: unknown[]) => call.arrays(broadcastArrays(call, ...args)),
  meshgrid: (call: Call, ...args: unknown[]) => call.arrays(meshgrid(call, ...args)),
  upload: (call: Call, data: unknown, options: unknown) => rejecting(() => upload(call, data, options)),
  attach: (call: Call, token: unknown) => rejecting(() => attach(call, token)),
  eval: (call: Call, ...arrays: unknown[]) => call.home.engine.evaluate(call.nodes(arrays)),
  explain: (call: Call, ...arrays: unknown[]) => call.home.engine.explain(call.nodes(arrays)),
  scope(call: Call, work: unknown) {
    if (typeof work !== 'function') throw wrongType(call.what('argument'), 'a function', work);
    return runInScope(work as () => unknown, NDArray.membershipOf);
  },
};

const CONSTANTS = { e: Math.E, inf: Infinity, nan: NaN, newaxis: null, pi: Math.PI };

function wrap(call: Call, result: Result | Promise<Result>): unknown {
  if (result instanceof Node) return call.array(result);
  if (Array.isArray(result)) return call.arrays(result);
  if (isPromise(result)) return result.then((nodes) => wrap(call, nodes));
  const arrays = call.arrays(Object.values(result));
  return Object.fromEntries(Object.keys(result).map((name, index) => [name, arrays[index]]));
}

type Callable = (this: unknown, ...args: unknown[]) => unknown;

function rejectingIfLater(name: string, callable: Callable): Callable {
  if (!(name in LATER)) return callable;
  return function (...args) {
    return rejecting(() => callable.apply(this, args) as Promise<unknown>);
  };
}

/** NumPy has parameters that these lack, as in `round(x, 2)` and `x.reshape(2, 3)`. Ignoring one would give a wrong result. */
function checkExtra(name: string, most: number, args: readonly unknown[]): void {
  // `list.map(np.exp)` and `list.reduce(np.add)` also pass an index and the list.
  const isCallback =
    args.length === most + 2 && typeof args[most] === 'number' && Array.isArray(args[most + 1]);
  if (isCallback || args.slice(most).every((value) => value === undefined)) return;
  const count = most === 0 ? 'no arguments' : `at most ${most} argument${most === 1 ? '' : 's'}`;
  throw new TypeError(`${name} takes ${count}, but got ${args.length}`);
}

function asFunction(home: Home, name: string, definition: Definition) {
  const label = `${name}()`;
  const most = definition.length - 1;
  return (...args: unknown[]) => {
    const call = new Call(home, label);
    if (args.length > most) checkExtra(label, most, args);
    return wrap(call, definition(call, args[0], args[1], args[2], args[3]));
  };
}

function callOn(array: unknown, name: string): Call {
  if (!NDArray.is(array)) throw wrongType(`The object that ${name} is called on`, 'an NDArray', array);
  return new Call(NDArray.homeOf(array), name);
}

function asMethod(name: string, definition: Definition) {
  const label = `${name}()`;
  const most = definition.length - 2;
  return function (this: unknown, ...args: unknown[]) {
    const call = callOn(this, label);
    if (args.length > most) checkExtra(label, most, args);
    return wrap(call, definition(call, this, args[0], args[1], args[2]));
  };
}

const named = (name: string, value: object) => Object.defineProperty(value, 'name', { value: name });

function addMethod(name: string, method: object): void {
  Object.defineProperty(NDArray.prototype, name, {
    value: named(name, method),
    writable: true,
    configurable: true,
  });
}

function addGetter(name: string, build: (call: Call, array: unknown) => Node): void {
  Object.defineProperty(NDArray.prototype, name, {
    configurable: true,
    get(this: unknown) {
      const call = callOn(this, name);
      return call.array(build(call, this));
    },
  });
}

for (const [name, definition] of Object.entries(OF_ONE_ARRAY))
  addMethod(name, rejectingIfLater(name, asMethod(name, definition)));
addMethod('with', asMethod('with', update));
addMethod('at', function (this: unknown, ...indexes: unknown[]) {
  const call = callOn(this, 'at()');
  return call.array(at(call, this, indexes));
});
addGetter('T', transpose);
addGetter('mT', MANIPULATION.matrixTranspose);

/** The compiler checks that the public type has no member that is not defined here. */
type Defined<
  Name extends
    | keyof typeof DEFINITIONS
    | keyof typeof EXTENSIONS
    | keyof typeof OTHERS
    | keyof typeof CONSTANTS,
> = Name;

function functionsOf(home: Home, definitions: Definitions, prefix: string): object {
  const entries = Object.entries(definitions).map(([name, definition]) => [
    name,
    named(name, rejectingIfLater(name, asFunction(home, prefix + name, definition))),
  ]);
  return Object.fromEntries(entries);
}

function makeHome(device: Device): Home {
  const np: Record<string, unknown> = { ...CONSTANTS };
  const home: Home = { device, engine: new Engine(device), np };
  Object.assign(np, functionsOf(home, DEFINITIONS, ''));
  for (const [name, definitions] of Object.entries(EXTENSIONS))
    np[name] = Object.freeze(functionsOf(home, definitions, `${name}.`));
  for (const [name, other] of Object.entries<(call: Call, ...args: unknown[]) => unknown>(OTHERS))
    np[name] = named(name, (...args: unknown[]) => other(new Call(home, `${name}()`), ...args));
  Object.freeze(np as Record<Defined<keyof Arrays>, unknown>);
  return home;
}

const homes = new WeakMap<Device, Home>();

export function homeOf(device: Device): Home {
  const home = homes.get(device) ?? makeHome(device);
  homes.set(device, home);
  return home;
}
