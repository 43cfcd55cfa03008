// LAPACK's Fortran interface. It ends the process for a bad argument, so the sizes here follow its rules exactly.

import { join } from 'node:path';
import type { ForeignArgument, LibraryCalls } from '../../addon/libraries.js';
import { folderHint } from '../../base/environment.js';
import type { Library, LibraryTask, SolverRequest } from '../../base/library.js';
import { type Operands, operandsOf, ROUTINE_NAMES, routineName, SOLVER_TYPES } from '../solver-routines.js';
import { type LibrarySpec, VendorLibrary } from '../vendor-library.js';
import type { HostQueue } from './queue.js';

const SPEC: LibrarySpec = {
  title: 'LAPACK',
  variable: 'GPU_OFFLOAD_LIBLAPACK',
  sonames: ['liblapack.so.3'],
  symbols: ROUTINE_NAMES.map((name) => `${name}_`),
  remedy:
    'Install it (`apt install liblapack3`, the faster `apt install libopenblas0`, or ' +
    '`conda install -c conda-forge liblapack`)',
};

/** With workspace for this many columns at a time, and for a block reflector, LAPACK uses its blocked algorithms. */
const BLOCK = 32;
const REFLECTOR = 65 * 64;
const INTEGER_BYTES = 4;

export function findLapack(calls: LibraryCalls): Promise<VendorLibrary> {
  const conda = folderHint('CONDA_PREFIX');
  return VendorLibrary.find(calls, SPEC, { before: conda ? [join(conda, 'lib')] : [], after: [] });
}

/** How many elements of the request's type, real numbers and integers it needs. Each is at least LAPACK's minimum. */
function workspaceOf(request: SolverRequest): [elements: number, reals: number, integers: number] {
  const { n } = request;
  const { isComplex } = SOLVER_TYPES[request.dtype];
  switch (request.routine) {
    case 'geqrf':
    case 'orgqr':
      return [n * Math.min(BLOCK, request.m), 0, 0];
    case 'syevd': {
      const square = request.hasVectors ? n * n : 0;
      const blocks = (6 + BLOCK) * n + REFLECTOR;
      return isComplex
        ? [square + blocks, 2 * square + 5 * n + 1, 5 * n + 3]
        : [2 * square + blocks, 0, 5 * n + 3];
    }
    case 'gesvd':
      return [n * n + 5 * n + (request.m + n) * Math.min(BLOCK, n) + REFLECTOR, isComplex ? 5 * n : 0, 0];
    default:
      return [1, 0, 0];
  }
}

/** Where the real numbers and the integers start, and where they end. */
function layoutOf(request: SolverRequest): [reals: number, integers: number, end: number] {
  const { bytes } = SOLVER_TYPES[request.dtype];
  const [elements, reals, integers] = workspaceOf(request);
  const integersStart = (elements + reals / 2) * bytes;
  return [elements * bytes, integersStart, integersStart + integers * INTEGER_BYTES];
}

const integer = (value: number) => new Uint8Array(Int32Array.of(value).buffer);
const letter = (text: string) => Uint8Array.of(text.charCodeAt(0));

/** Fortran takes everything by address, and the length of each string at the end. */
function argumentsOf(request: SolverRequest, { arrays, status, workspace }: Operands): ForeignArgument[] {
  const [a, b, c, d] = arrays;
  const n = integer(request.n);
  const m = 'm' in request ? integer(request.m) : n;
  const { isComplex } = SOLVER_TYPES[request.dtype];
  const [elements, reals, integers] = workspaceOf(request);
  const [realsStart, integersStart] = layoutOf(request);
  const work = [workspace, integer(elements)];
  switch (request.routine) {
    case 'getrf':
      return [n, n, a, n, b, status];
    case 'getrs':
      return [letter('N'), n, integer(request.k), a, n, b, c, n, status, 1];
    case 'potrf':
      return [letter(request.isUpper ? 'U' : 'L'), n, a, n, status, 1];
    case 'geqrf':
      return [m, n, a, m, b, ...work, status];
    case 'orgqr':
      return [m, n, integer(request.k), a, m, b, ...work, status];
    case 'syevd':
      if (isComplex) work.push(workspace + realsStart, integer(reals));
      work.push(workspace + integersStart, integer(integers));
      return [letter(request.hasVectors ? 'V' : 'N'), letter('L'), n, a, n, b, ...work, status, 1, 1];
    case 'gesvd':
      if (isComplex) work.push(workspace + realsStart);
      return [letter(request.job), letter(request.job), m, n, a, m, b, c, m, d, n, ...work, status, 1, 1];
  }
}

/** Its calls run on the queue's own thread, so none blocks. */
export function lapackSolver(library: VendorLibrary): Library<SolverRequest> {
  const task = (request: SolverRequest): LibraryTask => ({
    name: routineName(request),
    workspaceBytes: layoutOf(request)[2],
    prepare: () => (library.path ? undefined : library.open()),
    send(queue, memory) {
      const args = argumentsOf(request, operandsOf(request, memory));
      (queue as HostQueue).callLibrary(
        library.callOf(`${routineName(request)}_`, args, request.count),
        memory,
      );
      return true;
    },
  });
  return { problem: library.problem, task };
}
