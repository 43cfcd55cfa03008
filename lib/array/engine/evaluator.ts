// Stores nodes: finds the plan for their graph, runs it, and gives them its results.

import { ignore } from '../../base/cleanup.js';
import type { Region } from '../../runtime/memory/allocation.js';
import { asAdmitted } from '../../runtime/queue/backpressure.js';
import type { Runtime } from '../../runtime/runtime.js';
import { NO_INPUTS, type Node, STORED } from '../graph/node.js';
import type { Step } from '../graph/step.js';
import type { Storage } from '../graph/storage.js';
import { type Inputs, Structure } from '../graph/structure.js';
import { Verdict } from '../graph/verdict.js';
import { isLeaf, Walk } from '../graph/walk.js';
import { isSmallUpdate } from '../plan/anchors.js';
import { type Plan, planFor } from '../plan/plan.js';
import { downloadEvidence } from './download.js';
import type { Executable } from './executable.js';
import { nodesToKeep } from './keeping.js';
import { type Graph, PlanCache } from './plan-cache.js';
import type { Runner, Work } from './runner.js';
import { load, settle } from './settling.js';
import { Updates } from './updates.js';

const unstored = (nodes: readonly Node[]) =>
  (nodes.length === 1 ? nodes : [...new Set(nodes)]).filter((node) => !node.isStored);

/** What an evaluation stores besides its results: the evidence for its checks, and the nodes that are kept. */
function extrasOf({ checks }: Walk, results: readonly Node[], kept: readonly Node[]): readonly Node[] {
  if (checks.length === 0) return kept;
  const extras = new Set([...checks.map(({ inputs }) => inputs[1] as Node), ...kept]);
  for (const node of results) extras.delete(node);
  return unstored([...extras]);
}

/** The work's closures must hold no node, or pending work would keep its inputs from being collected. */
function enqueuing(
  executable: Executable,
  { scalars, starts }: Inputs,
  leaves: readonly Region[],
): Work['enqueue'] {
  return (blocks, enqueue) => executable.forEachCommand({ scalars, starts, leaves, blocks }, enqueue);
}

function regionsOf({ leaves }: Walk): Region[] {
  const regions: Region[] = [];
  for (const { place, storage } of leaves) regions[place] = (storage as Storage).region;
  return regions;
}

const storagesOf = ({ leaves }: Walk) => leaves.map(({ storage }) => storage as Storage);

/**
 * A result that keeps its step keeps its inputs too. Behind this much pending work, that would leave a loop's whole
 * history for one collection after another to find, so the result fails for good if its work does.
 */
const MOST_RETRIED_DEPTH = 16;
/** When memory is short, a node with no more steps than this is computed again rather than kept. */
const FEW_STEPS = 8;

export class Evaluator {
  readonly #runtime: Runtime;
  readonly #runner: Runner;
  readonly #plans: PlanCache;

  constructor(runtime: Runtime, runner: Runner) {
    this.#runtime = runtime;
    this.#runner = runner;
    this.#plans = new PlanCache(runtime);
  }

  /** Afterwards, each is stored if anything holds it. No update in place takes the memory of those that `mustStay`. */
  store(nodes: readonly Node[], mustStay = nodes): void {
    // Storing a node lets go of its inputs, and those may be among the others.
    for (const node of nodes) node.retain();
    try {
      this.#storeRetained(nodes, mustStay);
    } finally {
      for (const node of nodes) node.release();
    }
  }

  #storeRetained(nodes: readonly Node[], mustStay: readonly Node[]): void {
    const inPlace = new Set<Node>();
    for (let results = unstored(nodes); results.length > 0; results = unstored(nodes)) {
      const walk = new Walk(results);
      if (walk.unloaded.length > 0) {
        for (const node of walk.unloaded) load(node);
        continue;
      }
      if (results.length > 1 && walk.leaves.some(({ storage }) => storage?.region.allocation.poison)) {
        // An evaluation fails as a whole, so the results that do not need the failed input get their own.
        for (const node of results) this.store([node], mustStay);
        continue;
      }
      const structure = new Structure(walk);
      const graph = this.#plans.graphOf(structure);
      const kept = nodesToKeep(walk, results, graph, true, this.#deviceHasRoomFor);
      const update = [...kept, ...results].find((node) => isSmallUpdate(node) && !inPlace.has(node));
      if (update) {
        // This walks other graphs, and may store some of this one.
        inPlace.add(update);
        this.#tryInPlace(update, mustStay);
      } else {
        this.#run(walk, structure, graph, results, kept);
      }
    }
  }

