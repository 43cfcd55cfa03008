// Checks the arguments of the file functions.

import { fileURLToPath } from 'node:url';
import { isAnyArrayBuffer } from 'node:util/types';
import { checkAttached, checkSignal, describe, entriesOf, wrongType } from '../../base/check.js';
import { isUrl } from '../../base/realm.js';
import { apartFromShared } from '../engine/sharing.js';
import { loadArray, loadTensors } from '../files/load.js';
import { saveArray, saveTensors } from '../files/save.js';
import type { Node } from '../graph/node.js';
import type { NDArray } from '../ndarray.js';
import type { Call } from './call.js';

const FILE_URL = 'a file: URL, such as pathToFileURL(path)';

function pathOf(call: Call, file: unknown, expected = FILE_URL): string {
  if (isUrl(file) && file.protocol === 'file:') return fileURLToPath(file);
  throw wrongType(call.what('file'), expected, isUrl(file) ? file.href : file);
}

function pathOrBytes(call: Call, source: unknown): string | Uint8Array {
  if (!ArrayBuffer.isView(source) && !isAnyArrayBuffer(source))
    return pathOf(call, source, `bytes or ${FILE_URL}`);
  const { buffer, byteOffset } = ArrayBuffer.isView(source) ? source : { buffer: source, byteOffset: 0 };
  checkAttached(call.what('file'), { buffer });
  return new Uint8Array(buffer, byteOffset, source.byteLength);
}

const signalIn = (call: Call, options: unknown) => checkSignal(call.options(options, ['signal']).signal);

/** Their arrays may be disposed of, or their scope end, as soon as the call returns. */
async function retaining(
  call: Call,
  given: readonly Node[],
  work: (nodes: Node[]) => Promise<void>,
): Promise<void> {
  const nodes = given.map((node) => apartFromShared(node).retain());
  try {
    call.home.engine.evaluateIfChanging(nodes);
    await work(nodes);
  } finally {
    for (const node of nodes) node.release();
  }
}

export const FILES = {
  async load(call: Call, source: unknown, options: unknown): Promise<NDArray> {
    const given = pathOrBytes(call, source);
    const asked = call.options(options, ['dtype', 'signal']);
    const dtype = asked.dtype === undefined ? undefined : call.dtype(asked.dtype);
    const signal = checkSignal(asked.signal);
    return loadArray(call, given, dtype, signal);
  },

  async loadTensors(call: Call, source: unknown, options: unknown): Promise<Record<string, NDArray>> {
    const given = pathOrBytes(call, source);
    const signal = signalIn(call, options);
    return loadTensors(call, given, signal);
  },

  async save(call: Call, file: unknown, array: unknown, options: unknown): Promise<void> {
    const path = pathOf(call, file);
    const x = call.node(array);
    const signal = signalIn(call, options);
    return retaining(call, [x], ([own]) => saveArray(call, path, own as Node, signal));
  },

  async saveTensors(call: Call, file: unknown, tensors: unknown, options: unknown): Promise<void> {
    const path = pathOf(call, file);
    if (/\.np[yz]$/i.test(path))
      throw new TypeError(
        `${call.name} writes safetensors, which NumPy would not load from ${path}; name it .safetensors`,
      );
    const nodes = new Map(
      entriesOf(call.what('tensors'), tensors).map(([name, array]) => [
        name,
        call.node(array, `tensor ${describe(name)}`),
      ]),
    );
    const signal = signalIn(call, options);
    const names = [...nodes.keys()];
    return retaining(call, [...nodes.values()], (own) =>
      saveTensors(call, path, new Map(own.map((node, index) => [names[index] as string, node])), signal),
    );
  },
};
