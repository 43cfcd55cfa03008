// OpenCL C's type names. Argument info keeps typedef names, so the compiler is asked what those stand for.

import { type DType, elementSize } from '../../base/dtype.js';

export interface TypeFacts {
  /** Undefined for a struct, a union or void. */
  readonly element: DType | undefined;
  /** More than 1 for a vector. */
  readonly width: number;
  /** 0 if it was not asked for. */
  readonly size: number;
  readonly isSampler?: boolean;
}

const ELEMENTS = new Map<string, DType>([
  ['char', 'i8'],
  ['uchar', 'u8'],
  ['short', 'i16'],
  ['ushort', 'u16'],
  ['int', 'i32'],
  ['uint', 'u32'],
  ['long', 'i64'],
  ['ulong', 'u64'],
  ['float', 'f32'],
  ['double', 'f64'],
  ['half', 'f16'],
]);

const BUILT_IN = new Map<string, TypeFacts>(
  [...ELEMENTS].flatMap(([name, element]) =>
    [1, 2, 3, 4, 8, 16].map((width): [string, TypeFacts] => [
      width === 1 ? name : `${name}${width}`,
      // A vector of three takes the room of four.
      { element, width, size: elementSize(element) * (width === 3 ? 4 : width) },
    ]),
  ),
)
  .set('signed char', { element: 'i8', width: 1, size: 1 })
  .set('sampler_t', { element: undefined, width: 1, size: 0, isSampler: true });

export const OPAQUE: TypeFacts = { element: undefined, width: 1, size: 0 };

export function builtInType(name: string): TypeFacts | undefined {
  return BUILT_IN.get(name);
}

/** A type to ask about. A pointer's target may be incomplete, so its size is not. */
export interface Question {
  readonly type: string;
  readonly needsSize: boolean;
}

/** Each answer is a work-group's size, so it must be positive, and small enough for any device to build. */
const DIGIT = 128;

const probeName = (index: number, part: string) => `gpu_offload_probe_${index}_${part}`;

function extensionFor(name: string): string | undefined {
  if (name.startsWith('double')) return 'cl_khr_fp64';
  return /^half\d/.test(name) ? 'cl_khr_fp16' : undefined;
}

/** Empty kernels to append to the program, whose `reqd_work_group_size` tells each answer. Needs Clang. */
export function probeSource(questions: readonly Question[]): string {
  const kernel = (name: string, value: string) =>
    `__kernel __attribute__((reqd_work_group_size(1 + ${value}, 1, 1))) void ${name}(void) {}`;
  const enabling = ['cl_khr_fp64', 'cl_khr_fp16'].map(
    (extension) => `#ifdef ${extension}\n#pragma OPENCL EXTENSION ${extension} : enable\n#endif`,
  );
  const probes = questions.flatMap(({ type, needsSize }, index) => {
    const terms = [...BUILT_IN.keys()].map((name, place) => {
      const term = `+ ${place + 1} * __builtin_types_compatible_p(${type}, ${name})`;
      const extension = extensionFor(name);
      return extension ? `#ifdef ${extension}\n${term}\n#endif` : term;
    });
    const size = needsSize ? `sizeof(${type})` : '0';
    return [
      `enum { ${probeName(index, 'code')} = 0\n${terms.join('\n')}\n};`,
      kernel(probeName(index, 'type'), probeName(index, 'code')),
      kernel(probeName(index, 'low'), `${size} % ${DIGIT}`),
      kernel(probeName(index, 'high'), `${size} / ${DIGIT}`),
    ];
  });
  return ['', '', ...enabling, ...probes, ''].join('\n');
}

/** `requiredSize` gives the first dimension of a probe kernel's `reqd_work_group_size`. */
export async function readProbes(
  questions: readonly Question[],
  requiredSize: (kernel: string) => Promise<number>,
): Promise<Map<string, TypeFacts>> {
  const answers = new Map<string, TypeFacts>();
  for (const [index, { type }] of questions.entries()) {
    const read = async (part: string) => (await requiredSize(probeName(index, part))) - 1;
    const code = await read('type');
    if (code < 0) continue;
    const size = (await read('low')) + DIGIT * (await read('high'));
    if (size < 0) continue;
    answers.set(type, [...BUILT_IN.values()][code - 1] ?? { ...OPAQUE, size });
  }
  return answers;
}
