// A GPU's cast of a float to an integer saturates at 32 or 64 bits, of which a narrower type keeps the low ones. NaN gives
// the top bit alone, except that a `float` gives 32 bits of 0. C++ leaves all that undefined, and no option of either
// compiler gives these answers, so their output is amended.

import { calleeOf, isLocal, type Line, readAssembly, targetOf } from './assembly.js';

export function withSaturatingIr(ir: string): string {
  const declarations = new Set<string>();
  const amended = ir.replace(
    /^ {2}%(\S+) = (fpto[su]i) (float|double) (\S+) to i(8|16|32|64)\b(.*)$/gm,
    (_, result: string, cast: string, from: string, value: string, bits: string, place: string) => {
      const wide = bits === '64' ? 64n : 32n;
      const intrinsic = `i${wide} @llvm.${cast}.sat.i${wide}.f${from === 'float' ? 32 : 64}`;
      const ofNaN = from === 'float' && wide === 32n ? 0n : -(1n << (wide - 1n));
      declarations.add(`declare ${intrinsic}(${from})\n`);
      return [
        `%clamped.${result} = call ${intrinsic}(${from} ${value})`,
        `%nan.${result} = fcmp uno ${from} ${value}, 0.0`,
        `%wide.${result} = select i1 %nan.${result}, i${wide} ${ofNaN}, i${wide} %clamped.${result}`,
        `%${result} = ${Number(bits) < 32 ? 'trunc' : 'bitcast'} i${wide} %wide.${result} to i${bits}`,
      ]
        .map((instruction) => `  ${instruction}${place}`)
        .join('\n');
    },
  );
  return amended + [...declarations].join('');
}

const ROUNDINGS = ['round', 'rint', 'nearbyint'].flatMap((name) => [name, `${name}f`]);

/**
 * One x86 instruction serves casts to several types. GCC's sanitizer tells which is meant: before each cast it puts a test,
 * and a call that names the type. On either processor, two registers are kept for the amendment.
 */
export function gccSaturationOptions(): string[] {
  return [
    ...(process.arch === 'x64'
      ? [
          '-fsanitize=float-cast-overflow',
          '-fsanitize-recover=float-cast-overflow',
          '-ffixed-xmm14',
          '-ffixed-xmm15',
        ]
      : ['-fno-tree-vectorize', '-ffixed-v30', '-ffixed-v31']),
    // Otherwise `(long)round(x)` is no cast at all, and neither is `(float)(int)x`.
    ...ROUNDINGS.map((name) => `-fno-builtin-${name}`),
    '-ftrapping-math',
  ];
}

const HANDLER = '__ubsan_handle_float_cast_overflow';
const CONVERSION = /^(v?)cvtts([sd])2(u?)si/;

interface Cast {
  readonly isSigned: boolean;
  readonly is64: boolean;
  /** How many conditional jumps lie between the handler's call and here. */
  readonly forks: number;
}

/** The call's argument points to a place and two types. An integer's second field is twice the logarithm of its bits, plus its sign. */
function castOf(lines: readonly Line[], labels: Map<string, number>, call: number): Cast | undefined {
  const after = (label = '', count: number) => {
    const start = labels.get(label) ?? lines.length;
    return lines.slice(start + 1, start + 1 + count).map(({ text }) => text.trim().split(/\s+/)[1]);
  };
  for (let at = call - 1; at >= 0 && !targetOf(lines[at] as Line); at--) {
    const data = /\.Lubsan_data\d+/.exec(lines[at]?.operands ?? '')?.[0];
    if (!data) continue;
    const code = Number(after(after(data, 5)[4], 2)[1]);
    return code > 0 ? { isSigned: code % 2 === 1, is64: code >= 12, forks: 0 } : undefined;
  }
  return undefined;
}

/** Gives each conversion the cast whose call is fewest forks before it. Any other's way leads through that one's test. */
function castsByLine(lines: readonly Line[]): Map<number, Cast> {
  const labels = new Map(lines.flatMap(({ label }, index) => (label ? [[label, index] as const] : [])));
  const ways = lines.flatMap((line, index) => {
    const cast = calleeOf(line) === HANDLER ? castOf(lines, labels, index) : undefined;
    return cast ? [{ start: index + 1, cast }] : [];
  });
  const casts = new Map<number, Cast>();
  for (const { start, cast } of ways) {
    for (let at = start; !casts.has(at); at++) {
      const line = lines[at];
      if (!line || (line.label && !isLocal(line.label)) || calleeOf(line) === HANDLER) break;
      casts.set(at, cast);
      const target = labels.get(targetOf(line) ?? '');
      if (target !== undefined && line.mnemonic === 'jmp') at = target - 1;
      else if (/^(?:j|ret|ud2)/.test(line.mnemonic ?? '') || CONVERSION.test(line.mnemonic ?? '')) {
        if (target !== undefined)
          for (const next of [at + 1, target])
            ways.push({ start: next, cast: { ...cast, forks: cast.forks + 1 } });
        break;
      }
    }
  }
  return casts;
}

