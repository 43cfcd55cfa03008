import fc from 'fast-check';
import { expect, test } from 'vitest';
import { describeSymbol } from '../../lib/compile/image.js';
import { SEED } from './helpers.js';

/** A pointer is followed by its target's alignment. */
const SYMBOLS: [symbol: string, name: string, types: string | undefined][] = [
  ['saxpy', 'saxpy', undefined],
  ['_Z1kv', 'k', ''],
  ['_Z1kcahstijlmxyfdb', 'k', 'i8 i8 u8 i16 u16 i32 u32 i64 u64 i64 u64 f32 f64 bool'],
  ['_Z1kPKfPfS0_S1_', 'k', 'const f32*4 f32*4 const f32*4 f32*4'],
  ['_Z1k6__halfPS_P13__nv_bfloat16PK7__half2P14__nv_bfloat162', 'k', 'f16 f16*2 bf16*2 const f16*4 bf16*4'],
  ['_Z1kP6float4P6float3P6uchar4P10ulonglong2P11double4_32aS_', 'k', 'f32*16 f32*4 u8*4 u64*16 f64*32 bytes'],
  ['_Z1kPbPvPKvPPKfPKPf', 'k', 'u8*1 void*1 const void*1 void*8 const void*8'],
  ['_Z1kPrPfPVKiS0_', 'k', 'void*8 const i32*4 f32*4'],
  ['_Z1kPA16_KfPFviEn', 'k', 'const void*4 void*1 bytes'],
  ['_Z1kPN2my6float4E', 'k', 'void*1'],
  ['_ZN1a1b1kENS0_1SEPS1_Pf', 'a::b::k', 'bytes void*1 f32*4'],
  ['_ZL1kPi', 'k', 'i32*4'],
  ['_ZN31_GLOBAL__N__365327b9_6_big_cu_k2anEPi', 'an', 'i32*4'],
  ['_ZN2ns5scaleIfEEvPT_S1_', 'ns::scale<float>', 'f32*4 f32'],
  ['_Z1kIKdLi4ELb1ELin2EEvPT_S1_', 'k<const double, 4, true, -2>', 'const f64*8 f64'],
  ['_Z1kIJifEEvDpPKT_', 'k<int, float>', 'const i32*4 const f32*4'],
  ['_Z1kIJEEviDpT_', 'k<>', 'i32'],
  ['_Z1kIJifEEvDpT_DpPS0_', 'k<int, float>', 'i32 f32 i32*4 f32*4'],
  ['_Z1kIfLi3EEv3VecIT_XplT0_Li1EEEPS1_', 'k<float, 3>', 'bytes f32*4'],
  ['_Z1kI3BoxIjEEvT_', 'k<Box<unsigned int>>', 'bytes'],
  ['_Z1kI1SEvNT_4typeE', 'k<S>', undefined],
  ['_Z1kIfEvPN5TraitIT_E4typeE', 'k<float>', undefined],
  ['_Z1kIfEvDTplfp_fp_E', 'k<float>', undefined],
  ['_Z1kS5_', 'k', undefined],
  ['_ZN2ns5tableE', 'ns::table', undefined],
  ['_Z99k', '_Z99k', undefined],
];

test.each(SYMBOLS)('%s is %s', (symbol, name, expected) => {
  const described = describeSymbol(symbol);
  const types = described.types?.map(({ type, pointeeAlignment }) =>
    type.endsWith('*') ? type + pointeeAlignment : type,
  );
  expect([described.name, types?.join(' ')]).toEqual([name, expected]);
});

test('deep nesting and doubling substitutions are given up on', () => {
  const doubling = Array.from(
    { length: 30 },
    (_, n) => `S_IS${n.toString(36).toUpperCase()}_S${n.toString(36).toUpperCase()}_E`,
  );
  for (const symbol of [
    `_Z1k${'P'.repeat(60_000)}f`,
    `_Z1kI${'J'.repeat(60_000)}`,
    `_Z1k1AIiE${doubling.join('')}`,
  ]) {
    expect(describeSymbol(symbol).types).toBeUndefined();
  }
});

test('spliced and cut symbols always get a name', () => {
  const piece = fc
    .tuple(fc.constantFrom(...SYMBOLS), fc.nat(40), fc.nat(40))
    .map(([[symbol], start, length]) => symbol.slice(start, start + length));
  const symbols = fc.tuple(fc.constantFrom(...SYMBOLS), fc.nat(60), fc.array(piece, { maxLength: 4 }));
  const property = fc.property(
    symbols,
    ([[symbol], cut, pieces]) => describeSymbol(symbol.slice(0, 2 + cut) + pieces.join('')).name !== '',
  );
  fc.assert(property, { seed: SEED, numRuns: 5000 });
});
