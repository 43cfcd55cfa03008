/** `Finding::Kind`, `Finding::Place::Kind` and `Buffer::Kind` of the addon, by value. */
export const FINDING_KINDS = [
  'outOfBounds',
  'freed',
  'misaligned',
  'uninitialised',
  'race',
  'lockstep',
  'badIndex',
  'divergentBarrier',
  'skippedBarrier',
  'badMask',
  'badFree',
  'localAtomic',
] as const;
export const PLACE_KINDS = ['none', 'argument', 'buffer', 'shared', 'heap', 'stack'] as const;
export const BufferKind = { unwritten: 0, written: 1, open: 2, ignored: 3 } as const;

/** One thread's part in a finding. */
export interface FindingSide {
  /** `Access` of the kernels' headers. */
  readonly access: number;
  readonly block: readonly number[];
  readonly thread: readonly number[];
  /** Return addresses as offsets in the module's code, innermost first. */
  readonly sites: readonly number[];
}

export interface HostFinding {
  readonly kind: number;
  /** The id in the launch's packet. */
  readonly kernel: number;
  readonly side: FindingSide;
  /** Of a race or a divergent barrier. */
  readonly other: FindingSide;
  /** The memory that holds the address, or else lies nearest. Its index is among pointers or shared variables. */
  readonly place: {
    readonly kind: number;
    readonly index: number;
    readonly start: number;
    readonly bytes: number;
  };
  readonly address: number;
  /** The access's size, or the alignment, the index or the mask. */
  readonly number: number;
  /** An array's type. */
  readonly text: string;
}

export interface CheckPlan {
  readonly code: number;
  readonly codeBytes: number;
  /** For each thread-local variable: its offset from the anchor, its size, and 1 if it is the user's. */
  readonly variables: readonly number[];
  readonly flatLines: readonly number[];
  readonly readsPadding: boolean;
  /** For each pointer: its index, its address and the bytes that it may reach. */
  readonly views: readonly number[];
}

/** For a device that was opened with checks. Each acts on the work that is submitted after it. */
export interface CheckCalls<Device> {
  /** It replaces any buffer at that address. */
  addBuffer(device: Device, address: number, bytes: number, kind: number): void;
  /** A kernel that then reaches it through a stored pointer is told that it was freed. */
  retireBuffer(device: Device, address: number): void;
  /** As by a library. */
  markWritten(device: Device, queue: number, address: number, bytes: number): void;
  forgetBuffer(device: Device, address: number): void;
  /** What has been found since the last call, and stops nothing. */
  takeWarnings(device: Device): HostFinding[];
}
