// Which nodes an evaluation stores besides its results, so that a loop computes nothing twice whatever it reads on
// the way. JavaScript cannot tell which arrays are still wanted, so this goes by how they have been used.

import { NO_INPUTS, type Node, type Sighting } from '../graph/node.js';
import { isOversized } from '../graph/shape.js';
import { isCostlyStep } from '../graph/step.js';
import { isLeaf, type Walk } from '../graph/walk.js';

const COMPUTING = new Set(['apply', 'cast', 'where', 'gather', 'place', 'scatter', 'reduce']);
/** A value that loads nothing, and has no more steps than this, is computed faster than it is loaded. */
const CHEAP_STEPS = 8;
/** A graph that has grown after this many evaluations is a loop's state. It may be far larger than what is stored or read. */
const LOOP_ROUNDS = 4;
/** Such a state is stored only if this many would fit. Each step needs the old one and the new. */
const STATES_OF_ROOM = 8;

const [WANTED, NEWLY_USED, HAS_DATA, RESULT] = [1, 2, 4, 8];

function mark(flags: number[], { place }: Node, flag: number): void {
  flags[place] = (flags[place] as number) | flag;
}

const has = (flags: readonly number[], { place }: Node, flag: number) =>
  ((flags[place] as number) & flag) !== 0;

/** Its elements are in memory whenever it is computed, and computing it is never cheap. */
const isFromRoutine = ({ kind }: Node) => kind === 'routine' || kind === 'section';

export function largestOf(nodes: readonly Node[]): number {
  let largest = 0;
  for (const { size } of nodes) largest = Math.max(largest, size);
  return largest;
}

/**
 * In the walk's order, the nodes that:
 * - have a consumer outside this evaluation,
 * - were computed before and now have a new consumer, or
 * - are at a place where that happened the last time that this graph ran.
 *
 * For a view, that is the node under it. With `learns`, the second kind is noted for the third.
 */
export function nodesToKeep(
  { nodes, leaves, outsideUses, hasSightings }: Walk,
  results: readonly Node[],
  sighting: Sighting,
  learns: boolean,
  hasRoomFor: (bytes: number) => boolean,
): Node[] {
  if (outsideUses === 0 && !hasSightings && sighting.wantedAgain.size === 0) return [];
  const consumers = new Array<number>(nodes.length).fill(0);
  const flags = consumers.slice();
  for (const node of results) mark(flags, node, RESULT | NEWLY_USED);
  let largest = Math.max(largestOf(leaves), largestOf(results));
  for (const node of nodes) {
    if (isFromRoutine(node)) largest = Math.max(largest, node.size);
    let hasData = node.storage !== undefined || isFromRoutine(node);
    for (const input of isLeaf(node) ? NO_INPUTS : node.inputs) {
      consumers[input.place] = (consumers[input.place] as number) + 1;
      hasData ||= has(flags, input, HAS_DATA);
      if (!node.sighting) mark(flags, input, NEWLY_USED);
    }
    if (hasData || isCostlyStep(node.step)) mark(flags, node, HAS_DATA);
  }

  const kept: Node[] = [];
  for (let place = nodes.length - 1; place >= 0; place--) {
    const node = nodes[place] as Node;
    if (isLeaf(node) || node.inputs.length === 0) continue;
    const isSecondUse = node.sighting !== undefined && has(flags, node, NEWLY_USED);
    if (isSecondUse && learns) node.sighting?.wantedAgain.add(node.sightedPlace);
    const isWanted =
      isSecondUse ||
      has(flags, node, WANTED) ||
      node.consumers > (consumers[place] as number) ||
      sighting.wantedAgain.has(place);
    if (!isWanted || has(flags, node, RESULT)) continue;
    if (node.kind === 'routine') kept.push(node);
    else if (!COMPUTING.has(node.kind)) mark(flags, node.inputs[0] as Node, WANTED);
    else if (
      (!isOversized(node.size, largest) && (has(flags, node, HAS_DATA) || node.stepsBehind > CHEAP_STEPS)) ||
      (node.roundsBehind >= LOOP_ROUNDS && hasRoomFor(STATES_OF_ROOM * node.byteLength))
    )
      kept.push(node);
  }
  return kept.reverse();
}
