import type { Region } from '../memory/allocation.js';
import type { HostRange } from '../memory/host-range.js';
import type { AccessHistory } from './access-history.js';
import type { ArrayUse } from './array-use.js';

/** `write` may also read the bytes, or leave some as they were. `overwrite` sets them all, whatever was there. */
export type Mode = 'read' | 'write' | 'overwrite';

/** A command's use of device memory. */
export interface Access {
  readonly region: Region;
  readonly mode: Mode;
  /** What it is ordered by, which is its allocation's unless it is implicit. */
  readonly history: AccessHistory;
  /** Whether it is ordered as a write. */
  readonly isExclusive: boolean;
  /** Set for a kernel's use of a global, which the call did not name. */
  readonly isImplicit: boolean;
}

/** A command's use of a typed array. */
export interface ArrayAccess {
  readonly range: HostRange;
  readonly isWrite: boolean;
  /** Set if the call claimed the bytes before it could enqueue the command. */
  readonly use?: ArrayUse | undefined;
}

/** Every command's writes pass through here. Calls that can, refuse read-only memory sooner, by its argument's name. */
export function access(region: Region, mode: Mode): Access {
  if (mode !== 'read') region.checkWritable('The buffer that this would write');
  const { history, isExclusive } = region.allocation;
  return { region, mode, history, isExclusive: isExclusive || mode !== 'read', isImplicit: false };
}

export function implicitAccess(region: Region, isWrite: boolean, history: AccessHistory): Access {
  return { region, mode: isWrite ? 'write' : 'read', history, isExclusive: isWrite, isImplicit: true };
}
