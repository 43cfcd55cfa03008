// One PTX instruction, and the C++ for its operands. Every register is a 64-bit word that holds a value's bits.

/** The namespace of native/host/include/ptx.h. */
export const PTX = '::__gpu_offload::ptx::';

/** Starts the C++ name of a predicate register. */
export const PREDICATE = '__gpu_offload_p';

/** Its message is the text that has no translation. */
export class Untranslatable extends Error {}

const TYPE = /^(?:[bsu](?:8|16|32|64)|f(?:16|32|64)|bf16|tf32|pred)$/;
const VECTORS = { tid: 'threadIdx', ntid: 'blockDim', ctaid: 'blockIdx', nctaid: 'gridDim' };
const LANE = '::__gpu_offload::Lane()';

const SPECIAL_REGISTERS = new Map([
  ...Object.entries(VECTORS).flatMap(([name, variable]) =>
    [...'xyz'].map((axis) => [`%${name}.${axis}`, `::${variable}.${axis}`] as const),
  ),
  ['%laneid', LANE],
  ['%warpid', '::__gpu_offload::ThreadRank() / 32'],
  ['%lanemask_eq', `1u << ${LANE}`],
  ['%lanemask_lt', `~(~0u << ${LANE})`],
  ['%lanemask_le', `~(~1u << ${LANE})`],
  ['%lanemask_ge', `~0u << ${LANE}`],
  ['%lanemask_gt', `~1u << ${LANE}`],
  ['%clock', '::clock64()'],
  ['%clock64', '::clock64()'],
  ['%globaltimer', '::__gpu_offload::services->nanoseconds()'],
  ['WARP_SZ', '32'],
]);

export const bitsOf = (type: string) => Number(/\d+/.exec(type)?.[0] ?? 1);
export const isFloat = (type: string) => type.includes('f');

/** The C++ variable for each name that a statement may use. */
export type Registers = ReadonlyMap<string, string>;

export class Instruction {
  readonly opcode: string;
  readonly types: readonly string[];
  readonly operands: readonly string[];
  readonly #name: string;
  readonly #modifiers: Set<string>;
  readonly #registers: Registers;

  constructor(text: string, registers: Registers) {
    this.#name = /^[\w.:]*/.exec(text)?.[0] || text;
    const [opcode = '', ...rest] = this.#name.split('.');
    const list = text.slice(this.#name.length).replace(/\s/g, '');
    this.opcode = opcode;
    this.types = rest.filter((part) => TYPE.test(part));
    this.operands = list.match(/\{[^{}]*\}|[^,]+/g) ?? [];
    this.#modifiers = new Set(rest.filter((part) => !TYPE.test(part)));
    this.#registers = registers;
  }

  get type(): string {
    return this.types.at(-1) ?? this.refuse();
  }

  refuse(what = this.#name): never {
    throw new Untranslatable(what);
  }

  /** The first modifier that matches. All that match count as understood. */
  take(pattern: string): string | undefined {
    const whole = new RegExp(`^(?:${pattern})$`);
    const found = [...this.#modifiers].filter((modifier) => whole.test(modifier));
    for (const modifier of found) this.#modifiers.delete(modifier);
    return found[0];
  }

  /** A modifier that nothing took might change the result. */
  checkUnderstood(): void {
    if (this.#modifiers.size > 0) this.refuse();
  }

  operand(index: number): string {
    return this.operands[index] ?? this.refuse();
  }

  isPredicate(index: number): boolean {
    return this.#registers.get(this.operand(index).replace('!', ''))?.startsWith(PREDICATE) ?? false;
  }

  /** The members of `{a, b}`, or the operand alone. */
  members(index: number): string[] {
    return this.operand(index).replace(/[{}]/g, '').split(',');
  }

  /** The value of an operand, given by its place or its text. */
  read(operand: number | string, type = this.type): string {
    const text = typeof operand === 'number' ? this.operand(operand) : operand;
    if (text.startsWith('!')) return `!${this.read(text.slice(1), 'pred')}`;
    const register = this.#registers.get(text);
    if (register) return `${PTX}As<${PTX}${type}>(${register})`;
    const [, width, digits] = /^0([fd])([\da-f]{8}|[\da-f]{16})$/i.exec(text) ?? [];
    if (width) {
      const stated = isFloat(type) ? (/f/i.test(width) ? 'f32' : 'f64') : type;
      return `${PTX}${type}(${PTX}As<${PTX}${stated}>(0x${digits}ull))`;
    }
    const isNumber =
      /^-?(?:0x[\da-f]+|0b[01]+|\d+)u?$/i.test(text) ||
      (isFloat(type) && /^-?\d*\.\d*(?:e[-+]?\d+)?$/i.test(text));
    const number = /^-?\w+$/.test(text) && !isFloat(type) ? `${text.replace(/u$/i, '')}ull` : text;
    return `${PTX}${type}(${isNumber ? number : (SPECIAL_REGISTERS.get(text) ?? this.refuse(text))})`;
  }

  write(operand: number | string, value: string, type = this.type): string {
    if (type === 'tf32') this.refuse();
    const text = typeof operand === 'number' ? this.operand(operand) : operand;
    if (text === '_') return `(void)(${value});`;
    return `${this.#registers.get(text) ?? this.refuse(text)} = ${PTX}WordOf<${PTX}${type}>(${value});`;
  }

  /** `[base+offset]` as a pointer. */
  address(index: number, type: string, isShared: boolean): string {
    const [, base = '', offset = '0'] =
      /^\[([^+\]]+)(?:\+([^\]]+))?\]$/.exec(this.operand(index)) ?? this.refuse(this.operand(index));
    const sum = `${this.read(base, 'u64')} + ${this.read(offset, 's32')}`;
    return `((${PTX}${type}*)${isShared ? `${PTX}Shared` : ''}(${sum}))`;
  }
}

/** Gives the C++ statements for each opcode. */
export type Translators = Readonly<Record<string, (instruction: Instruction) => string>>;
