import type { DType } from './dtype.js';
import type { TextureUse } from './texture.js';
import type { PointerType, StructDefinition, ValueLayout } from './value-layout.js';

/**
 * The type of a kernel parameter. `bytes` is a struct or vector passed by value; `void*` is a
 * pointer to anything but an element type or a vector of one. `local` is an OpenCL `__local` pointer, whose
 * argument is its size in bytes. `texture` and `surface` are `cudaTextureObject_t` and `cudaSurfaceObject_t`.
 */
export type ParameterType = DType | 'bool' | 'bytes' | 'local' | PointerType;

/** The types of a struct's fields, by name. */
export interface FieldTypes {
  readonly [field: string]: ValueType;
}

/** In a signature, a struct may be spelled by its fields' types, and a vector or an array by those of its elements. */
export type ValueType =
  ParameterType | FieldTypes | readonly (ParameterType | FieldTypes | readonly unknown[])[];

/** The element type that a pointer parameter points to, or `Otherwise` for `void*`. */
export type Pointee<P, Otherwise extends DType = DType> = P extends `const ${infer T extends DType}*`
  ? T
  : P extends `${infer T extends DType}*`
    ? T
    : Otherwise;

/** A parameter's type, as the compiler gave it. */
export interface DeclaredType {
  readonly type: ParameterType;
  /** The alignment that a pointer's target needs: 16 for a `float4*`. 1 if unknown or not a pointer. */
  readonly pointeeAlignment: number;
  /** What `bytes` hold, where that is known. */
  readonly layout?: ValueLayout | undefined;
}

/** One parameter of a compiled kernel. */
export interface ParameterLayout {
  /** Where its value lies in the kernel's packed arguments. */
  readonly offset: number;
  readonly size: number;
  /** Absent where the image gives sizes only. */
  readonly declared?: DeclaredType;
  /** For messages only; absent where the source is not at hand. */
  readonly name?: string;
  /**
   * Set if the kernel's code can be seen to store through this pointer, although it is declared `const`. One with no
   * declared type gets it too, since a signature may call it `const`.
   */
  readonly isStoredTo?: boolean | undefined;
  /** Set if it is not declared `const`, but every use of it was followed and none can store through it. */
  readonly isNeverStoredTo?: boolean | undefined;
  /** For a texture or a surface, what the kernel's code can be seen to do with it. */
  readonly textureUses?: readonly TextureUse[] | undefined;
  /** For a struct, what the code shows of its pointers and textures. It lists only those of which it shows anything. */
  readonly fields?: readonly FieldFacts[] | undefined;
}

export interface FieldFacts extends Pick<ParameterLayout, 'isStoredTo' | 'textureUses'> {
  /** Within the parameter. */
  readonly offset: number;
}

/** How a kernel, with all that it calls, uses a variable of its module. */
export interface GlobalUse {
  /** The variable's name in the image, which `Program.global` accepts unless it cannot be looked up. */
  readonly symbol: string;
  readonly isWritten: boolean;
}

/** One kernel of a compiled image. Plain data, so that it can be cached as JSON. */
export interface KernelLayout {
  /** The name in the image, mangled unless the kernel is `extern "C"`. */
  readonly symbol: string;
  /** The name users know it by: `saxpy`, `ns::scale<float>`. Overloads share one. */
  readonly name: string;
  readonly parameters: readonly ParameterLayout[];
  /** The most accesses to global memory that one thread can make, where that is known. */
  readonly mostAccesses?: number | undefined;
  /** Whether it waits for the kernel before it by itself, so that a graph may start it early. */
  readonly waitsOnEntry?: boolean | undefined;
  /** The compiler's count, where the loaded code was assembled again and has another of the same occupancy. */
  readonly registers?: number | undefined;
  /** The module's variables that it uses. A loaded program's kernel that lacks this uses none. */
  readonly globals?: readonly GlobalUse[] | undefined;
  /** By axis, whether its thread's and block's index can be seen to meet no check that would stop a spare thread. */
  readonly unguardedAxes?: readonly [x: boolean, y: boolean, z: boolean] | undefined;
  /** Set if it reads its thread's index but never its block's or the grid's size, so that all blocks would do the same. */
  readonly isOneBlock?: boolean | undefined;
  /** By axis, whether it stores by its block's index but reads neither the block's size nor the grid's. */
  readonly fixedBlockAxes?: readonly [x: boolean, y: boolean, z: boolean] | undefined;
  /** Set if it synchronises its grid, so that all of its blocks must run at once. */
  readonly syncsGrid?: boolean | undefined;
  /** Why it cannot be launched, if so. The rest of its module still can. */
  readonly refusal?: string;
}

/** What only the compiler knows of a kernel. Offsets are left out: in PTX they depend on the device. */
export interface KernelSignature
  extends Pick<
    KernelLayout,
    | 'symbol'
    | 'name'
    | 'mostAccesses'
    | 'waitsOnEntry'
    | 'globals'
    | 'unguardedAxes'
    | 'isOneBlock'
    | 'fixedBlockAxes'
    | 'syncsGrid'
  > {
  readonly parameters: readonly Omit<ParameterLayout, 'offset'>[];
}

/** A program as it was built ahead of time for one architecture. */
export interface PrebuiltImage {
  readonly format: 'cubin' | 'ptx';
  /** Such as `sm_90`. */
  readonly architecture: string;
  readonly bytes: Uint8Array;
  readonly kernels: readonly KernelSignature[];
  readonly structs?: readonly StructDefinition[] | undefined;
}

/** A `__device__` or `__constant__` variable of a compiled image. */
export interface GlobalLayout {
  readonly symbol: string;
  readonly name: string;
}

/** All that a generator says of its source's one kernel. It uses no variables, and stores through no `const` pointer. */
export interface KnownKernel extends Pick<KernelLayout, 'symbol' | 'name'> {
  /** Scalars of the element types, and pointers to them. */
  readonly parameters: readonly ParameterType[];
  readonly sharedBytes: number;
  /** It loads an array's last pack whole, and drops what lies past the end. Nothing need have written that. */
  readonly readsPadding?: boolean | undefined;
}

/** What to compile. */
export interface CompileRequest {
  readonly source: string;
  /** The name that messages give the source: its path, or a stand-in for source given as text. */
  readonly fileName: string;
  /** The folder of the source file, searched first for quoted includes. */
  readonly directory: string | undefined;
  readonly defines: Readonly<Record<string, string>>;
  /** Header text by include name. */
  readonly headers: Readonly<Record<string, string>>;
  /** Absolute folders. */
  readonly includePaths: readonly string[];
  readonly flags: readonly string[];
  /** Template instances to build, such as `scale<float>`. */
  readonly kernels: readonly string[];
  /** It is trusted, which spares the compiler every pass that would find it out. */
  readonly known?: KnownKernel | undefined;
}
