import { INPUT_LIMITS } from '../limits.js';
import { codeOnly } from '../source/text.js';

const QUALIFIERS = /\b(?:const|volatile|struct|class|enum|typename|__restrict(?:__)?|__grid_constant__)\b/g;
const TYPE_WORD = /^(?:void|bool|char|short|int|long|signed|unsigned|float|double)$/;

export interface ParameterDeclaration {
  /** The declaration without its name. */
  readonly type: string;
  readonly name: string | undefined;
}

export interface KernelDeclaration {
  /** With its namespaces, without template arguments. */
  readonly name: string;
  readonly isExternC: boolean;
  readonly parameters: readonly ParameterDeclaration[];
  /** The arguments of `__cluster_dims__`, as written. */
  readonly cluster?: readonly string[] | undefined;
}

/** Splits the list that opens just before `start`. `end` is past its closing parenthesis. */
function readList(text: string, start: number): { items: string[]; end: number } | undefined {
  const items: string[] = [];
  let parentheses = 0;
  let angles = 0;
  let from = start;
  for (let index = start; index < text.length; index++) {
    const character = text[index];
    if (character === '(') parentheses++;
    else if (parentheses > 0) parentheses -= character === ')' ? 1 : 0;
    else if (character === '<') angles++;
    else if (character === '>') angles--;
    else if (character === ')' || (character === ',' && angles <= 0)) {
      items.push(text.slice(from, index).trim());
      from = index + 1;
      if (character === ')') return { items, end: from };
    }
  }
  return undefined;
}

/** Where the `[2][3]` at the end of a declaration starts. */
function boundsStart(declaration: string): number {
  let rest = declaration;
  while (rest.endsWith(']')) {
    const start = rest.lastIndexOf('[');
    if (start < 0) break;
    rest = rest.slice(0, start).trimEnd();
  }
  return rest.length;
}

export function readParameter(text: string): ParameterDeclaration {
  const declaration = (text.split('=', 1)[0] as string).trim();
  const end = boundsStart(declaration);
  const match = /(?<![\w:])[A-Za-z_]\w*$/.exec(declaration.slice(0, end));
  const name = match?.[0].replace(QUALIFIERS, '');
  const before = declaration.slice(0, match?.index);
  const isNamed = name && !TYPE_WORD.test(name) && /\w/.test(before.replace(QUALIFIERS, ''));
  return isNamed
    ? { type: (before + declaration.slice(end).trim()).trim(), name }
    : { type: declaration, name: undefined };
}

/** The name that text ends in, less its template arguments. */
function lastName(text: string): string | undefined {
  const trimmed = text.trimEnd();
  const plain = trimmed.endsWith('>') ? (trimmed.split('<', 1)[0] as string).trimEnd() : trimmed;
  return /(?<![\w:])[\w:]+$/.exec(plain)?.[0];
}

/** Reads what follows `__global__`, past attributes such as `__launch_bounds__(256)`. */
function readHead(head: string): Omit<KernelDeclaration, 'isExternC'> | undefined {
  const calls = /([^;{(]*)\(/y;
  let cluster: string[] | undefined;
  for (let call = calls.exec(head); call; call = calls.exec(head)) {
    const name = lastName(call[1] as string);
    if (!name) continue;
    const list = readList(head, calls.lastIndex);
    if (!list) break;
    calls.lastIndex = list.end;
    if (name === '__cluster_dims__') cluster = list.items.filter(Boolean);
    if (/^__\w+__$/.test(name)) continue;
    const items = list.items.filter((item) => item !== '' && item !== 'void');
    return { name, parameters: items.map(readParameter), cluster };
  }
  return undefined;
}

/** A head ends before the next one, so unbalanced text is read only once. */
function headAt(code: string, start: number): string {
  const text = code.slice(start, start + INPUT_LIMITS.kernelHeadBytes);
  return text.split('__global__', 1)[0] as string;
}

/**
 * The kernels that a source declares in plain sight. Macros are not expanded, so this is good for
 * names in messages and for hints, never for types.
 */
export function readKernelDeclarations(source: string): KernelDeclaration[] {
  const code = codeOnly(source);
  const declarations: KernelDeclaration[] = [];
  const scopes = [{ prefix: '', isExternC: false }];
  let [records, nameBytes] = [0, 0];
  // Literals are blanked, so extern "C" reads as a bare extern.
  let afterExtern = false;
  const marks = /\bnamespace\s+([\w:]+)\s*\{|[{};]|\b(?:extern|__global__)\b/g;
  for (const { 0: mark, 1: namespace, index } of code.matchAll(marks)) {
    const scope = scopes.at(-1) as (typeof scopes)[number];
    const isExternC = scope.isExternC || afterExtern;
    afterExtern = mark === 'extern';
    if (mark === '}' && scopes.length > 1) scopes.pop();
    if (mark.endsWith('{')) {
      scopes.push({ prefix: namespace ? `${scope.prefix}${namespace}::` : scope.prefix, isExternC });
    }
    if (scopes.length > INPUT_LIMITS.nesting) break;
    const head = mark === '__global__' && readHead(headAt(code, index + mark.length));
    if (!head) continue;
    const name = scope.prefix + head.name;
    records += 1 + head.parameters.length;
    nameBytes += name.length;
    if (records > INPUT_LIMITS.records || nameBytes > INPUT_LIMITS.nameBytes) break;
    declarations.push({ ...head, name, isExternC });
  }
  return declarations;
}
