import type { Program, Span } from '../../base/backend.js';
import { OffloadError } from '../../base/errors.js';
import type { CompileRequest } from '../../base/signature.js';
import type { CompiledLibrary } from './build.js';
import type { Context } from './context.js';
import { HostKernel } from './kernel.js';

/** Core takes every `memory` to have at least this alignment; a global has only its own. */
const FULL_ALIGNMENT = 256;

export async function loadProgram(
  context: Context,
  library: CompiledLibrary,
  { fileName: label, known }: CompileRequest,
): Promise<Program> {
  const { calls, device } = context;
  const { globals, structs, log, fromCache, names } = library;
  const module = await calls.load(device, library.bytes).catch((cause: Error) => {
    throw new OffloadError('INVALID_IMAGE', `Cannot load ${label}: ${cause.message}`, { log, cause });
  });
  const mapped = library.map && {
    address: module,
    map: library.map,
    readsPadding: known?.readsPadding === true,
  };
  if (mapped) context.checker?.addModule(mapped);
  const kernels = library.kernels.map(
    (kernel, index) => new HostKernel(context, kernel, { module, index, names, mapped }),
  );
  return {
    kernels,
    globalNames: globals.map(({ name }) => name),
    structs,
    log,
    fromCache,
    global(wanted): Span | undefined {
      const index = globals.findIndex(({ name, symbol }) => name === wanted || symbol === wanted);
      const global = globals[index];
      if (!global) return undefined;
      const address = calls.addressIn(module, kernels.length + index);
      const offset = address % FULL_ALIGNMENT;
      return { memory: address - offset, offset, byteLength: global.size };
    },
    unload() {
      context.tellWarnings();
      if (mapped) context.checker?.removeModule(mapped);
      for (const { id } of kernels) context.removeKernel(id);
      return calls.unload(device, module);
    },
  };
}
