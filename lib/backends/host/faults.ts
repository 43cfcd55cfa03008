import { FAULT_KINDS, type HostFault } from '../../addon/host.js';
import type { HostFinding } from '../../addon/host-check.js';
import { OffloadError } from '../../base/errors.js';
import type { KernelLayout } from '../../base/signature.js';
import { pathText, pointersIn } from '../../base/value-layout.js';
import { type SourceTree, withRealNames } from '../../compile/source/includes.js';
import type { MappedModule } from './check/checker.js';
import { describeFinding } from './check/reports.js';

export interface FaultSource {
  readonly layout: KernelLayout;
  readonly names: Pick<SourceTree, 'realNames'>;
  /** Set if it is checked. */
  readonly module: MappedModule | undefined;
}

/** Nothing is ever mapped below this address. */
const NULL_PAGE_BYTES = 4096;

/** By index in a launch's pointers. */
function pointerNames(layout: KernelLayout | undefined): string[] {
  const parameters = layout?.parameters ?? [];
  const own = parameters.map(({ name }, index) => `argument ${index + 1}${name ? ` (${name})` : ''}`);
  const fields = parameters.flatMap(({ declared }, index) =>
    pointersIn(declared?.layout).map(({ path }) => `the field ${pathText(path)} of ${own[index]}`),
  );
  return [...own, ...fields];
}

function describeCause(
  { kind, text, parameter, position }: HostFault,
  layout: KernelLayout | undefined,
): string {
  const buffer = `the buffer of ${pointerNames(layout)[parameter] ?? `argument ${parameter + 1}`}`;
  const address = `0x${BigInt.asUintN(64, BigInt(position)).toString(16)}`;
  return {
    assertion: `failed the assertion \`${text}\``,
    trap: 'called __trap()',
    divisionByZero: 'divided an integer by zero',
    deadlock: 'deadlocked: a warp operation names lanes that are waiting at another barrier',
    badFree: 'freed a pointer that malloc had not returned, or freed it twice',
    badAddress: `accessed the illegal address ${address}${position >= 0 && position < NULL_PAGE_BYTES ? ' (a null, wild or misaligned pointer)' : ''}`,
    badArithmetic: 'overflowed in an integer division',
    badInstruction: 'reached an illegal instruction, as the end of a function with no return can be',
    writeBefore: `wrote before the start of ${buffer}, at byte ${position}`,
    writeAfter: `wrote past the end of ${buffer}, at byte ${position}`,
    gridDeadlock: 'deadlocked: it synchronises its grid, and another block has ended without doing so',
    badSurfaceAccess: `accessed a surface ${text}`,
    described: text,
    noMemory: 'could not get a thread or its stack from the system',
  }[FAULT_KINDS[kind] ?? 'trap'];
}

function findingText(finding: HostFinding, { layout, names, module }: FaultSource): string {
  const realName = (file: string) => withRealNames(file, names);
  return describeFinding(finding, {
    module: module as MappedModule,
    pointerNames: pointerNames(layout),
    realName,
  });
}

export function warningText(finding: HostFinding, source: FaultSource): string {
  return `The kernel ${source.layout.name} ${findingText(finding, source)}.`;
}

export function faultError(fault: HostFault, source: FaultSource | undefined): OffloadError {
  const { file, line, block, thread } = fault;
  const place = [
    source && file && `${withRealNames(file, source.names)}:${line}`,
    block && `block [${block.join(', ')}]`,
    // Without a place in the source, it may have been found only once its block had ended.
    thread && (file || FAULT_KINDS[fault.kind] !== 'described') && `thread [${thread.join(', ')}]`,
  ].filter(Boolean);
  const subject = source ? `the kernel ${source.layout.name}` : 'it';
  const where = place.length > 0 ? `, in ${place.join(', ')}` : '';
  const cause =
    fault.finding && source
      ? findingText(fault.finding, source)
      : describeCause(fault, source?.layout) + where;
  return new OffloadError(
    'DEVICE_LOST',
    `host:0 is lost: ${subject} ${cause}. Open the device again to go on.`,
  );
}
