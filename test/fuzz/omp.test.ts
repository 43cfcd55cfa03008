import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { INPUT_LIMITS } from '../../lib/compile/limits.js';
import { readContents } from '../../lib/omp/read.js';
import { readSettings } from '../../lib/omp/settings.js';
import { device } from '../compile/helpers.js';
import { imageFile } from '../omp/images.js';
import { elfFile, halfWords, offsetsOf, repeated, structureOf, words } from './elf-files.js';
import {
  editsWithin,
  flood,
  floodedText,
  fuzz,
  guardedOutcomeOf,
  LARGE,
  mutatedText,
  outcomeOf,
  withEdits,
} from './harness.js';

const X86_64 = 62;
const CONTAINER_MAGIC = Buffer.from([0x10, 0xff, 0x10, 0xad]);
const REGION = '__omp_offloading_1_a_f_l1';
const PTX = `.version 7.5
.target sm_80
.weak .global .u8 ${REGION}_exec_mode = 2;
.weak .entry ${REGION}(.param .u64 a) { ret; }
.global .b32 ${REGION}_2_kernel_environment[7] = {131072, 1, 128, -1, 0x10, 8, 1024};
.weak .entry ${REGION}_2(.param .u64 a) { ret; }
`;

const read = (bytes) => () => readContents({ bytes: Buffer.from(bytes), label: 'the file' }, device(90));

function expectRegionsOrRefusal({ value, refusal }) {
  if (value) expect(value.regions).not.toHaveLength(0);
  else expect(refusal).toMatch(/^Cannot load the file: ./);
}

function container(image) {
  const strings = Buffer.from('triple\0nvptx64\0\0');
  const padded = Buffer.concat([Buffer.from(image)], Math.ceil(image.length / 8) * 8);
  const entry = words(0, 72, 1, 104, image.length);
  return Buffer.concat([
    CONTAINER_MAGIC,
    halfWords(1),
    words(104 + padded.length, 32, 40),
    entry,
    words(88, 95),
    strings,
    padded,
  ]);
}

const clangHost = (containers, ...others) =>
  elfFile(X86_64, [{ name: '.llvm.offloading', bytes: containers }, ...others]);

/** Every object is `text`, and every region is `name`. */
function gccHost({ text = '', name = 'f', objects = 1, regions = 1, others = [] }) {
  const [ptxAt, namesAt, objectsAt, regionsAt] = [1, 2, 3, 4].map((index) => index * 2 ** 32);
  const ptx = Buffer.from(`// BEGIN PREAMBLE${text}\n// BEGIN GLOBAL FUNCTION DEF: ${name}\n`);
  return elfFile(X86_64, [
    ...others,
    { name: '.rodata', address: ptxAt, bytes: ptx },
    { name: '.names', address: namesAt, bytes: Buffer.from(`${name}\0`) },
    { name: '.objects', address: objectsAt, bytes: repeated(words(ptxAt, ptx.length), objects) },
    { name: '.regions', address: regionsAt, bytes: repeated(words(namesAt, 0), regions) },
    { name: '.data.rel.ro', address: 4096, bytes: words(objectsAt, objects, 0, 0, regionsAt, regions) },
  ]);
}

const READ_SECTIONS = /rela\.dyn|rodata|data\.rel\.ro|offloading|symtab|\.nv\.(?:info$|global\.init)/;

function fuzzFile(file, runs) {
  const containers = offsetsOf(file, CONTAINER_MAGIC).map((start) => [start, 160]);
  const spans = [...structureOf(file, READ_SECTIONS), ...containers];
  return fuzz(runs, editsWithin(spans), async (edits) =>
    expectRegionsOrRefusal(await outcomeOf(read(withEdits(file, edits)))),
  );
}

describe('host files', () => {
  test.for([
    'clang-15/regions',
    'clang-15/regions.cubin',
    'clang-19/regions.so',
    'gcc-12/openacc',
    'gcc-12/regions.so',
  ])('%s mutated', (path, context) => fuzzFile(readFileSync(imageFile(context, ...path.split('/'))), 200));

  test.each([
    ['clang', clangHost(container(PTX)), 2],
    ['GCC', gccHost({}), 1],
  ])("the least that passes for %s's, mutated", (_, file, regions) => {
    expect(read(file)().regions).toHaveLength(regions);
    return fuzzFile(file, 1000);
  });

  const longName = { name: '.rodata', address: 2 ** 32, bytes: Buffer.from(`${flood('a')}\0`) };
  const entries = {
    name: 'omp_offloading_entries',
    address: 64,
    bytes: repeated(words(0, 2 ** 32, 0, 0), 50_000),
  };
  test.each([
    [/overlap/, () => clangHost(container(PTX), longName, entries)],
    [/4096 offload containers/, () => clangHost(repeated(container('x'), INPUT_LIMITS.embeddedImages + 1))],
    [/overlap/, () => gccHost({ text: flood(' '), objects: 4096 })],
    [/overlap/, () => gccHost({ name: flood('f'), regions: 50_000 })],
    [/2000000 entries in its list of regions/, () => gccHost({ regions: INPUT_LIMITS.records + 1 })],
  ])('worst case %#: %s', async (reason, file) => {
    expect((await guardedOutcomeOf(read(file()))).refusal).toMatch(reason);
  });

  test('with very many sections, regions and definitions are read', async () => {
    const bytes = Buffer.alloc(1);
    const others = Array.from({ length: 60_000 }, (_, index) => ({ name: '', address: 8192 + index, bytes }));
    const text = flood('\n// BEGIN FUNCTION DEF: g', 4 * Math.min(LARGE, 2 ** 22));
    const { value } = await guardedOutcomeOf(read(gccHost({ text, regions: 100_000, others })));
    expect(value.regions).toHaveLength(100_000);
  });
});

describe("clang's PTX", () => {
  const WORDS = [
    ...'{}[];,=- \n09',
    '0x',
    '99999999999999999999',
    '.u8 ',
    '.b64 ',
    '.global ',
    '_l1',
    '_1',
    '/*',
    REGION,
  ];

  test('mutated', () =>
    fuzz(1000, mutatedText([PTX], WORDS), async (text) =>
      expectRegionsOrRefusal(await outcomeOf(read(text))),
    ));

  test('flooded', () => {
    const leads = ['', `.entry ${REGION}`, `.global .u8 ${REGION}_exec_mode = `].map((lead) => PTX + lead);
    return fuzz(30, floodedText(leads, WORDS), async ({ text }) =>
      expectRegionsOrRefusal(await guardedOutcomeOf(read(`${text()};`))),
    );
  });
});

test("the runtimes' variables give whole numbers, or an error that names one", () => {
  const names = [
    'OMP_NUM_TEAMS',
    'GOMP_OPENACC_DIM',
    'OMP_TARGET_OFFLOAD',
    'LIBOMPTARGET_STACK_SIZE',
    'GOMP_DEBUG',
  ];
  const values = mutatedText(['', '1', '2:3:32', 'default'], [...' "\'+-:.0x9é', '1e99']);
  const limits = { stackSize: 1024, heapSize: 1024, maxSharedBytes: 1024 };
  return fuzz(1000, fc.tuple(fc.constantFrom(...names), values), async ([name, text]) => {
    const { value, refusal } = await outcomeOf(() => readSettings({ [name]: text }, limits));
    if (value) expect([value.teams.numTeams, ...value.accDimensions].every(Number.isSafeInteger)).toBe(true);
    else expect(refusal).toContain(name);
  });
});
