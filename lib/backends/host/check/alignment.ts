// Before version 17, Clang does not check the alignment of a struct that it copies, and a `float4` is one.

const COPY = /^ {2}call void @llvm\.memcpy\.[\w.]+\((.*)\)[^()\n]*?(, !dbg !\d+)?(?:, ![\w.]+ !\d+)*$/gm;
const OPERAND = /(ptr|i8\*) align (\d+) (%[\w.]+)/g;

/** Its IR says what each copy takes for granted. The function is in `runtime/check_hooks.h`, or unchecked in `runtime/undefined.h`. */
export function withAlignmentChecks(ir: string): string {
  return ir.replace(COPY, (copy, operands: string, place = '') => {
    const checks = Array.from(operands.matchAll(OPERAND), ([, type, alignment, pointer]) =>
      alignment === '1'
        ? ''
        : `  call void @__gpu_offload_expect_aligned(${type} ${pointer}, i64 ${alignment})${place}\n`,
    );
    return checks.join('') + copy;
  });
}
