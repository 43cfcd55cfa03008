// Turns what only CUDA's compilers can read, in a preprocessed source, into C++: launches and inline PTX.

import { scanNonCode } from '../../compile/source/scanner.js';
import { countLineEnds } from '../../compile/source/text.js';
import { Untranslatable } from './ptx/instruction.js';
import { type AsmOperand, translatePtx } from './ptx/statement.js';

/** It is never defined, so a module that can reach the instance for a refusal's index lacks that symbol. */
export const REFUSED = '__gpu_offload_refused';

const DIRECTIVE = /^#.*/gm;
const CONSTRUCTS =
  /^# (\d+) |\b(?:asm|__asm|__asm__)\b|(?<!\boperator\s{0,9})<<\s*<|\b__noinline__(?=\s*[,)\]])|\balignas(?=\s*\([^;{}[]{1,200}\)\s*\[(?!\[))/gm;
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: ' ' };

export interface Rewritten {
  readonly text: string;
  /** What the host device cannot do, with its place. Each is an error only if a kernel can reach it. */
  readonly refusals: readonly string[];
  /** Whether the user's own code launches a kernel, which only nvcc compiles. */
  readonly hasLaunch: boolean;
}

interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

function stringValue(literals: string): string {
  const parts = [...scanNonCode(literals)].map(({ kind, start, end }) => {
    const literal = literals.slice(start, end);
    return kind === 'raw'
      ? literal.slice(literal.indexOf('(') + 1, literal.lastIndexOf(')'))
      : literal.slice(1, -1).replace(/\\(.)/g, (_, letter) => ESCAPES[letter] ?? letter);
  });
  return parts.join('');
}

class Rewriter {
  readonly #text: string;
  /** The same without literals. */
  readonly #code: string;
  readonly #edits: Edit[] = [];
  readonly #refusals: string[] = [];
  #marker = { index: 0, line: 1, file: '', isSystem: false };
  #hasLaunch = false;
  /** Once a search has run off the end, the source cannot compile, and no more are made. */
  #isUnbalanced = false;

  constructor(text: string, code: string) {
    this.#text = text;
    this.#code = code;
  }

  rewrite(isOwn: (file: string) => boolean): Rewritten {
    for (const { 0: found, 1: line, index } of this.#code.matchAll(CONSTRUCTS)) {
      if (this.#isUnbalanced) break;
      const end = index + found.length;
      if (line) {
        const lineEnd = this.#text.indexOf('\n', end);
        this.#marker = {
          index: lineEnd + 1,
          line: Number(line),
          file: stringValue(this.#text.slice(end, lineEnd)),
          isSystem: this.#text[lineEnd - 1] === '3',
        };
      } else if (found.startsWith('<')) this.#launch(index, end);
      // The C++ library's own attribute, which CUDA's qualifier of that name would replace.
      else if (found === '__noinline__') this.#replace(index, end, 'noinline');
      // The prelude's macro makes an attribute, which cannot stand between an array's name and its size.
      else if (found === 'alignas') this.#replace(index, end, '__GPU_OFFLOAD_STANDARD_ALIGNAS');
      else this.#asm(index, end, isOwn(this.#marker.file));
    }
    let [text, position] = ['', 0];
    for (const edit of this.#edits.sort((a, b) => a.start - b.start)) {
      if (edit.start < position) continue;
      text += this.#text.slice(position, edit.start) + edit.text;
      position = edit.end;
    }
    return { text: text + this.#text.slice(position), refusals: this.#refusals, hasLaunch: this.#hasLaunch };
  }

  /** Lines and their markers stay. */
  #replace(start: number, end: number, text: string): void {
    const lines = this.#text.slice(start, end).match(/\n(?:#.*)?/g) ?? [];
    this.#edits.push({ start, end, text: text + lines.join('') });
  }

  #onOneLine(start: number, end: number): string {
    return this.#text.slice(start, end).replace(DIRECTIVE, '').replaceAll('\n', ' ').trim();
  }

