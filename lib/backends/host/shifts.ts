// A GPU's shift by the width of its type or more shifts every bit out. C++ leaves that undefined, and processors take
// the count modulo the width, so the compiler's output is amended.

import { readAssembly } from './assembly.js';
import type { Toolchain } from './toolchain.js';

export function withClampedShiftsInIr(ir: string): string {
  return ir.replace(
    /^ {2}%([\w.]+) = (shl|lshr|ashr)(?: nuw| nsw| exact)* i(32|64) (\S+), (%[\w.]+|-?\d+)(.*)$/gm,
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

/**
 * With its sanitizer, GCC does not take a count for small, and calls a handler of `runtime/undefined.h` for one that the
 * amendment cannot tell from a small one.
 */
export function gccShiftOptions({ version }: Toolchain): string[] {
  const tests = ['-fsanitize=shift-exponent', '-fsanitize-recover=shift-exponent'];
  if (process.arch !== 'x64') return tests;
  return [
    ...tests,
    // Only the older shifts change the flags, which the amendment does too.
    '-mno-bmi2',
    // These passes count on the modulo: they drop the mask in `x << (n & 31)`, and make rotations and operations on one bit.
    ...['-fno-tree-ter', '-fno-forward-propagate', '-fdisable-rtl-combine'],
    ...(version >= 15 ? ['-fno-late-combine-instructions'] : []),
  ];
}

/** Before each shift by a register, a count that is too large gives the operand its final value. */
export function withClampedShifts(assembly: string): string {
  // A shift of 128 bits is made of ones that need the modulo, and then a test of the count's next bit.
  let isBeforeTest = false;
  const backwards = readAssembly(assembly).reverse();
  const output = backwards.map(({ text, mnemonic = '', operands }) => {
    if (/^(?:j|call|ret)/.test(mnemonic)) isBeforeTest = false;
    if (/^(?:test|and)/.test(mnemonic) && operands.startsWith('$64,')) isBeforeTest = true;
    const [, op, size] = /^(s[ah][lr])([bwlq])$/.exec(mnemonic) ?? [];
    const into = /^%cl, (.*)/.exec(operands)?.[1];
    if (!op || !into || (isBeforeTest && size === 'q')) return text;
    const last = size === 'q' ? 63 : 31;
    const beyond = op === 'sar' ? `sar${size} $${last}, ${into}` : `mov${size} $0, ${into}`;
    return [`\ttestb $${255 - last}, %cl`, '\tjz 1f', `\t${beyond}`, '1:', text].join('\n');
  });
  return output.reverse().join('\n');
}
