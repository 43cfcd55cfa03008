// As much of the compiler's assembly text as it takes to follow calls and jumps.

export interface Line {
  readonly text: string;
  /** The label that it defines. */
  readonly label?: string;
  /** An instruction's. A directive has none. */
  readonly mnemonic?: string;
  readonly operands: string;
}

export function readAssembly(text: string): Line[] {
  return text.split('\n').map((text) => {
    const label = /^([^\s:#/]+):/.exec(text)?.[1];
    if (label) return { text, label, operands: '' };
    const [, mnemonic, operands = ''] = /^\s+([a-z][\w.]*)\s*(.*?)(?:\s+(?:# |\/\/).*)?$/.exec(text) ?? [];
    return mnemonic ? { text, mnemonic, operands } : { text, operands };
  });
}

export function isLocal(label: string): boolean {
  return label.startsWith('.L');
}

/** Stands for the target of a call through a pointer. */
export const UNKNOWN_CALLEE = '*';

export function calleeOf({ mnemonic, operands }: Line): string | undefined {
  if (!/^(?:callq?|bl|blr)$/.test(mnemonic ?? '') || /@TLSCALL/.test(operands)) return undefined;
  const name = mnemonic === 'blr' ? undefined : /^\*?([^*%(@]+)(?:$|@)/.exec(operands)?.[1];
  return name ?? UNKNOWN_CALLEE;
}

/** Where a jump goes, whether or not it has a condition. */
export function targetOf({ mnemonic, operands }: Line): string | undefined {
  return /^(?:j|b|[ct]bn?z)/.test(mnemonic ?? '') ? /\.L\w+$/.exec(operands)?.[0] : undefined;
}
