import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { loadImage } from 'gpu-offload/omp';
import { expect, test } from 'vitest';
import { readContents } from '../../lib/omp/read.js';
import { mockMachine } from '../support/mock.js';
import { imageFile } from './images.js';

const H100 = { major: 9, minor: 0, driverVersion: 13000 };
const FILES = ['clang-15/regions', 'clang-15/regions.cubin', 'clang-19/regions.so', 'gcc-12/openacc'];

const read = (bytes, target = H100) => readContents({ bytes, label: 'the file' }, target);
const bytesOf = (context, path) => readFileSync(imageFile(context, ...path.split('/')));
const fixture = (name) => readFileSync(new URL(`../fixtures/images/${name}`, import.meta.url));

const ptx = (mode, ...symbols) =>
  Buffer.from(
    `.version 7.5\n.target sm_80\n.address_size 64\n${symbols
      .map(
        (symbol) =>
          `.weak .global .align 1 .u8 ${symbol}_exec_mode = ${mode};\n.weak .entry ${symbol}() { ret; }\n`,
      )
      .join('')}`,
  );

test.for(['clang-15/regions', 'clang-19/regions.ptx', 'gcc-12/regions.so'])(
  '%s lists its regions',
  (path, context) => {
    const names = read(bytesOf(context, path)).regions.map(({ info }) => info.name);
    expect(names).toEqual(['saxpy', 'sum', 'table', 'phases', 'bump', 'census']);
  },
);

test('a function with several regions needs a line', async () => {
  const gpu = await mockMachine().open();
  const image = await loadImage(
    gpu,
    ptx(3, '__omp_offloading_1_a_step_l2_l9', '__omp_offloading_1_a_step_l2_l30'),
  );
  expect(() => image.region('step_l2', [])).toThrow('ask for one of step_l2:9, step_l2:30');
  expect(image.region('step_l2:30', []).info).toMatchObject({
    line: 30,
    mode: 'generic-spmd',
    parameterCount: 0,
  });
});

test.for([
  ['it is empty', () => new Uint8Array()],
  ['not an ELF executable', () => Buffer.from('#!/bin/sh\n')],
  ['no OpenMP or OpenACC region', () => fixture('saxpy.ptx')],
  ['host program without device code', () => readFileSync('/bin/sh')],
  ['unknown execution mode 9', () => ptx(9, '__omp_offloading_1_a_f_l1')],
  ["GCC's device code alone", () => ptx(1, 'f$_omp_fn$0')],
])('refusal: %s', ([reason, bytes]) => {
  expect(() => read(bytes())).toThrow(
    expect.objectContaining({ code: 'INVALID_IMAGE', message: expect.stringContaining(reason) }),
  );
});

test('code for another GPU is refused with the flag to use', (context) => {
  const bytes = bytesOf(context, 'clang-15/regions');
  expect(() => read(bytes, { ...H100, major: 7, minor: 5 })).toThrow('--offload-arch=sm_75');
  bytes.write('amdgcn-amd-amdhsa\0', bytes.indexOf('nvptx64-nvidia-cuda'));
  expect(() => read(bytes)).toThrow('device code for amdgcn-amd-amdhsa');
});

test.for(FILES)('%s is refused when cut short', (path, context) => {
  const bytes = bytesOf(context, path);
  const property = fc.property(fc.integer({ min: 4, max: bytes.length - 1 }), (length) => {
    expect(() => read(bytes.subarray(0, length))).toThrow('truncated');
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
