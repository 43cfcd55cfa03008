import type { KernelNode } from '../../addon/cuda.js';
import { finishAll } from '../../base/cleanup.js';
import { ARGUMENT_BYTES, GRID, type LaunchPacket } from '../../base/launch-packet.js';
import type { Context } from './context.js';
import { KernelGraph } from './kernel-graph.js';

const MOST_VARIANTS = 8;
/** Building a graph costs about as much as changing its geometry this many times. */
const CHANGES_BEFORE_VARIANT = 6;
const MOST_CANDIDATES = 64;
/** V8 keeps such integers unboxed. */
const HASH_MASK = 2 ** 30 - 1;

/** Adds a launch's grid, block and shared memory to a hash. */
export function hashGeometry({ header }: LaunchPacket, earlier = 0): number {
  let hash = earlier;
  // Each step waits for the one before, so none goes through a double.
  for (let field = GRID; field < ARGUMENT_BYTES; field++)
    hash = (Math.imul(hash, 65599) + ((header[field] as number) | 0)) | 0;
  return hash & HASH_MASK;
}

/**
 * Graphs of the same kernels. New arguments cost the driver 0.2 µs a node, and a new geometry six times that, so
 * each geometry that keeps coming back gets a graph of its own. Any of them can run any launch.
 */
export class GraphVariants {
  readonly #context: Context;
  /** For all the other geometries. */
  readonly #general: KernelGraph;
  #generalGeometry: number;
  readonly #variants = new Map<number, KernelGraph>();
  readonly #changes = new Map<number, number>();

  private constructor(context: Context, general: KernelGraph, geometry: number) {
    this.#context = context;
    this.#general = general;
    this.#generalGeometry = geometry;
  }

  /** Undefined if the driver refuses. */
  static build(context: Context, geometry: number, nodes: readonly KernelNode[]): GraphVariants | undefined {
    const general = KernelGraph.build(context, nodes);
    return general && new GraphVariants(context, general, geometry);
  }

  /** The graph that has this geometry already. */
  find(geometry: number): KernelGraph | undefined {
    return geometry === this.#generalGeometry ? this.#general : this.#variants.get(geometry);
  }

  /** The graph for a geometry that none has. */
  adapt(geometry: number, nodes: () => readonly KernelNode[]): KernelGraph {
    const changes = this.#changes;
    if (changes.size >= MOST_CANDIDATES) changes.clear();
    const count = (changes.get(geometry) ?? 0) + 1;
    changes.set(geometry, count);
    const isDue = count === CHANGES_BEFORE_VARIANT && this.#variants.size < MOST_VARIANTS;
    const variant = isDue ? KernelGraph.build(this.#context, nodes()) : undefined;
    if (variant) this.#variants.set(geometry, variant);
    else this.#generalGeometry = geometry;
    return variant ?? this.#general;
  }

  destroy(): Promise<void> {
    return finishAll([this.#general, ...this.#variants.values()].map((graph) => () => graph.destroy()));
  }
}
