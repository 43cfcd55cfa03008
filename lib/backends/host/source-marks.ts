// What declarations say in plain sight and the compiler's object does not. Macros are not expanded and conditions are not
// followed, so a name is given only if none of its declarations says otherwise.

import { codeOnly } from '../../compile/source/text.js';

export interface SourceMarks {
  readonly initializedShared: ReadonlySet<string>;
  /** Shared arrays with `warpSize` in their size. */
  readonly sizedByWarp: ReadonlySet<string>;
  readonly threadLocal: ReadonlySet<string>;
  /** Variables of the device that have an initializer. */
  readonly initialized: ReadonlySet<string>;
  /** Whether anything is cast to a pointer that needs alignment. A kernel's own pointers are checked at its launch. */
  readonly castsPointers: boolean;
  /** Whether an `extern __shared__` variable has a size. On a GPU it is then static, and needs no `sharedBytes`. */
  readonly sizesExternShared: boolean;
  /** Whether the variable, or a part of it, stands before an assignment. It must hold only numbers, since a store may go through a pointer. */
  isAssigned(name: string): boolean;
}

const DIRECTIVE = /^[ \t]*#(?:.*\\\n)*.*/gm;
/** Up to a semicolon or a brace. */
const STATEMENT = /[^;{}]+[;{]?/g;
const LONGEST_DECLARATION = 2000;
const ATTRIBUTE = /\b(?:__\w+__|alignas)\s*\(\)/g;

const POINTER_CAST =
  /\b(?:reinterpret|static)_cast\s*<[^;(]{0,200}[*&]\s*>|\((?![\w ]{0,40}\b(?:char|void|u?int8_t)\b)[\w:<> ]{1,100}[*&][\w ]{0,40}\)\s*[\w(&]/;

const NUMBER_TYPE = 'u?(?:char|short|int|long|float|double)[1-4]?|unsigned|bool|u?int\\d+_t|size_t';

/** Leaves the outermost brackets, empty. */
function hollow(text: string): string {
  let depth = 0;
  return text.replace(/[^()[\]]+|./g, (part) => {
    if (part === '(' || part === '[') return depth++ === 0 ? part : '';
    if (part === ')' || part === ']') return --depth === 0 ? part : '';
    return depth === 0 ? part : '';
  });
}

class Verdicts {
  readonly #byName = new Map<string, boolean>();

  add(name: string, holds: boolean): void {
    this.#byName.set(name, holds && this.#byName.get(name) !== false);
  }

  get unanimous(): Set<string> {
    return new Set([...this.#byName].flatMap(([name, holds]) => (holds ? name : [])));
  }
}

/** Each name that a declaration declares, and the mark that follows it. */
function declarators(declaration: string): { name: string; next: string }[] {
  const plain = declaration.replace(ATTRIBUTE, '').replace(/\[\]|<[^<>=]*>/g, ' ');
  return plain.split(',').flatMap((part) => {
    const [, name, next = ''] = /\b(\w+)\s*([=({;]|$)/.exec(part) ?? [];
    return name ? { name, next } : [];
  });
}

export function readMarks(texts: readonly string[]): SourceMarks {
  const code = texts.map((text) => codeOnly(text).replace(DIRECTIVE, '')).join('\n');
  const [shared, sizedByWarp] = [new Verdicts(), new Verdicts()];
  const [threadLocal, initialized] = [new Verdicts(), new Verdicts()];
  // Some sources have a macro or a constant of that name.
  const isWarpSizeOwn = texts.some((text) =>
    /\b(?:define|int|unsigned|auto|\w{1,9}_t)\s+warpSize\b|\bwarpSize\s*=[^=]/.test(text),
  );
  for (const [statement] of code.matchAll(STATEMENT)) {
    const isMarked = /\b(?:__(?:shared|device|constant|managed)__|static|thread_local)\b/.test(statement);
    if (statement.length > LONGEST_DECLARATION || !isMarked) continue;
    const declaration = hollow(statement);
    const has = (word: string) => new RegExp(`\\b${word}\\b`).test(declaration);
    for (const { name, next } of declarators(declaration)) {
      const hasInitializer = next !== ';' && next !== '';
      if (has('__shared__')) shared.add(name, hasInitializer);
      else if (!has('extern')) initialized.add(name, hasInitializer);
      if (has('__shared__') && !isWarpSizeOwn)
        sizedByWarp.add(
          name,
          new RegExp(`\\b${name}\\s*(?:\\[[^\\]]*\\])*\\[[^\\]]*(?<![.:>])\\bwarpSize\\b`).test(statement),
        );
      threadLocal.add(name, has('thread_local'));
    }
  }
  return {
    initializedShared: shared.unanimous,
    sizedByWarp: sizedByWarp.unanimous,
    threadLocal: threadLocal.unanimous,
    initialized: initialized.unanimous,
    castsPointers: texts.some((text) => POINTER_CAST.test(text)),
    sizesExternShared: /\b(?:extern\s+__shared__|__shared__\s+extern)\b(?![^;]{0,500}\[\s*\])/.test(code),
    isAssigned: (name) =>
      new RegExp(`\\b(?:${NUMBER_TYPE})\\s+(?:__constant__\\s+)?${name}\\b`).test(code) &&
      new RegExp(
        `(?:[;{})]|\\belse)\\s*${name}\\s*(?:\\[[^;=]{0,200}\\]|\\.\\w+)?(?:\\.\\w+)*\\s*(?:(?:[-+*/%&|^]|<<|>>)?=[^=]|\\+\\+|--)`,
      ).test(code),
  };
}
