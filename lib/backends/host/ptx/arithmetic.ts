// PTX's instructions on registers.

import { bitsOf, type Instruction, isFloat, PTX, type Translators } from './instruction.js';

/** Whether an earlier instruction of the statement carried. */
export const CARRY = '__gpu_offload_carry';

const unsigned = (type: string) => `u${bitsOf(type)}`;
const doubled = (type: string) => `${type[0]}${2 * bitsOf(type)}`;

/** `.approx` gives the accurate result, as the fast intrinsics do. */
function real(i: Instruction, result: (...operands: string[]) => string): string {
  if (i.type !== 'f32' && i.type !== 'f64') i.refuse();
  const [isRounded, isFlushed] = [i.take('rn'), i.take('ftz')];
  i.take('approx|full');
  const exactly = (value: string) => {
    const kept = isRounded ? `::__gpu_offload::Rounded(${value})` : value;
    return isFlushed ? `${PTX}Flushed(${kept})` : kept;
  };
  const value = exactly(result(...i.operands.slice(1).map((text) => exactly(i.read(text)))));
  return i.write(0, i.take('sat') ? `::__saturatef(${value})` : value);
}

/** In 128 bits, where nothing overflows and the carry is the next bit. */
function sum(i: Instruction, first: string, sign: string, index: number, type = i.type): string {
  const wide = (value: string) => `(unsigned __int128)${PTX}${unsigned(type)}(${value})`;
  const carried = i.opcode.endsWith('c') ? ` ${sign} ${CARRY}` : '';
  const total = `auto __total = ${wide(first)} ${sign} ${wide(i.read(index, type))}${carried};`;
  const carry = i.take('cc') ? `${CARRY} = __total >> ${bitsOf(type)} & 1;` : '';
  return `${total} ${carry} ${i.write(0, '__total', type)}`;
}

function product(i: Instruction): [value: string, type: string] {
  const part = i.take('lo|hi|wide') ?? i.refuse();
  const whole = `(unsigned __int128)${i.read(1)} * (unsigned __int128)${i.read(2)}`;
  return [
    part === 'hi' ? `${whole} >> ${bitsOf(i.type)}` : whole,
    part === 'wide' ? doubled(i.type) : i.type,
  ];
}

const additive = (sign: string) => (i: Instruction) =>
  isFloat(i.type) ? real(i, (a, b) => `${a} ${sign} ${b}`) : sum(i, i.read(1), sign, 2);

function multiplyAdd(i: Instruction): string {
  if (isFloat(i.type)) return real(i, (a, b, c) => `::fma(${a}, ${b}, ${c})`);
  const [value, type] = product(i);
  return sum(i, value, '+', 3, type);
}

const extreme = (name: string) => (i: Instruction) => {
  if (i.operands.length !== 3) i.refuse();
  return isFloat(i.type)
    ? real(i, (a, b) => `::f${name}(${a}, ${b})`)
    : i.write(0, `::${name}(${i.read(1)}, ${i.read(2)})`);
};

const operator = (sign: string) => (i: Instruction) => i.write(0, `${i.read(1)} ${sign} ${i.read(2)}`);
const realFunction = (name: string) => (i: Instruction) => real(i, (a) => `${name}(${a})`);

/** The first `typed` sources have the instruction's type, and the others are counts. */
const call = (name: string, typed: number, result?: string) => (i: Instruction) => {
  const sources = i.operands.slice(1).map((text, index) => i.read(text, index < typed ? i.type : 'u32'));
  return i.write(0, `${name}(${sources.join(', ')})`, result);
};

const RELATIONS: Record<string, string> = { eq: '==', ne: '!=', lt: '<', le: '<=', gt: '>', ge: '>=' };
const UNSIGNED_RELATIONS: Record<string, string> = { lo: '<', ls: '<=', hi: '>', hs: '>=' };
const LOGIC: Record<string, string> = { and: '&', or: '|', xor: '^' };

function setPredicate(i: Instruction): string {
  const relation = i.take('(?:eq|ne|lt|le|gt|ge)u?|lo|ls|hi|hs|num|nan') ?? i.refuse();
  const [a, b] = [i.read(1), i.read(2)];
  const unordered = isFloat(i.type) ? `__builtin_isunordered(${a}, ${b})` : 'false';
  const sign = RELATIONS[relation.slice(0, 2)] ?? UNSIGNED_RELATIONS[relation];
  const compared = sign ? `${a} ${sign} ${b}` : String(relation === 'num');
  const logic = LOGIC[i.take('and|or|xor') ?? ''];
  const results = i
    .operand(0)
    .split('|')
    .map((text, index) => i.write(text, `${index ? '!' : ''}__holds ${logic ?? '|'} __other`, 'pred'));
  const holds = `${unordered} ? ${/u$|nan/.test(relation)} : ${compared}`;
  return `bool __holds = ${holds}, __other = ${logic ? i.read(3, 'pred') : false}; ${results.join(' ')}`;
}