const CONSTANTS = {
  zero: '.double 0',
  least: '.double -2147483648',
  top: '.double 2147483648',
  most: '.double 2147483647',
  mostUnsigned: '.double 4294967295',
  top64: '.double 9223372036854775808',
  low63: '.quad 0x7fffffffffffffff',
};

const constant = (name: keyof typeof CONSTANTS) => `.Lgpu_offload_${name}(%rip)`;

/** It works on a double in the two registers that GCC leaves alone, and like the conversion it changes no flags. */
function saturatingSteps({ mnemonic = '', operands }: Line, { isSigned, is64 }: Cast): string[] {
  const [, vex, from, unsigned] = CONVERSION.exec(mnemonic) ?? [];
  const [, source, target = ''] = /^(.*),\s*(%\w+)$/.exec(operands) ?? [];
  const wide = target.replace(/^%e/, '%r').replace(/(\d)d$/, '$1');
  const [value, mask] = ['%xmm15', '%xmm14'];
  const move = (from: string | undefined, to: string) => `${vex}movq ${from}, ${to}`;
  const apply = (name: string, from: string | undefined, to: string) =>
    vex ? `v${name} ${from}, ${to}, ${to}` : `${name} ${from}, ${to}`;
  const load =
    from === 's' ? [apply('pxor', value, value), apply('cvtss2sd', source, value)] : [move(source, value)];
  if (!is64) {
    const ofNaN = from === 's' ? 'zero' : isSigned ? 'least' : 'top';
    return [
      ...load,
      ...[move(value, mask), apply('cmpordsd', mask, mask), apply('andpd', mask, value)],
      ...[apply('andnpd', constant(ofNaN), mask), apply('orpd', mask, value)],
      apply('maxsd', constant(isSigned ? 'least' : 'zero'), value),
      apply('minsd', constant(isSigned ? 'most' : 'mostUnsigned'), value),
      `${vex}cvttsd2si ${value}, ${wide}`,
      ...(wide === target ? [] : [`movl ${target}, ${target}`]),
    ];
  }
  // What does not fit gives the top bit alone, or from AVX-512's unsigned conversion all bits. The mask mends that.
  return [
    ...load,
    ...(isSigned ? [] : [move(constant('zero'), mask), apply('maxsd', value, mask), move(mask, value)]),
    `${vex}cvttsd2${unsigned}si ${value}, ${wide}`,
    ...(unsigned
      ? [apply('cmpunordsd', mask, mask), apply('andpd', constant('low63'), mask)]
      : [move(constant('top64'), mask), apply('cmplesd', value, mask)]),
    ...[move(wide, value), apply('pxor', mask, value), move(value, wide)],
  ];
}

/** AArch64's conversions saturate, but give 0 for every NaN. */
function withTopBitForNaN({ text, mnemonic = '', operands }: Line): string {
  const [, target = '', source = ''] = /^([wxsd]\d+), ([sd]\d+)/.exec(operands) ?? [];
  if (!/^fcvt[zmp][su]$/.test(mnemonic) || !/[xd]/.test(target + source)) return text;
  const [kind, number] = [target.charAt(0), target.slice(1)];
  return [
    `\tfcmeq ${source.charAt(0)}31, ${source}, ${source}`,
    text,
    ...['mvn v31.8b, v31.8b', 'shl d31, d31, 63', ...(kind === 'w' ? ['ushr d31, d31, 32'] : [])],
    ...(kind === 'd'
      ? [`orr v${number}.8b, v${number}.8b, v31.8b`]
      : [`fmov d30, x${number}`, 'orr v30.8b, v30.8b, v31.8b', `fmov x${number}, d30`]),
  ].join('\n\t');
}

/** Undefined if optimisation has parted some conversion from its test. */
export function withSaturatingAssembly(assembly: string, isOptimised: boolean): string | undefined {
  const lines = readAssembly(assembly);
  if (process.arch !== 'x64') return lines.map(withTopBitForNaN).join('\n');
  const casts = castsByLine(lines);
  const output: string[] = [];
  for (const [index, line] of lines.entries()) {
    if (calleeOf(line) === HANDLER) continue;
    const isConversion = CONVERSION.test(line.mnemonic ?? '');
    const cast = isConversion ? casts.get(index) : undefined;
    // Before AVX-512, a cast to 64 unsigned bits forks, to take 2^63 from large values first.
    const isNear = cast && cast.forks <= Number(cast.is64 && !cast.isSigned);
    if (isConversion && isOptimised && !isNear) return undefined;
    output.push(cast ? `\t${saturatingSteps(line, cast).join('\n\t')}` : line.text);
  }
  const constants = Object.entries(CONSTANTS).map(
    ([name, data]) => `.balign 16\n.Lgpu_offload_${name}: ${data}, 0`,
  );
  return [...output, '.section .rodata', ...constants, ''].join('\n');
}
