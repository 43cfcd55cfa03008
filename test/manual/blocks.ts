// The fenced blocks of a page. CONTRIBUTING.md has their conventions.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';

export const root = fileURLToPath(new URL('../..', import.meta.url));

const chosen = process.env.GPU_OFFLOAD_DEVICE?.trim() ?? '';
export const hasGpu = /^cuda/i.test(chosen);
export const device = hasGpu ? chosen : 'host';

/** A `text` block that follows another at once is taken as its output. */
const BLOCK = /^[ >]*(`{3,}|~{3,})([^\n]*)\n(.*?)^[ >]*\1\n(?:\n```text\n(.*?)^```)?/gms;

export function blocksIn(page: string) {
  const whole = readFileSync(join(root, page), 'utf8');
  // In a source file they stand in comments.
  const text = page.endsWith('.ts') ? whole.replace(/^ *\* ?/gm, '') : whole;
  return Array.from(text.matchAll(BLOCK), ({ 2: language, 3: code, 4: output, index }) => {
    const line = text.slice(0, index).split('\n').length;
    return {
      page,
      language,
      code,
      output,
      title: `${page}:${line}`,
      name: `${page.replace(/\W/g, '-')}-${line}`,
      fileName: /^\/\/ ([\w.]+\.\w+)\n/.exec(code)?.[1],
      needs: /^(?:\/\/|#) Needs (.*)\.$/m.exec(code)?.[1].split(', and ') ?? [],
      promised: Array.from(code.matchAll(/(?:\/\/|#) => (.*)/g), ([, printed]) => printed),
    };
  });
}

export type Block = ReturnType<typeof blocksIn>[number];

const unwrapped = (text) => text.trim().replace(/\s+/g, ' ');

export function expectPrinted({ promised, output }: Block, stdout: string): void {
  expect(stdout.split('\n')).toEqual(expect.arrayContaining(promised));
  if (output) expect(unwrapped(stdout)).toBe(unwrapped(output));
}
