import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { sectionsOfPtx } from '../../lib/compile/dwarf/sections.js';
import { readElf } from '../../lib/compile/image/elf.js';
import { Pace } from '../../lib/compile/pace.js';
import { findLayouts } from '../../lib/compile/signature/structs.js';
import { typeNamesIn } from '../../lib/compile/signature/type-names.js';
import { readEvidence } from '../../lib/omp/evidence.js';
import { readTableUses } from '../../lib/omp/gcc-code.js';
import { readContents } from '../../lib/omp/read.js';
import { MockNvrtc } from '../../lib/testing/mock-nvrtc.js';
import { device } from '../compile/helpers.js';
import { imageFile } from '../omp/images.js';
import { editsWithin, floodedText, fuzz, guardedOutcomeOf, mutatedText, withEdits } from './harness.js';

test.for(['clang-15/regions-g.so', 'gcc-12/arguments-O0', 'gcc-12/openacc-g.so'])(
  'damage to the debug information or the code of %s only makes less known',
  (path, context) => {
    const file = readFileSync(imageFile(context, ...path.split('/')));
    const spans = readElf(file)
      .sections.filter(({ name }) => /^\.(?:debug_(?:info|abbrev|str|loc)|eh_frame_hdr|text)/.test(name))
      .map(({ bytes }) => [bytes.byteOffset - file.byteOffset, bytes.length]);
    return fuzz(60, editsWithin(spans), async (edits) => {
      const contents = readContents({ bytes: withEdits(file, edits), label: 'it' }, device(90));
      expect((await readEvidence(contents)).size).toBe(contents.regions.length);
    });
  },
);

test("damage to PTX's debug information leaves structs whose fields lie within them", async () => {
  const source = Buffer.from(
    'struct A { int n[2][3]; const float* p; }; struct B { char c; A a; float2 v; };',
  );
  const program = {
    source,
    fileName: 'k.cu',
    headerNames: [],
    headerTexts: [],
    options: ['-G'],
    nameExpressions: [],
  };
  const sample = Buffer.from((await new MockNvrtc().compile(program)).ptx).toString();
  const words = ['0', '255', '4294967295', ',', '\n.b8 ', '\n.b64 ', 'entry1', 'entry2', '-', '+', '}'];
  let whole = 0;
  await fuzz(400, mutatedText([sample], words), async (text) => {
    const { structs } = await findLayouts(
      async () => () => sectionsOfPtx(Buffer.from(text), new Pace()),
      [],
      [],
      [],
    );
    whole += structs.length;
    for (const { layout } of structs)
      for (const field of layout.fields ?? [])
        expect(field.offset + field.layout.size).toBeLessThanOrEqual(layout.size);
  });
  expect(whole).toBeGreaterThan(0);
});

describe('a flood ends', () => {
  test("in the search for types' names", () => {
    const words = [
      ...'{};:() #\\\n[a',
      'struct ',
      'typedef ',
      'namespace ',
      'using ',
      'alignas',
      '[[',
      'extern',
    ];
    return fuzz(40, floodedText(['', 'struct ', 'typedef '], words), async ({ text }) =>
      expect((await guardedOutcomeOf(() => typeNamesIn([text()]))).value).toBeInstanceOf(Array),
    );
  });

  test("in GCC's PTX", () => {
    const words = [...',; \n[]+8', '%a', '%ar0', '%frame', 'mov.u64 ', 'ld.u64 ', '.u64', '@ '];
    return fuzz(30, floodedText(['', 'mov.u64 %a,%ar0;\n'], words), async ({ text }) =>
      expect((await guardedOutcomeOf(() => readTableUses(text()))).value.clues).toBeInstanceOf(Map),
    );
  });
});
