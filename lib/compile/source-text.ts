import { isUtf8 } from 'node:buffer';
import { OffloadError } from '../base/errors.js';

const MAX_SOURCE_BYTES = 64 * 2 ** 20;

/** A `Buffer` over the same memory. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** Drops a byte-order mark and turns every kind of line end into LF. */
export function normalizeText(text: string): string {
  return (text.startsWith('\ufeff') ? text.slice(1) : text).replace(/\r\n?/g, '\n');
}

function decodeCharacters(bytes: Buffer): string {
  const [first, second] = bytes;
  if (bytes.length % 2 === 0) {
    // Code starts with an ASCII character, so a zero in the first pair gives away unmarked UTF-16.
    if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0))
      return bytes.toString('utf16le');
    if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) {
      return Buffer.from(bytes).swap16().toString('utf16le');
    }
  }
  // Legacy code pages differ only outside ASCII, which in code means comments.
  const hasUtf8Mark = first === 0xef && second === 0xbb;
  return bytes.toString(hasUtf8Mark || isUtf8(bytes) ? 'utf8' : 'latin1');
}

/** Text from UTF-8, UTF-16 or Latin-1, without trailing NULs. Undefined if the bytes are none of these. */
export function decodeText(bytes: Uint8Array): string | undefined {
  const text = decodeCharacters(asBuffer(bytes));
  let end = text.length;
  while (end > 0 && text.charCodeAt(end - 1) === 0) end--;
  const trimmed = text.slice(0, end);
  return trimmed.includes('\0') ? undefined : normalizeText(trimmed);
}

/** The text of a source file, however its editor saved it. */
export function decodeSource(bytes: Uint8Array, label: string): string {
  if (bytes.length > MAX_SOURCE_BYTES) {
    throw new OffloadError(
      'COMPILE_FAILED',
      `${label} has ${bytes.length} bytes; the limit for a source file is ${MAX_SOURCE_BYTES}`,
    );
  }
  const text = decodeText(bytes);
  if (text === undefined) {
    throw new OffloadError(
      'COMPILE_FAILED',
      `${label} is not source text: it holds NUL characters. Save it as UTF-8, or use load() for a compiled image`,
    );
  }
  return text;
}

function after(text: string, closer: string, from: number): number {
  const index = text.indexOf(closer, from);
  return index < 0 ? text.length : index + closer.length;
}

/** Where a line comment or quoted literal ends: after its quote, or else at the end of its line. */
function endInLine(text: string, from: number, quote: string | undefined): number {
  for (let index = from; index < text.length; index++) {
    const character = text[index];
    if (character === '\n') return index;
    if (character === quote) return index + 1;
    if (character === '\\' && (quote !== undefined || text[index + 1] === '\n')) index++;
  }
  return text.length;
}

function rewriteNonCode(text: string, rewrite: (span: string, isComment: boolean) => string): string {
  // The look-behind leaves digit separators, as in 1'000, alone.
  const openers = /\/[/*]|\b(?:u8|[uUL])?R"([^\s()\\]{0,16})\(|"|'(?<!\b\d[\w']{0,64}')/g;
  let result = '';
  let position = 0;
  for (let match = openers.exec(text); match; match = openers.exec(text)) {
    const [opener, rawDelimiter] = match;
    const from = openers.lastIndex;
    let end: number;
    if (opener === '/*') end = after(text, '*/', from);
    else if (rawDelimiter !== undefined) end = after(text, `)${rawDelimiter}"`, from);
    else end = endInLine(text, from, opener === '//' ? undefined : opener);
    result += text.slice(position, match.index) + rewrite(text.slice(match.index, end), opener[0] === '/');
    position = openers.lastIndex = end;
  }
  return result + text.slice(position);
}

/** What the preprocessor looks for directives in: comments and multi-line literals become spaces; offsets stay. */
export function directivesOnly(text: string): string {
  return rewriteNonCode(text, (span, isComment) =>
    isComment || span.includes('\n') ? ' '.repeat(span.length) : span,
  );
}

/** Comments and literals become spaces; line numbers stay. Serves C, C++ and PTX. */
export function codeOnly(text: string): string {
  return rewriteNonCode(text, (span) => span.replace(/[^\n]+/g, ' '));
}