  #refusal(index: number, what: string): string {
    const marker = this.#marker;
    marker.line += countLineEnds(this.#text, marker.index, index);
    marker.index = index;
    const place = `${marker.file}:${marker.line}`;
    return `::${REFUSED}<${this.#refusals.push(`${place}: the host device does not support ${what}`) - 1}>()`;
  }

  /** The places of the separators outside brackets, from `start` up to the bracket that closes, which is the last. */
  #stops(start: number): number[] {
    const stops: number[] = [];
    const marks = /[([{}\]):,]/g;
    marks.lastIndex = start;
    let depth = 0;
    for (let mark = marks.exec(this.#code); mark; mark = marks.exec(this.#code)) {
      if ('([{'.includes(mark[0])) depth++;
      else if (':,'.includes(mark[0])) depth === 0 && stops.push(mark.index);
      else if (depth-- === 0) return [...stops, mark.index];
    }
    this.#isUnbalanced = true;
    return [];
  }

  /** `k<<<shape>>>(x)` becomes `k(x), launch(shape), refused()`. It is never run, but instantiates what a launch does. */
  #launch(start: number, from: number): void {
    const closer = /;|>\s*>\s*>(?=(?:\s|\n#.*)*\()/g;
    closer.lastIndex = from;
    const found = closer.exec(this.#code);
    this.#isUnbalanced = !found;
    if (!found || found[0] === ';') return;
    const close = this.#stops(this.#code.indexOf('(', closer.lastIndex) + 1).at(-1);
    if (close === undefined) return;
    const refusal = this.#refusal(start, 'dynamic parallelism: a kernel that launches a kernel');
    this.#hasLaunch ||= !this.#marker.isSystem;
    this.#replace(start, closer.lastIndex, '');
    this.#replace(
      close,
      close + 1,
      `), ::__gpu_offload_launch(${this.#onOneLine(from, found.index)}), ${refusal}`,
    );
  }

  #asm(start: number, keywordEnd: number, isOwn: boolean): void {
    const opener = /(?:\s|\n#.*|__volatile__|__volatile|volatile|inline|goto)*\(/y;
    opener.lastIndex = keywordEnd;
    const stops = !isOwn && opener.test(this.#code) ? this.#stops(opener.lastIndex) : [];
    const [first, last] = [stops[0], stops.at(-1)];
    const template = stringValue(this.#onOneLine(opener.lastIndex, first ?? 0));
    const operands = this.#operands(stops);
    // A symbol's name, a directive to the assembler, or a barrier to the compiler. The prelude refuses the other spellings.
    if (
      last === undefined ||
      (operands.length === 0 && /^(?:[\w.$@]*$|\.(?:globl|symver|weak)\b)/.test(template))
    ) {
      this.#replace(start, keywordEnd, '__asm');
      return;
    }
    let translation: string;
    try {
      translation = translatePtx(template, operands, start);
    } catch (error) {
      if (!(error instanceof Untranslatable)) throw error;
      translation = this.#refusal(start, `this in inline PTX: ${error.message}`);
    }
    this.#replace(start, last + 1, translation);
  }

  /** Outputs, then inputs. What is clobbered has no expression. */
  #operands(stops: readonly number[]): AsmOperand[] {
    return stops.slice(1).flatMap((end, index) => {
      const text = this.#onOneLine((stops[index] as number) + 1, end);
      const [, constraint, expression] = /^((?:"[^"]*"\s*)+)\((.*)\)$/.exec(text) ?? [];
      return constraint && expression ? [{ constraint: stringValue(constraint), expression }] : [];
    });
  }
}

/** `code` is `text` without its literals. The assembly in the files that `isOwn` picks is this processor's. */
export function rewrite(text: string, code: string, isOwn: (file: string) => boolean): Rewritten {
  return new Rewriter(text, code).rewrite(isOwn);
}
