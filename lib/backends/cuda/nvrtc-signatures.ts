import type { NvrtcCalls, NvrtcProgram } from '../../addon/nvrtc.js';
import type { DeclaredType, KernelLayout } from '../../base/signature.js';
import { type KernelDeclaration, readKernelDeclarations } from '../../compile/declarations.js';
import { declaredTypes, withTypes } from '../../compile/declared-type.js';
import { demangle } from '../../compile/mangled.js';
import { withoutAssembly } from './nvrtc-program.js';

/**
 * Appended to the source for a second pass. The mangled name of `__probe<__signature<...>>` spells
 * a kernel's parameter types, with enums as their integers, and the alignment of what each one
 * points to. Every name is a reserved one, out of reach of the user's macros.
 */
const PROBE_SOURCE = `

namespace __gpu_offload {
template <class __T, bool = __is_enum(__T)> struct __plain { typedef __T __type; };
template <class __T> struct __plain<__T, true> { typedef __underlying_type(__T) __type; };
template <class __T, class = void> struct __pointee { static const int __alignment = 1; };
template <class __T> struct __pointee<__T*, decltype(void(sizeof(__T)))> {
  static const int __alignment = alignof(__T);
};
template <class __Function, int... __Alignments> struct __signature {};
template <class... __P>
__device__ __signature<void(typename __plain<__P>::__type...), __pointee<__P>::__alignment...>
__describe(void (*)(__P...));
template <class __Signature> __global__ void __probe() {}
}
`;

function probeExpression(kernelName: string): string {
  return `__gpu_offload::__probe<decltype(__gpu_offload::__describe(&${kernelName}))>`;
}

function readProbe(loweredName: string): DeclaredType[] | undefined {
  const signature = demangle(loweredName)?.templateArguments[0];
  const [kernel, alignments] = signature?.parts.at(-1)?.parts ?? [];
  return (
    kernel &&
    declaredTypes(kernel.parts)?.map(({ type, pointeeAlignment }, index) => ({
      type,
      pointeeAlignment: Math.max(pointeeAlignment, Number(alignments?.parts[index]?.text ?? 1)),
    }))
  );
}

/** A kernel's own symbol does not tell an enum from a struct, or give a struct's alignment. */
function needsProbe({ parameters }: KernelLayout): boolean {
  return parameters.some(({ declared }) => !declared || /bytes|void/.test(declared.type));
}

/** Types by kernel name. A name that C++ cannot resolve alone, such as an overload's, is left out. */
async function probe(
  nvrtc: NvrtcCalls,
  program: NvrtcProgram,
  names: readonly string[],
): Promise<Map<string, DeclaredType[] | undefined>> {
  if (names.length === 0) return new Map();
  const { status, log, loweredNames } = await nvrtc.compile({
    ...program,
    source: program.source + PROBE_SOURCE,
    options: withoutAssembly(program.options),
    nameExpressions: names.map(probeExpression),
  });
  if (status === 0) return new Map(names.map((name, index) => [name, readProbe(loweredNames[index] ?? '')]));
  // The log quotes each expression that failed.
  const others = names.filter((name) => !log.includes(probeExpression(name)));
  return probe(nvrtc, program, others.length < names.length ? others : []);
}

/** The name that reaches a kernel from global scope. An `extern "C"` symbol omits its namespaces. */
function sourceName({ symbol, name }: KernelLayout, declarations: readonly KernelDeclaration[]): string {
  if (name !== symbol || declarations.some((each) => each.name === name && each.isExternC)) return name;
  return declarations.find((each) => each.isExternC && each.name.endsWith(`::${name}`))?.name ?? name;
}

/** Adds the names that all matching declarations agree on. */
function withNames(parameters: KernelLayout['parameters'], matches: readonly KernelDeclaration[]) {
  const lists = matches.map((match) => match.parameters).filter(({ length }) => length === parameters.length);
  return parameters.map((parameter, index) => {
    const [name, ...others] = new Set(lists.flatMap((list) => list[index]?.name ?? []));
    return name === undefined || others.length > 0 ? parameter : { ...parameter, name };
  });
}

/** Completes the layouts read from `program`'s image with exact parameter types, and with names. */
export async function withSignatures(
  nvrtc: NvrtcCalls,
  program: NvrtcProgram,
  kernels: readonly KernelLayout[],
): Promise<KernelLayout[]> {
  const declarations = [program.source, ...program.headerTexts]
    .filter((text) => text.includes('__global__'))
    .flatMap(readKernelDeclarations);
  const named = kernels.map((kernel) => ({ kernel, name: sourceName(kernel, declarations) }));
  const overloaded = new Set<string>();
  const seen = new Set<string>();
  for (const { name } of named) (seen.has(name) ? overloaded : seen).add(name);
  const wanted = named.filter(({ kernel, name }) => needsProbe(kernel) && !overloaded.has(name));
  const types = await probe(
    nvrtc,
    program,
    wanted.map(({ name }) => name),
  );
  return named.map(({ kernel, name }) => {
    const templateName = name.split('<', 1)[0]?.trim();
    const matches = declarations.filter((declaration) => declaration.name === templateName);
    return { ...kernel, parameters: withNames(withTypes(kernel.parameters, types.get(name)), matches) };
  });
}
