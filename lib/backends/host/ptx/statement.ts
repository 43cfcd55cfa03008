// An `asm` statement of PTX as C++.

import { ARITHMETIC, CARRY } from './arithmetic.js';
import { COOPERATION } from './cooperation.js';
import { Instruction, PREDICATE, PTX, type Registers, Untranslatable } from './instruction.js';

const TRANSLATORS = new Map(Object.entries({ ...ARITHMETIC, ...COOPERATION }));
const CONSTRAINT_TYPES: Record<string, string> = {
  h: 'u16',
  r: 'u32',
  l: 'u64',
  n: 'u64',
  f: 'f32',
  d: 'f64',
};
const MOST_REGISTERS = 4096;

export interface AsmOperand {
  readonly constraint: string;
  readonly expression: string;
}

/** `.reg .u32 a, b<3>` declares a, b0, b1 and b2. */
function declare(declaration: string, registers: Map<string, string>): void {
  const [, type, names] = /^\.reg\s*\.(pred|b?[bsuf](?:8|16|32|64))\s(.*)$/s.exec(declaration) ?? [];
  if (!names) throw new Untranslatable(declaration);
  for (const item of names.replace(/\s/g, '').split(',')) {
    const [, stem = item, count] = /^(.*)<(\d+)>$/.exec(item) ?? [];
    if (registers.size + Number(count ?? 1) > MOST_REGISTERS) throw new Untranslatable(declaration);
    for (const name of count ? Array.from({ length: Number(count) }, (_, index) => stem + index) : [stem]) {
      // Scopes are not told apart, so an inner register could overwrite an outer one.
      if (registers.has(name)) throw new Untranslatable(`a second register ${name}`);
      registers.set(name, `${type === 'pred' ? PREDICATE : '__gpu_offload_r'}${registers.size}`);
    }
  }
}

function translateInstruction(
  text: string,
  registers: Registers,
  labels: ReadonlyMap<string, string>,
): string {
  const [, guard, rest = ''] = /^(?:@(!?\s*\S+)\s+)?(.*)$/s.exec(text) ?? [];
  const i = new Instruction(rest, registers);
  const isBranch = i.opcode === 'bra';
  if (isBranch) i.take('uni');
  const body = isBranch
    ? `goto ${labels.get(i.operand(0)) ?? i.refuse()};`
    : (TRANSLATORS.get(i.opcode) ?? i.refuse())(i);
  i.checkUnderstood();
  return `${guard ? `if (${i.read(guard.replace(/\s/g, ''), 'pred')}) ` : ''}{ ${body} }`;
}

const LABEL = /^([\w$]+)\s*:(?!:)/;

/** Without comments and the braces of scopes. A label is a line of its own. */
function linesOf(template: string): string[] {
  return template
    .replace(/\/\/.*|\/\*[\s\S]*?\*\//g, ' ')
    .replace(/%(%|\d+|=)/g, (_, rest) => (rest === '%' ? '%' : `$${rest === '=' ? '' : rest}`))
    .split(';')
    .flatMap((line) => {
      const text = line.replace(/^[\s{}]+/, '').trimEnd();
      const label = LABEL.exec(text)?.[0];
      return label ? [label, text.slice(label.length).replace(/^[\s{}]+/, '')] : [text];
    })
    .filter(Boolean);
}

/** `id` is unique in the source. It throws `Untranslatable` unless all of the statement has an exact translation. */
export function translatePtx(template: string, operands: readonly AsmOperand[], id: number): string {
  const lines = linesOf(template);
  const registers = new Map(operands.map((_, index) => [`$${index}`, `__gpu_offload_r${index}`]));
  const labels = new Map<string, string>();
  for (const line of lines) {
    const label = LABEL.exec(line)?.[1];
    if (label) labels.set(label, `__gpu_offload_label${id}_${labels.size}`);
    else if (line.startsWith('.')) declare(line, registers);
  }
  // The flag outlives a statement on a GPU, but not here.
  const carry = lines.find((line) => /\b(?:add|sub|mad)c\.|\.cc\./.test(line));
  if (carry && /\b(?:add|sub|mad)c\./.test(carry))
    throw new Untranslatable('a carry from another asm statement');

  const body = lines
    .filter((line) => !line.startsWith('.'))
    .map((line) => {
      const label = LABEL.exec(line)?.[1];
      return label ? `${labels.get(label)}:;` : translateInstruction(line, registers, labels);
    });
  const words = [...registers.values(), ...(carry ? [CARRY] : [])].map((name) => `${name} = 0`);
  const [before, after] = [words.length > 0 ? [`${PTX}u64 ${words.join(', ')};`] : [], [] as string[]];
  operands.forEach(({ constraint, expression }, index) => {
    const [, mode, letter = ''] = /^([=+]?)&?(\w)$/.exec(constraint) ?? [];
    const type = CONSTRAINT_TYPES[letter];
    if (!type) throw new Untranslatable(`the constraint "${constraint}"`);
    const [register, output] = [`__gpu_offload_r${index}`, `__gpu_offload_output${index}`];
    if (mode) before.push(`auto& ${output} = (${expression});`);
    if (mode !== '=')
      before.push(`${register} = ${PTX}Input<${PTX}${type}>(${mode ? output : `(${expression})`});`);
    if (mode) after.push(`${PTX}Output(${output}, ${register});`);
  });
  return `do { ${[...before, ...body, ...after].join(' ')} } while (0)`;
}
