// Exact signatures from a C++ compiler, and parameter names from the source.

import type { DeclaredType, KernelLayout, ParameterLayout } from '../../base/signature.js';
import { type KernelDeclaration, readKernelDeclarations } from './declarations.js';
import { declaredTypes, HANDLE_TYPES } from './declared-type.js';
import { demangle } from './mangled.js';

/**
 * Appended to the source for a second pass. The mangled name of `__probe<__signature<...>>` spells
 * a kernel's parameter types, with enums as their integers, and the alignment of what each one
 * points to. Every name is a reserved one, out of reach of the user's macros. An enum that
 * names no type has `int` in NVRTC and `unsigned` in other compilers, so it is given the one it is promoted to.
 */
export const PROBE_SOURCE = `

namespace __gpu_offload {
template <class __T, bool = __is_enum(__T)> struct __plain { typedef __T __type; };
template <class __T, class __Whole> struct __enum { typedef __Whole __type; };
template <class __T> struct __enum<__T, unsigned> {
  static __device__ int __promoted(int);
  static __device__ unsigned __promoted(unsigned);
  static __device__ unsigned __promoted(...);
  typedef decltype(__promoted(__T())) __type;
};
template <class __T> struct __plain<__T, true> : __enum<__T, __underlying_type(__T)> {};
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

/** The types in a symbol whose first template argument is a `__signature`. */
export function readProbe(loweredName: string): DeclaredType[] | undefined {
  const signature = demangle(loweredName)?.templateArguments[0];
  const [kernel, alignments] = signature?.parts.at(-1)?.parts ?? [];
  return (
    kernel &&
    declaredTypes(kernel.parts)?.map((declared, index) => ({
      ...declared,
      pointeeAlignment: Math.max(declared.pointeeAlignment, Number(alignments?.parts[index]?.text ?? 1)),
    }))
  );
}

export function declarationsIn(texts: readonly string[]): KernelDeclaration[] {
  return texts.filter((text) => text.includes('__global__')).flatMap(readKernelDeclarations);
}

/** The declarations of a kernel, or of its template. */
export function declarationsOf(
  name: string,
  declarations: readonly KernelDeclaration[],
): KernelDeclaration[] {
  const templateName = name.split('<', 1)[0]?.trim();
  return declarations.filter((declaration) => declaration.name === templateName);
}

/** The name that reaches a kernel from global scope. An `extern "C"` symbol omits its namespaces. */
export function sourceName(
  { symbol, name }: Pick<KernelLayout, 'symbol' | 'name'>,
  declarations: readonly KernelDeclaration[],
): string {
  if (name !== symbol || declarations.some((each) => each.name === name && each.isExternC)) return name;
  return declarations.find((each) => each.isExternC && each.name.endsWith(`::${name}`))?.name ?? name;
}

/** The compiler knows a handle only as an integer, and its code shows nothing of one that the kernel never uses. */
function withHandleType(
  parameter: ParameterLayout,
  spellings: readonly (string | undefined)[],
): ParameterLayout {
  const [type, ...others] = new Set(
    spellings.map((text) => HANDLE_TYPES.get(text?.replace(/\bconst\b|__grid_constant__|\s/g, ''))),
  );
  const isHandle = type && others.length === 0 && parameter.declared?.type === 'u64';
  return isHandle ? { ...parameter, declared: { type, pointeeAlignment: 1 } } : parameter;
}

/** Adds the names that all matching declarations agree on. */
export function withNames(parameters: KernelLayout['parameters'], matches: readonly KernelDeclaration[]) {
  const lists = matches.map((match) => match.parameters).filter(({ length }) => length === parameters.length);
  return parameters.map((given, index) => {
    const parameter = withHandleType(
      given,
      lists.map((list) => list[index]?.type),
    );
    const [name, ...others] = new Set(lists.flatMap((list) => list[index]?.name ?? []));
    return name === undefined || others.length > 0 ? parameter : { ...parameter, name };
  });
}
