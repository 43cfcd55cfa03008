import { codeOnly } from './source-text.js';

/** Longer than any real kernel's head; it keeps the reading of unbalanced text linear. */
const MAX_HEAD_LENGTH = 8192;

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
  /** The first argument of `__launch_bounds__`, as written. */
  readonly threadBound?: string | undefined;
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

export function readParameter(text: string): ParameterDeclaration {
  const declaration = (text.split('=', 1)[0] as string).trim();
  const match = /(?<![\w:])([A-Za-z_]\w*)\s*((?:\[[^\]]*\]\s*)*)$/.exec(declaration);
  const name = match?.[1]?.replace(QUALIFIERS, '');
  const before = declaration.slice(0, match?.index);
  const isNamed = name && !TYPE_WORD.test(name) && /\w/.test(before.replace(QUALIFIERS, ''));
  return isNamed ? { type: `${before}${match?.[2]}`.trim(), name } : { type: declaration, name: undefined };
}

/** Reads what follows `__global__`, past attributes such as `__launch_bounds__(256)`. */
function readHead(head: string): Omit<KernelDeclaration, 'isExternC'> | undefined {
  const calls = /[;{]|(?<![\w:])([\w:]+)\s*(?:<[^(){};]*>\s*)?\(/g;
  let threadBound: string | undefined;
  for (let call = calls.exec(head); call?.[1]; call = calls.exec(head)) {
    const list = readList(head, calls.lastIndex);
    if (!list) break;
    calls.lastIndex = list.end;
    if (call[1] === '__launch_bounds__') threadBound = list.items[0];
    if (/^__\w+__$/.test(call[1])) continue;
    const items = list.items.filter((item) => item !== '' && item !== 'void');
    return { name: call[1], parameters: items.map(readParameter), threadBound };
  }
  return undefined;
}

/**
 * The kernels that a source declares in plain sight. Macros are not expanded, so this is good for
 * names in messages and for hints, never for types.
 */
export function readKernelDeclarations(source: string): KernelDeclaration[] {
  const code = codeOnly(source);
  const declarations: KernelDeclaration[] = [];
  const scopes = [{ prefix: '', isExternC: false }];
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
    const head = mark === '__global__' && readHead(code.slice(index + mark.length, index + MAX_HEAD_LENGTH));
    if (head) declarations.push({ ...head, name: scope.prefix + head.name, isExternC });
  }
  return declarations;
}