function move(i: Instruction): string {
  const [targets, sources] = [i.members(0), i.members(1)];
  if (targets.length === 1 && sources.length === 1) return i.write(0, i.read(1));
  const bits = bitsOf(i.type) / (targets.length * sources.length);
  const packed = sources.map((text, index) => {
    const part = i.read(text, sources.length > 1 ? `u${bits}` : i.type);
    return `${PTX}u64(${part}) << ${index * bits}`;
  });
  const type = targets.length > 1 ? `u${bits}` : i.type;
  const stores = targets.map((text, index) => i.write(text, `__whole >> ${index * bits}`, type));
  return `auto __whole = ${packed.join(' | ')}; ${stores.join(' ')}`;
}

const TO_WHOLE: Record<string, string> = { rni: 'rint', rzi: 'trunc', rmi: 'floor', rpi: 'ceil' };

function convert(i: Instruction): string {
  const [to = i.refuse(), from = i.refuse()] = i.types;
  if (to === 'tf32' && i.take('rna')) return i.write(0, `::__gpu_offload::RoundToTf32(${i.read(1)})`, 'f32');
  if (!isFloat(from) && !isFloat(to)) return i.write(0, i.read(1), to);
  const rounding = TO_WHOLE[i.take('r[nzmp]i') ?? ''];
  i.take('rn');
  const value = rounding ? `::${rounding}(double(${i.read(1)}))` : i.read(1);
  if (isFloat(to))
    return i.write(0, bitsOf(to) === 16 || bitsOf(from) === 16 ? `double(${value})` : value, to);
  i.take('sat');
  return i.write(0, `::__gpu_offload::Saturate<${PTX}${to}>(${value})`, to);
}

export const ARITHMETIC: Translators = {
  mov: move,
  cvt: convert,
  add: additive('+'),
  addc: additive('+'),
  sub: additive('-'),
  subc: additive('-'),
  mul: (i) => (isFloat(i.type) ? real(i, (a, b) => `${a} * ${b}`) : i.write(0, ...product(i))),
  mad: multiplyAdd,
  madc: multiplyAdd,
  fma: multiplyAdd,
  div: (i) => (isFloat(i.type) ? real(i, (a, b) => `${a} / ${b}`) : operator('/')(i)),
  rem: operator('%'),
  abs: (i) =>
    isFloat(i.type) ? real(i, (a) => `::fabs(${a})`) : i.write(0, `${PTX}Magnitude(${i.read(1)})`),
  neg: (i) => (isFloat(i.type) ? real(i, (a) => `-${a}`) : i.write(0, `-${i.read(1, 'u64')}`)),
  min: extreme('min'),
  max: extreme('max'),
  rcp: realFunction('1 / '),
  sqrt: realFunction('::sqrt'),
  rsqrt: realFunction('::rsqrt'),
  ex2: realFunction('::exp2'),
  lg2: realFunction('::log2'),
  sin: realFunction('::sin'),
  cos: realFunction('::cos'),
  tanh: realFunction('::tanh'),
  and: operator('&'),
  or: operator('|'),
  xor: operator('^'),
  not: (i) => i.write(0, `${i.type === 'pred' ? '!' : '~'}${i.read(1)}`),
  shl: call(`${PTX}ShiftLeft`, 1),
  shr: call(`${PTX}ShiftRight`, 1),
  shf: (i) =>
    call(
      `::__funnelshift_${i.take('l|r') ?? i.refuse()}${i.take('clamp|wrap') === 'clamp' ? 'c' : ''}`,
      2,
    )(i),
  popc: call('::__popcll', 1, 'u32'),
  clz: (i) => call(i.type === 'b64' ? '::__clzll' : '::__clz', 1, 'u32')(i),
  brev: (i) => call(i.type === 'b64' ? '::__brevll' : '::__brev', 1)(i),
  bfind: (i) => call(`${PTX}FindBit<${i.take('shiftamt') !== undefined}>`, 1, 'u32')(i),
  bfe: call(`${PTX}ExtractBits`, 1),
  bfi: call(`${PTX}InsertBits`, 2),
  bmsk: (i) => call(`${PTX}BitMask<${i.take('clamp|wrap') === 'clamp'}>`, 2)(i),
  prmt: call(`${PTX}Permute`, 3),
  lop3: call(`${PTX}LookUp`, 3),
  dp4a: (i) => (i.types[0] === i.type ? call('::__dp4a', 3)(i) : i.refuse()),
  setp: setPredicate,
  selp: (i) => i.write(0, `${i.read(3, 'pred')} ? ${i.read(1)} : ${i.read(2)}`),
};
