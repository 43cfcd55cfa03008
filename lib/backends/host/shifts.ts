// A GPU's shift by the width of its type or more shifts every bit out. C++ leaves that undefined, and processors take
// the count modulo the width, so the compiler's output is amended.

import { calleeOf, type Line, readAssembly, targetOf } from './assembly.js';

export function withClampedShiftsInIr(ir: string): string {
  return ir.replace(
    /^ {2}%([\w.]+) = (shl|lshr|ashr)(?: nuw| nsw| exact)* i(32|64) (\S+), (%[\w.]+)(.*)$/gm,
    (_, result: string, op: string, bits: string, value: string, count: string, rest: string) => {
      const [type, last] = [`i${bits}`, Number(bits) - 1];
      return [
        `%fits.${result} = icmp ule ${type} ${count}, ${last}`,
        `%within.${result} = ${op} ${type} ${value}, ${count}`,
        `%beyond.${result} = ${op === 'ashr' ? `ashr ${type} ${value}, ${last}` : `and ${type} ${value}, 0`}`,
        `%${result} = select i1 %fits.${result}, ${type} %within.${result}, ${type} %beyond.${result}`,
      ]
        .map((line) => `  ${line}${rest}`)
        .join('\n');
    },
  );
}

/** GCC's sanitizer tests each count just before its shift, and calls a handler of `runtime/undefined.h` if it is too large. */
export const GCC_SHIFT_OPTIONS = [
  '-fsanitize=shift-exponent',
  '-fsanitize-recover=shift-exponent',
  '-fno-tree-ter',
];

const HANDLER = '__ubsan_handle_shift_out_of_bounds';
const LONGEST_WAY = 400;

/** What takes the place of a shift, or of an operation on one bit, when its count is too large. */
function beyondRange({ mnemonic = '', operands }: Line): { last: number; steps: string[] } | undefined {
  const [, op, form] = /^(s[ah][lr]|bt[src]?)([xbwlq])$/.exec(mnemonic) ?? [];
  if (!op || !operands.startsWith('%')) return undefined;
  const rest = operands.replace(/^%\w+, /, '');
  if (rest === operands) return undefined;
  const into = form === 'x' ? rest.replace(/.*, /, '') : rest;
  const size = form !== 'x' ? form : /^%e|d$/.test(into) ? 'l' : 'q';
  const last = size === 'q' ? 63 : 31;
  if (op.startsWith('bt')) return { last, steps: ['clc'] };
  if (op !== 'sar') return { last, steps: [`mov${size} $0, ${into}`] };
  const shift = `sar${size} $${last}, ${into}`;
  // A shift with `x` leaves the flags as they were.
  return { last, steps: form === 'x' ? [`mov${size} ${rest}`, 'pushfq', shift, 'popfq'] : [shift] };
}

interface Way {
  readonly steps: readonly Line[];
  /** The place of the line that ends it. */
  readonly end: number;
}

/** Goes on through jumps and the hooks on accesses, and if it may fork, past the checks that only fail. */
function wayFrom(lines: readonly Line[], labels: Map<string, number>, start: number, mayFork: boolean): Way {
  const fails = (from: number) =>
    /_abort$/.test(calleeOf(lines[wayFrom(lines, labels, from, false).end] as Line) ?? '');
  const steps: Line[] = [];
  let at = start;
  for (let left = LONGEST_WAY; left > 0 && at < lines.length - 1; left--, at++) {
    const line = lines[at] as Line;
    const target = labels.get(targetOf(line) ?? '');
    if (target === undefined) {
      if (
        beyondRange(line) ||
        (/^(?:j|ret|call|ud2)/.test(line.mnemonic ?? '') && !calleeOf(line)?.startsWith('__tsan_'))
      )
        break;
      if (line.mnemonic) steps.push(line);
    } else if (line.mnemonic === 'jmp' || (mayFork && fails(at + 1))) at = target;
    else if (!mayFork || !fails(target)) break;
  }
  return { steps, end: at };
}

/**
 * After each call of the handler, runs a copy of the way to its shift, so that smaller counts pay only for the test. A way that
 * ends in none is that of a rotation, or of a shift whose result is unused or known.
 */
export function withClampedShifts(assembly: string): string {
  const lines = readAssembly(assembly);
  const labels = new Map(lines.flatMap(({ label }, index) => (label ? [[label, index] as const] : [])));
  const output = lines.map(({ text }) => text);
  for (const [index, line] of lines.entries()) {
    if (calleeOf(line) !== HANDLER) continue;
    const { steps, end } = wayFrom(lines, labels, index + 1, true);
    const shift = lines[end] as Line;
    const beyond = beyondRange(shift);
    if (!beyond) continue;
    const [before, after] = [`.Lgpu_offload_shift${index}`, `.Lgpu_offload_shifted${index}`];
    const test = `test $${255 - beyond.last}, ${shift.operands.split(',', 1)[0]}`;
    const choice = [
      'pushfq',
      test,
      'jnz 1f',
      'popfq',
      `jmp ${before}`,
      '1: popfq',
      ...beyond.steps,
      `jmp ${after}`,
    ];
    output[index] = [line.text, ...steps.map(({ text }) => text), ...choice.map((step) => `\t${step}`)].join(
      '\n',
    );
    output[end] = `${before}:\n${output[end]}\n${after}:`;
  }
  return output.join('\n');
}
