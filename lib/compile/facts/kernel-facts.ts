// Gives kernels' layouts what their code shows: `globals`, `isStoredTo`, `isNeverStoredTo`, `fields`,
// `unguardedAxes`, `isOneBlock`, `fixedBlockAxes`, `textureUses` and `syncsGrid`.

import type { FieldFacts, GlobalUse, KernelLayout, ParameterLayout } from '../../base/signature.js';
import { POINTER_SIZE, pointersIn } from '../../base/value-layout.js';
import { Pace } from '../pace.js';
import { argumentsOf, fieldName, isPointer } from './arguments.js';
import { type Code, Unreadable, type Variable } from './code.js';
import {
  CALLS_UNSEEN,
  CHECKS_AXIS,
  effectOf,
  GUARDS_AXIS,
  READS_BLOCK_INDEX,
  READS_GRID,
  READS_SIZE,
  READS_THREAD,
  READS_UNKNOWN,
  STORES_BY_AXIS,
  useIn,
  WRITES_UNKNOWN,
} from './effects.js';
import { withGridSyncs } from './grid-sync.js';
import type { Memory } from './memory.js';
import { userVariableTest } from './private-variables.js';
import { Solver } from './solver.js';
import { handleKindOf, textureUsesOf, usesTextures, withTextureUses } from './texture-uses.js';

type Listed = Pick<Variable, 'symbol' | 'isConstant'>;

/** A module, as far as it can be read. */
export interface Subject {
  /** Gives the code, or throws `Unreadable`. */
  readonly read: (pace: Pace) => Promise<Code>;
  /** The variables that are known without that. */
  readonly variables: readonly Listed[];
}

class Globals {
  /** What a kernel that cannot be followed is taken to use. */
  readonly all: readonly GlobalUse[];
  readonly #isWritable = new Map<string, boolean>();

  constructor(kernels: readonly KernelLayout[], variables: readonly Listed[]) {
    const isUsers = userVariableTest(kernels);
    for (const { symbol, isConstant } of variables) {
      if (isUsers(symbol)) this.#isWritable.set(symbol, !isConstant || this.#isWritable.get(symbol) === true);
    }
    this.all = this.#listed(this.#isWritable);
  }

  /** `escaped` are the symbols that an unknown address can point at. */
  usedBy(
    effects: ReadonlySet<number>,
    { regions }: Memory,
    escaped: readonly string[],
  ): readonly GlobalUse[] {
    if (effects.has(CALLS_UNSEEN)) return this.all;
    const uses = new Map<string, boolean>();
    const note = (symbol: string, isWritten: boolean) =>
      uses.set(symbol, isWritten || uses.get(symbol) === true);
    const isWritable = (symbol: string) => this.#isWritable.get(symbol) === true;
    if (effects.has(READS_UNKNOWN) || effects.has(WRITES_UNKNOWN)) {
      for (const symbol of escaped) note(symbol, effects.has(WRITES_UNKNOWN) && isWritable(symbol));
    }
    for (const effect of effects) {
      const { use, regionId = -1 } = useIn(effect) ?? {};
      const region = regions[regionId];
      if (region?.kind === 'variable') note(region.name, use === 'written' && isWritable(region.name));
      // Kernels share that memory through the variable, even a constant one, so it stands for it.
      else if (region?.kind === 'pointee') note(region.name, use === 'written');
    }
    return this.#listed(uses);
  }

  #listed(uses: ReadonlyMap<string, boolean>): GlobalUse[] {
    return [...uses.keys()]
      .filter((symbol) => this.#isWritable.has(symbol))
      .sort()
      .map((symbol) => ({ symbol, isWritten: uses.get(symbol) === true }));
  }
}

/** `isAllSeen` says that the module has no other code, and that every argument was followed. */
function withStores(
  { parameters }: KernelLayout,
  effects: ReadonlySet<number>,
  memory: Memory,
  isAllSeen: boolean,
): ParameterLayout[] {
  const isWritten = (name: string) => {
    const kept = memory.named('kept', name);
    return (
      effects.has(effectOf('written', memory.named('parameter', name))) ||
      (effects.has(effectOf('kept', kept)) && effects.has(effectOf('written', kept)))
    );
  };
  return parameters.map((parameter, index) => {
    const { declared, size } = parameter;
    const fields = pointersIn(declared?.layout).flatMap(({ layout, offset }): FieldFacts[] => {
      const name = fieldName(index, offset);
      if (layout.type.startsWith('const ')) return isWritten(name) ? [{ offset, isStoredTo: true }] : [];
      // Code that indexes a struct may seem to use a field as what its neighbour is.
      const textureUses = textureUsesOf(name, effects, memory).filter(
        (use) => handleKindOf(use) === layout.type,
      );
      return textureUses.length > 0 ? [{ offset, textureUses }] : [];
    });
    if (fields.length > 0) return { ...parameter, fields };
    const [own, isStoredTo] = [memory.named('parameter', String(index)), isWritten(String(index))];
    const isConst = declared?.type.startsWith('const ') === true;
    if (isStoredTo) return isConst || !declared ? { ...parameter, isStoredTo } : parameter;
    const mayBeWritable = declared ? isPointer(parameter) && !isConst : size === POINTER_SIZE;
    const isNeverStoredTo = mayBeWritable && isAllSeen && !effects.has(effectOf('lost', own));
    return isNeverStoredTo ? { ...parameter, isNeverStoredTo } : parameter;
  });
}

