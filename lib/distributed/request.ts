// A call of a collective, apart from its data.

import type { Collective, ReduceOp } from '../base/collective.js';

export interface Request {
  readonly kind: Exclude<Collective['kind'], 'send' | 'receive'>;
  readonly op?: ReduceOp | undefined;
  readonly root?: number | undefined;
}

/** Whether each rank's input has a part for every rank. */
export const isSplit = ({ kind }: Request): boolean => kind === 'reduceScatter' || kind === 'allToAll';

export const describeData = (dtype: string, shape: readonly number[]): string =>
  `${dtype}[${shape.join(', ')}]`;

/** Ranks agree if they give the same text. `travelling` is for data that takes another form on its way. */
export function describeRequest({ kind, op, root }: Request, data: string, travelling = ''): string {
  const options = [op && `op: '${op}'`, root !== undefined && `root: ${root}`].filter(Boolean).join(', ');
  return `${kind}(${data}${options && `, { ${options} }`})${travelling && ` by way of ${travelling}`}`;
}
