// How far each kind of file lets a signature be checked. No region runs.

import { loadImage } from 'gpu-offload/omp';
import { expect, test } from 'vitest';
import { findRegionMismatch } from '../../lib/omp/slots.js';
import { mockMachine } from '../support/mock.js';
import { imageFile } from './images.js';
import { orderOf } from './stand-ins.js';

async function load(context, path) {
  const url = imageFile(context, ...path.split('/'));
  return loadImage(await mockMachine().open(), url, { env: {} });
}

const SOURCE_ORDER = ['i32', 'f32', 'const f32*', 'f32*'];

test.for([
  [
    'clang-15/regions',
    'saxpy',
    SOURCE_ORDER,
    /2 of saxpy is a pointer or a mapped scalar, but the signature says f32/,
  ],
  ['clang-15/regions.so', 'saxpy', ['f32*', 'f32*', 'f32', 'f32*'], /1 of saxpy is a scalar, but/],
  [
    'clang-15/regions.so',
    'saxpy',
    ['i32', 'const f32*', 'f32', 'f32*'],
    /parameter 2 is mapped tofrom and parameter 4 only to, .* changed places/,
  ],
  ['clang-19/regions.so', 'saxpy', SOURCE_ORDER, /2 of saxpy is a pointer/],
  ['clang-15/arguments', 'fixed', ['f64*', 'f64', 'i32'], /2 of fixed is a scalar of 4 bytes, but/],
  [
    'clang-15/regions-g.so',
    'saxpy',
    ['i32', 'const f32*', 'f32', 'f32*'],
    /2 of saxpy is f32\* y, but .* const f32\*/,
  ],
  ['clang-15/regions-g.so', 'sum', ['i32', 'f64', 'const f64*'], /2 of sum is f64\* total, but/],
  ['gcc-12/regions', 'saxpy', SOURCE_ORDER, /1 of saxpy is a float, a pointer or a mapped scalar, but/],
  ['gcc-12/regions', 'saxpy', ['f64', 'i32', 'f32*', 'f32*'], /1 of saxpy is f32 or a pointer, but/],
  ['gcc-12/regions', 'saxpy', ['f32', 'f32', 'f32*', 'f32*'], /2 of saxpy is an integer, but/],
  [
    'gcc-12/regions.so',
    'saxpy',
    ['f32', 'i32', 'f32*'],
    /has at least 4 parameters, but the signature has 3/,
  ],
  ['gcc-12/regions', 'census', ['i32'], /1 of census is a float, a pointer or a mapped scalar/],
  ['gcc-12/arguments', 'fixed', ['f64', 'i32', 'f64*', 'i32'], /has 3 parameters, but the signature has 4/],
  ['gcc-12/openacc-stripped', 'saxpy', SOURCE_ORDER, /1 of saxpy is a pointer, but/],
  ['gcc-12/openacc', 'saxpy', ['f32*', 'f32*', 'i32', 'f32'], /3 of saxpy is f32 or a pointer, but/],
  ['gcc-12/regions-g.so', 'saxpy', ['f32', 'i32', 'f32*', 'const f32*'], /4 of saxpy is f32\* y, but/],
])('%s refuses %s with %j', async ([path, name, signature, message], context) => {
  const image = await load(context, path);
  expect(() => image.region(name, signature)).toThrow(message);
});

test.for(['clang-15/arguments', 'clang-19/arguments', 'gcc-12/arguments'])(
  '%s takes every right signature',
  async (path, context) => {
    const image = await load(context, path);
    for (const { name } of image.regions)
      expect(image.region(name, Object.values(orderOf(image, name))).parameters).toEqual([]);
    expect(() => image.region('count')).toThrow(/^count needs a signature.*build the program with -g/);
  },
);

test('a signature may call both pointers const, or neither', async (context) => {
  const image = await load(context, 'clang-15/regions.so');
  for (const pointer of ['f32*', 'const f32*'])
    expect(() => image.region('saxpy', ['i32', pointer, 'f32', pointer])).not.toThrow();
});

test('a pointer that the source declares const is no result, however it is mapped', () => {
  // As in `map(x[0:n]) map(to: y[0:n])`, within a `target data` that copies y back.
  const clues = [[[{ map: 'tofrom' }, { map: 'to' }]]];
  const signature = ['const f32*', 'f32*'];
  const slots = signature.map((type, index) => ({ holds: 'pointer', name: 'xy'[index], type }));
  const mismatchWith = (slots) => findRegionMismatch('twice', signature, { slots, clues }, () => false);
  expect(mismatchWith(slots)).toBeUndefined();
  expect(mismatchWith('there is no debug information')).toMatch(
    /changed places.*If they have not, leave out const/,
  );
});
