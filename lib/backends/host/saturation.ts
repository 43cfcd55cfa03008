// A GPU's cast of a float to an integer saturates at 32 or 64 bits, of which a narrower type keeps the low ones. NaN gives
// the top bit alone, except that a `float` gives 32 bits of 0. C++ leaves all that undefined, and no option of either
// compiler gives these answers, so their output is amended.

import { calleeOf, isLocal, type Line, readAssembly, targetOf } from './assembly.js';

/** Otherwise Clang's front end makes nonsense of a constant that does not fit. From version 14, a cast is then an intrinsic. */
export const CLANG_SATURATION_OPTION = '-fno-strict-float-cast-overflow';

const INTRINSIC_CAST =
  /= call (i\d+) @llvm\.(fpto[su]i)\.sat\.i(?:8|16|32|64)\.f(?:32|64)\((\w+ [^)]+)\)(?: #\d+)?/g;

export function withSaturatingIr(ir: string): string {
  const declarations = new Set<string>();
  const amended = ir
    .replace(INTRINSIC_CAST, '= $2 $3 to $1')
    .replace(
      /^ {2}%(\S+) = (fpto[su]i) (float|double) (\S+) to i(8|16|32|64)\b(.*)$/gm,
      (_, result: string, cast: string, from: string, value: string, bits: string, place: string) => {
        const wide = bits === '64' ? 64n : 32n;
        const intrinsic = `i${wide} @llvm.${cast}.sat.i${wide}.f${from === 'float' ? 32 : 64}`;
        const ofNaN = from === 'float' && wide === 32n ? 0n : -(1n << (wide - 1n));
        declarations.add(`declare ${intrinsic}(${from})`);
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
  return [amended, ...[...declarations].filter((declaration) => !ir.includes(declaration)), ''].join('\n');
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
  readonly bits: number;
}

/** How a line is reached from a call of the handler. */
interface Way {
  readonly call: number;
  /** How many conditional jumps, and how many conversions, lie between. */
  readonly forks: number;
  readonly passed: number;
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
    return code > 0 ? { isSigned: code % 2 === 1, bits: 2 ** (code >> 1) } : undefined;
  }
  return undefined;
}

/** Gives each line the call that is fewest forks before it. Any other's way leads through that one's test. */
function waysByLine(lines: readonly Line[], labels: Map<string, number>, calls: Iterable<number>) {
  const starts = Array.from(calls, (call) => ({ start: call + 1, way: { call, forks: 0, passed: 0 } }));
  const ways = new Map<number, Way>();
  for (const { start, way } of starts) {
    for (let at = start; !ways.has(at); at++) {
      const line = lines[at];
      if (!line || (line.label && !isLocal(line.label))) break;
      ways.set(at, way);
      const { mnemonic = '' } = line;
      const target = labels.get(targetOf(line) ?? '');
      if (target !== undefined && mnemonic === 'jmp') at = target - 1;
      else if (/^(?:j|ret|ud2)/.test(mnemonic) || CONVERSION.test(mnemonic) || calleeOf(line) === HANDLER) {
        if (CONVERSION.test(mnemonic))
          starts.push({ start: at + 1, way: { ...way, passed: way.passed + 1 } });
        for (const start of target === undefined ? [] : [at + 1, target])
          starts.push({ start, way: { ...way, forks: way.forks + 1 } });
        break;
      }
    }
  }
  return ways;
}

/** Whether GCC might use this conversion for the cast. */
function canServe({ mnemonic = '', operands }: Line, { isSigned, bits }: Cast): boolean {
  const isWide = /%r(?:[a-z]+|\d+)$/.test(operands);
  if (mnemonic.includes('2usi')) return !isSigned && isWide === (bits === 64);
  return isWide ? bits === 64 || (bits === 32 && !isSigned) : bits < 32 || (bits === 32 && isSigned);
}

/** The cast of each conversion, and whether optimisation may have misled the search. */
function castsByLine(lines: readonly Line[]): Map<number, { cast: Cast; isSure: boolean }> {
  const labels = new Map(lines.flatMap(({ label }, index) => (label ? [[label, index] as const] : [])));
  const tests = new Map(
    lines.flatMap((line, index) => {
      const cast = calleeOf(line) === HANDLER ? castOf(lines, labels, index) : undefined;
      return cast ? [[index, cast] as const] : [];
    }),
  );
  const ways = waysByLine(lines, labels, tests.keys());
  const conversions = [...ways].filter(([at]) => CONVERSION.test(lines[at]?.mnemonic ?? ''));
  const counts = new Map<number, number>();
  for (const [, { call, passed }] of conversions)
    counts.set(call, Math.max(counts.get(call) ?? 0, passed + 1));
  // In `(int)a + (int)b` both tests come first, so the last is followed by the conversions of all.
  const castsUpTo = (call: number, count: number): Cast[] => {
    const before = ways.get(call);
    const earlier = count > 1 && before?.passed === 0 ? castsUpTo(before.call, count - 1) : [];
    return [...earlier, tests.get(call) as Cast];
  };
  return new Map(
    conversions.flatMap(([at, { call, forks, passed }]) => {
      const casts = castsUpTo(call, counts.get(call) ?? 1);
      const fitting = casts.filter((cast) => canServe(lines[at] as Line, cast));
      const cast = fitting.find((cast) => cast === casts[passed]) ?? fitting[0];
      if (!cast) return [];
      // Before AVX-512, a cast to 64 unsigned bits forks, to take 2^63 from large values first.
      const isNear = passed < casts.length && forks <= Number(cast.bits === 64 && !cast.isSigned);
      const isAlike = ({ isSigned, bits }: Cast) =>
        isSigned === cast.isSigned && bits > 32 === cast.bits > 32;
      return [[at, { cast, isSure: isNear && fitting.every(isAlike) }] as const];
    }),
  );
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
function saturatingSteps({ mnemonic = '', operands }: Line, { isSigned, bits }: Cast): string[] {
  const [, vex, from, unsigned] = CONVERSION.exec(mnemonic) ?? [];
  const [, source, target = ''] = /^(.*),\s*(%\w+)$/.exec(operands) ?? [];
  const wide = target.replace(/^%e/, '%r').replace(/(\d)d$/, '$1');
  const [value, mask] = ['%xmm15', '%xmm14'];
  const move = (from: string | undefined, to: string) => `${vex}movq ${from}, ${to}`;
  const apply = (name: string, from: string | undefined, to: string) =>
    vex ? `v${name} ${from}, ${to}, ${to}` : `${name} ${from}, ${to}`;
  const load =
    from === 's' ? [apply('pxor', value, value), apply('cvtss2sd', source, value)] : [move(source, value)];
  if (bits < 64) {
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
    const { cast, isSure } = casts.get(index) ?? {};
    if (isOptimised && !isSure && CONVERSION.test(line.mnemonic ?? '')) return undefined;
    output.push(cast ? `\t${saturatingSteps(line, cast).join('\n\t')}` : line.text);
  }
  const constants = Object.entries(CONSTANTS).map(
    ([name, data]) => `.balign 16\n.Lgpu_offload_${name}: ${data}, 0`,
  );
  return [...output, '.section .rodata', ...constants, ''].join('\n');
}
