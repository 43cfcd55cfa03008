// The integer type of an enum that names none, as far as the mock compiler can tell without evaluating C++.

const LITERAL = /\b(0x[\da-f]+|0b[01]+|\d+)([ul]*)\b/gi;
const SIMPLE = /^(-?)\s*(\d\w*)(?:\s*<<\s*(\d\w*))?$/;
const INT_LIMIT = 2n ** 31n;

/** In NVRTC's order. */
const RANGES = [
  ['int', -INT_LIMIT, INT_LIMIT],
  ['unsigned int', 0n, 2n ** 32n],
  ['long long', -(2n ** 63n), 2n ** 63n],
  ['unsigned long long', 0n, 2n ** 64n],
] as const;

function parseLiteral(text: string): bigint | undefined {
  const digits = /^(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)[ul]*$/i.exec(text)?.[1];
  return digits === undefined ? undefined : BigInt(digits.replace(/^0(?=\d)/, '0o'));
}

/** Arithmetic on `int`s alone gives an `int`, whatever its value. */
function hasOnlyInts(expression: string): boolean {
  return [...expression.matchAll(LITERAL)].every(
    ([, digits = '', suffix]) => suffix === '' && (parseLiteral(digits) ?? INT_LIMIT) < INT_LIMIT,
  );
}

/** The value of a literal or of one shifted by another. Any expression of `int`s counts as 0. */
function sizingValue(expression: string): bigint | undefined {
  const [, minus, digits = '', count = '0'] = SIMPLE.exec(expression) ?? [];
  const [base, shift] = [parseLiteral(digits), parseLiteral(count)];
  if (hasOnlyInts(expression)) return base !== undefined && shift === 0n ? (minus ? -base : base) : 0n;
  if (base === undefined || shift === undefined || shift >= 64n || minus) return undefined;
  return base << shift;
}

/** `body` is the list of enumerators. Undefined if one of them is too hard to read. */
export function integerOfEnum(body: string): string | undefined {
  const values: bigint[] = [];
  for (const enumerator of body.split(',')) {
    if (enumerator.trim() === '') continue;
    const expression = /=(.*)/s.exec(enumerator)?.[1]?.replace(/[()']/g, '').trim();
    const value = expression === undefined ? (values.at(-1) ?? -1n) + 1n : sizingValue(expression);
    if (value === undefined) return undefined;
    values.push(value);
  }
  return RANGES.find(([, least, limit]) => values.every((value) => value >= least && value < limit))?.[0];
}
