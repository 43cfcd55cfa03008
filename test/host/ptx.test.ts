// What has a translation is run in test/conformance/toolkit.test.ts.

import { expect, it } from 'vitest';
import { rewrite } from '../../lib/backends/host/rewriting.js';
import { codeOnly } from '../../lib/compile/source/text.js';

function rewritten(body: string) {
  const text = `# 7 "k.cu"\n${body}\n`;
  return rewrite(text, codeOnly(text), () => false);
}

it.each([
  ['add.rz.f32 %0, %0, %0;', 'add.rz.f32'],
  ['add.sat.s32 %0, %0, %0;', 'add.sat.s32'],
  ['add.f16x2 %0, %0, %0;', 'add.f16x2'],
  ['cvt.rz.f32.s32 %0, %0;', 'cvt.rz.f32.s32'],
  ['mov.u32 %0, %%smid;', '%smid'],
  ['mov.u32 %0, declared_elsewhere;', 'declared_elsewhere'],
  ['addc.u32 %0, %0, 0;', 'a carry from another asm statement'],
  ['bar.sync 1, 64;', 'a named barrier'],
  ['ld.shared::cluster.u32 %0, [%0];', 'ld.shared::cluster.u32'],
  ['shfl.down.b32 %0, %0, 1, 31;', 'shfl.down.b32'],
  ['{ .reg .u32 t; { .reg .u32 t; } }', 'a second register t'],
])('refuses %s by name and line', (template, name) => {
  expect(rewritten(`\nasm("${template}" : "+r"(x));`).refusals).toEqual([
    `k.cu:8: the host device does not support this in inline PTX: ${name}`,
  ]);
});

it('keeps the lines after a statement or a launch where they were', () => {
  const { text } = rewritten('asm("mov.u32 %0, 1;"\n: "=r"(\nx));\nk<<<1,\n2>>>(\ny);\nlast');
  expect(text.split('\n').indexOf('last')).toBe(7);
});

it("leaves literals, symbols' names and operator templates alone", () => {
  const body = 'void f() __asm("g"); auto s = "k<<<1, 1>>>() asm(x)"; friend S& operator<< <>(S&, T);';
  expect(rewritten(body).text).toContain(body);
});
