// The ways to read a source. Like the CUDA backend, the host device tries them from the quickest: as NVRTC does, then with
// the names that nvcc gives unasked, then as a whole program, with the system's libraries and the toolkit's.

import { join } from 'node:path';
import type { SourceTree } from '../../compile/source/includes.js';
import { IMPLICIT_HEADER, implicitAttempts } from '../../compile/source/standard-headers.js';
import { codeOnly } from '../../compile/source/text.js';
import { DIVIDER, EXPANDED_FILE } from './expansion.js';
import { HEADER_FOLDER, type Library } from './workspace.js';

export interface Dialect {
  readonly library: Library;
  /** Whether the source is preprocessed and rewritten first. */
  readonly isExpanded: boolean;
}

export const GENERATED: Dialect = { library: 'none', isExpanded: false };

/** Inline PTX, and `alignas` between an array's name and its size. */
const REWRITTEN = /\b(?:asm|__asm|__asm__)\b|\balignas\s*\([^;{}[]{1,200}\)\s*\[(?!\[)/;

export function dialectsFor(tree: SourceTree): Dialect[] {
  const isRewritten = (text: string) => REWRITTEN.test(text) && REWRITTEN.test(codeOnly(text));
  const isExpanded = !tree.isComplete || [tree.source, ...tree.headers.values()].some(isRewritten);
  return [
    ...implicitAttempts(tree).map(
      (isImplicit) => ({ library: isImplicit ? 'implicit' : 'none', isExpanded }) as const,
    ),
    { library: 'system', isExpanded: true },
  ];
}

const include = (name: string) => `#include <${name}>\n`;

function preludeOf({ library, isExpanded }: Dialect): string {
  const names = [
    ...(library === 'system' ? ['program/system.h'] : []),
    'prelude.h',
    ...(isExpanded ? ['ptx.h'] : []),
  ];
  return names.map(include).join('');
}

function sourceOf({ library }: Dialect): string {
  const implicit = { none: '', implicit: include(IMPLICIT_HEADER), system: include('program/implicit.h') };
  return `${implicit[library]}#include "source.h"\n`;
}

export function textToExpand(dialect: Dialect): string {
  return preludeOf(dialect) + DIVIDER + sourceOf(dialect);
}

/** What each pass compiles, before its own appendix. */
export function unitText(dialect: Dialect): string {
  return preludeOf(dialect) + (dialect.isExpanded ? `#include "${EXPANDED_FILE}"\n` : sourceOf(dialect));
}

/** `common` are the options for kernels alone, and `folder` is the workspace. */
export function optionsFor(
  { library }: Dialect,
  common: readonly string[],
  folder: string,
  toolkit: readonly string[],
): string[] {
  const standard = join(folder, 'standard');
  if (library !== 'system') return [...common, '-isystem', HEADER_FOLDER, '-isystem', standard];
  return [
    ...common.filter((option) => !['-nostdinc', '-fno-exceptions', '-fno-rtti'].includes(option)),
    // CUB gives a member the name of the template that it is an instance of.
    '-fpermissive',
    ...['-Wno-register', '-Wno-write-strings', '-Wno-deprecated-declarations', '-isystem', HEADER_FOLDER],
    ...[...toolkit, standard].flatMap((path) => ['-idirafter', path]),
  ];
}
