// The integer types of enums that name none, which follow from the values of their enumerators.

/** In the order in which NVRTC tries them, which is also that of the usual arithmetic conversions. */
const INTEGERS = [
  { name: 'int', bits: 32, wrap: BigInt.asIntN },
  { name: 'unsigned int', bits: 32, wrap: BigInt.asUintN },
  { name: 'long long', bits: 64, wrap: BigInt.asIntN },
  { name: 'unsigned long long', bits: 64, wrap: BigInt.asUintN },
] as const;

type Integer = (typeof INTEGERS)[number];

interface Constant {
  readonly value: bigint;
  readonly type: Integer;
}

const LITERAL = /^(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)([ul]*)$/;

const UNARY = new Map<string, (a: bigint) => bigint>([
  ['+', (a) => a],
  ['-', (a) => -a],
  ['~', (a) => ~a],
]);

/** From the loosest to the tightest. */
const BINARY: readonly ReadonlyMap<string, (a: bigint, b: bigint) => bigint | undefined>[] = [
  new Map([['|', (a, b) => a | b]]),
  new Map([['^', (a, b) => a ^ b]]),
  new Map([['&', (a, b) => a & b]]),
  new Map([
    ['<<', (a, b) => (b >= 0n && b < 64n ? a << b : undefined)],
    ['>>', (a, b) => (b >= 0n ? a >> b : undefined)],
  ]),
  new Map([
    ['+', (a, b) => a + b],
    ['-', (a, b) => a - b],
  ]),
  new Map([
    ['*', (a, b) => a * b],
    ['/', (a, b) => (b === 0n ? undefined : a / b)],
    ['%', (a, b) => (b === 0n ? undefined : a % b)],
  ]),
];

const as = (type: Integer, value: bigint): Constant => ({ value: type.wrap(type.bits, value), type });
const holds = (type: Integer, value: bigint) => as(type, value).value === value;

function literal(word: string): Constant | undefined {
  const [, digits, suffix = ''] = LITERAL.exec(word.toLowerCase()) ?? [];
  if (digits === undefined) return undefined;
  const value = BigInt(digits.replace(/^0(?=\d)/, '0o'));
  const isAllowed = (type: Integer) =>
    (type.bits === 64 || !suffix.includes('l')) &&
    (holds(type, -1n) ? !suffix.includes('u') : suffix.includes('u') || digits.startsWith('0'));
  const type = INTEGERS.find((each) => isAllowed(each) && holds(each, value));
  return type && { value, type };
}

/** Undefined unless it is arithmetic on literals and known names. Any other name, such as a macro's, could have any type. */
function evaluate(expression: string, find: (name: string) => Constant | undefined): Constant | undefined {
  const tokens = expression.match(/\w+|<<|>>|\S/g) ?? [];
  let next = 0;
  const operand = (): Constant | undefined => {
    const token = tokens[next++] ?? '';
    if (token === '(') {
      const inner = chain(0);
      return tokens[next++] === ')' ? inner : undefined;
    }
    const unary = UNARY.get(token);
    if (!unary) return find(token) ?? literal(token);
    const inner = operand();
    return inner && as(inner.type, unary(inner.value));
  };
  const chain = (level: number): Constant | undefined => {
    const operators = BINARY[level];
    if (!operators) return operand();
    let left = chain(level + 1);
    while (left && operators.has(tokens[next] ?? '')) {
      const symbol = tokens[next++] as string;
      const right = chain(level + 1);
      if (!right) return undefined;
      const isShift = symbol === '<<' || symbol === '>>';
      const type =
        isShift || INTEGERS.indexOf(left.type) > INTEGERS.indexOf(right.type) ? left.type : right.type;
      const value = operators.get(symbol)?.(
        as(type, left.value).value,
        isShift ? right.value : as(type, right.value).value,
      );
      left = value === undefined ? undefined : as(type, value);
    }
    return left;
  };
  const result = chain(0);
  return next === tokens.length ? result : undefined;
}

/** Reads the enums of one source, in order, since an enumerator may use those before it. */
export class EnumReader {
  readonly #names = new Map([
    ['false', as(INTEGERS[0], 0n)],
    ['true', as(INTEGERS[0], 1n)],
  ]);

  /** `body` is the list of enumerators. Undefined if one of them cannot be worked out. */
  integerOf(body: string): string | undefined {
    // Until the closing brace an enumerator has the type of its expression, and from then on the enum's.
    const own = new Map<string, Constant>();
    const find = (name: string) => own.get(name) ?? this.#names.get(name);
    let last: Constant | undefined = as(INTEGERS[0], -1n);
    for (const enumerator of body.replace(/(?<=\w)'(?=\w)/g, '').split(',')) {
      const [name = '', expression] = enumerator.split(/=(.*)/s).map((part) => part.trim());
      if (name === '') continue;
      const successor: Constant | undefined = holds(last.type, last.value + 1n)
        ? as(last.type, last.value + 1n)
        : undefined;
      // A character has been blanked out, and is as small as 0.
      last = expression === undefined ? successor : evaluate(expression || '0', find);
      if (!last) return undefined;
      own.set(name, last);
    }
    const type = INTEGERS.find((each) => [...own.values()].every(({ value }) => holds(each, value)));
    if (type) for (const [name, { value }] of own) this.#names.set(name, { value, type });
    return type?.name;
  }
}
