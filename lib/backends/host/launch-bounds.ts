// In the first pass `__launch_bounds__` is an attribute, so the compiler works it out for each kernel, through any
// macros and templates. Each compiler has one attribute that takes such a number and gives it back.

import type { ElfSymbol } from '../../compile/image/elf.js';

const NOP_BYTES = process.arch === 'x64' ? 1 : 4;

/** By symbol. GCC puts that many no-ops before the function, at the start of its section. */
export function boundsInObject(kernels: readonly ElfSymbol[]): Map<string, number> {
  return new Map(kernels.map(({ name, value }) => [name, value / NOP_BYTES]));
}

/** Clang lists annotations in its IR, each with a constant that holds its argument. */
export function boundsInIr(ir: string): Map<string, number> {
  const constants = ir.matchAll(/^(@\.args[.\d]*) = [^\n]*\{ i32 (\d+) \}/gm);
  const values = new Map([...constants].map(([, name, value]) => [name, Number(value)]));
  const annotations = /^@llvm\.global\.annotations = .*/m.exec(ir)?.[0] ?? '';
  const pairs = annotations.matchAll(/@(?!llvm\.)([\w$]+)[^@]*@\.str[^@]*@\.str[^@]*(@\.args[.\d]*)/g);
  return new Map([...pairs].map(([, symbol = '', name]) => [symbol, values.get(name) ?? 0]));
}
