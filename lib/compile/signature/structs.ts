// Structs' layouts, from the debug information of one more pass over the source. Enums among them take another.

import type { KernelLayout, ParameterLayout } from '../../base/signature.js';
import type { StructDefinition } from '../../base/value-layout.js';
import { Tag } from '../dwarf/codes.js';
import { type Entry, readFunctions } from '../dwarf/dwarf.js';
import { type SignFinder, TypeReader, unwrap } from '../dwarf/types.js';
import { ImageFault } from '../image/contents.js';
import { Pace } from '../pace.js';
import { describeSymbol } from './declared-type.js';
import { EnumQuestions } from './enums.js';
import { demangle } from './mangled.js';
import { ask, type DebugPass } from './questions.js';

/**
 * Follows the source. The symbol of each `__shown` spells a struct's full name and its alignment, which NVIDIA's
 * debug information lacks. That also leaves out the fields of a struct whose size no code needs, hence the `+ 1`.
 */
const SHOWING_SOURCE = `

namespace __gpu_offload {
template <class __T, int __Alignment, int __Name> __device__ __T* __shown(__T* __p) { return __p + 1; }
template <class __T, int __Name, class = void> struct __show { static __device__ void __run() {} };
template <class __T, int __Name>
struct __show<__T, __Name, decltype(void(sizeof(__T)), void((char __T::*)0))> {
  static __device__ void __run() { __shown<__T, alignof(__T), __Name>(0); }
};
template <class __T> struct __target { typedef __T __type; };
template <class __T> struct __target<const __T> : __target<__T> {};
template <class __T> struct __target<__T*> : __target<__T> {};
template <class... __P> __device__ void __show_all(void (*)(__P...)) {
  int __each[] = {0, (__show<typename __target<__P>::__type, -1>::__run(), 0)...};
  (void)__each;
}
}
`;
const SHOWN = /13__gpu_offload7__shownI/;

export interface Layouts {
  readonly kernels: KernelLayout[];
  readonly structs: StructDefinition[];
}

const isUnknownValue = ({ declared }: ParameterLayout) => declared?.type === 'bytes' && !declared.layout;

/** Whether a source repays the pass: a struct is passed, or may lie in a buffer or in a variable of the module. */
export function needsLayouts(
  kernels: readonly KernelLayout[],
  hasVariables: boolean,
  mayDefineStructs: () => boolean,
): boolean {
  const parameters = kernels.flatMap((kernel) => kernel.parameters);
  if (parameters.some(isUnknownValue)) return true;
  return (
    (hasVariables || parameters.some(({ declared }) => declared?.type.endsWith('void*'))) &&
    mayDefineStructs()
  );
}

/**
 * Finds the structs that some kernels take, and those that may have these names. `addresses` are expressions, such as
 * `&ns::step`. A pass that fails, or debug information that cannot be read, leaves the structs as bytes.
 */
export async function findLayouts(
  pass: DebugPass,
  kernels: KernelLayout[],
  addresses: readonly string[],
  names: readonly string[],
): Promise<Layouts> {
  const statements = [
    ...addresses.map((address) => `__gpu_offload::__show_all(decltype(${address})());`),
    ...names.map((name, index) => `__gpu_offload::__show< ::${name}, ${index}>::__run();`),
  ];
  const find = await ask(
    pass,
    SHOWING_SOURCE,
    statements.map((statement) => ({ statement })),
  );
  if (!find) return { kernels, structs: [] };
  try {
    const functions = await readFunctions(await find(), new Pace());
    const enums = new EnumQuestions();
    const layouts = await layoutsIn(functions, kernels, names, (type, field) => {
      enums.add(type, field);
      return { isSigned: false, isBitFieldSigned: false };
    });
    if (enums.isEmpty) return layouts;
    const signs = await enums.answers(pass);
    return await layoutsIn(functions, kernels, names, (type) => signs.get(type));
  } catch (error) {
    if (error instanceof ImageFault) return { kernels, structs: [] };
    throw error;
  }
}

async function layoutsIn(
  functions: ReadonlyMap<string, Entry>,
  kernels: readonly KernelLayout[],
  names: readonly string[],
  signOf: SignFinder,
): Promise<Layouts> {
  const pace = new Pace();
  const shown = [...functions].flatMap(([symbol, entry]) => shownBy(symbol, entry, names) ?? []);
  const types = new TypeReader(signOf, new Map(shown.map(({ type, alignment }) => [type, alignment])));
  const structs = new Map<string, StructDefinition>();
  for (const { name, alignment, type } of shown) {
    const layout = types.layoutOf(type, name);
    if (layout.kind === 'bytes') structs.set(name, { name, alignment, layout });
    if (layout.kind === 'struct') structs.set(name, { name, alignment, layout: { ...layout, name } });
    if (pace.isDue(256)) await pace.rest();
  }
  const find = finderIn(functions);
  return {
    kernels: kernels.map((kernel) => withValueLayouts(kernel, find, types)),
    structs: [...structs.values()].sort((a, b) => (a.name < b.name ? -1 : 1)),
  };
}

function shownBy(symbol: string, entry: Entry, names: readonly string[]) {
  if (!SHOWN.test(symbol)) return undefined;
  const [spelled, alignment, index] = demangle(symbol)?.templateArguments ?? [];
  const type = unwrap(unwrap(entry.childrenOf(Tag.parameter)[0]?.type).inner?.type).inner;
  if (!spelled || !alignment || !type) return undefined;
  return { name: names[Number(index?.text)] ?? spelled.text, alignment: Number(alignment.text), type };
}

/** The symbol of a kernel that is private to its file holds a hash, which can differ between passes. */
function finderIn(functions: ReadonlyMap<string, Entry>): (symbol: string) => Entry | undefined {
  const spelling = (symbol: string) =>
    `${describeSymbol(symbol).name}(${demangle(symbol)?.parameters?.map(({ text }) => text)})`;
  let bySpelling: Map<string, Entry> | undefined;
  return (symbol) => {
    if (functions.has(symbol)) return functions.get(symbol);
    bySpelling ??= new Map(Array.from(functions, ([each, entry]) => [spelling(each), entry]));
    return bySpelling.get(spelling(symbol));
  };
}

function withValueLayouts(
  kernel: KernelLayout,
  find: (symbol: string) => Entry | undefined,
  types: TypeReader,
): KernelLayout {
  if (!kernel.parameters.some(isUnknownValue)) return kernel;
  const entries = find(kernel.symbol)?.children.flatMap(parametersIn);
  if (entries?.length !== kernel.parameters.length) return kernel;
  const spelled = demangle(kernel.symbol)?.parameters;
  const parameters = kernel.parameters.map((parameter, index) => {
    const layout = isUnknownValue(parameter)
      ? types.layoutOf(entries[index]?.type, spelled?.[index]?.text)
      : undefined;
    if (!parameter.declared || layout?.size !== parameter.size) return parameter;
    return { ...parameter, declared: { ...parameter.declared, layout } };
  });
  return { ...kernel, parameters };
}

/** GCC puts the parameters of a pack in an entry of their own. */
function parametersIn(entry: Entry): Entry[] {
  if (entry.tag === Tag.parameterPack) return entry.childrenOf(Tag.parameter);
  return entry.tag === Tag.parameter ? [entry] : [];
}
