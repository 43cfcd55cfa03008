// The words for what the checker has found.

import { FINDING_KINDS, type FindingSide, type HostFinding, PLACE_KINDS } from '../../../addon/host-check.js';
import { describeSymbol } from '../../../compile/signature/declared-type.js';
import type { MappedModule } from './checker.js';

export interface Scene {
  readonly module: MappedModule;
  /** By index in the launch's pointers. */
  readonly pointerNames: readonly string[];
  realName(file: string): string;
}

/** By `Access`, less the bit that only matters for unwritten memory. */
const VERBS = [
  'read',
  'wrote',
  'read',
  'wrote',
  'atomically read',
  'atomically updated',
  '',
  'atomically updated',
];

const verbOf = ({ access }: FindingSide) => VERBS[access % VERBS.length];
const bytesText = (count: number) => `${count} byte${count === 1 ? '' : 's'}`;
const hex = (value: number) => `0x${BigInt.asUintN(64, BigInt(value)).toString(16)}`;

function whereOf({ sites, block, thread }: FindingSide, { module, realName }: Scene): string {
  const { files, stretches } = module.map.lines;
  // A return address lies just after its call.
  const [stretch] = sites.flatMap((site) => stretches.filter(([start, end]) => start < site && site <= end));
  const line = stretch ? `${realName(files[stretch[2]] ?? '')}:${stretch[3]}, ` : '';
  return `in ${line}block [${block.join(', ')}], thread [${thread.join(', ')}]`;
}

/** A function's static variable is named last in its symbol, before any number that tells it from another. */
function variableName(symbol: string): string {
  if (!symbol.startsWith('_ZZ')) return describeSymbol(symbol).name;
  for (const { 1: length = '', 2: rest = '' } of [...symbol.matchAll(/E(?=(\d+)(\w+)$)/g)].reverse())
    if (rest.length >= Number(length) && /^(?:_+\d+_?)?$/.test(rest.slice(Number(length))))
      return rest.slice(0, Number(length));
  return symbol;
}

function placeName({ place }: HostFinding, { module, pointerNames }: Scene): string | undefined {
  const { globals, shared } = module.map;
  const global = globals.find(({ offset }) => module.address + offset === place.start)?.symbol;
  const variable = shared[place.index];
  return {
    none: undefined,
    stack: undefined,
    argument: pointerNames[place.index],
    buffer: global ? `the global ${variableName(global)}` : 'a buffer that is no argument',
    shared: variable?.bytes
      ? `the shared variable ${variableName(variable.symbol ?? '')}`
      : 'dynamic shared memory',
    heap: 'a block from malloc',
  }[PLACE_KINDS[place.kind] ?? 'none'];
}

function outOfBounds(finding: HostFinding, name: string | undefined): string {
  const { side, place, address, number } = finding;
  if (PLACE_KINDS[place.kind] === 'stack')
    return 'went out of bounds, before the start or past the end of a local variable';
  const access = `${verbOf(side)} ${bytesText(number)} out of bounds`;
  if (!name) return `${access}, at the illegal address ${hex(address)} (a null, wild or freed pointer)`;
  const offset = address - place.start;
  const end = offset < 0 ? 'before the start' : 'past the end';
  const size =
    name === 'dynamic shared memory' ? `sharedBytes is ${place.bytes}` : `it has ${bytesText(place.bytes)}`;
  return `${access}, ${end} of ${name}, at byte ${offset} (${size})`;
}

function raceRemedy({ side, other }: HostFinding): string {
  return String(side.block) === String(other.block)
    ? 'No barrier lies between them'
    : 'Blocks run in any order, and no fence and flag lie between them';
}

/** Follows "the kernel k". */
export function describeFinding(finding: HostFinding, scene: Scene): string {
  const { side, other, place, address, number, text } = finding;
  const name = placeName(finding, scene);
  const target = name ? `byte ${address - place.start} of ${name}` : `the address ${hex(address)}`;
  const [here, there] = [whereOf(side, scene), whereOf(other, scene)];
  const sides = `${target}: it ${verbOf(other)} that ${there}, and ${verbOf(side)} it ${here}`;
  const access = `${verbOf(side)} ${bytesText(number)}`;
  return {
    outOfBounds: `${outOfBounds(finding, name)}, ${here}`,
    freed: `${access} of freed memory, at ${target}, ${here}`,
    misaligned: `made a misaligned access at ${target}, where its type needs a multiple of ${number}, ${here}`,
    uninitialised: `${access} of uninitialised memory, at ${target}, ${here}`,
    race: `has a race on ${sides}. ${raceRemedy(finding)}`,
    lockstep:
      `counts on a warp's lanes keeping in step, or else has a race on ${sides}. ` +
      'GPUs since Volta do not promise that; put __syncwarp() between them',
    badIndex:
      `used the index ${number} out of bounds, ${number < 0 ? 'before the start' : 'past the end'} of an array ` +
      `of type ${text.replace(/^'|'$/g, '')}, ${here}`,
    divergentBarrier: `has a divergent barrier: it waits at one ${there}, and at another ${here}`,
    skippedBarrier: `has a divergent barrier: it waits at one ${there}, but skips it and goes on ${here}`,
    badFree: `freed a pointer that malloc had not returned, or freed it twice, ${here}`,
    localAtomic: `used an atomic on a local variable, where a GPU has them only for global and shared memory, ${here}`,
    badMask: `gave a warp operation the mask ${hex(number)}, which leaves out the calling lane, ${here}`,
  }[FINDING_KINDS[finding.kind] ?? 'race'];
}