/** Where no store goes by the index, a check that only limits loads is enough, as in a sum by atomics. */
function isUnguarded(effects: ReadonlySet<number>, axis: number): boolean {
  if (effects.has(GUARDS_AXIS + axis) || effects.has(CALLS_UNSEEN)) return false;
  return effects.has(STORES_BY_AXIS + axis) || !effects.has(CHECKS_AXIS + axis);
}

/** It finds its place from the block's index, and has the block's size from elsewhere: a constant, or an argument. */
function hasFixedBlock(effects: ReadonlySet<number>, axis: number): boolean {
  if (effects.has(READS_SIZE + axis) || effects.has(CALLS_UNSEEN)) return false;
  return effects.has(READS_BLOCK_INDEX + axis) && effects.has(STORES_BY_AXIS + axis);
}

function shapeOf(
  effects: ReadonlySet<number>,
): Pick<KernelLayout, 'unguardedAxes' | 'isOneBlock' | 'fixedBlockAxes'> {
  const byAxis = (test: typeof isUnguarded) =>
    [test(effects, 0), test(effects, 1), test(effects, 2)] as const;
  const isOneBlock = effects.has(READS_THREAD) && !effects.has(READS_GRID) && !effects.has(CALLS_UNSEEN);
  const fixedBlockAxes = byAxis(hasFixedBlock);
  return {
    unguardedAxes: byAxis(isUnguarded),
    ...(isOneBlock && { isOneBlock }),
    ...(fixedBlockAxes.includes(true) && { fixedBlockAxes }),
  };
}

async function followed<K extends KernelLayout>(
  kernels: readonly K[],
  code: Code,
  globals: Globals,
  pace: Pace,
): Promise<K[]> {
  const solver = await Solver.open(code, pace);
  const { memory } = solver;
  const hasTextures = usesTextures(code);
  const runs = [];
  for (const kernel of kernels) {
    const routine = code.routines.get(kernel.symbol);
    const args = routine ? argumentsOf(kernel, routine, memory, hasTextures) : [];
    const instance = routine && (await solver.run(kernel.symbol, args));
    const isAllSeen = !code.hasUnseenCode && args.length > 0;
    const isExact = !solver.isCrowded || !routine?.statements.some(({ op }) => op === 'call');
    // Later kernels may have to share instances, which can add stores to this one that it does not make.
    let { parameters } = kernel;
    if (instance && isExact) parameters = withStores(kernel, instance.effects, memory, isAllSeen);
    if (instance && isExact && hasTextures)
      parameters = withTextureUses(parameters, instance.effects, memory);
    runs.push({ kernel, parameters, effects: instance?.effects });
  }
  const escaped = code.hasUnseenCode
    ? globals.all.map(({ symbol }) => symbol)
    : Array.from(memory.escaped, ({ name }) => name);
  const results: K[] = [];
  for (const { kernel, parameters, effects } of runs) {
    if (!effects) {
      results.push({ ...kernel, globals: globals.all });
      continue;
    }
    const used = globals.usedBy(effects, memory, escaped);
    results.push({ ...kernel, parameters, globals: used, ...shapeOf(effects) });
    if (pace.isDue(1 + effects.size + escaped.length)) await pace.rest();
  }
  return results;
}

/**
 * The layouts, each with `globals`. Where code cannot be followed, its kernels use every variable and write those
 * that can be written, and have none of the other facts.
 */
export async function withFacts<K extends KernelLayout>(given: readonly K[], subject: Subject): Promise<K[]> {
  let kernels = given;
  const pace = new Pace();
  // Reading the image and its signatures has just taken a slice.
  await pace.rest();
  let globals = new Globals(kernels, subject.variables);
  try {
    const code = await subject.read(pace);
    kernels = withGridSyncs(given, code);
    globals = new Globals(kernels, [...subject.variables, ...code.variables]);
    return await followed(kernels, code, globals, pace);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return kernels.map((kernel) => ({ ...kernel, globals: globals.all }));
  }
}