  /** The plan that `store` would make, if it updated nothing in place. Undefined if all are stored. */
  preview(nodes: readonly Node[]): Plan | undefined {
    const results = unstored(nodes);
    if (results.length === 0) return undefined;
    const walk = new Walk(results);
    const kept = nodesToKeep(
      walk,
      results,
      this.#plans.graphOf(new Structure(walk)),
      false,
      this.#deviceHasRoomFor,
    );
    return planFor(walk, [...results, ...extrasOf(walk, results, kept)], this.#runtime.backend);
  }

  #run(walk: Walk, inputs: Inputs, graph: Graph, results: readonly Node[], kept: readonly Node[]): void {
    const extras = extrasOf(walk, results, kept);
    const outputs = [...results, ...extras];
    const executable = this.#plans.executableFor(walk, graph, outputs);
    if (kept.length > 0 && !this.#couldEverRun(executable, walk)) {
      this.#run(walk, inputs, graph, results, []);
      return;
    }
    const costly = this.#runtime.pool.hasRoomFor(executable.blocks)
      ? kept
      : kept.filter((node) => node.kind === 'routine' || node.stepsBehind > FEW_STEPS);
    if (costly.length < kept.length) {
      this.#run(walk, inputs, graph, results, costly);
      return;
    }
    const storages = this.#runner.run({
      sizes: executable.blocks,
      results: outputs.length,
      inputs: storagesOf(walk),
      awaited: executable.compile(),
      lateSizes: executable.lateBlocks(),
      enqueue: enqueuing(executable, inputs, regionsOf(walk)),
    });

    const computed = walk.nodes.filter((node) => !isLeaf(node));
    for (const node of computed) {
      node.sighting = graph;
      node.sightedPlace = node.place;
    }
    for (const [index, node] of outputs.entries()) node.storage = storages[index];
    this.#judge(computed);
    const isRetried = (storages[0] as Storage).undecidedDepth <= MOST_RETRIED_DEPTH;
    if (!isRetried) for (const node of results) node.redefine(STORED, NO_INPUTS);
    settle(isRetried ? outputs : extras);
  }

  /** It asks the driver, since others may hold most of the device's memory. */
  readonly #deviceHasRoomFor = (bytes: number): boolean => {
    const { pool } = this.#runtime;
    return pool.canGrowBy(Math.max(0, bytes - pool.cached));
  };

  #couldEverRun({ blocks }: Executable, { leaves }: Walk): boolean {
    return this.#runtime.pool.couldEverHold([...blocks, ...leaves.map(({ byteLength }) => byteLength)]);
  }

  /**
   * If the evaluation that stored it fails, it is computed again alone, since other arrays may rely on its check. Both
   * tries count as parts of that evaluation, since a refusal would be the verdict for good.
   */
  async #valueOf(evidence: Node): Promise<bigint> {
    const runtime = this.#runtime;
    evidence.retain();
    const download = () => downloadEvidence(runtime, evidence);
    try {
      return await asAdmitted(runtime.scheduler, download);
    } catch (error) {
      if (evidence.isStored || !runtime.isUsable) throw error;
      asAdmitted(runtime.scheduler, () => this.store([evidence]));
      return await asAdmitted(runtime.scheduler, download);
    } finally {
      evidence.release();
    }
  }

  /** Starts the checks among some nodes, which are in a walk's order, and passes the verdicts on. */
  #judge(nodes: readonly Node[]): void {
    const checks: Node[] = [];
    for (const node of nodes) {
      const { inputs } = node;
      if (node.kind === 'check') {
        const { judge } = node.step as Extract<Step, { kind: 'check' }>;
        node.verdict = new Verdict(this.#valueOf(inputs[1] as Node).then(judge));
        checks.push(node);
      }
      if (!node.isRestored)
        for (const { verdict } of inputs) if (verdict) node.verdict = Verdict.join(verdict, node.verdict);
    }
    for (const node of checks) node.redefine({ kind: 'reshape' }, node.inputs.slice(0, 1));
  }

  /** It gives up if the update could fail for want of memory or of a kernel, since the old value would go with it. */
  #tryInPlace(node: Node, mustStay: readonly Node[]): void {
    const updates = Updates.leadingTo(node, mustStay);
    if (!updates) return;
    try {
      const { base, needs } = updates;
      this.store(needs, [...mustStay, ...needs, base]);
      if (node.isStored || !needs.every(({ storage }) => storage?.isCertain)) return;
      const walk = new Walk([node]);
      if (!walk.leaves.includes(base)) return;
      const inputs = new Structure(walk);
      const executable = this.#plans.executableFor(walk, this.#plans.graphOf(inputs), [node]);
      if (executable.compile()?.catch(ignore)) return;
      const storage = base.storage as Storage;
      this.#runner.runInPlace(storage, {
        inputs: storagesOf(walk),
        enqueue: enqueuing(executable, inputs, regionsOf(walk)),
      });
      this.#judge(walk.nodes.filter((each) => !isLeaf(each)));
      node.storage = storage;
      updates.restoreBase(node);
    } finally {
      updates.release();
    }
  }
}
