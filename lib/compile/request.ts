import { wrongType } from '../base/check.js';
import type { CompileRequest } from '../base/signature.js';

const MACRO_NAME = /^[A-Za-z_]\w*(?:\([\w\s,.]*\))?$/;

/** Compilers take C strings, and paste defines and names into directives, which end with their line. */
export function checkRequest({ source, headers, defines, flags, kernels }: CompileRequest): void {
  const checkLine = (what: string, text: string) => {
    if (/[\0\r\n]|\\$/.test(text)) throw wrongType(what, 'one line of text, not ending in a backslash', text);
  };
  const checkText = (what: string, text: string) => {
    const index = text.indexOf('\0');
    if (index >= 0) throw new TypeError(`${what} must be text; got a NUL character at index ${index}`);
  };
  checkText('source', source);
  for (const [name, text] of Object.entries(headers)) checkText(`headers[${JSON.stringify(name)}]`, text);
  for (const [name, value] of Object.entries(defines)) {
    if (!MACRO_NAME.test(name)) throw wrongType('each key of defines', 'a macro name', name);
    checkLine(`defines.${name}`, name + value);
  }
  for (const flag of flags) checkLine('each of flags', flag);
  for (const kernel of kernels) checkLine('each of kernels', kernel);
}
