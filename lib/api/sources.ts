// What `compile` and `load` are given, checked and read into the form that backends take.

import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isAnyArrayBuffer } from 'node:util/types';
import type { Image } from '../base/backend.js';
import { checkAttached, checkOptions, checkText, entriesOf, outOfRange, wrongType } from '../base/check.js';
import { OffloadError } from '../base/errors.js';
import { isUrl } from '../base/realm.js';
import type { CompileRequest } from '../base/signature.js';
import { checkImageSize, readingImage } from '../compile/image/contents.js';
import { readRegularFile } from '../compile/regular-file.js';
import { checkSourceSize, decodeSource } from '../compile/source/text.js';

export interface CompileOptions {
  /**
   * Macros. Text is used as it is, and `true` and `false` become 1 and 0. A bigint is an integer, and so is a whole
   * number that fits a signed 64-bit one. Any other number, and -0, is a `double`.
   */
  defines?: Readonly<Record<string, string | number | bigint | boolean>> | undefined;
  /** Header text by the name that `#include` uses. */
  headers?: Readonly<Record<string, string>> | undefined;
  /** Folders to search for headers. A source file's own folder is searched first. */
  includePaths?: readonly (string | URL)[] | undefined;
  /** Compiler options. For CUDA C++ they are as typed for nvcc, such as `-O3` or `-Xptxas -v`. */
  flags?: readonly string[] | undefined;
  /** Template instances to build, such as `scale<float>`. */
  kernels?: readonly string[] | undefined;
}

/** PTX, a cubin or a fatbin: its bytes, or its file. */
export type ImageSource = ArrayBufferView | ArrayBufferLike | URL;

const COMPILE_KEYS = ['defines', 'headers', 'includePaths', 'flags', 'kernels'];
const FILE_HINT = "to name a file, pass a URL such as new URL('kernels.cu', import.meta.url)";

export function checkPath(what: string, value: unknown): string {
  if (isUrl(value) && value.protocol === 'file:') return fileURLToPath(value);
  if (typeof value !== 'string' || value === '') throw wrongType(what, 'a path or a file: URL', value);
  return resolve(checkText(what, value));
}

async function readUrl(
  what: string,
  url: URL,
  checkSize: (bytes: number, path: string) => void,
): Promise<{ path: string; bytes: Uint8Array }> {
  if (url.protocol !== 'file:') throw wrongType(what, 'a file: URL', url.href);
  const path = fileURLToPath(url);
  const bytes = await readRegularFile(path, (size) => checkSize(size, path)).catch((cause: Error) => {
    if (cause instanceof OffloadError) throw cause;
    throw new OffloadError('NOT_FOUND', `Cannot read ${path}: ${cause.message}`, { cause });
  });
  if (!bytes) throw new OffloadError('NOT_FOUND', `Cannot read ${path}: it is a folder, a device or a pipe`);
  return { path, bytes };
}

function listOf(what: string, list: unknown, check: (what: string, item: unknown) => string): string[] {
  if (list === undefined) return [];
  if (!Array.isArray(list)) throw wrongType(what, 'an array', list);
  return Array.from(list, (item, index) => check(`${what}[${index}]`, item));
}

function recordOf(
  what: string,
  record: unknown,
  check: (what: string, value: unknown, key: string) => string,
): Record<string, string> {
  if (record === undefined) return {};
  return Object.fromEntries(
    entriesOf(what, record).map(([key, value]) => [
      checkText(`A name in ${what}`, key),
      check(`${what}.${key}`, value, key),
    ]),
  );
}

/** C has no negative literals, so a type's least value would otherwise be read as a wider or an unsigned one. */
const LEAST_VALUES = [-(2n ** 31n), -(2n ** 63n)];

/** Bare digits wherever they will do, since only those can be pasted into a name. */
function integerLiteral(what: string, value: bigint): string {
  if (value < -(2n ** 63n) || value >= 2n ** 64n)
    throw outOfRange(what, 'an integer that fits in 64 bits, or a floating-point number', value);
  if (LEAST_VALUES.includes(value)) return `(${value + 1n}-1)`;
  // In OpenCL C, ULL would mean 128 bits.
  return value < 2n ** 63n ? String(value) : `${value}U`;
}

/** `String` pads the digits of a large whole number with zeros, which C would take for its value. */
function numberLiteral(what: string, value: number): string {
  if (Object.is(value, -0)) return '-0.0';
  if (!Number.isInteger(value)) return String(value);
  // From 2 ** 63 an integer would be unsigned, and so would wrap when negated.
  return value >= -(2 ** 63) && value < 2 ** 63 ? integerLiteral(what, BigInt(value)) : value.toExponential();
}

function defineText(what: string, value: unknown, name: string): string {
  if (!/^[A-Za-z_]\w*(\([\w ,.]*\))?$/.test(name)) throw wrongType('A name in defines', 'a macro name', name);
  if (typeof value === 'boolean') return value ? '1' : '0';
  if (typeof value === 'bigint') return integerLiteral(what, value);
  if (typeof value === 'number' && Number.isFinite(value)) return numberLiteral(what, value);
  if (typeof value === 'string' && !/[\r\n]/.test(value)) return checkText(what, value);
  throw wrongType(what, 'one line of text, a finite number or a boolean', value);
}

export async function compileRequest(
  source: string | URL,
  options?: CompileOptions,
): Promise<CompileRequest> {
  checkOptions('compile()', options, COMPILE_KEYS);
  const settings = {
    defines: recordOf('defines', options?.defines, defineText),
    headers: recordOf('headers', options?.headers, checkText),
    includePaths: listOf('includePaths', options?.includePaths, checkPath),
    flags: listOf('flags', options?.flags, checkText),
    kernels: listOf('kernels', options?.kernels, checkText),
  };
  const what = 'The source given to compile()';
  if (isUrl(source)) {
    const { path, bytes } = await readUrl(what, source, checkSourceSize);
    return { ...settings, source: decodeSource(bytes, path), fileName: path, directory: dirname(path) };
  }
  if (typeof source !== 'string') throw wrongType(what, 'source text or a file: URL', source);
  checkSourceSize(source.length, 'The source');
  if (/^[^\n;{}#]+\.(cu|cuh|cl|cpp)$/i.test(source.trim()))
    throw wrongType(what, `source text (${FILE_HINT})`, source);
  return { ...settings, source: checkText(what, source), fileName: 'source.cu', directory: undefined };
}

export async function readImage(source: unknown, label: string): Promise<Image> {
  const what = 'An image given to load()';
  if (isUrl(source)) {
    const { path, bytes } = await readUrl(what, source, (size, file) =>
      readingImage(file, () => checkImageSize(size)),
    );
    return { bytes, label: path };
  }
  if (!ArrayBuffer.isView(source) && !isAnyArrayBuffer(source)) {
    throw wrongType(what, 'bytes, such as Buffer.from(ptx), or a file: URL', source);
  }
  const buffer = ArrayBuffer.isView(source) ? source.buffer : source;
  checkAttached(what, { buffer });
  const byteOffset = ArrayBuffer.isView(source) ? source.byteOffset : 0;
  return { bytes: new Uint8Array(buffer, byteOffset, source.byteLength), label };
}

export function readImages(sources: ImageSource | readonly ImageSource[]): Promise<Image[]> {
  if (!Array.isArray(sources)) return Promise.all([readImage(sources, 'the image')]);
  if (sources.length === 0) throw wrongType('The images given to load()', 'at least one', sources);
  return Promise.all(Array.from(sources, (source, index) => readImage(source, `image ${index + 1}`)));
}
